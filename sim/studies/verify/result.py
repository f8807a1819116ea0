"""What `verify` gives back: the verdict, and what it rests on."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from reference_impl.records import OUTCOMES
from sim.analysis.findings import describe
from sim.report import Report, Reported
from sim.scenario import Scenario
from sim.scenario.units import format_time
from sim.studies.verify.scope import Scope
from sim.studies.verify.tables import TIMES, Difference, Tables
from sim.studies.verify.trial import COLUMNS, Trial

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10  # differences in a report; `differences` has them all
TOTALS = {
    "jobs": "Jobs",
    **{str(outcome): outcome.capitalize() for outcome in OUTCOMES},
    "spilled": "Waited on disk",
    "caller_ran": "Run by their caller",
    "repeated": "Run more than once",
    "retried": "Submitted more than once",
    "workers": "Workers used",
    "polls": "Polls",
    "wait_mean": "Mean wait",
}


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Reported):
    scenario: Scenario
    changes: dict[str, Any]  # made for the container alone
    scope: Scope | None = None  # None if nothing was run,
    trial: Trial | None = None
    obstacle: str = ""  # and then this says why

    @cached_property
    def _tables(self) -> Tables:
        columns = [name for name in COLUMNS if name != "payload" or self.scenario.design != "queue"]
        if self.scope is None or self.trial is None:
            nothing = {name: np.empty(0) for name in COLUMNS}
            return Tables(nothing, Trial(nothing), columns)
        return Tables(self.scope.predicted.run.jobs, self.trial, columns)

    @property
    def agree(self) -> bool | None:
        """None if nothing was compared, or if the tables agree only with something taken out of both."""
        if self.scope is None or self.trial is None:
            return None
        if self.jobs_differing or self.trial.why_stopped:
            return False
        return None if self.scope.removed else True

    @property
    def jobs_compared(self) -> int:
        return len(self._tables.numbers)

    @property
    def jobs_differing(self) -> int:
        return len(self._tables.differing)

    @property
    def not_compared(self) -> dict[str, str]:
        """What the verdict does not vouch for, and why."""
        return {"everything": self.obstacle} if self.scope is None else self.scope.not_compared

    @cached_property
    def differences(self) -> "pd.DataFrame":
        """A row for each cell that differs: job, column, simulator, container."""
        import pandas as pd

        return pd.DataFrame(list(self._tables.differences()), columns=list(Difference._fields))

    @cached_property
    def jobs(self) -> "pd.DataFrame":
        """Both tables, a row a job: `jobs["simulator"]` and `jobs["container"]`."""
        return self._tables.frame()

    @cached_property
    def totals(self) -> dict[str, dict[str, float]]:
        """Each side's sums over the jobs compared, which show what the scenario has put to the test."""
        return self._tables.totals()

    @cached_property
    def _first_differences(self) -> list[Difference]:
        return list(islice(self._tables.differences(), SHOWN))

    @property
    def verdict(self) -> str:
        if self.scope is None or self.trial is None:
            return f"Inconclusive: nothing was compared. {self.obstacle}"
        jobs = f"{self.jobs_compared:,} job{'s' * (self.jobs_compared != 1)}"
        if self.trial.stopped_at < inf:
            jobs += " compared"
        elif self.scope.scenario.horizon < self.scenario.horizon:
            jobs += f" of the first {format_time(self.scope.scenario.horizon)}"
        if self.agree is False:
            return f"The simulator and the container disagree on {self.jobs_differing:,} of the {jobs}."
        agreement = f"simulator and the container agree on the {jobs}, row by row."
        if self.agree:
            return f"The {agreement}"
        removed = " and ".join(self.scope.removed)
        return f"Inconclusive: {removed} cannot be compared. With that taken out of both, the {agreement}"

    @property
    def findings(self) -> list[str]:
        findings = [self.verdict]
        if self.trial is None:
            return findings
        if self.changes:
            settings = ", ".join(f"{key} = {value}" for key, value in self.changes.items())
            unfelt = "" if self.agree is False else " Under this load, that changes no job."
            findings.append(f"The container alone was given {settings}.{unfelt}")
        if self.trial.why_stopped:
            when = f" at {format_time(self.trial.stopped_at)}" if self.trial.stopped_at < inf else ""
            findings.append(f"The container was stopped{when}: {self.trial.why_stopped}.")
        for job, column, predicted, found in self._first_differences[:1]:
            findings.append(
                f'The first to differ is job {job}: "{column}" is {_cell(column, predicted)} in the '
                f"simulator and {_cell(column, found)} in the container."
            )
        return findings

    def to_dict(self) -> dict[str, Any]:
        """For JSON, in seconds and bytes."""
        return {
            "scenario": self.scenario.name,
            "agree": self.agree,
            "jobs_compared": self.jobs_compared,
            "jobs_differing": self.jobs_differing,
            "verdict": self.verdict,
            "duration": self.scope.scenario.horizon if self.scope else 0.0,
            "engine": self.scope and self.scope.predicted.engine,
            "columns": self._tables.columns if self.scope else [],
            "first_differences": [each._asdict() for each in self._first_differences],
            "totals": self.totals,
            "not_compared": self.not_compared,
            "findings": self.findings,
        }

    def report(self) -> Report:
        heading, subtitle = self.scenario.heading, describe(self.scenario)
        if self.scope is None:
            return Report(heading, subtitle, self.findings, [], [], [])
        sides = self.totals.values()
        rows = [
            [label, *(format_time(side[key]) if key == "wait_mean" else f"{side[key]:,}" for side in sides)]
            for key, label in TOTALS.items()
            if any(side[key] for side in sides)
        ]
        rows += [
            [f"Job {job}: {column}", _cell(column, predicted), _cell(column, found)]
            for job, column, predicted, found in self._first_differences
        ]
        left_out = [f"Not compared: {what}. {why}" for what, why in self.not_compared.items()]
        method = (
            f"Seed {self.scenario.seed}. Engine: {self.scope.predicted.engine}. The container ran on real "
            f"threads, under a virtual clock. Columns compared: {', '.join(self._tables.columns)}."
        )
        return Report(heading, subtitle, [*self.findings, *left_out], ["", *self.totals], rows, [method])


def _cell(column: str, value: float | str | None) -> str:
    """Times in full, since two that differ must not look alike."""
    if value is None:
        return "empty"
    return f"{value:.9f}".rstrip("0").rstrip(".") + " s" if column in TIMES else str(value)
