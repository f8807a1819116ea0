"""One run over time: workers, queue, memory against the heap, and requests a second."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sim.analysis.occupancy import Occupancy, Requests
from sim.analysis.spans import Spans
from sim.model.run import Crash, Run
from sim.plots.style import COLOURS, GREY, INK, ORANGE, PURPLE, SKY, Figure, mark_limit, new_figure, styled
from sim.scenario.distributions import Floats
from sim.scenario.units import size_unit, time_unit

MOST_POINTS = 1500


def levels(parts: Sequence[Spans], end: float, averaged: bool = False) -> tuple[Floats, list[Floats]]:
    """Step curves to draw. With too many changes, each sliver of time shows its peak, or else its mean."""
    total = Spans.join(*parts)
    times = np.unique(np.concatenate([[0.0], total.starts, total.ends]))
    times = times[times < end]
    if len(times) > MOST_POINTS and averaged:
        count = MOST_POINTS // 3
        means = (part.areas(0.0, end / count, count) * count / end for part in parts)
        return np.linspace(0, end, count + 1), [np.append(mean, mean[-1]) for mean in means]
    if len(times) > MOST_POINTS:
        sliver = (times * (MOST_POINTS / end)).astype(int)
        is_last = np.append(np.diff(sliver) > 0, True)
        peaks = np.lexsort((total.at(times), sliver))[is_last]
        times = np.unique(np.concatenate([[0.0], times[peaks], times[is_last]]))
    times = np.append(times, np.nextafter(end, 0))
    return times, [part.at(times) for part in parts]


@styled
def overview(run: Run, warmup: float, title: str) -> Figure:
    occupancy, colour = Occupancy(run), COLOURS[run.design]
    end = max(run.horizon, occupancy.end) or 1.0
    unit, length = time_unit(end)
    memory, requests = occupancy.all_bytes, occupancy.requests
    if warmup and run.traffic and requests and not (run.traffic.tariff.threads or requests.polls.any()):
        requests = None  # free submits at a constant rate tell nothing
    count = 2 + bool(len(memory.starts)) + (requests is not None)
    figure, panels = new_figure(title, count, size=(10, 1.1 + 1.8 * count), share_x=True)

    def stack(panel: Axes, parts: list[tuple[str, Spans, str]], scale: float = 1.0) -> None:
        names, spans, colours = zip(
            *[part for part in parts if len(part[1].starts)] or parts[:1], strict=True
        )
        times, heights = levels(spans, end, averaged=panel is panels[0])
        _fill(panel, times / length, np.divide(heights, scale), names, colours)

    stack(panels[0], [("", occupancy.running, colour)])
    stack(panels[1], [("", occupancy.waiting, ORANGE)])
    for panel, label in zip(panels, ("running\njobs", "waiting\njobs"), strict=False):
        panel.set(ylabel=label, ylim=(0, max(1.1, panel.get_ylim()[1])))
        panel.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 4, 5, 10]))
    if run.workers is not None:
        mark_limit(panels[0], run.workers, "pool")
    if len(memory.starts):
        name, size = size_unit(max(memory.peak(), 1.0))
        parts = [
            ("running", occupancy.running_bytes, colour),
            ("waiting", occupancy.waiting_bytes, ORANGE),
            ("results", occupancy.result_bytes, PURPLE),
        ]
        stack(panels[2], parts, size)
        panels[2].set_ylabel(f"memory\n({name})")
        if run.heap is not None:
            mark_limit(panels[2], run.heap / size, "heap")
    if requests is not None:
        _requests(panels[-1], requests, length)
    _mark_times(panels, run, warmup, length)
    panels[-1].set(xlim=(0, end / length), xlabel=f"time ({unit})")
    figure.align_ylabels()
    return figure


def _fill(panel: Axes, times: Floats, heights: Floats, names: Sequence[str], colours: Sequence[str]) -> None:
    panel.stackplot(times, heights, labels=names, colors=colours, step="post", linewidth=0.5)
    for level, area in enumerate(panel.collections):
        area.set_edgecolor("face")  # or a spike narrower than a pixel would fade away
        area.set_zorder(1 - level / 10)  # or an empty layer's edge would paint over the spikes below it
    panel.set_ylim(0, 1.1 * heights.sum(axis=0).max() or 1)
    if any(names):
        panel.legend(loc="lower left", bbox_to_anchor=(0, 0.95), ncols=3, borderpad=0, borderaxespad=0.2)


def _requests(panel: Axes, requests: Requests, length: float) -> None:
    counts = np.array([requests.submits, requests.polls][: 1 + bool(requests.polls.any())])
    rates = np.pad(counts / np.diff(requests.edges), ((0, 0), (0, 1)))
    _fill(panel, requests.edges / length, rates, ["submits", "polls"], [GREY, SKY])
    panel.set_ylabel("requests\na second")


def mark_crashes(panel: Axes, crashes: Sequence[Crash], length: float) -> None:
    downtimes = [(crash.time / length, (crash.back - crash.time) / length) for crash in crashes]
    panel.broken_barh(downtimes, (0, 1), transform=panel.get_xaxis_transform(), color=INK, alpha=0.22)


def _mark_times(panels: Sequence[Axes], run: Run, warmup: float, length: float) -> None:
    def name(text: str, time: float) -> None:
        where = panels[0].get_xaxis_transform()
        panels[0].annotate(text, (time / length, 1), (0, 3), where, "offset points", ha="center")

    end = panels[0].dataLim.x1 * length
    moments = {"end of warm-up": warmup} if warmup else {}
    if end > 1.05 * run.horizon > 0:
        moments["no new jobs"] = run.horizon
    for panel in panels:
        for time in moments.values():
            panel.axvline(time / length, color=INK, linestyle=":", linewidth=1.2)
        mark_crashes(panel, run.crashes, length)
    if run.crashes:
        moments = {"crash": run.crashes[0].time} | moments
    named: list[float] = []
    for text, time in moments.items():
        if all(abs(time - other) > 0.17 * end for other in named):  # or the names would overlap
            name(text, time)
            named.append(time)
