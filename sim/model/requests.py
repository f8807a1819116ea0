"""The request threads. Submits and polls share them, first come, first served."""

from collections.abc import Generator
from typing import Any

import numpy as np
import simpy
from simpy.resources.resource import Request

from sim.model.clock import REPLY, At
from sim.model.earliest_free import all_free, book, tally
from sim.model.run import LAST_BIN, Tariff

Turn = tuple[Request, float] | None  # what a request holds, and since when it has been past its cost


class RequestThreads:
    """Where each request's length is known, its reply time follows from the earliest-free thread."""

    def __init__(self, env: simpy.Environment, tariff: Tariff) -> None:
        self.env, self.tariff = env, tariff
        self.counts = np.zeros((3, LAST_BIN + 1))  # polls, submits and their latency, by interval
        self.held: list[tuple[float, float]] = []
        self.free_at, self.numbers = all_free(tariff.threads)

    def enter(self, kind: int, cost: float) -> Generator[simpy.Event, Any, Turn]:
        """Wait for a thread and spend the cost. Call `leave` with what this returns."""
        sent = float(self.env.now)
        reply = book(self.free_at, self.numbers, self.counts, kind, sent, cost, self.tariff.bin_width)
        if cost or reply > self.env.now:
            yield At(self.env, reply, REPLY)
        return None

    def leave(self, turn: Turn) -> None:
        """Here the thread was booked for the cost alone, so there is nothing to give back."""


class HeldRequestThreads(RequestThreads):
    """A blocking `get`, a blocked submit or caller-runs holds its thread for an unknown time."""

    def __init__(self, env: simpy.Environment, tariff: Tariff) -> None:
        super().__init__(env, tariff)
        self._threads = simpy.Resource(env, tariff.threads)

    def enter(self, kind: int, cost: float) -> Generator[simpy.Event, Any, Turn]:
        sent = self.env.now
        yield (thread := self._threads.request())
        tally(self.counts, kind, sent, self.env.now, cost, self.tariff.bin_width)
        if cost:
            yield At(self.env, self.env.now + cost, REPLY)
        return thread, self.env.now

    def leave(self, turn: Turn) -> None:
        assert turn is not None
        thread, since = turn
        if self.env.now > since:
            self.held.append((since, self.env.now))
        self._threads.release(thread)
