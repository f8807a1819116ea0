"""Measured against predicted, and what follows from it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from math import isnan, nan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import simpy

from sim.analysis.metrics import METRICS, format_metric
from sim.errors import InputError
from sim.model import Model
from sim.model.draws import Draws, Stream
from sim.report import Report, Reported
from sim.scenario import Scenario
from sim.scenario.units import format_number, format_share, format_size, format_time
from sim.studies.live.plan import Plan, as_it_stands, figures, seen_through
from sim.studies.live.trial import Trial

if TYPE_CHECKING:
    from sim.plots.style import Figure

COMPARED = ("throughput", "wait_mean", "polls_per_job", "requests_per_s", "memory_peak")
TOLERANCE = 0.10
MOST_LATE = 0.05  # a machine that is later than this could use up half of the tolerance
SHAKES = 12


class Check(NamedTuple):
    predicted: float
    measured: float
    resolution: float  # a difference up to this cannot be told from none, however small the figure

    @property
    def difference(self) -> float:
        return self.measured / self.predicted - 1 if self.predicted else nan

    @property
    def is_close(self) -> bool:
        if isnan(self.predicted) and isnan(self.measured):
            return True
        return abs(self.measured - self.predicted) <= TOLERANCE * self.predicted

    @property
    def holds(self) -> bool:
        return self.is_close or abs(self.measured - self.predicted) <= self.resolution


@dataclass(frozen=True, repr=False)
class LiveResult(Reported):
    scenario: Scenario
    plan: Plan | None = None
    measured: Trial | None = None
    obstacle: str = ""  # why nothing was measured

    @cached_property
    def checks(self) -> dict[str, Check]:
        if self.plan is None or (trial := self.measured) is None:
            return {}
        predicted = figures(self.plan.predicted)
        measured = figures(trial.run) | {"memory_peak": float(trial.memory.max(initial=0.0))}
        pool = self.scenario.pool
        turns_away = pool.queue is not None and pool.overflow in ("reject", "spill")
        resolutions = {
            "wait_mean": trial.pace.request + trial.pace.job,
            # A real server holds the payload of a call that it is about to reject or spill.
            "memory_peak": float(self.plan.predicted.jobs["payload"].max()) * turns_away,
        }
        return {name: Check(predicted[name], measured[name], resolutions.get(name, 0.0)) for name in COMPARED}

    @property
    def agree(self) -> bool | None:
        """None if the run allows no verdict."""
        return self._verdict[0]

    @property
    def verdict(self) -> str:
        return self._verdict[1]

    @property
    def jobs_compared(self) -> int:
        run = self.measured and self.measured.run
        return len(seen_through(run, run.horizon)["job"]) if run else 0

    @cached_property
    def _verdict(self) -> tuple[bool | None, str]:
        if self.plan is None or self.measured is None:
            return None, f"No verdict. {self.obstacle}"
        if (share := self.measured.pace.share) > MOST_LATE:
            return None, (
                f"No verdict: this machine could not keep the pace. It ran {format_share(share)} late, and "
                f"{MOST_LATE:.0%} is allowed. Close other programs, or set --speed below {self.plan.speed:g}."
            )
        off = [name for name, check in self.checks.items() if not check.holds]
        if not off:
            coarse = "" if all(it.is_close for it in self.checks.values()) else " or what the run can resolve"
            return True, f"The real container agrees with the simulator, within {TOLERANCE:.0%}{coarse}."
        labels = ", ".join(METRICS[name].label for name in off)
        shaken = _shaken(self.plan, self.measured.pace.request + self.measured.pace.job)
        if all(_within_reach(self.checks[name], [values[name] for values in shaken]) for name in off):
            return None, (
                f"No verdict: the run is too short for {labels}. Delays as small as this machine's move the "
                "simulator's own answer that far. Raise --seconds, or lower --speed."
            )
        return False, f"The real container disagrees with the simulator on {labels}."

    @property
    def notes(self) -> list[str]:
        if (plan := self.plan) is None or (trial := self.measured) is None:
            return []
        notes = [
            f"On average a request was {format_time(trial.pace.request / plan.speed)} late and a job "
            f"{format_time(trial.pace.job / plan.speed)}: {format_share(trial.pace.share)} behind the pace."
        ]
        if trial.memory.any():
            smaller = f" Real payloads were {plan.shrink:,} times smaller." * (plan.shrink > 1)
            notes.append(
                "Memory counts the payloads alive in the server, whose resident memory grew by "
                f"{format_size(trial.resident_growth)}.{smaller}"
            )
        for name, check in self.checks.items():
            if check.holds and not check.is_close:
                least = format_metric(name, check.resolution)
                notes.append(f"For {METRICS[name].label}, the run cannot resolve less than {least}.")
        if plan.stops_for_crash:
            notes.append("Not compared: the crash and what follows it. The run stops just before.")
        if self.scenario.job.result.moments()[0] or self.scenario.memory.result_expiry:
            notes.append("Not compared: the memory and the expiry of results.")
        return notes

    def report(self) -> Report:
        rows = [
            [
                METRICS[name].label,
                format_metric(name, check.predicted),
                format_metric(name, check.measured),
                "" if isnan(check.difference) else f"{check.difference:+.1%}",
                name,
            ]
            for name, check in self.checks.items()
        ]
        header, subtitle = ["", "predicted", "measured", "difference", "metric"] if rows else [], ""
        if plan := self.plan:
            pace = "in real time" if plan.speed == 1 else f"at {format_number(plan.speed)} times real time"
            subtitle = (
                f"The first {format_time(plan.end)} {pace}, over HTTP; {self.jobs_compared:,} jobs ended."
            )
        return Report(f"{self.scenario.name}, live", subtitle, [self.verdict], header, rows, self.notes, True)

    def to_dict(self) -> dict[str, Any]:
        """For JSON, in bytes and the scenario's seconds."""
        return {
            "scenario": self.scenario.name,
            "agree": self.agree,
            "verdict": self.verdict,
            "jobs_compared": self.jobs_compared,
            "speed": self.plan and self.plan.speed,
            "duration": self.plan and self.plan.end,
            "metrics": {
                name: {**check._asdict(), "difference": check.difference, "holds": check.holds}
                for name, check in self.checks.items()
            },
            "pace": self.measured and asdict(self.measured.pace),
            "resident_growth": self.measured and self.measured.resident_growth,
            "notes": self.notes,
        }

    def plot(self) -> "Figure":
        """Workers, queue, memory and requests: measured over predicted."""
        from sim.studies.live.figure import draw

        if self.plan is None or self.measured is None:
            raise InputError(f"There is nothing to draw. {self.obstacle}")
        return draw(
            self.plan, self.measured, f"{self.scenario.name}: {self.verdict.split('. ')[0].rstrip('.')}"
        )


def _shaken(plan: Plan, lateness: float) -> list[dict[str, float]]:
    """The prediction again, with each job late by a random amount of the size that was measured.

    One job that ends a moment later can get a call rejected, and so change all that follows.
    """
    results = []
    for seed in range(SHAKES):
        draws = Draws(plan.scenario)
        replay = plan.scenario.replay
        jobs = 2 * len(plan.predicted.jobs["job"]) + 1000 if replay is None else len(draws.arrivals)
        delays = np.random.default_rng(seed).exponential(lateness, jobs)
        draws.service = Stream(draws.service.take(jobs) + delays, [])
        model = Model(env := simpy.Environment(), plan.scenario, draws=draws)
        env.run()
        results.append(figures(as_it_stands(model.record(), plan.end)))
    return results


def _within_reach(check: Check, predictions: list[float]) -> bool:
    nearest = float(np.clip(check.measured, min(predictions), max(predictions)))
    return check._replace(predicted=nearest).holds
