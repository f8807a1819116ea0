"""Step curves over time, as the SVG paths and ticks that web/parts.js draws."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from sim.model.run import Crash
from sim.scenario.distributions import Floats
from sim.scenario.units import format_number, time_unit

SIDE = 1000  # paths lie in a square of this side, which the browser stretches to fit
FARTHEST_LIMIT = 8  # a limit this many times the peak would flatten the curve, and is left out


class Curve(NamedTuple):
    name: str  # chooses the colour
    times: Floats
    heights: Floats  # each holds until the next time


def chart(
    since: float,
    until: float,
    areas: Sequence[Curve] = (),
    lines: Sequence[Curve] = (),
    limit: float | None = None,
    crashes: Sequence[Crash] = (),
    label: Callable[[float], str] = format_number,
) -> dict[str, Any]:
    """The areas share their times and are stacked, the first at the bottom."""
    stacked = np.cumsum([area.heights for area in areas], axis=0)
    tops = [area._replace(heights=heights) for area, heights in zip(areas, stacked, strict=True)]
    peak = max((float(curve.heights.max()) for curve in (*tops, *lines)), default=0.0)
    limit = limit if limit and limit <= FARTHEST_LIMIT * peak else None
    top = 1.08 * (max(peak, limit or 0.0) or 1.0)

    def across(time: float) -> float:
        return round(float(np.clip((time - since) / (until - since), 0, 1)), 5)

    def path(curve: Curve, filled: bool) -> dict[str, Any]:
        xs = np.rint(np.clip((curve.times - since) / (until - since), 0, 1) * SIDE).astype(int).tolist()
        ys = np.rint((1 - curve.heights / top) * SIDE).astype(int).tolist()
        steps = "".join(f"H{x}V{y}" for x, y in zip(xs, ys, strict=True))
        outline = f"M{xs[0]} {SIDE}{steps}V{SIDE}Z" if filled else f"M{xs[0]} {ys[0]}{steps}"
        return {"name": curve.name, "filled": filled, "outline": outline}

    unit, length = time_unit(until)
    times = _ticks(since / length, until / length, 6, whole=False)
    names = [*(f"{time:g}" for time in times[:-1]), f"{times[-1]:g} {unit}"]
    return {
        "paths": [*(path(area, True) for area in reversed(tops)), *(path(line, False) for line in lines)],
        "levels": [[y / top, label(y) if y else "0"] for y in _ticks(0, top, 4, whole=top > 1)],
        "times": [[across(time * length), name] for time, name in zip(times, names, strict=True)],
        "limit": limit and limit / top,
        "downtimes": [[across(crash.time), across(crash.back)] for crash in crashes if crash.time < until],
    }


def _ticks(low: float, high: float, most: int, whole: bool) -> list[float]:
    ticks = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
    return [float(tick) for tick in ticks if low <= tick <= high]
