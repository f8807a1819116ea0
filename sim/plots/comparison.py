"""The three designs side by side."""

from operator import attrgetter

import numpy as np
from matplotlib.axes import Axes

from sim.analysis.intervals import Interval
from sim.analysis.metrics import METRICS, format_metric
from sim.analysis.occupancy import Occupancy
from sim.model.run import Run
from sim.plots.overview import levels, mark_crashes
from sim.plots.style import COLOURS, Figure, mark_limit, new_figure, styled
from sim.scenario.units import size_unit, time_unit

BARS = ("response_p95", "lost", "rejected", "repeated")


@styled
def comparison(runs: dict[str, Run], estimates: dict[str, dict[str, Interval]], title: str) -> Figure:
    figure, (placeholder,) = new_figure(title, size=(11, 6.5))
    placeholder.remove()
    upper, lower = figure.subfigures(2, 1, height_ratios=[3, 2], squeeze=False).flat
    threads, _, memory = panels = upper.subplots(1, 3)
    occupancies = {name: Occupancy(run) for name, run in runs.items()}
    end = max(max(each.end, each.run.horizon) for each in occupancies.values()) or 1.0
    unit, length = time_unit(end)
    size_name, size = size_unit(max(each.all_bytes.peak() for each in occupancies.values()))

    curves = {
        "running jobs": (attrgetter("running"), 1.0),
        "waiting jobs": (attrgetter("waiting"), 1.0),
        f"memory ({size_name})": (attrgetter("all_bytes"), size),
    }
    for panel, (heading, (spans, scale)) in zip(panels, curves.items(), strict=True):
        for width, (name, each) in zip((2.2, 3.6, 1.8), occupancies.items(), strict=True):
            times, (heights,) = levels([spans(each)], end)
            panel.step(times / length, heights / scale, where="post", c=COLOURS[name], lw=width, label=name)
        panel.set(title=heading, xlabel=f"time ({unit})", xlim=(0, end / length), ylim=(0, None))
        for crashes in {tuple(run.crashes) for run in runs.values()}:
            mark_crashes(panel, crashes, length)
    threads.legend(labelcolor="linecolor", handlelength=1)
    if (heap := runs["async"].heap) is not None and heap / size < 3 * memory.get_ylim()[1]:
        mark_limit(memory, heap / size, "heap")

    for panel, metric in zip(lower.subplots(1, len(BARS), sharey=True), BARS, strict=True):
        _bars(panel, metric, {name: values[metric].mean for name, values in estimates.items()})
    return figure


def _bars(panel: Axes, metric: str, means: dict[str, float]) -> None:
    lengths = np.nan_to_num(list(means.values()))
    bars = panel.barh(list(means), lengths, color=[COLOURS[name] for name in means], height=0.65)
    labels = ["no steady state" if np.isnan(mean) else format_metric(metric, mean) for mean in means.values()]
    panel.bar_label(bars, labels, padding=4)
    panel.set(title=METRICS[metric].label, xticks=[], xlim=(0, 1.5 * lengths.max() or 1), ylim=(2.6, -0.6))
    panel.grid(visible=False)
    panel.spines["bottom"].set_visible(False)
    panel.tick_params(labelsize=14, length=0)
