"""One run over time: workers, queue, memory against the heap, and requests a second."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sim.analysis.occupancy import Occupancy, Requests
from sim.analysis.spans import Spans
from sim.model.run import Run
from sim.plots.style import COLOURS, GREY, INK, ORANGE, PURPLE, SKY, Figure, mark_limit, new_figure, styled
from sim.scenario.distributions import Floats
from sim.scenario.units import size_unit, time_unit

MOST_POINTS = 1500


def steps(total: Spans, end: float) -> Floats:
    """When to read a level for drawing: at every change, or else at its peak in each sliver of time."""
    times = np.unique(np.concatenate([[0.0], total.starts, total.ends]))
    times = times[times < end]
    if len(times) > MOST_POINTS:
        sliver = (times * (MOST_POINTS / end)).astype(int)
        order = np.lexsort((total.at(times), sliver))
        times = times[order[np.append(np.diff(sliver) > 0, True)]]
        times[0] = 0.0
    return np.append(times, np.nextafter(end, 0))


@styled
def overview(run: Run, warmup: float, title: str) -> Figure:
    occupancy, colour = Occupancy(run), COLOURS[run.design]
    end = (run.horizon if warmup else max(run.horizon, occupancy.end)) or 1.0
    unit, length = time_unit(end)
    memory, requests = occupancy.all_bytes, occupancy.requests
    count = 2 + bool(len(memory.starts)) + (requests is not None)
    figure, panels = new_figure(title, count, size=(10, 1.1 + 1.8 * count), share_x=True)

    def stack(panel: Axes, label: str, parts: Sequence[tuple[str, Spans, str]], scale: float = 1.0) -> None:
        parts = [part for part in parts if len(part[1].starts)] or parts[:1]
        times = steps(Spans.join(*(spans for _, spans, _ in parts)), end)
        levels = [spans.at(times) / scale for _, spans, _ in parts]
        names, _, colours = zip(*parts, strict=True)
        panel.stackplot(times / length, levels, labels=names, colors=colours, step="post", linewidth=0)
        _finish(panel, label)

    stack(panels[0], "running\njobs", [("", occupancy.running, colour)])
    if run.workers is not None:
        mark_limit(panels[0], run.workers, "pool")
    stack(panels[1], "waiting\njobs", [("", occupancy.waiting, ORANGE)])
    if len(memory.starts):
        name, size = size_unit(max(memory.peak(), 1.0))
        parts = [
            ("running", occupancy.running_bytes, colour),
            ("waiting", occupancy.waiting_bytes, ORANGE),
            ("results", occupancy.result_bytes, PURPLE),
        ]
        stack(panels[2], f"memory\n({name})", parts, size)
        if run.heap is not None:
            mark_limit(panels[2], run.heap / size, "heap")
    if requests is not None:
        _requests(panels[-1], requests, length)
    for panel in panels:
        panel.set_ylim(
            0, 1.08 * max(panel.get_ylim()[1], *(line.get_ydata()[0] for line in panel.lines), 1e-9)
        )  # type: ignore[index]
    for panel in panels[:2]:
        panel.set_ylim(top=max(1.08, panel.get_ylim()[1]))
        panel.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    _mark_times(panels, run, warmup, length)
    panels[-1].set(xlim=(0, end / length), xlabel=f"time ({unit})")
    figure.align_ylabels()
    return figure


def _finish(panel: Axes, label: str) -> None:
    panel.set_ylabel(label)
    if panel.get_legend_handles_labels()[1]:
        panel.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=3, borderpad=0, borderaxespad=0.2)


def _requests(panel: Axes, requests: Requests, length: float) -> None:
    widths = np.diff(requests.edges)
    rates = [np.append(counts / widths, 0.0) for counts in (requests.submits, requests.polls)]
    shown = 1 + bool(requests.polls.any())
    names, colours = ["submits", "polls"][:shown], [GREY, SKY][:shown]
    panel.stackplot(
        requests.edges / length, rates[:shown], labels=names, colors=colours, step="post", linewidth=0
    )
    _finish(panel, "requests\na second")


def _mark_times(panels: Sequence[Axes], run: Run, warmup: float, length: float) -> None:
    def name(text: str, time: float) -> None:
        where = panels[0].get_xaxis_transform()
        panels[0].annotate(text, (time / length, 1), (0, 3), where, "offset points", ha="center")

    for panel in panels:
        if warmup:
            panel.axvline(warmup / length, color=INK, linestyle=":", linewidth=1.2)
        downtimes = [(crash.time / length, (crash.back - crash.time) / length) for crash in run.crashes]
        panel.broken_barh(downtimes, panel.get_ylim(), color=INK, alpha=0.25, linewidth=0.8)
    if run.crashes:
        name("crash", run.crashes[0].time)
    elif warmup:
        name("end of warm-up", warmup)
