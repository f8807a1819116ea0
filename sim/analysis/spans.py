"""Queue length, busy workers and memory are all one thing: a sum over stretches of time.

A job adds 1 to the queue from its admission until its start, its payload to the memory until its end, and
so on. A stretch includes its start and not its end.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from sim.scenario.distributions import Floats


class Spans(NamedTuple):
    starts: Floats
    ends: Floats
    weights: Floats | float = 1.0

    @classmethod
    def of(cls, starts: Floats, ends: Floats, weights: Floats | float = 1.0) -> Self:
        """Leaves out what never began or weighs nothing, and keeps equal weights as one number."""
        if isinstance(weights, np.ndarray) and (not len(weights) or weights.min() == weights.max()):
            weights = float(weights[:1].sum())
        if isinstance(weights, float) and weights == 0:
            return cls(np.empty(0), np.empty(0))
        if np.isnan(starts.sum()):
            began = ~np.isnan(starts)
            return cls.of(
                starts[began], ends[began], weights if isinstance(weights, float) else weights[began]
            )
        return cls(np.ascontiguousarray(starts), np.ascontiguousarray(ends), weights)

    @classmethod
    def join(cls, *parts: "Spans") -> "Spans":
        parts = tuple(part for part in parts if len(part.starts)) or parts[:1]
        if len(parts) == 1:
            return parts[0]
        starts, ends = np.concatenate([p.starts for p in parts]), np.concatenate([p.ends for p in parts])
        return cls.of(
            starts, ends, np.concatenate([np.broadcast_to(p.weights, len(p.starts)) for p in parts])
        )

    def area(self, since: float, until: float) -> float:
        """The integral of the level."""
        return float(self.areas(since, until - since, 1)[0]) if until > since else 0.0

    def areas(self, since: float, width: float, count: int) -> Floats:
        """The integral over each of `count` intervals."""
        weights = np.ascontiguousarray(self.weights, dtype=float)
        result: Floats = _areas(self.starts, self.ends, weights, float(since), float(width), count)
        return result

    def peak(self, touching: bool = False) -> float:
        """The highest level. With `touching`, what ends at an instant counts with what starts at it."""
        starts, ends = self._sorted(self.starts), self._sorted(self.ends)
        if isinstance(self.weights, float):
            return float(self.weights * _most_at_once(starts[0], ends[0], touching))
        return float(_peak(*starts, *ends, touching))

    def at(self, times: Floats) -> Floats:
        """The level at each of these times."""

        def passed(edges: Floats) -> Floats:
            edges, weights = self._sorted(edges)
            totals = np.concatenate([[0.0], np.cumsum(np.broadcast_to(weights, len(edges)))])
            return totals[np.searchsorted(edges, times, side="right")]

        return passed(self.starts) - passed(self.ends)

    def _sorted(self, times: Floats) -> tuple[Floats, Floats]:
        weights = np.ascontiguousarray(self.weights, dtype=float)
        if np.all(times[:-1] <= times[1:]):
            return times, weights
        if isinstance(self.weights, float):
            return np.sort(times), weights
        order = np.argsort(times)
        return times[order], weights[order]


# The loops below take one pass and no memory, where NumPy would take several of each.


@njit(cache=True, nogil=True)
def _areas(starts: Floats, ends: Floats, weights: Floats, since: float, width: float, count: int) -> Floats:
    areas, whole = np.zeros(count + 1), np.zeros(count + 2)  # `whole` rises and falls with covered intervals
    until, stride, total = since + width * count, int(len(weights) > 1), 0.0
    for i in range(len(starts)):
        start, end, weight = max(starts[i], since), min(ends[i], until), weights[i * stride]
        if count == 1:
            total += max(end - start, 0.0) * weight
        elif end > start:
            first, last = int((start - since) / width), int((end - since) / width)
            areas[first] -= (start - since - first * width) * weight
            areas[last] += (end - since - last * width) * weight
            whole[first] += weight
            whole[last] -= weight
    return areas[:count] + np.cumsum(whole[:count]) * width + total


@njit(cache=True, nogil=True)
def _most_at_once(starts: Floats, ends: Floats, touching: bool) -> int:
    """More than k overlap at the i-th start if the (i - k)-th end is still to come."""
    k = 0
    for i, start in enumerate(starts):
        while k <= i and (ends[i - k] > start or (touching and ends[i - k] == start)):
            k += 1
    return k


@njit(cache=True, nogil=True)
def _peak(starts: Floats, rises: Floats, ends: Floats, falls: Floats, touching: bool) -> float:
    level, highest, ended = 0.0, 0.0, 0
    for i, start in enumerate(starts):
        while ended < len(ends) and (ends[ended] < start or (ends[ended] == start and not touching)):
            level -= falls[ended]
            ended += 1
        level += rises[i]
        highest = max(highest, level)
    return highest
