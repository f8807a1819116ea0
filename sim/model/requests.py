"""The request threads. Submits and polls share them, first come, first served."""

from collections.abc import Generator
from heapq import heapreplace
from typing import Any

import simpy
from simpy.resources.resource import Request

from sim.model.clock import REPLY, At
from sim.model.run import LAST_BIN, Tariff

Turn = tuple[Request, float] | None  # what a request holds, and since when it has been past its cost


class RequestThreads:
    """Where each request's length is known, its reply time follows from the earliest-free thread."""

    def __init__(self, env: simpy.Environment, tariff: Tariff) -> None:
        self.env, self.tariff = env, tariff
        self.polls = [0] * (LAST_BIN + 1)
        self.submits = [0] * (LAST_BIN + 1)
        self.latency = [0.0] * (LAST_BIN + 1)
        self.held: list[tuple[float, float]] = []
        self._free = [0.0] * tariff.threads  # a heap; empty if there are as many threads as it takes
        self._bin_width = tariff.bin_width

    def book(self, sent: float, cost: float, counts: list[int]) -> float:
        """Give a request the earliest-free thread, and say when it will be answered."""
        free = self._free
        start = free[0] if free and free[0] > sent else sent
        if free:
            heapreplace(free, start + cost)
        self._count(sent, start, cost, counts)
        return start + cost

    def _count(self, sent: float, start: float, cost: float, counts: list[int]) -> None:
        interval = int(start / self._bin_width)
        if interval > LAST_BIN:
            interval = LAST_BIN
        counts[interval] += 1
        self.latency[interval] += start + cost - sent

    def enter(self, cost: float, counts: list[int]) -> Generator[simpy.Event, Any, Turn]:
        """Wait for a thread and spend the cost. Call `leave` with what this returns."""
        reply = self.book(self.env.now, cost, counts)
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

    def enter(self, cost: float, counts: list[int]) -> Generator[simpy.Event, Any, Turn]:
        sent = self.env.now
        yield (thread := self._threads.request())
        self._count(sent, self.env.now, cost, counts)
        if cost:
            yield At(self.env, self.env.now + cost, REPLY)
        return thread, self.env.now

    def leave(self, turn: Turn) -> None:
        assert turn is not None
        thread, since = turn
        if self.env.now > since:
            self.held.append((since, self.env.now))
        self._threads.release(thread)
