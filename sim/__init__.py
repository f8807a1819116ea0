"""Simulate a long-running job in a managed container.

    result = sim.simulate(sim.Scenario.load("polling-200").replace({"pool.size": 32}))

Each name is imported when it is first used, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sim.errors import InputError as InputError

if TYPE_CHECKING:
    from sim.result import Result as Result
    from sim.scenario import Distribution as Distribution
    from sim.scenario import Scenario as Scenario
    from sim.scenario import Status as Status
    from sim.simulation import observe as observe
    from sim.simulation import simulate as simulate
    from sim.studies.compare import compare as compare
    from sim.studies.size import size as size
    from sim.studies.sweep import sweep as sweep
    from sim.studies.verify import verify as verify

_HOMES = {
    "Distribution": "scenario",
    "Result": "result",
    "Scenario": "scenario",
    "Status": "scenario",
    "compare": "studies.compare",
    "observe": "simulation",
    "simulate": "simulation",
    "size": "studies.size",
    "sweep": "studies.sweep",
    "verify": "studies.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"sim has no {name!r}. It has {', '.join(__dir__())}.")
    return getattr(import_module(f"sim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["InputError", *_HOMES]
