"""How the dashboard keeps up with a moving slider.

Most scenarios are simulated well within the time that the eye allows. One that is not gets a sketch
first, which is labelled as one, and the real run after it. Both come from a thread of their own, so
that the kernel goes on listening, and a run is dropped as soon as a slider makes it stale.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from sim.errors import InputError
from sim.model.limits import RECURSION, SIMPY, estimate
from sim.model.recursion import may_apply
from sim.result import Result
from sim.scenario import Scenario
from sim.scenario.units import format_time
from sim.simulation import simulate

REPLICATIONS = 10
QUICK, PATIENT = 0.08, 2.0  # seconds to spend on the first answer, and on the replications of the last


class Take(NamedTuple):
    scenario: Scenario
    replications: int
    caveat: str = ""  # how a sketch differs from what was asked for


def takes(scenario: Scenario) -> list[Take]:
    """The runs to show one after the other. The last is the scenario itself."""
    cost = _cost(scenario)
    last = Take(scenario, max(1, min(REPLICATIONS, int(PATIENT / cost))))
    if cost * last.replications <= QUICK:
        return [last]
    first = Take(scenario, 1) if cost <= QUICK else _sketch(scenario, QUICK / cost)
    return [last] if first is None else [first, last]


def _cost(scenario: Scenario) -> float:
    """Seconds for one replication, roughly. They decide how much is run, never what comes out."""
    return (SIMPY if _may_need_simpy(scenario) else RECURSION).seconds(estimate(scenario))


def _may_need_simpy(scenario: Scenario) -> bool:
    """The recursion gives up at a full heap, a retry and the like. Only a run can tell if one comes."""
    pool, job = scenario.pool, scenario.job
    overflows = pool.queue is not None and (pool.overflow != "reject" or pool.widest > pool.size)
    by_design = {"async": overflows or job.patience, "queue": job.failure_rate, "rogue": False}
    return not may_apply(scenario) or any(
        (scenario.memory.heap, scenario.retry.times, by_design[scenario.design])
    )


def _sketch(scenario: Scenario, share: float) -> Take | None:
    """The run, cut short."""
    duration = scenario.horizon * share
    changes: dict[str, object] = {"duration": duration, "warmup": None}
    if scenario.arrivals is not None and scenario.arrivals.bursts:
        bursts = [burst.model_dump() for burst in scenario.arrivals.bursts if burst.at < duration]
        changes["arrivals.bursts"] = bursts
    try:
        return Take(scenario.replace(changes), 1, f"only the first {format_time(duration)}")
    except InputError:  # no job comes that early
        return None


class _Stale(Exception):
    """A slider has moved since this run began."""


class Rehearsal:
    """Does one piece of work at a time in the background, and only the newest."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "dashboard")
        self._newest: object = None
        self._current: object = None
        self._pending: Future[None] | None = None

    def start(self, work: Callable[[], None]) -> None:
        def unless_overtaken() -> None:
            if self._newest is work:
                self._current = work
                work()

        self._newest = work
        self.then(unless_overtaken)

    def then(self, work: Callable[[], None]) -> None:
        """Do this in its turn, whatever comes after it."""
        self._pending = self._thread.submit(work)

    def wait(self) -> None:
        if self._pending is not None:
            self._pending.result()

    def stop(self) -> None:
        self._newest = None
        self._thread.shutdown(wait=False, cancel_futures=True)

    def results(self, planned: list[Take]) -> Iterator[tuple[Take, Result]]:
        """A first take gets its due even if stale, or nothing would move while a slider is dragged."""
        grace = time.monotonic() + QUICK

        def check(_: float) -> None:
            if self._newest is not self._current and time.monotonic() > grace:
                raise _Stale

        with suppress(_Stale):
            for take in planned:
                yield take, simulate(take.scenario, take.replications, progress=check)
                if self._newest is not self._current:
                    return
                grace = 0.0
