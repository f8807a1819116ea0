"""Where a client hands in a job and asks after it: one desk for each design that the container can run."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from math import isnan, nan
from typing import Any

from reference_impl import Container, Future, RejectedError
from reference_impl.locks import Signal
from reference_impl.records import JobRecord
from sim.model.clock import END, TIMER
from sim.model.polling import RUNNING
from sim.races import sleep_until
from sim.scenario import Scenario
from sim.studies.verify.beans import BadLuckError, Calls, Payload, Receiver, Sender


@dataclass(slots=True, eq=False)
class Order:
    """A job as its client knows it: what was drawn for it, and each time that it was submitted."""

    job: int
    client: int
    submitted: float
    service: float
    payload: float
    patience: float
    luck: float
    tries: list["Try"] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Try:
    row: int  # in the container's job table
    future: Future[None] | None = None  # none for a rejected call, and for a message
    ticket: int | None = None  # counts the jobs that join the queue
    failures: int = 0
    sent_back: float = nan  # when a failure last returned the message to its queue


class Desk(ABC):
    def __init__(self, scenario: Scenario, *beans: type, **settings: Any) -> None:
        self.scenario = scenario
        self.orders: list[Order] = []  # by job
        self.container = Container(*beans, resources={"work": self._work}, history=None, **settings)
        self._line: deque[tuple[int, Try]] = deque()  # by ticket; some have since left the queue
        self._tickets = count()

    def record(self, this: Try) -> JobRecord:
        return self.container.history.row(this.row)

    def submit(self, order: Order) -> Try:
        order.tries.append(this := Try(self.container.history.submitted))
        with self.container.caller("client", order.client):
            self._hand_in(order, this)
        self._join_line(this)
        return this

    @abstractmethod
    def _hand_in(self, order: Order, this: Try) -> None: ...

    @abstractmethod
    def poll(self, this: Try) -> bool:
        """Ask whether the job has an outcome."""

    @abstractmethod
    def wait(self, this: Try) -> None:
        """Return once the job has an outcome, which its client then knows."""

    def _work(self, job: int, was_spilled: bool) -> None:
        """The job itself. Those that end at one instant do so by worker, as in the simulator."""
        order = self.orders[job]
        this = order.tries[-1]
        delay = self.scenario.pool.spill_delay if was_spilled else 0.0
        sleep_until(time.monotonic() + delay + order.service, END + 1 + self.record(this).worker)
        attempt = 1 + sum(each.failures for each in order.tries)
        if order.luck < self.scenario.job.failure_rate**attempt:
            this.failures, this.ticket = this.failures + 1, None
            raise BadLuckError

    # What a server would tell an informed client, read from the container's records

    def status(self, this: Try) -> tuple[int, float]:
        """How many jobs are ahead of this one, or RUNNING, and for how long it has run."""
        record = self.record(this)
        if not self._waits(this):
            return RUNNING, time.monotonic() - record.started
        if this.ticket is None:  # it waits out its redelivery delay
            return 0, 0.0
        while True:
            ticket, first = self._line[0]
            if first.ticket == ticket and self._waits(first):
                return this.ticket - ticket, 0.0
            self._line.popleft()

    def _waits(self, this: Try) -> bool:
        record = self.record(this)
        return record.outcome is None and record.attempts == this.failures

    def _join_line(self, this: Try) -> None:
        if self._waits(this):
            this.ticket = next(self._tickets)
            self._line.append((this.ticket, this))


class AsyncDesk(Desk):
    """The Future does it all, and the container records each poll and when the outcome was noticed."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario, Calls, pool=scenario.pool.settings)
        self._calls = self.container.lookup(Calls)

    def _hand_in(self, order: Order, this: Try) -> None:
        with suppress(RejectedError):
            this.future = self._calls.submit(order.job, Payload(order.payload))

    def poll(self, this: Try) -> bool:
        assert this.future is not None
        return this.future.is_done()

    def wait(self, this: Try) -> None:
        if this.future is not None:
            with suppress(CancelledError):
                this.future.exception()


class QueueDesk(Desk):
    """A message has no Future. Its client looks at the container's record, and notes there that it did."""

    def __init__(self, scenario: Scenario) -> None:
        rules = scenario.queue.model_dump(include={"max_deliveries", "redelivery_delay"})
        super().__init__(scenario, Sender, Receiver, listeners=scenario.workers, **rules)
        self._sender = self.container.lookup(Sender)
        self._listening: dict[Try, Signal] = {}

    def _hand_in(self, order: Order, this: Try) -> None:
        self._sender.submit(order.job)

    def poll(self, this: Try) -> bool:
        self.record(this).polls += 1
        return self._notice(this)

    def wait(self, this: Try) -> None:
        while not self._notice(this):
            self._listening[this] = delivered = Signal()
            delivered.wait()

    def _notice(self, this: Try) -> bool:
        record = self.record(this)
        if record.outcome is not None and isnan(record.noticed):
            record.noticed = time.monotonic()
        return record.outcome is not None

    def _work(self, job: int, was_spilled: bool) -> None:
        this = self.orders[job].tries[-1]
        try:
            super()._work(job, was_spilled)
        except BadLuckError:
            if this.failures < self.scenario.queue.max_deliveries:
                this.sent_back = time.monotonic()
                threading.Thread(target=self._rejoin_line, args=(this, this.failures)).start()
            raise
        finally:
            if this in self._listening:  # its client runs when this listener has committed, and blocks
                self._listening.pop(this).wake()

    def _rejoin_line(self, this: Try, failures: int) -> None:
        sleep_until(this.sent_back + self.scenario.queue.redelivery_delay, TIMER + 1 + this.row)
        if this.failures == failures:
            self._join_line(this)
