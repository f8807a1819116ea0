"""How long a simulation will take, about. It is worked out and not timed, so every machine decides alike."""

from sim.errors import InputError
from sim.model.limits import estimate
from sim.model.recursion import may_apply
from sim.scenario import Scenario


def seconds_a_replication(scenario: Scenario) -> float:
    try:
        work = estimate(scenario)
    except InputError:
        return 0.0  # it will be refused at once
    if not may_apply(scenario):
        return 0.002 + 1e-5 * work.jobs + 1.5e-6 * work.polls
    return 0.001 + 2e-7 * work.jobs + 1e-8 * work.polls
