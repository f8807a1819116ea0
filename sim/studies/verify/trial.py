"""One run of the real container under the virtual clock, and the job table that comes of it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf, isnan, nan
from typing import Any, NoReturn

import numpy as np

from reference_impl import DeploymentError, MessagingError
from reference_impl.messaging.messages import log as messaging_log
from reference_impl.records import OUTCOMES, JobRecord
from sim.model.clock import TIMER
from sim.model.draws import Draws
from sim.model.run import Columns
from sim.progress import REDRAW_EVERY, progress_bar
from sim.races import run_in_virtual_time
from sim.studies.verify.beans import QUEUE
from sim.studies.verify.clients import Clients
from sim.studies.verify.desks import AsyncDesk, Desk, Order, QueueDesk
from sim.studies.verify.scope import NoTwinError, Scope, threads_at_each_submit

COLUMNS = (
    *("client", "submitted", "admitted", "started", "finished", "noticed"),
    *("polls", "payload", "outcome", "worker", "attempts", "spilled", "tries"),
)


@dataclass(frozen=True)
class Trial:
    jobs: Columns  # all floats: NaN for what has not happened, and an outcome by its place in OUTCOMES
    stopped_at: float = inf  # when the run was given up, if it was
    why_stopped: str = ""


class _GivenUpError(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class _Watch:
    """Ends the run of a container that hangs, or that has, say, one worker in place of a hundred.

    These generous bounds are the only use of the prediction on the container's side.
    """

    desk: Desk  # made inside the run

    def __init__(self, scope: Scope) -> None:
        predicted = scope.predicted.run.jobs
        self.expected = int(predicted["tries"].sum() + predicted["polls"].sum())
        self.most_threads = 2 * threads_at_each_submit(scope.scenario, predicted).max() + 500
        self.requests = 0

    @contextmanager
    def watching(self, desk: Desk) -> Iterator[None]:
        self.desk, over = desk, threading.Event()
        threading.Thread(target=self._wait_for_a_hang, args=(over,), name="watch").start()
        yield
        over.set()

    def on_request(self, threads: int) -> None:
        self.requests += 1
        if threads > self.most_threads:
            self._give_up("far more clients were waiting than in the simulator")
        if self.requests > 1.5 * self.expected + 10_000:
            self._give_up("it got far more requests than the simulator")

    def _wait_for_a_hang(self, over: threading.Event) -> None:
        if not over.wait(inf):  # the virtual clock gets there only if nothing else can ever happen
            self._give_up("it hung, with every thread waiting")

    def _give_up(self, why: str) -> NoReturn:
        raise _GivenUpError(Trial(_table(self.desk), time.monotonic(), why))


def run_trial(scope: Scope, changes: Mapping[str, Any], progress: bool) -> Trial:
    scenario, draws, watch = scope.scenario.replace(changes), Draws(scope.scenario), _Watch(scope)

    def program() -> None:
        desk = QueueDesk(scenario) if scenario.design == "queue" else AsyncDesk(scenario)
        with watch.watching(desk):
            try:
                Clients(desk, draws, watch.on_request).run()
                desk.container.wait_until_idle()
            finally:
                desk.container.close(drain=False)

    try:
        with _showing(scenario.name, watch.expected, lambda: watch.requests, progress), _no_dead_letter_log():
            run_in_virtual_time(program, timeout_rank=TIMER)
    except _GivenUpError as error:
        return error.trial
    except (DeploymentError, MessagingError) as error:
        raise NoTwinError(f"The container refuses these settings: {error}") from error
    return Trial(_table(watch.desk))


def _table(desk: Desk) -> Columns:
    records = desk.container.jobs()
    rows = [_row(order, [records[each.row] for each in order.tries]) for order in desk.orders]
    return dict(zip(COLUMNS, np.array(rows, dtype=float).reshape(-1, len(COLUMNS)).T, strict=True))


def _row(order: Order, records: list[JobRecord]) -> tuple[float, ...]:
    """The container has a row for each try, and the simulator one for them all."""
    if not records:
        return order.client, order.submitted, *[nan] * (len(COLUMNS) - 2)
    last, sent_back = records[-1], order.tries[-1].sent_back
    return (
        *(last.client, order.submitted, last.submitted if isnan(sent_back) else sent_back),
        *(last.started, last.finished, last.noticed, sum(record.polls for record in records), last.payload),
        nan if last.outcome is None else OUTCOMES.index(last.outcome),
        *(last.worker, sum(record.attempts for record in records), last.spilled, len(records)),
    )


@contextmanager
def _no_dead_letter_log() -> Iterator[None]:
    """The scenario asked for these failures, and the table counts them."""

    def is_anothers(entry: logging.LogRecord) -> bool:
        return QUEUE not in entry.getMessage()

    messaging_log.addFilter(is_anothers)
    try:
        yield
    finally:
        messaging_log.removeFilter(is_anothers)


@contextmanager
def _showing(label: str, total: int, done: Callable[[], int], show: bool) -> Iterator[None]:
    """Draw the bar from a thread of its own, since those of the run know only virtual time."""
    over = threading.Event()

    def draw() -> None:
        with progress_bar(label, total, show) as report:
            while not over.wait(REDRAW_EVERY):
                report(done())

    (painter := threading.Thread(target=draw, name="progress")).start()
    try:
        yield
    finally:
        over.set()
        painter.join()
