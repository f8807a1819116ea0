"""The scenario's clients as ordinary threads. They act on what the container tells them, and on the draws.

Each sleep names its rank from `sim.model.clock`, so that ties fall as the simulator says they do.
"""

import threading
import time
from collections.abc import Callable
from itertools import count

from reference_impl import Future
from sim.model import polling
from sim.model.clock import GIVE_UP, SEND
from sim.model.draws import Draws
from sim.model.run import Tariff
from sim.races import sleep_until
from sim.scenario import Status
from sim.studies.verify.desks import Desk, Order, Try
from sim.studies.verify.requests import RequestThreads
from sim.studies.verify.scope import NoTwinError


class Clients:
    def __init__(self, desk: Desk, draws: Draws, on_request: Callable[[int], None]) -> None:
        """`on_request` is told how many clients and helpers there are, and may raise to end the run."""
        self.desk, self.draws, self.on_request = desk, draws, on_request
        self.scenario = scenario = desk.scenario
        self.plan, self.tariff = polling.schedule(draws), Tariff.of(scenario)
        self.threads = RequestThreads(self.tariff)
        self._drawn = zip(draws.service, draws.payload, draws.patience, draws.luck, strict=False)
        self._thinks = iter(draws.think)
        self._active = 1  # threads of ours, the one in `run` among them
        self._all_gone = threading.Event()

    def run(self) -> None:
        """Return when the last client has left."""
        for client, first_submit in enumerate(self.draws.first_submits.tolist()):
            self._start(self._closed_client, client, first_submit)
        for client, arrival in enumerate(self.draws.arrivals.tolist()):
            sleep_until(arrival, SEND + client)
            self._start(self._see_through, self._new_order(client))
        self._leave()
        self._all_gone.wait()

    def _closed_client(self, client: int, due: float) -> None:
        while due < self.scenario.duration:
            sleep_until(due, SEND + client)
            think = next(self._thinks)
            self._see_through(self._new_order(client))
            due = time.monotonic() + think

    def _new_order(self, client: int) -> Order:
        orders = self.desk.orders
        orders.append(Order(len(orders), client, time.monotonic(), *next(self._drawn)))
        return orders[-1]

    def _see_through(self, order: Order) -> None:
        retry = self.scenario.retry
        while True:
            self.on_request(self._active)
            with self.threads.request(self.tariff.submit_cost):
                this = self.desk.submit(order)
            record = self.desk.record(this)
            if record.outcome is None:  # it was neither rejected nor run by this very thread
                if this.future is not None and self.scenario.job.patience is not None:
                    self._start(self._cancel_in_time, order, this.future)
                if self.scenario.polling.strategy == "none":
                    return
                self._await(order, this)
            self.desk.wait(this)
            if record.outcome in ("completed", "cancelled") or len(order.tries) > retry.times:
                return
            sleep_until(time.monotonic() + retry.delay, SEND + order.client)

    def _cancel_in_time(self, order: Order, future: Future[None]) -> None:
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        if not done.wait(order.patience):
            sleep_until(time.monotonic(), GIVE_UP + order.job)
            future.cancel()

    def _await(self, order: Order, this: Try) -> None:
        if self.scenario.polling.strategy == "blocking":
            sleep_until(time.monotonic(), SEND + order.client)
            with self.threads.request(self.tariff.poll_cost):
                self.desk.poll(this)  # the job table counts this one request as a poll
                self.desk.wait(this)
        elif not self.scenario.polling.asks_again:
            self.desk.wait(this)
        elif this.future is None or self.scenario.job.patience is None:
            self._poll(order, this)
        else:  # a client knows at once of its own cancel, even with a poll under way
            known = threading.Event()
            this.future.add_done_callback(lambda future: known.set() if future.cancelled() else None)
            self._start(self._poll, order, this, known.set)
            known.wait()

    def _poll(self, order: Order, this: Try, then: Callable[[], None] = lambda: None) -> None:
        since, record = time.monotonic(), self.desk.record(this)
        for polls in count():
            if self.tariff.polls_are_computed:  # the same time, but rounded as the simulator rounds it
                due = since + (polls + 1) * self.tariff.interval
            else:
                due = time.monotonic() + self._gap(order, this, polls)
            sleep_until(due, SEND + order.client)
            if record.outcome == "cancelled":
                return
            self.on_request(self._active)
            with self.threads.request(self.tariff.poll_cost):
                done = self.desk.poll(this)
            if done:
                return then()

    def _gap(self, order: Order, this: Try, polls: int) -> float:
        strategy = self.scenario.polling.strategy
        if not callable(strategy):
            status = self.desk.status(this) if self.plan.informed else (polling.RUNNING, 0.0)
            return polling.next_gap(self.plan, order.job, polls, *status)
        ahead, running_for = self.desk.status(this)
        waited = time.monotonic() - order.submitted
        return strategy(Status(polls, waited, None if ahead == polling.RUNNING else ahead, running_for))

    def _start(self, work: Callable[..., None], *arguments: object) -> None:
        def thread() -> None:
            work(*arguments)
            self._leave()

        self._active += 1
        try:
            threading.Thread(target=thread, name="client").start()
        except RuntimeError as error:
            raise NoTwinError(
                f"This machine gave out at {self._active:,} client threads ({error}). Lower the load."
            ) from error

    def _leave(self) -> None:
        self._active -= 1
        if not self._active:
            self._all_gone.set()
