"""The simulator's job table beside the container's, cell by cell."""

from collections.abc import Iterator
from math import inf, isnan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reference_impl.records import NO_WORKER, OUTCOMES
from sim.model.run import Columns
from sim.studies.verify.trial import COLUMNS, Trial

if TYPE_CHECKING:
    import pandas as pd

TIMES = ("submitted", "admitted", "started", "finished", "noticed")
# Times may differ by rounding: the container's timeouts are delays, and now + (t - now) is not always t.
TOLERANCE = 1e-9  # seconds


class Difference(NamedTuple):
    job: int
    column: str
    simulator: float | str | None  # None: it never happened
    container: float | str | None


class Tables:
    def __init__(self, predicted: Columns, trial: Trial, columns: list[str]) -> None:
        """A job that only one side has is NaN all over on the other, and so differs."""
        length = max(len(predicted["client"]), len(trial.jobs["client"]))
        simulator, container = (
            {name: _padded(table[name], length) for name in COLUMNS} for table in (predicted, trial.jobs)
        )
        self.columns, self.numbers = columns, np.arange(length)
        if trial.stopped_at < inf:  # jobs that were not over on either side might yet have come right
            over = np.fmax(simulator["finished"], simulator["noticed"]) < trial.stopped_at
            self.numbers = np.flatnonzero(over | ~np.isnan(container["noticed"]))
        self.sides = {
            side: {name: column[self.numbers] for name, column in table.items()}
            for side, table in (("simulator", simulator), ("container", container))
        }
        self._unequal = {name: ~self._equal(name) for name in columns}
        self.differing = np.flatnonzero(np.any(list(self._unequal.values()), axis=0))

    def _equal(self, name: str) -> NDArray[np.bool_]:
        predicted, found = (table[name] for table in self.sides.values())
        slack = TOLERANCE if name in TIMES else 0.0
        return np.asarray(np.isclose(predicted, found, rtol=0, atol=slack, equal_nan=True))

    def differences(self) -> Iterator[Difference]:
        for row in self.differing:
            for name in self.columns:
                if self._unequal[name][row]:
                    values = (_plain(name, table[name][row]) for table in self.sides.values())
                    yield Difference(int(self.numbers[row]), name, *values)

    def totals(self) -> dict[str, dict[str, float]]:
        return {side: _totals(table) for side, table in self.sides.items()}

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        kinds = {name: "Int64" for name in self.columns if name not in TIMES} | {"spilled": "boolean"}
        frames = {}
        for side, table in self.sides.items():
            frame = pd.DataFrame(table, pd.Index(self.numbers, name="job"))[self.columns].astype(kinds)
            codes = np.nan_to_num(table["outcome"], nan=-1).astype(int)
            frames[side] = frame.assign(outcome=pd.Categorical.from_codes(codes, pd.Index(OUTCOMES)))
        return pd.concat(frames, axis=1)


def _padded(column: NDArray[Any], length: int) -> NDArray[Any]:
    return np.concatenate([column, np.full(length - len(column), np.nan)])


def _plain(column: str, value: float) -> float | str | None:
    if isnan(value) or (column == "worker" and value == NO_WORKER):
        return None
    if column == "outcome":
        return OUTCOMES[int(value)]
    if column == "spilled":
        return bool(value)
    return float(value) if column in TIMES else int(value)


def _totals(jobs: Columns) -> dict[str, float]:
    ran = ~np.isnan(jobs["started"])
    counted = {
        "jobs": ~np.isnan(jobs["submitted"]),
        **{str(outcome): jobs["outcome"] == code for code, outcome in enumerate(OUTCOMES)},
        "spilled": jobs["spilled"] == 1,
        "caller_ran": ran & (jobs["worker"] == NO_WORKER),
        "repeated": jobs["attempts"] > 1,
        "retried": jobs["tries"] > 1,
    }
    return {
        **{name: int(marks.sum()) for name, marks in counted.items()},
        "workers": len(np.unique(jobs["worker"][jobs["worker"] > NO_WORKER])),
        "polls": int(np.nansum(jobs["polls"])),
        "wait_mean": float((jobs["started"] - jobs["submitted"])[ran].mean()) if ran.any() else 0.0,
    }
