"""The step that both engines are built on: whoever is free first takes the next piece of work.

Workers and request threads are each a heap in two arrays: when each is free, and its number.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from sim.model.run import LAST_BIN
from sim.scenario.distributions import Floats

POLLS, SUBMITS, LATENCY = range(3)  # the rows of `counts`, which has a column for each interval


@register_jitable
def all_free(count: int) -> tuple[Floats, Any]:
    times = np.full(count + 1, -np.inf)
    times[count] = np.inf  # so that each parent has two children
    return times, np.arange(count + 1)


@njit(inline="always")
def postpone_first(times: Floats, numbers: Any, time: float, number: int) -> None:
    """As `heapq.heapreplace`, but it picks a child by arithmetic: a processor cannot guess that branch."""
    slot, child = 0, 1
    while child < len(times) - 1:
        left, right = times[child], times[child + 1]
        child += (right < left) | ((right == left) & (numbers[child + 1] < numbers[child]))
        if (time, number) < (times[child], numbers[child]):
            break
        times[slot], numbers[slot] = times[child], numbers[child]
        slot, child = child, 2 * child + 1
    times[slot], numbers[slot] = time, number


@register_jitable(inline="always")
def tally(counts: Floats, kind: int, sent: float, start: float, cost: float, bin_width: float) -> None:
    interval = int(min(start / bin_width, LAST_BIN))
    counts[kind, interval] += 1
    counts[LATENCY, interval] += start + cost - sent


@njit(inline="always", cache=True)
def book(
    free_at: Floats, numbers: Any, counts: Floats, kind: int, sent: float, cost: float, bin_width: float
) -> float:
    """Give a request the earliest-free thread, and say when it is answered. No threads means no limit."""
    start = sent
    if len(free_at) > 1:
        start = max(sent, free_at[0])
        postpone_first(free_at, numbers, start + cost, 0)
    tally(counts, kind, sent, start, cost, bin_width)
    return start + cost
