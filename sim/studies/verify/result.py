"""The two job tables side by side, and the verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reference_impl.records import NO_WORKER, OUTCOMES
from sim.analysis.findings import describe
from sim.model.run import Columns
from sim.report import Report, Reported
from sim.scenario import Scenario
from sim.scenario.units import format_time
from sim.studies.verify.scope import Scope
from sim.studies.verify.trial import COLUMNS, Trial

if TYPE_CHECKING:
    import pandas as pd

TIMES = ("submitted", "admitted", "started", "finished", "noticed")
TOLERANCE = 1e-9  # seconds: the container's timeouts are delays, and `now + (t - now)` is not always `t`
SHOWN = 10  # differences in a report; `differences` has them all


class Difference(NamedTuple):
    job: int
    column: str
    simulator: float | str | None  # None: it never happened
    container: float | str | None


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Reported):
    scenario: Scenario
    changes: dict[str, Any]  # made for the container alone
    scope: Scope | None = None  # None if nothing was run,
    trial: Trial | None = None
    obstacle: str = ""  # and then this says why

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
        return len(self._sides[0]["job"])

    @property
    def jobs_differing(self) -> int:
        return len(self._differing_rows)

    @property
    def columns(self) -> list[str]:
        """Those that were compared."""
        return [name for name in COLUMNS if name != "payload" or self.scenario.design != "queue"]

    @property
    def not_compared(self) -> dict[str, str]:
        """What the verdict does not vouch for, and why."""
        return {"everything": self.obstacle} if self.scope is None else self.scope.not_compared

    @cached_property
    def _sides(self) -> tuple[Columns, Columns]:
        """The simulator's table and the container's, with NaN in the rows that only the other has."""
        if self.scope is None or self.trial is None:
            nothing = {name: np.empty(0) for name in ("job", *COLUMNS)}
            return nothing, nothing
        tables = self.scope.predicted.run.jobs, self.trial.jobs
        length = max(len(table["client"]) for table in tables)
        simulator, container = (
            {"job": np.arange(length)} | {name: _padded(table[name], length) for name in COLUMNS}
            for table in tables
        )
        if self.trial.stopped_at == inf:
            return simulator, container
        ends = (np.fmax(side["finished"], side["noticed"]) for side in (simulator, container))
        over = next(ends) < self.trial.stopped_at  # the others might yet have come right
        over |= ~np.isnan(container["noticed"])
        return _rows(simulator, over), _rows(container, over)

    @cached_property
    def _unequal(self) -> dict[str, NDArray[np.bool_]]:
        simulator, container = self._sides
        return {
            name: ~np.isclose(simulator[name], container[name], 0, TOLERANCE * (name in TIMES), True)
            for name in self.columns
        }

    @cached_property
    def _differing_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.any(list(self._unequal.values()), axis=0))

    def _differences(self, rows: NDArray[np.intp]) -> Iterator[Difference]:
        simulator, container = self._sides
        for row in rows:
            for name in self.columns:
                if self._unequal[name][row]:
                    values = (_plain(name, side[name][row]) for side in (simulator, container))
                    yield Difference(int(simulator["job"][row]), name, *values)

    @cached_property
    def differences(self) -> "pd.DataFrame":
        """A row for each cell that differs: job, column, simulator, container."""
        import pandas as pd

        return pd.DataFrame(list(self._differences(self._differing_rows)), columns=list(Difference._fields))

    @cached_property
    def jobs(self) -> "pd.DataFrame":
        """Both tables: `jobs["simulator"]` and `jobs["container"]`, a row a job."""
        import pandas as pd

        def frame(side: Columns) -> pd.DataFrame:
            table = pd.DataFrame(side).set_index("job")[self.columns]
            codes = np.nan_to_num(side["outcome"], nan=-1).astype(int)
            kinds = {name: "Int64" for name in self.columns if name not in TIMES} | {"spilled": "boolean"}
            return table.astype(kinds).assign(outcome=pd.Categorical.from_codes(codes, pd.Index(OUTCOMES)))

        return pd.concat(map(frame, self._sides), axis=1, keys=["simulator", "container"])

    @property
    def verdict(self) -> str:
        if self.scope is None or self.trial is None:
            return f"Nothing was compared. {self.obstacle}"
        count = f"{self.jobs_compared:,} job{'s' * (self.jobs_compared != 1)}"
        if self.agree is False:
            return f"The simulator and the container disagree on {self.jobs_differing:,} of {count}."
        if self.scope.scenario.horizon < self.scenario.horizon:
            count += f" of the first {format_time(self.scope.scenario.horizon)}"
        if self.agree:
            return f"The simulator and the container agree on all {count}, row by row."
        removed = " and ".join(self.scope.removed)
        return (
            f"Inconclusive: {removed} cannot be compared. With that taken out of both sides, the simulator "
            f"and the container agree on all {count}."
        )

    @property
    def findings(self) -> list[str]:
        findings = [self.verdict]
        if self.trial is None:
            return findings
        if self.changes:
            settings = ", ".join(f"{key} = {value}" for key, value in self.changes.items())
            unfelt = "" if self.agree is False else " Under this load that changes no job."
            findings.append(f"The container alone was given {settings}.{unfelt}")
        if self.trial.why_stopped:
            when = format_time(self.trial.stopped_at)
            findings.append(f"The container was stopped at {when}: {self.trial.why_stopped}.")
        for job, name, *values in list(self._differences(self._differing_rows[:1]))[:1]:
            predicted, found = (_text(name, value) for value in values)
            findings.append(
                f"The first is job {job}: its {name} column has {predicted} in the simulator, and {found} in "
                "the container."
            )
        return findings

    @property
    def totals(self) -> dict[str, dict[str, float]]:
        """Each side's sums over the jobs compared, which show what the scenario has put to the test."""
        sides = zip(("simulator", "container"), self._sides, strict=True)
        return {name: _totals(side) for name, side in sides}

    def as_dict(self) -> dict[str, Any]:
        """For JSON, in seconds and bytes."""
        return {
            "scenario": self.scenario.name,
            "agree": self.agree,
            "jobs_compared": self.jobs_compared,
            "jobs_differing": self.jobs_differing,
            "verdict": self.verdict,
            "duration": self.scope.scenario.horizon if self.scope else 0.0,
            "engine": self.scope and self.scope.predicted.engine,
            "columns": self.columns if self.scope else [],
            "first_differences": [each._asdict() for each in self._first_differences()],
            "totals": self.totals,
            "not_compared": self.not_compared,
            "findings": self.findings,
        }

    def _first_differences(self) -> list[Difference]:
        return list(self._differences(self._differing_rows[:SHOWN]))[:SHOWN]

    def report(self) -> Report:
        heading, subtitle = self.scenario.heading, describe(self.scenario)
        if self.scope is None:
            return Report(heading, subtitle, self.findings, [], [], [])
        simulator, container = self.totals.values()
        rows = [
            [label, *(_total_text(key, side[key]) for side in (simulator, container))]
            for key, label in _TOTALS.items()
            if simulator[key] or container[key]
        ]
        rows += [
            [f"job {job}: {name}", *(_text(name, value) for value in values)]
            for job, name, *values in self._first_differences()
        ]
        findings = [
            *self.findings,
            *(f"Not compared: {what}. {why}" for what, why in self.not_compared.items()),
        ]
        method = (
            f"Seed {self.scenario.seed}, engine {self.scope.predicted.engine}. The container ran on its own "
            f"threads under a virtual clock. Columns compared: {', '.join(self.columns)}."
        )
        return Report(heading, subtitle, findings, ["", "simulator", "container"], rows, [method])


