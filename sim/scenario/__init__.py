"""What a user writes: the schema, units, distributions, logs and the bundled scenarios."""

from sim.scenario.distributions import Distribution
from sim.scenario.edits import parse_value
from sim.scenario.scenario import Scenario, bundled
from sim.scenario.schema import Status

__all__ = ["Distribution", "Scenario", "Status", "bundled", "parse_value"]
