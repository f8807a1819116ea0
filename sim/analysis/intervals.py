"""Confidence intervals from independent replications."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def interval(samples: ArrayLike, confidence: float = 0.95) -> Interval:
    """Student's interval for the mean. NaN is left out, and a single sample gives no bounds."""
    values = np.asarray(samples, dtype=float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Interval(float(values[0]) if len(values) else nan, nan, nan)
    if values.min() == values.max():
        return Interval(*[float(values[0])] * 3)
    from scipy.special import stdtrit

    mean, error = float(values.mean()), float(values.std(ddof=1)) / sqrt(len(values))
    margin = float(stdtrit(len(values) - 1, (1 + confidence) / 2)) * error
    return Interval(mean, mean - margin, mean + margin)
