"""How a time or a size varies from job to job."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from sim.scenario.table import Table, plain, plain_key
from sim.scenario.units import LARGEST, parse_size, parse_time

Floats = NDArray[np.float64]


def _amount(value: object, info: ValidationInfo) -> float:
    """A time or a size, whichever the scenario key under validation holds."""
    parse: Callable[[object], float] = info.context or parse_time
    return parse(value)


Amount = Annotated[float, BeforeValidator(_amount)]
Variation = Annotated[float, Field(ge=0.001, le=100)]


class Distribution(Table):
    """For one of your own, subclass this, define `sample`, and pass an instance to `Scenario.replace`."""

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        raise NotImplementedError

    def typical(self) -> Floats:
        """The same large sample every time, for what is not known in closed form."""
        return self.sample(np.random.default_rng(0), 4096)

    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""
        values = self.typical()
        return float(np.mean(values)), float(np.var(values))


class Constant(Distribution):
    value: Amount

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return np.full(count, self.value)

    def moments(self) -> tuple[float, float]:
        return self.value, 0.0


class Exponential(Distribution):
    mean: Amount

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.standard_exponential(count) * self.mean

    def moments(self) -> tuple[float, float]:
        return self.mean, self.mean**2


class _MeanAndVariation(Distribution):
    mean: Amount
    cv: Variation  # the standard deviation over the mean

    def moments(self) -> tuple[float, float]:
        return self.mean, (self.mean * self.cv) ** 2


class Lognormal(_MeanAndVariation):
    def sample(self, random: np.random.Generator, count: int) -> Floats:
        variance = math.log1p(self.cv**2)
        return self.mean * random.lognormal(-variance / 2, math.sqrt(variance), count)


class Gamma(_MeanAndVariation):
    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.gamma(self.cv**-2, self.mean * self.cv**2, count)


class Uniform(Distribution):
    low: Amount
    high: Amount

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low:g}) is above high ({self.high:g}). Swap them.")
        return self

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        return random.uniform(self.low, self.high, count)

    def moments(self) -> tuple[float, float]:
        return (self.low + self.high) / 2, (self.high - self.low) ** 2 / 12


class Pareto(Distribution):
    mean: Amount
    shape: Annotated[float, Field(gt=1)]  # at 1 and below there is no mean, at 2 and below no variance

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        smallest = self.mean * (self.shape - 1) / self.shape
        return smallest * (1 + random.pareto(self.shape, count))  # NumPy's starts at 0, the classic one at 1

    def moments(self) -> tuple[float, float]:
        return self.mean, self.mean**2 / (self.shape * (self.shape - 2)) if self.shape > 2 else math.inf


class Empirical(Distribution):
    values: Annotated[tuple[Amount, ...], Field(min_length=1)]
    weights: tuple[Annotated[float, Field(ge=0, le=LARGEST)], ...] | None = None

    @model_validator(mode="after")
    def _a_weight_each(self) -> Self:
        if self.weights is not None and (len(self.weights) != len(self.values) or not any(self.weights)):
            raise ValueError(f"give a weight for each of the {len(self.values)} values, not all zero.")
        return self

    def sample(self, random: np.random.Generator, count: int) -> Floats:
        chances = None if self.weights is None else np.divide(self.weights, sum(self.weights))
        return random.choice(np.array(self.values), count, p=chances)

    def moments(self) -> tuple[float, float]:
        mean = float(np.average(self.values, weights=self.weights))
        return mean, float(np.average((np.array(self.values) - mean) ** 2, weights=self.weights))


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    kind.__name__.lower(): kind
    for kind in (Constant, Exponential, Lognormal, Gamma, Uniform, Pareto, Empirical)
}


def _distribution(parse: Callable[[object], float], value: Any) -> Distribution:
    if isinstance(value, Distribution):
        return value
    if callable(value) or hasattr(value, "rvs"):
        raise ValueError("give an instance of a subclass of sim.Distribution, which defines `sample`.")
    if not isinstance(value, dict):
        return Constant(value=parse(value))
    table = {plain_key(key): item for key, item in value.items()}
    name = plain(table.pop("dist", None))
    if not isinstance(name, str) or name not in DISTRIBUTIONS:
        fault = "dist is missing" if name is None else f"dist cannot be {name!r}"
        raise ValueError(f"{fault}. Choose one of {', '.join(DISTRIBUTIONS)}.")
    if name == "constant" and "mean" in table:
        table["value"] = table.pop("mean")
    return DISTRIBUTIONS[name].model_validate(table, context=parse)


Times = Annotated[Distribution, PlainValidator(partial(_distribution, parse_time))]
Sizes = Annotated[Distribution, PlainValidator(partial(_distribution, parse_size))]
ZERO = Constant(value=0.0)
