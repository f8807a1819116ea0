"""Try one candidate against the requirements, with as many replications as it takes to tell."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from sim.analysis.metrics import METRICS
from sim.analysis.steady_state import overload, settling_time
from sim.errors import InputError
from sim.model.draws import Draws
from sim.model.limits import MOST_REPLICATIONS
from sim.scenario import Scenario
from sim.scenario.distributions import ZERO, Constant, Floats
from sim.simulation import expected_seconds, simulate
from sim.studies.size.requirements import Check, Requirement, Verdict

LOOKS = (1, 4, 16)  # times the replications asked for; the next is taken while the verdict is unsure
LONGEST_LOOK = 4.0  # seconds, past which no further look is taken
UNSETTLED = 3  # settling times; a shorter run says next to nothing of the long run

Changes = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    changes: Changes
    checks: Sequence[Check]
    samples: dict[str, Floats] = field(default_factory=dict, repr=False)  # by metric
    notes: Sequence[str] = ()
    overload: str | None = None
    refusal: str | None = None  # why the simulator would not run it
    is_rising: bool = False  # the run ended before it had settled, so its waits are too short
    engine: str | None = None

    @property
    def verdict(self) -> Verdict:
        return min(check.verdict for check in self.checks)

    @property
    def meets(self) -> bool:
        return self.verdict == Verdict.MEETS

    @property
    def shortfall(self) -> float:
        return max(check.shortfall for check in self.checks)

    @property
    def pool(self) -> int:
        return int(self.changes["pool.size"])

    @property
    def replications(self) -> int:
        return len(self.samples.get("submitted", ()))

    def mean(self, metric: str) -> float:
        return float(self.samples[metric].mean()) if self.samples else math.nan


class Judge:
    """Runs each candidate once, and keeps its metrics but not its job table."""

    def __init__(self, scenario: Scenario, replications: int, confidence: float) -> None:
        self.scenario, self.replay = scenario, scenario.replay
        self.is_exact = not Draws(scenario).is_random
        self.replications = 1 if self.is_exact else replications
        # Each look is a chance to be fooled, so the looks share the risk. The requirements need not:
        # a candidate that misses one passes only if the test of that very one errs.
        self.risk = (1 - confidence) / len(LOOKS)
        self.on_run: Callable[[int], None] | None = None
        self._count = count(1)
        self._runs: dict[tuple[str, int], Trial] = {}

    def start_over(self, changes: Changes) -> None:
        """Go on with a changed scenario."""
        self.scenario = self.scenario.replace(changes)
        self._runs.clear()

    def width(self, workers: int) -> Changes:
        """The changes that give exactly this many workers."""
        changes = {"pool.size": workers}
        if self.scenario.design == "queue" and self.scenario.queue.listeners:
            changes["queue.listeners"] = workers
        if self.scenario.design == "async" and self.scenario.pool.max_size:
            changes["pool.max_size"] = workers
        return changes

    def configured(self, changes: Changes) -> Scenario:
        scenario = self.scenario.replace(changes)
        if self.replay and scenario.arrivals and scenario.arrivals.log:
            scenario.arrivals.log.pin(self.replay)
        return scenario

    def glance(self, changes: Changes, requirements: Sequence[Requirement]) -> Trial:
        """One replication, which is enough to steer by."""
        return self.look(changes, requirements, 1)

    def decide(self, changes: Changes, requirements: Sequence[Requirement]) -> Trial:
        trial = self.look(changes, requirements, self.replications)
        for factor in LOOKS[1:]:
            runs = self.replications * factor
            if trial.verdict != Verdict.UNSURE or runs > MOST_REPLICATIONS:
                break
            if runs * expected_seconds(self.configured(changes), trial.engine) > LONGEST_LOOK:
                break
            trial = self.look(changes, requirements, runs)
        return trial

    def look(self, changes: Changes, requirements: Sequence[Requirement], replications: int) -> Trial:
        key = repr(sorted(changes.items())), replications
        if key not in self._runs:
            self._runs[key] = self._run(changes, replications)
            if self.on_run:
                self.on_run(next(self._count))
        run = self._runs[key]
        checks = [self._check(run, requirement) for requirement in requirements]
        return replace(run, checks=checks)

    def _run(self, changes: Changes, replications: int) -> Trial:
        try:
            scenario = self.configured(changes)
            if reason := overload(scenario):  # it may pass for an hour, but it is no answer
                return Trial(changes, (), overload=reason)
            result = simulate(scenario, replications, progress=False)
        except InputError as error:
            return Trial(changes, (), refusal=str(error))
        samples = {name: np.array([sample[name] for sample in result.measured]) for name in METRICS}
        is_rising = result.is_rising or scenario.horizon < UNSETTLED * settling_time(scenario)
        return Trial(changes, (), samples, result.notes, is_rising=is_rising, engine=result.engine)

    def _check(self, run: Trial, requirement: Requirement) -> Check:
        if not run.samples:
            return Check(requirement, math.nan, math.nan, math.nan)
        check = requirement.check(run.samples[requirement.metric], self.risk)
        scenario, metric = self.configured(run.changes), requirement.metric
        most, high = _most_possible(scenario), check.high
        if metric == "rejected_share" and "queue_peak" in most:
            if requirement.limit and run.replications > 1:
                # Runs without a rejection show no spread, but a few jobs prove little about a rare event.
                high = max(high, -math.log(self.risk) / max(1.0, run.samples["submitted"].sum()))
            if (surplus := _surplus(scenario)) > check.mean:
                return Check(requirement, surplus, surplus, max(high, surplus))
        if run.is_rising and (METRICS[metric].needs_steady_state or metric in ("queue_peak", "memory_peak")):
            high = math.inf
        return check._replace(high=min(high, most.get(metric, math.inf)))


def _surplus(scenario: Scenario) -> float:
    """The share of a steady load that the workers cannot do. A long queue hides it until it is full."""
    rate = scenario.arrivals and scenario.arrivals.constant_rate
    if not rate or not scenario.mean_service or scenario.job.patience is not None:
        return 0.0
    return 1 - scenario.pool.widest / (rate * scenario.mean_service)


def _most_possible(scenario: Scenario) -> dict[str, float]:
    """What no run can pass, however wide the spread of those seen."""
    most = {name: 1.0 for name, metric in METRICS.items() if metric.unit == "share"}
    pool, job, replay = scenario.pool, scenario.job, scenario.replay
    if scenario.design == "async" and pool.queue is not None and pool.overflow == "reject":
        most |= {"queue_peak": pool.queue, "threads_peak": pool.widest}
        has_logged_payloads = replay is not None and replay.payload is not None
        if isinstance(job.payload, Constant) and job.result == ZERO and not has_logged_payloads:
            most["memory_peak"] = (pool.widest + pool.queue) * round(job.payload.value)
    return most
