"""Which worker ran which job when."""

from heapq import heappop, heappush

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from reference_impl.records import NO_WORKER
from sim.errors import InputError
from sim.model.run import COMPLETED, Run
from sim.plots.style import COLOURS, INK, ORANGE, Figure, new_figure, styled
from sim.scenario.distributions import Floats
from sim.scenario.units import format_time, parse_time, time_unit

JOBS_A_WORKER = 6  # shown if no end is given
MOST_JOBS = 50_000


@styled
def timeline(run: Run, start: float | str, end: float | str | None) -> Figure:
    names = ("job", "admitted", "started", "finished", "worker", "outcome")
    jobs = {name: np.concatenate([run.jobs[name], run.earlier[name]]) for name in names}
    since, until = _window(jobs["finished"][jobs["started"] >= 0], run.workers, start, end)
    shown = np.flatnonzero((jobs["started"] < until) & (jobs["finished"] >= since))
    if len(shown) > MOST_JOBS:
        raise InputError(
            f"{len(shown):,} jobs run in that time, past the limit of {MOST_JOBS:,}. Shorten it."
        )
    shown = shown[np.argsort(jobs["started"][shown], kind="stable")]
    number, admitted, started, finished, lanes, outcome = (jobs[name][shown] for name in names)
    if run.workers is None:
        lanes = pack_lanes(started, finished)
    elif (by_caller := lanes == NO_WORKER).any():
        lanes[by_caller] = -1 - pack_lanes(started[by_caller], finished[by_caller])

    kinds = {
        "started at once": (COLOURS[run.design], (outcome == COMPLETED) & (started <= admitted)),
        "had to wait": (ORANGE, (outcome == COMPLETED) & (started > admitted)),
        "failed or lost": (INK, outcome != COMPLETED),
    }
    top, bottom = lanes.min(initial=0), lanes.max(initial=0)
    waited = np.count_nonzero(started > admitted)
    when = f"from {format_time(since)} to {format_time(until)}"
    title = f"Of the {len(shown):,} jobs {when}, {waited:,} had to wait"
    figure, (panel,) = new_figure(title, size=(10, float(np.clip(2.2 + 0.27 * (bottom - top), 3, 8))))
    unit, length = time_unit(until)
    corners = np.array(
        [[started, lanes - 0.4], [finished, lanes - 0.4], [finished, lanes + 0.4], [started, lanes + 0.4]]
    )
    bars = corners.transpose(2, 0, 1) / [length, 1]
    for colour, chosen in kinds.values():
        gap = 1.0 if bottom - top < 50 and len(shown) < 2000 else 0.0
        panel.add_collection(
            PolyCollection(list(bars[chosen]), facecolors=colour, edgecolors="white", linewidths=gap)
        )
    if bottom - top < 24:
        left, right = np.maximum(started, since), np.minimum(finished, until)
        for i in np.flatnonzero(right - left > (until - since) * 0.012 * (1 + np.log10(number + 1))):
            ink = INK if kinds["had to wait"][1][i] else "white"
            middle = (left[i] + right[i]) / 2 / length
            panel.text(middle, lanes[i], number[i], ha="center", va="center_baseline", color=ink, size=11)
    panel.set(xlim=(since / length, until / length), ylim=(bottom + 0.6, top - 0.6), xlabel=f"time ({unit})")
    panel.set_ylabel("thread" if run.workers is None else "worker")
    panel.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.yaxis.set_major_formatter(FuncFormatter(lambda lane, _: "caller" if lane < 0 else f"{lane:.0f}"))
    panel.grid(axis="y", visible=False)
    key = [Patch(color=colour, label=name) for name, (colour, chosen) in kinds.items() if chosen.any()]
    panel.legend(handles=key, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderpad=0)
    return figure


def _window(
    ends: Floats, workers: int | None, start: float | str, end: float | str | None
) -> tuple[float, float]:
    try:
        since, until = parse_time(start), None if end is None else parse_time(end)
    except ValueError as error:
        raise InputError(f"timeline: {error}") from None
    if until is None:
        first = np.sort(ends[ends > since])[: min(JOBS_A_WORKER * (workers or 16), 1000)]
        return since, float(first[-1]) if len(first) else since + 1
    if until <= since:
        raise InputError(f"timeline: its end ({end}) must come after its start ({start}).")
    return since, until


def pack_lanes(starts: Floats, ends: Floats) -> NDArray[np.int32]:
    """Threads that live for one job each: draw every one in the first row that is free."""
    lanes = np.empty(len(starts), np.int32)
    taken: list[tuple[float, int]] = []
    free: list[int] = []
    for i, (start, end) in enumerate(zip(starts, ends, strict=True)):
        while taken and taken[0][0] <= start:
            heappush(free, heappop(taken)[1])
        lanes[i] = lane = heappop(free) if free else len(taken)
        heappush(taken, (end, lane))
    return lanes
