"""The Futures that the server keeps on behalf of its clients, each under an id that cannot be guessed.

A local client holds its Future itself, and the garbage collector cleans up after it. A remote client may
never come back, so its result has to expire.
"""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from math import isnan
from typing import Any

from reference_impl.container import Container
from reference_impl.futures import Future
from reference_impl.remote_view.endpoints import Endpoint


@dataclass(eq=False, slots=True)
class Ticket:
    id: str
    number: int  # as at a counter
    endpoint: Endpoint
    future: Future[Any]
    watchers: set[Callable[[], object]] = field(default_factory=set)  # requests that wait for its end

    @property
    def waits(self) -> bool:
        return self.future.record.outcome is None and isnan(self.future.record.started)

    def wake_watchers(self) -> None:
        for wake in self.watchers.copy():
            wake()


class Tickets:
    def __init__(self, container: Container, expiry: float, limit: int) -> None:
        self._container, self.expiry, self._limit = container, expiry, limit
        self._numbers = count()
        self._lock = threading.Lock()  # guards the fields below, since jobs end on the workers' threads
        self._all: dict[str, Ticket] = {}
        self._line: OrderedDict[str, Ticket] = OrderedDict()  # those that may still wait, in order
        self._ended: OrderedDict[str, float] = OrderedDict()  # when each expires, the soonest first
        self._claimed: OrderedDict[str, None] = OrderedDict()  # kept only in case the answer got lost
        self._typical: float | None = None  # seconds that a job has taken of late

    def has_room(self) -> bool:
        self.drop_expired()
        with self._lock:
            if len(self._all) >= self._limit and self._claimed:
                self._forget(next(iter(self._claimed)))
            return len(self._all) < self._limit

    def issue(self, endpoint: Endpoint, future: Future[Any]) -> Ticket:
        with self._lock:
            ticket = Ticket(secrets.token_urlsafe(16), next(self._numbers), endpoint, future)
            self._all[ticket.id] = self._line[ticket.id] = ticket
        # By id: a Future keeps its callbacks, and a cycle would keep the result past its expiry.
        future.add_done_callback(lambda _, id=ticket.id: self._on_end(id))  # type: ignore[misc]
        return ticket

    def find(self, id: str) -> Ticket | None:
        self.drop_expired()
        return self._all.get(id)

    def ahead_of(self, ticket: Ticket) -> int:
        """By number, so jobs that have been cancelled in between still count."""
        with self._lock:
            while self._line and not next(iter(self._line.values())).waits:
                self._line.popitem(last=False)
            return max(0, ticket.number - next(iter(self._line.values()), ticket).number)

    def worth_asking_in(self, ahead: int | None, running_for: float) -> float:
        """Half the time that the job is likely still to need, so that polls close in on its end."""
        typical = self._typical or 0.0
        if ahead is None:
            return max((typical - running_for) / 2, running_for / 10)
        return ((ahead + 1) * typical / max(1, self._container.counts().workers) + typical) / 2

    def claim(self, ticket: Ticket) -> None:
        with self._lock:
            if ticket.id in self._all:
                self._claimed[ticket.id] = None

    def forget(self, ticket: Ticket) -> None:
        with self._lock:
            self._forget(ticket.id)

    def drop_expired(self) -> None:
        now = self._container.history.now()
        with self._lock:
            while self._ended and next(iter(self._ended.values())) <= now:
                self._forget(next(iter(self._ended)))

    def wake_all(self) -> None:
        with self._lock:
            tickets = list(self._all.values())
        for ticket in tickets:
            ticket.wake_watchers()

    def _on_end(self, id: str) -> None:
        with self._lock:
            if (ticket := self._all.get(id)) is None:
                return
            record = ticket.future.record
            self._line.pop(id, None)
            self._ended[id] = record.finished + self.expiry
            if record.outcome == "completed":
                took = record.finished - record.started
                self._typical = took if self._typical is None else 0.9 * self._typical + 0.1 * took
        ticket.wake_watchers()

    def _forget(self, id: str) -> None:
        for table in (self._all, self._line, self._ended, self._claimed):
            table.pop(id, None)
