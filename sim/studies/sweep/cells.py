"""One configuration of a sweep, and its simulation. This is all that a worker is sent and sends back."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from sim.errors import InputError
from sim.scenario import Distribution, Scenario
from sim.scenario.distributions import DISTRIBUTIONS
from sim.scenario.logs import Replay
from sim.simulation import simulate

Row = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    scenario: Scenario
    replications: int
    replay: Replay | None  # read once by the caller, so that every cell meets the same jobs

    @property
    def fingerprint(self) -> str | None:
        """Of all that the result depends on. None with code of the user's own, which may be edited."""
        scenario = self.scenario
        if has_own_code(scenario):
            return None
        inputs = [release(), scenario.to_dict(), self.replications, self.replay and self.replay.digest]
        return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def has_own_code(scenario: Scenario) -> bool:
    """Whether it holds a distribution or a polling strategy that no scenario file can name."""
    parts = [*vars(scenario.job).values(), scenario.clients and scenario.clients.think]
    own = any(isinstance(p, Distribution) and type(p) not in DISTRIBUTIONS.values() for p in parts)
    return own or callable(scenario.polling.strategy)


@cache
def release() -> str:
    return version("beanlab")


def run_cell(scenario: Scenario, replications: int, replay: Replay | None) -> Row:
    """The estimates, or the error: a bad cell must not take the others with it."""
    if replay is not None and scenario.arrivals and scenario.arrivals.log:
        scenario.arrivals.log.pin(replay)
    try:
        result = simulate(scenario, replications, progress=False)
    except InputError as error:
        return {"error": str(error)}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    row: Row = {}
    for name, (mean, low, high) in result.estimates.items():
        row |= {name: mean, f"{name}_low": low, f"{name}_high": high}
    return row | {"steady": result.steady, "note": result.overload or " ".join(result.doubts) or None}
