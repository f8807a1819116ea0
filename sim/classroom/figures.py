"""A figure for numbers that a notebook has counted itself."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import MaxNLocator

from sim.errors import InputError
from sim.plots.style import GREY, INK, ORANGE, PURPLE, SKY, Figure, new_figure, styled

_COLOURS = SKY, ORANGE, PURPLE, GREY, INK  # none of them stands for a design


@styled
def bars(groups: Mapping[str, Mapping[str, float]], label: str, title: str) -> Figure:
    """Groups of named bars, as in `{"before": {"lost": 3, "late": 5}, "after": {"lost": 0, "late": 4}}`."""
    names = list(dict.fromkeys(name for group in groups.values() for name in group))
    if not 1 <= len(names) <= len(_COLOURS):
        raise InputError(f"bars: the groups name {len(names)} bars. Give 1 to {len(_COLOURS)}.")
    figure, (panel,) = new_figure(title, size=(10, 4.5))
    width = 0.8 / len(names)
    for number, name in enumerate(names):
        places = np.arange(len(groups)) - 0.4 + width * (number + 0.5)
        heights = [group.get(name, np.nan) for group in groups.values()]
        panel.bar_label(panel.bar(places, heights, width, color=_COLOURS[number], label=name), padding=2)
    panel.set_xticks(range(len(groups)), list(groups))
    panel.set_ylabel(label)
    panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panel.margins(y=0.1)
    panel.grid(axis="x", visible=False)
    panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(names), borderpad=0)
    return figure
