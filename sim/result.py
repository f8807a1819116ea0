"""What `simulate` gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from reference_impl.records import OUTCOMES
from sim.analysis.findings import Findings, describe
from sim.analysis.formulas import Formula, formula_for
from sim.analysis.intervals import Interval, interval
from sim.analysis.metrics import METRICS, format_metric
from sim.analysis.steady_state import AMPLE, SETTLED, results_pile_up, settling_time
from sim.model.run import Crash, Run
from sim.report import Report, Reported
from sim.scenario import Scenario
from sim.scenario.units import counted, format_time

if TYPE_CHECKING:
    import pandas as pd

    from sim.plots.style import Figure

_ALWAYS_SHOWN = {"submitted", "completed", "wait_mean", "wait_p95"}  # the others only if above zero


@dataclass(frozen=True, eq=False, repr=False)
class Result(Reported):
    run: Run  # the first replication
    measured: list[dict[str, float]]  # every replication's metrics
    scenario: Scenario | None = None
    engine: str | None = None  # "simpy" or "recursion"
    warmup: float = 0.0
    overload: str | None = None  # why there is no steady state
    drifts: Sequence[float] = ()
    has_own_design: bool = False
    is_exact: bool = False  # nothing was drawn

    @property
    def steady(self) -> bool:
        return self.overload is None

    @property
    def is_rising(self) -> bool:
        """Whether the run should have settled, but ended while its waits were still growing."""
        if self.scenario is None or self.scenario.load_varies or self.estimates["crashes"].mean:
            return False
        return self.steady and interval(self.drifts).low > 0.1

    @property
    def crashes(self) -> Sequence[Crash]:
        """Those of the first replication."""
        return self.run.crashes

    @cached_property
    def estimates(self) -> dict[str, Interval]:
        """Each metric's mean and 95% interval, cut off at what is possible."""
        estimates = {}
        for name, metric in METRICS.items():
            mean, low, high = interval([sample[name] for sample in self.measured])
            estimates[name] = Interval(
                mean, max(low, 0.0), min(high, 1.0) if metric.unit == "share" else high
            )
        return estimates

    @cached_property
    def metrics(self) -> "pd.DataFrame":
        """A row a metric, with the columns mean, low and high (95%)."""
        import pandas as pd

        index = pd.Index(list(METRICS), name="metric")
        return pd.DataFrame(np.array(list(self.estimates.values())), index, list(Interval._fields))

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """A row a replication, a column a metric."""
        import pandas as pd

        return pd.DataFrame(self.measured).rename_axis("replication")

    @cached_property
    def jobs(self) -> "pd.DataFrame":
        """The first replication's job table."""
        import pandas as pd

        columns: dict[str, Any] = {
            name: np.require(column, requirements="W") for name, column in self.run.jobs.items()
        }
        columns["outcome"] = pd.Categorical.from_codes(columns["outcome"], pd.Index(OUTCOMES))
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def formula(self) -> Formula | None:
        """The exact answer of queueing theory, where it has one."""
        if self.scenario is None or self.has_own_design or self.estimates["crashes"].mean:
            return None
        return formula_for(self.scenario)

    @property
    def findings(self) -> list[str]:
        """What limits the system, in plain words, the most important first."""
        return list(Findings(self.scenario, self.run, self.estimates, self.overload).all())

    @property
    def notes(self) -> list[str]:
        """What was assumed, and what to be wary of."""
        if (scenario := self.scenario) is None:
            return []
        return [*(scenario.replay.notes if scenario.replay else []), *self.doubts]

    @property
    def doubts(self) -> list[str]:
        """The notes on figures that depend on how long the run was."""
        if (scenario := self.scenario) is None:
            return []
        doubts, settling = [], settling_time(scenario)
        is_short = scenario.horizon < SETTLED * settling
        fix = f"Raise duration to {format_time(AMPLE * settling)}." if is_short else "Raise duration."
        if self.is_rising:
            doubts.append(f"Waits were still rising at the end, so their figures are too low. {fix}")
        elif is_short:
            doubts.append(f"The run is too short to settle, so its waits may be too low. {fix}")
        if results_pile_up(scenario):
            doubts.append("No result is ever claimed, so memory grows without end. Set memory.result_expiry.")
        return doubts

    def plot(self, title: str | None = None) -> "Figure":
        """Workers, queue, memory and requests over the first replication, under the main finding."""
        from sim.plots.overview import overview

        return overview(self.run, self.warmup, title or self.findings[0].split(". ")[0].rstrip("."))

    def timeline(self, start: float | str = 0, end: float | str | None = None) -> "Figure":
        """Which worker ran which job when. Without an end, it shows the first few jobs of each worker."""
        from sim.plots.timeline import timeline

        return timeline(self.run, start, end)

    def to_dict(self) -> dict[str, Any]:
        """For JSON, in seconds and bytes."""
        return {
            "scenario": self.scenario and self.scenario.name,
            "replications": len(self.measured),
            "engine": self.engine,
            "warmup": self.warmup,
            "steady": self.steady,
            "metrics": {name: estimate._asdict() for name, estimate in self.estimates.items()},
            "formula": self.formula and self.formula._asdict(),
            "crashes": [crash._asdict() for crash in self.crashes],
            "findings": self.findings,
            "notes": self.notes,
        }

    def report(self) -> Report:
        exact = self.formula.values if self.formula else {}
        header = ["", "estimate", "95% interval", *([self.formula.name] if self.formula else []), "metric"]
        rows = []
        for name, (mean, low, high) in self.estimates.items():
            if mean > 0 or name in _ALWAYS_SHOWN:
                least, most = format_metric(name, low), format_metric(name, high)
                bounds = f"{least} to {most}" if least != most else ""
                formula = [format_metric(name, exact[name]) if name in exact else ""] * bool(exact)
                rows.append([METRICS[name].label, format_metric(name, mean), bounds, *formula, name])
        if (scenario := self.scenario) is None:
            return Report("Observed run", "", self.findings, header, rows, [], aside=True)
        dropped = f"The first {format_time(self.warmup)} are left out as warm-up. " if self.warmup else ""
        length = format_time(scenario.horizon)
        runs = f"{counted(len(self.measured), 'replication')} of {length}, seed {scenario.seed}"
        if self.is_exact:
            runs = f"One run of {length}, which is exact since nothing in it is random"
        method = f"{runs}. {dropped}Engine: {self.engine}."
        notes = [*self.notes, method]
        return Report(scenario.heading, describe(scenario), self.findings, header, rows, notes, aside=True)
