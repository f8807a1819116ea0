"""A few of a sweep's metrics as a table to read, with units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from sim.analysis.metrics import METRICS, format_estimate, known_metric
from sim.report import Report, Reported
from sim.scenario.units import counted

if TYPE_CHECKING:
    from sim.studies.sweep.table import Sweep

ROWS_SHOWN = 40
USUAL = ("wait_p95", "rejected_share", "lost", "polls_per_s", "notice_lag_mean", "memory_peak", "throughput")


def telling_metrics(table: "Sweep") -> list[str]:
    """Up to three of the usual metrics, by preference those that the keys change by more than a tenth."""
    present = [name for name in USUAL if table[name].max() > 0] or ["submitted"]
    changed = [name for name in present if table[name].min() < 0.9 * table[name].max()]
    return (changed or present)[:3]


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Reported):
    table: "Sweep"
    metrics: Sequence[str]
    margins: bool

    def report(self) -> Report:
        table, rows = self.table, []
        metrics = [known_metric(name) for name in self.metrics] or telling_metrics(table)
        remarks: dict[str, list[str]] = {}
        for row in table.head(ROWS_SHOWN).to_dict("records"):
            keys = [table.shown(key, row[key]) for key in table.varied]
            rows.append([*keys, *(self._cell(row, metric) for metric in metrics)])
            if pd.notna(remark := row["note"] if row["steady"] is True else row["error"]):
                remarks.setdefault(remark, []).append(", ".join(keys))
        notes = [f"At {'; '.join(places)}: {remark}" for remark, places in remarks.items()]
        if any("±" in cell for row in rows for cell in row):
            notes.append("After ± stands half the width of the 95% interval, where it is above 0.1%.")
        title = f"{table.attrs.get('scenario', 'Sweep')}: {counted(len(table), 'configuration')}"
        shown = f"The first {ROWS_SHOWN} are shown." if len(table) > ROWS_SHOWN else ""
        return Report(
            title, shown, [], [*table.varied, *(METRICS[name].label for name in metrics)], rows, notes
        )

    def _cell(self, row: dict[Any, Any], metric: str) -> str:
        high = row[f"{metric}_high" if self.margins else metric]
        return format_estimate(metric, row[metric], high, steady=row["steady"] is not False)
