"""What the dashboard shows of a result, beside an earlier one to compare it with."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sim.analysis.metrics import METRICS, format_metric
from sim.analysis.occupancy import Occupancy
from sim.classroom.charts import Curve, chart
from sim.plots.overview import levels
from sim.result import Result
from sim.scenario.units import format_number, format_size

TILES = ("wait_p95", "throughput", "rejected_share", "lost", "memory_peak", "polls_per_s")
# Each panel's title, and the metric that stands beside it, in words.
PANELS = {
    "running": ("Running jobs", "utilization", "workers {} busy"),
    "waiting": ("Waiting jobs", "queue_peak", "at most {}"),
    "memory": ("Memory", "crashes", "crashes a run: {}"),
    "requests": ("Requests a second", "request_utilization", "threads {} busy"),
}


class Reading:
    def __init__(self, result: Result) -> None:
        self.result = result

    @cached_property
    def curves(self) -> dict[str, list[Curve]]:
        """Each panel's stack, over the first replication for as long as its load lasts."""
        run = self.result.run
        occupancy, end = Occupancy(run), run.horizon or 1.0
        stacks = {
            "running": {run.design: occupancy.running},
            "waiting": {"waiting": occupancy.waiting},
            "memory": {
                run.design: occupancy.running_bytes,
                "waiting": occupancy.waiting_bytes,
                "results": occupancy.result_bytes,
            },
        }
        curves = {}
        for panel, parts in stacks.items():
            times, heights = levels(list(parts.values()), end, averaged=panel == "running")
            curves[panel] = [Curve(name, times, each) for name, each in zip(parts, heights, strict=True)]
        requests = occupancy.requests
        assert requests is not None  # only an observed run has none
        edges = requests.edges[: np.searchsorted(requests.edges, end * (1 - 1e-9)) + 1]
        rates = np.array([requests.submits, requests.polls])[:, : len(edges) - 1] / np.diff(edges)
        submits, polls = np.pad(rates, ((0, 0), (0, 1)), "edge")
        curves["requests"] = [Curve("submits", edges, submits), Curve("polls", edges, polls)]
        return curves

    def text(self, metric: str) -> str:
        if METRICS[metric].needs_steady_state and not self.result.steady:
            return "no limit"
        return format_metric(metric, self.result.estimates[metric].mean)

    def margin(self, metric: str) -> str:
        mean, _, high = self.result.estimates[metric]
        return f"±{format_metric(metric, float(f'{high - mean:.2g}'))}" if high - mean > mean / 200 else ""

    def shown(self, earlier: "Reading", until: float) -> dict[str, Any]:
        # Over the same replications, which meet the same jobs: or chance would pass for an effect.
        alike = Reading(
            replace(earlier.result, measured=earlier.result.measured[: len(self.result.measured)])
        )
        return {
            "finding": self.result.findings[0],
            "tiles": [self._tile(metric, alike) for metric in TILES],
            "panels": [self._panel(name, earlier, until) for name in PANELS],
        }

    def _tile(self, metric: str, earlier: "Reading") -> dict[str, str]:
        now, before = self.text(metric), earlier.text(metric)
        was = f"was {before}" if before != now else ""
        return {"label": METRICS[metric].label, "value": now, "margin": self.margin(metric), "was": was}

    def _panel(self, name: str, earlier: "Reading", until: float) -> dict[str, Any]:
        run, (title, metric, note) = self.result.run, PANELS[name]
        areas, before = self.curves[name], earlier.curves[name]
        ghost = Curve("earlier", before[0].times, np.sum([curve.heights for curve in before], axis=0))
        limit, limit_name = {"running": (run.workers, "pool"), "memory": (run.heap, "heap")}.get(
            name, (0, "")
        )
        label = format_size if name == "memory" else format_number
        drawn = chart(0, until, areas, [] if earlier is self else [ghost], limit, run.crashes, label)
        mean = self.result.estimates[metric].mean
        present = [area.name for area in areas if area.heights.any()] if len(areas) > 1 else []
        legend = [[part, "running" if part == run.design else part] for part in present]
        return {
            "title": title,
            "note": note.format(self.text(metric)) if mean > 0 else "",
            "legend": legend + [["earlier", "baseline"]] * (earlier is not self),
            "chart": drawn | {"limit_name": limit_name},
        }
