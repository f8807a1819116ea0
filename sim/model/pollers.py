"""Clients that poll blindly: their next gap does not depend on the answer, as long as it is "not yet".

Such polls change nothing but the request threads, so they need no events. They are sent afterwards, in
their proper order, as soon as something depends on them: another request, or the end of a job.

The next one due is the winner of a tournament. `winners[1]` names it, entry n is the earlier of entries
2n and 2n + 1, and the second half of the array holds the pollers' own places.
"""

from typing import Any

import numpy as np
from numba import njit

from sim.model.earliest_free import POLLS, book
from sim.model.job import Job
from sim.model.limits import SIMPY
from sim.model.polling import RUNNING, Schedule, next_gap
from sim.model.requests import RequestThreads
from sim.scenario.distributions import Floats

POLLER = np.dtype([("due", float), ("client", int), ("job", int), ("polls", int), ("reply", float)])
NOBODY = (np.inf, 0, 0, 0, 0.0)
BATCH = 1_000_000  # polls, after which Ctrl-C gets its chance


class BlindPollers:
    def __init__(self, threads: RequestThreads, plan: Schedule) -> None:
        self._threads, self._plan = threads, plan.for_numba()
        self._pollers = np.array([NOBODY], POLLER)
        self._winners = np.zeros(2, int)
        self._vacant = [0]
        self._next_due = np.inf  # or earlier

    def join(self, job: Job, now: float, gap: float) -> int:
        """Begin to poll for `job`. Gives the place with which to leave."""
        if not self._vacant:
            self._grow()
        place = self._vacant.pop()
        self._put(place, (now + gap, job.client, job.job, 0, now))
        self._next_due = min(self._next_due, now + gap)
        return place

    def leave(self, place: int) -> tuple[int, float, float]:
        """The polls sent so far, when the last of them is answered, and when the next is due."""
        due, _, _, polls, reply = self._pollers.item(place)
        self._put(place, NOBODY)
        self._vacant.append(place)
        return polls, reply, due

    def catch_up(self, now: float, client: int) -> None:
        """Send the polls that come before a request which `client` sends now."""
        threads, tariff, sent = self._threads, self._threads.tariff, BATCH
        while self._next_due <= now and sent == BATCH:
            sent, self._next_due = _send(
                *(self._pollers, self._winners, self._plan, float(now), client),
                *(threads.free_at, threads.numbers, threads.counts, tariff.poll_cost, tariff.bin_width),
            )
            if sent == BATCH:
                SIMPY.check_steps(threads.counts[POLLS].sum())

    def _put(self, place: int, poller: tuple[float, int, int, int, float]) -> None:
        self._pollers[place] = poller
        _replay(self._pollers, self._winners, place)

    def _grow(self) -> None:
        count = len(self._pollers)
        self._pollers = np.concatenate([self._pollers, np.array([NOBODY] * count, POLLER)])
        self._winners = np.tile(np.arange(2 * count), 2)
        self._vacant += range(count, 2 * count)
        for place in range(2 * count):
            _replay(self._pollers, self._winners, place)


@njit(inline="always", cache=True)
def _replay(pollers: Any, winners: Any, place: int) -> None:
    """Play one poller's matches again, from its own entry up to the final."""
    entry, winner = len(pollers) + place, place
    while entry > 1:
        rival = winners[entry ^ 1]
        ours, theirs = pollers[winner], pollers[rival]
        loses = (theirs.due < ours.due) | ((theirs.due == ours.due) & (theirs.client < ours.client))
        winner = rival if loses else winner
        entry //= 2
        winners[entry] = winner


@njit(cache=True)
def _send(
    pollers: Any,
    winners: Any,
    plan: Schedule,
    now: float,
    client: int,
    free_at: Floats,
    numbers: Any,
    counts: Floats,
    cost: float,
    bin_width: float,
) -> tuple[int, float]:
    """Gives the number sent, and when the next is due."""
    sent = 0
    while True:
        poller = pollers[winners[1]]
        if sent == BATCH or (poller.due, poller.client) >= (now, client):
            return sent, poller.due
        poller.reply = book(free_at, numbers, counts, POLLS, poller.due, cost, bin_width)
        poller.polls += 1
        poller.due = poller.reply + next_gap(plan, poller.job, poller.polls, RUNNING, 0.0)
        _replay(pollers, winners, winners[1])
        sent += 1
