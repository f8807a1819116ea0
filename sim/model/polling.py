"""When a client polls. Plain functions of plain numbers: SimPy calls them and numba compiles them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from sim.model.draws import Draws
from sim.scenario import Distribution

RUNNING = -1  # in place of the number of jobs ahead
JITTERS = 4093  # a prime, so that no two jobs near each other read the table in step


class Schedule(NamedTuple):
    """What a strategy may know. A job's own service time is not among it: no real server knows that."""

    informed: bool
    gaps: Sequence[float]  # before the first poll, the second, ...; the last one repeats
    jitters: Sequence[float]  # factors up to 1 that shorten a gap
    workers: int
    mean_service: float
    quick_service: float  # 19 of 20 jobs take at least this long

    def for_numba(self) -> "Schedule":
        """Python reads lists faster, and numba needs arrays."""
        return self._replace(gaps=np.array(self.gaps), jitters=np.array(self.jitters))  # type: ignore[arg-type]


def schedule(draws: Draws) -> Schedule:
    scenario, polling = draws.scenario, draws.scenario.polling
    gaps, jitters, quick = [polling.interval], [1.0], 0.0
    if polling.strategy == "backoff":
        while gaps[-1] < polling.max_interval:
            gaps.append(min(gaps[-1] * polling.factor, polling.max_interval))
        jitters = (1 - polling.jitter * draws.jitter.take(JITTERS)).tolist()
    if polling.strategy == "informed":
        service = scenario.service
        quick = float(np.quantile(service.typical() if isinstance(service, Distribution) else service, 0.05))
    informed = polling.strategy == "informed"
    return Schedule(informed, gaps, jitters, scenario.workers or 1, scenario.mean_service, quick)


@register_jitable(inline="always")
def next_gap(plan: Schedule, job: int, polls: int, ahead: int, running_for: float) -> float:
    """Seconds from a reply of "not yet" to the next poll."""
    gap = plan.gaps[min(polls, len(plan.gaps) - 1)]
    if not plan.informed:
        return gap * plan.jitters[(job * 61 + polls) % len(plan.jitters)]
    if ahead != RUNNING:
        # Sleep through most of the likely wait, but not all: the queue may move faster than usual.
        likely_wait = (ahead + 1) * plan.mean_service / plan.workers
        return max(gap, 0.7 * likely_wait + plan.quick_service)
    if running_for < plan.quick_service:
        return max(gap, plan.quick_service - running_for)
    return max(gap, 0.1 * max(plan.mean_service, running_for))


@register_jitable
def free_polls(since: float, interval: float, finished: float) -> int:
    """Fixed polls that cost nothing need no events: the number of the first to find the job finished."""
    polls = max(1, math.floor((finished - since) / interval))
    return polls if since + polls * interval >= finished else polls + 1
