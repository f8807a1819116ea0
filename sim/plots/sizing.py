"""Each requirement against the pool size, around the answer of a sizing."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.ticker import MaxNLocator

from sim.errors import InputError
from sim.plots.axes import metric_axis
from sim.plots.style import COLOURS, INK, VERMILION, Figure, mark_limit, new_figure, styled

if TYPE_CHECKING:
    from sim.studies.size.answer import Sizing


@styled
def requirements_by_pool(sizing: "Sizing") -> Figure:
    if not sizing.best.samples:
        raise InputError("There is nothing to draw: the system is overloaded whatever the pool.")
    trials, colour = sizing.neighbours, COLOURS[sizing.question.scenario.design]
    pools, count = np.array([trial.pool for trial in trials]), len(trials[0].checks)
    title = f"The smallest pool that meets the requirements is {sizing.best.pool:,}"
    title = title if sizing.recommended else sizing.headline
    figure, panels = new_figure(title, count, size=(10, 2 + 2.3 * count), share_x=True)
    for at, panel in enumerate(panels):
        checks, requirement = [trial.checks[at] for trial in trials], trials[0].checks[at].requirement
        means, lows, highs = np.array([(check.mean, check.low, check.high) for check in checks]).T
        scale = metric_axis(panel, requirement.metric, np.append(means, requirement.limit), linear=True)
        panel.plot(pools, means / scale, "o-", color=colour, clip_on=False)
        panel.fill_between(pools, lows / scale, highs / scale, color=colour, alpha=0.2, linewidth=0)
        missed = np.array([not requirement.allows(check.bound) for check in checks])
        panel.plot(pools[missed], means[missed] / scale, "X", color=VERMILION, ms=12, label="not met")
        mark_limit(panel, requirement.limit / scale, "limit")
        panel.axvline(sizing.best.pool, color=INK, linestyle=":", linewidth=1.2)
        panel.set_title(requirement.text)
        panel.set_ylim(0, 1.08 * panel.get_ylim()[1])
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 0.97), borderpad=0, borderaxespad=0.2)
    places = sizing.best.changes.get("pool.queue")
    queue = f", with a queue of {places:,}" if isinstance(places, int) else ""
    panels[-1].set_xlabel(f"pool size (workers){queue}")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.align_ylabels()
    return figure
