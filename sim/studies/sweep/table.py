"""What a sweep gives back: a DataFrame with a row a configuration, which can also draw and save itself."""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from sim.analysis.metrics import METRICS
from sim.errors import InputError
from sim.scenario import Distribution
from sim.scenario.schema import NO_LIMIT
from sim.scenario.units import format_share, format_size, format_time
from sim.spreadsheet import as_text
from sim.studies.sweep.cells import Row
from sim.studies.sweep.summary import Summary, telling_metrics
from sim.studies.sweep.values import KINDS, kind_of
from sim.userfiles import replacing

if TYPE_CHECKING:
    from sim.plots.style import Figure

FORMAT = 1
SUFFIXES = (".csv", ".parquet")
ESTIMATES = [*METRICS, *(f"{name}_{bound}" for name in METRICS for bound in ("low", "high"))]
_FORMATS: dict[str, Callable[[float], str]] = {
    "time": format_time,
    "size": format_size,
    "share": format_share,
    "rate": "{:.3g}/s".format,
}


class Sweep(pd.DataFrame):
    """The varied keys; each metric's mean; its 95% interval in `_low` and `_high`; steady, note and error."""

    @property
    def _constructor(self) -> type["Sweep"]:
        return Sweep  # so that a selection of rows can still be drawn

    @property
    def varied(self) -> list[str]:
        """The keys, which stand before the metrics."""
        names = list(self.columns)
        return names[: next((at for at, name in enumerate(names) if name in METRICS), 0)]

    def shown(self, key: str, value: Any) -> str:
        """A key's value in the unit in which it reads best."""
        if isinstance(value, str):
            return value
        if math.isinf(value):
            return "no limit"
        return _FORMATS.get(self.attrs.get("kinds", {}).get(key), "{:,.10g}".format)(value)

    def summary(self, *metrics: str, margins: bool = False) -> Summary:
        """These metrics with their units, for a notebook or `print`. `margins` adds the intervals."""
        return Summary(self, metrics, margins)

    def lines(
        self, *metrics: str, x: str | None = None, title: str | None = None, linear: bool = False
    ) -> "Figure":
        """A panel for each metric against the key `x`, with a line for each value of the other keys.

        A metric of a wide range gets a logarithmic axis, unless `linear` is set.
        """
        from sim.plots.sweeps import lines

        return lines(self, metrics or telling_metrics(self), x, title, linear)

    def heat_map(
        self, metric: str | None = None, x: str | None = None, y: str | None = None, title: str | None = None
    ) -> "Figure":
        """A metric over two keys."""
        from sim.plots.sweeps import heat_map

        return heat_map(self, metric or telling_metrics(self)[0], x, y, title)

    def polling(self, title: str | None = None) -> "Figure":
        """What each way of polling costs the server, against how late its clients learn of a result."""
        from sim.plots.sweeps import polling

        return polling(self, title)

    def save(self, path: str | PathLike[str]) -> None:
        """As CSV or Parquet, by the suffix. An earlier file stays whole until the new one is complete."""
        path = Path(path)
        check_suffix(path)
        with replacing(path) as draft:
            if path.suffix.lower() == ".parquet":
                self.to_parquet(draft, index=False)
            else:
                words = self.select_dtypes(exclude=["number", "bool", "boolean"])
                texts = {str(name): column.map(as_text) for name, column in words.items()}
                self.assign(**texts).to_csv(draft, index=False)


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path}: end its name in {' or '.join(SUFFIXES)}.")


def tabulate(name: str, grid: Mapping[str, Sequence[Any]], rows: Sequence[Row]) -> Sweep:
    """The rows are in the order of `itertools.product` over the grid."""
    positions = pd.MultiIndex.from_product([range(len(values)) for values in grid.values()])
    keys, kinds = {}, {}
    for level, (key, values) in enumerate(grid.items()):
        labels, kinds[key] = _labels(values)
        keys[key] = [labels[at] for at in positions.get_level_values(level)]
    results = pd.DataFrame(rows, columns=[*ESTIMATES, "steady", "note", "error"])
    types = dict.fromkeys(ESTIMATES, "float64") | {"steady": "boolean", "note": "string", "error": "string"}
    table = Sweep(pd.concat([pd.DataFrame(keys), results.astype(types)], axis=1))
    table.attrs = {"format": FORMAT, "scenario": name, "kinds": kinds}
    return table


def _labels(values: Sequence[Any]) -> tuple[list[Any], str | None]:
    """Numbers in seconds and bytes, with infinity for no limit, if all values allow it; otherwise text."""
    kinds = set(map(kind_of, values)) - {None}
    kind = kinds.pop() if len(kinds) == 1 else None

    def number(value: Any) -> float | None:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value
        if isinstance(value, str) and value.casefold() in NO_LIMIT:
            return math.inf
        return KINDS[kind](value) if kind and kind_of(value) else None

    numbers = list(map(number, values))
    if None not in numbers:
        return numbers, kind
    texts = list(map(_text, values))
    uses = Counter([*texts, "lambda"])
    for at, value in enumerate(values):
        if callable(value) and uses[texts[at]] > 1:
            texts[at] += f" {at + 1}"  # the figures tell rows apart by their labels
    return texts, None


def _text(value: Any) -> str:
    if isinstance(value, Mapping | list | bool):
        return json.dumps(value, default=repr, ensure_ascii=False)
    if isinstance(value, Distribution):
        return repr(value)
    if isinstance(value, partial):
        return _text(value.func)
    if callable(value):
        unnamed = type(value).__name__ if " at 0x" in str(value) else str(value)
        return str(getattr(value, "__name__", unnamed)).strip("<>")
    return "not set" if value is None else str(value)
