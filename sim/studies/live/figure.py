"""Measured over predicted: thin dark lines on broad pale ones."""

import numpy as np

from sim.analysis.occupancy import Occupancy
from sim.model.run import COMPLETED, Run
from sim.plots.style import INK, SKY, Figure, new_figure, styled
from sim.scenario.distributions import Floats
from sim.studies.live.plan import Plan
from sim.studies.live.trial import Trial

POINTS, RATE_STEPS = 600, 30


@styled
def draw(plan: Plan, trial: Trial, title: str) -> Figure:
    figure, panels = new_figure(title, 2, 2, size=(11, 7.5), share_x=True)
    times = np.linspace(0, plan.end, POINTS)
    predicted, measured = _curves(plan.predicted, times), _curves(trial.run, times)
    alive = np.concatenate([[0.0], trial.memory])[np.searchsorted(trial.memory_times, times, side="right")]
    measured["payloads in memory (MB)"] = alive / 1e6
    for panel, name in zip(panels, predicted, strict=True):
        panel.plot(times, predicted[name], color=SKY, linewidth=6, alpha=0.7, label="predicted")
        panel.plot(times, measured[name], color=INK, linewidth=1.2, label="measured")
        panel.set(title=name, xlim=(0, plan.end))
        panel.set_ylim(0, 1.1 * max(predicted[name].max(), measured[name].max()) or 1)
    for panel in panels[2:]:
        panel.set_xlabel("time in the scenario (s)")
    panels[0].legend(loc="upper left")
    return figure


def _curves(run: Run, times: Floats) -> dict[str, Floats]:
    occupancy = Occupancy(run)
    requests = occupancy.requests
    assert requests is not None
    edges = np.linspace(0, run.horizon, RATE_STEPS + 1)
    both = requests.polls + requests.submits
    rates = np.array([requests.between(both, *edges[k : k + 2]) for k in range(RATE_STEPS)]) / edges[1]
    ran = np.sort(run.jobs["finished"][run.jobs["outcome"] == COMPLETED])
    return {
        "jobs completed": np.searchsorted(ran, times, side="right").astype(float),
        "jobs waiting": occupancy.waiting.at(times),
        "payloads in memory (MB)": occupancy.all_bytes.at(times) / 1e6,
        "requests a second": rates[np.searchsorted(edges[1:-1], times)],
    }
