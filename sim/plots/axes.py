"""Axes for a metric against a setting, as sweeps and sizing draw them."""

import textwrap
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from sim.analysis.metrics import METRICS
from sim.scenario.distributions import Floats
from sim.scenario.units import size_unit, time_unit

WIDE = 50  # values that differ by more than this factor get a logarithmic axis


def in_one_unit(metric: str, typical: float) -> tuple[str, float]:
    """The metric's label with the unit in which a typical value reads best, and the size of that unit."""
    units = {"time": time_unit(typical), "size": size_unit(typical), "share": ("%", 0.01)}
    name, scale = units.get(METRICS[metric].unit, ("", 1.0))
    return METRICS[metric].label + f" ({name})" * bool(name), scale


def metric_axis(panel: Axes, metric: str, values: Floats, linear: bool = False) -> float:
    """Label and scale the y axis. Gives the size of its unit, by which to divide the values."""
    positive = values[values > 0]
    top = float(positive.max(initial=0.0))
    is_wide = not linear and len(positive) > 1 and top > WIDE * positive.min()
    label, scale = in_one_unit(metric, max(0.1, float(np.median(positive))) if is_wide else top)
    panel.set_ylabel(textwrap.fill(label, 22))
    if is_wide and not (values == 0).any() and top < 1e4 * positive.min():
        panel.set_yscale("log")
    elif is_wide:  # linear in its lowest step, which so has room for zero
        floor = max(positive.min(), top / 1e3) / scale
        panel.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(floor)), linscale=0.6)
        panel.set_ylim(0, 2 * top / scale)
    panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    panel.yaxis.set_minor_formatter(NullFormatter())
    return scale


def _unevenness(values: Floats) -> float:
    return float(np.std(np.diff(values)) / np.ptp(values))


def number_axis(panel: Axes, values: Floats, show: Callable[[float], str]) -> None:
    """The x axis for these sorted values: logarithmic if they rise by factors, and ticked at them if few."""
    if len(values) > 3 and values[0] > 0 and _unevenness(np.log(values)) < _unevenness(values) / 2:
        panel.set_xscale("log")
        panel.minorticks_off()
        panel.set_xticks(values[:: 1 + len(values) // 12])
    elif len(values) <= 10 and (len(values) < 2 or np.diff(values).min() > np.ptp(values) / 20):
        panel.set_xticks(values)
    else:
        panel.xaxis.set_major_locator(MaxNLocator(8, integer=bool((values % 1 == 0).all())))
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: show(value)))