_TOTALS = {
    "jobs": "jobs",
    **{outcome: outcome for outcome in OUTCOMES},
    "spilled": "waited on disk",
    "caller_ran": "run by their caller",
    "repeated": "run more than once",
    "retried": "submitted more than once",
    "workers": "workers used",
    "polls": "polls",
    "wait_mean": "mean wait",
}


def _totals(jobs: Columns) -> dict[str, float]:
    ran = ~np.isnan(jobs["started"])
    counted = {
        "jobs": ~np.isnan(jobs["submitted"]),
        **{outcome: jobs["outcome"] == code for code, outcome in enumerate(OUTCOMES)},
        "spilled": jobs["spilled"] == 1,
        "caller_ran": ran & (jobs["worker"] == NO_WORKER),
        "repeated": jobs["attempts"] > 1,
        "retried": jobs["tries"] > 1,
    }
    return {name: int(marks.sum()) for name, marks in counted.items()} | {
        "workers": len(np.unique(jobs["worker"][jobs["worker"] > NO_WORKER])),
        "polls": int(np.nansum(jobs["polls"])),
        "wait_mean": float((jobs["started"] - jobs["submitted"])[ran].mean()) if ran.any() else 0.0,
    }


def _total_text(key: str, value: float) -> str:
    return format_time(value) if key == "wait_mean" else f"{value:,}"


def _padded(column: NDArray[Any], length: int) -> NDArray[Any]:
    return np.pad(column.astype(float), (0, length - len(column)), constant_values=np.nan)


def _rows(table: Columns, chosen: NDArray[np.bool_]) -> Columns:
    return {name: column[chosen] for name, column in table.items()}


def _plain(column: str, value: float) -> float | str | None:
    if isnan(value):
        return None
    if column == "outcome":
        return OUTCOMES[int(value)]
    return float(value) if column in TIMES else bool(value) if column == "spilled" else int(value)


def _text(column: str, value: float | str | None) -> str:
    """Times in full, since two that differ must not look alike."""
    if value is None or (column == "worker" and value == NO_WORKER):
        return "none"
    return f"{value:.9f}".rstrip("0").rstrip(".") + " s" if column in TIMES else str(value)
