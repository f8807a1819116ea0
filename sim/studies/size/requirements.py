"""Requirements such as `wait_p95<=30s`, and whether some replications show that one is met."""

import math
import operator
import re
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from sim.analysis.intervals import interval
from sim.analysis.metrics import METRICS, known_metric
from sim.errors import InputError
from sim.scenario.distributions import Floats
from sim.scenario.units import parse_rate, parse_share, parse_size, parse_time

_COMPARISONS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_SPELLINGS = {"≤": "<=", "≥": ">=", "=<": "<=", "=>": ">="}


class Verdict(IntEnum):
    """In this order, the verdict on several requirements is the least of theirs."""

    FAILS = 0
    UNSURE = 1
    MEETS = 2


class Check(NamedTuple):
    requirement: "Requirement"
    mean: float
    low: float  # each bound holds with the stated confidence
    high: float

    @property
    def bound(self) -> float:
        """The one that has to be within the limit."""
        return self.high if self.requirement.is_ceiling else self.low

    @property
    def verdict(self) -> Verdict:
        if self.requirement.allows(self.bound):
            return Verdict.MEETS
        hopeful = self.low if self.requirement.is_ceiling else self.high
        return Verdict.UNSURE if self.requirement.allows(hopeful) else Verdict.FAILS

    @property
    def shortfall(self) -> float:
        """How far the bound is past the limit, as a share of the limit."""
        limit = self.requirement.limit
        excess = (self.bound - limit if self.requirement.is_ceiling else limit - self.bound) / (limit or 1.0)
        return math.inf if math.isnan(excess) else excess


@dataclass(frozen=True)
class Requirement:
    metric: str
    comparison: str
    limit: float  # in seconds and bytes
    text: str

    @classmethod
    def parse(cls, text: str) -> Self:
        words = " ".join(str(text).split()).strip("'\" ")
        found = re.fullmatch(r"([\w -]+?) ?(<=|>=|=<|=>|==|[<>=≤≥]) ?(.+)", words)
        if not found:
            raise InputError(
                f'{text!r} is not a requirement. Write a metric, <= or >=, and a limit: "wait_p95<=30s". '
                "In a shell it needs its quotes."
            )
        metric, comparison = known_metric(found[1]), _SPELLINGS.get(found[2], found[2])
        parsers = {"time": parse_time, "size": parse_size, "share": parse_share, "rate": parse_rate}
        try:
            limit = parsers.get(METRICS[metric].unit, _parse_count)(found[3])
        except ValueError as error:
            raise InputError(f"In the requirement on {metric}, {error}") from None
        if comparison in ("=", "=="):
            if limit:
                raise InputError(f"{text} asks for an exact value, which no estimate has. Write <= or >=.")
            comparison = "<="
        return cls(metric, comparison, limit, f"{metric}{comparison}{found[3]}")

    @property
    def is_ceiling(self) -> bool:
        return "<" in self.comparison

    @property
    def is_tied_to_duration(self) -> bool:
        """A longer run changes what `rejected<=5` asks for, but not `rejected<=0` or a share."""
        is_total = METRICS[self.metric].unit == "count" and not self.metric.endswith(
            ("_peak", "_mean", "_job")
        )
        return is_total and self.limit > 0

    def allows(self, value: float) -> bool:
        return bool(_COMPARISONS[self.comparison](value, self.limit))

    def check(self, samples: Floats, risk: float) -> Check:
        """The mean, and a bound on either side that is wrong with probability `risk`.

        A peak that fits on average still overflows in every other run. So the upper bound of a peak is
        not that of its mean, but the value that one more run would stay under.
        """
        if len(samples) == 1 or np.isnan(samples).any():
            return Check(self, *[float(samples.mean())] * 3)
        mean, low, high = interval(samples, 1 - 2 * risk)
        if self.metric.endswith("_peak"):
            high = max(mean + (high - mean) * math.sqrt(len(samples) + 1), float(samples.max()))
        return Check(self, mean, max(low, 0.0), high)


def _parse_count(text: object) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?([eE]\d\d?)?", str(text)):
        raise ValueError(f"{text!r} is not a count. Write a number without a unit or commas, such as 100.")
    return float(str(text))
