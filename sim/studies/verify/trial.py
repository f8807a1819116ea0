"""One run of the real container under the virtual clock, and the job table that comes of it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf, isnan, nan
from typing import Any

import numpy as np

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
from sim.studies.verify.scope import Scope, threads_at_each_submit

COLUMNS = (
    *("client", "submitted", "admitted", "started", "finished", "noticed"),
    *("polls", "payload", "outcome", "worker", "attempts", "spilled", "tries"),
)


@dataclass(frozen=True)
class Trial:
    jobs: Columns  # all floats: NaN for what has not happened, and an outcome by its place in OUTCOMES
    stopped_at: float = inf  # when the run was given up, if it was
    why_stopped: str = ""


class _AstrayError(Exception):
    """The container has gone so far from the prediction that running on would only take long."""


def run_trial(scope: Scope, changes: Mapping[str, Any], progress: bool) -> Trial:
    scenario, draws = scope.scenario.replace(changes), Draws(scope.scenario)
    predicted = scope.predicted.run.jobs
    # The prediction only bounds the run, for a container that has, say, one worker in place of a hundred.
    expected_requests = int(predicted["tries"].sum() + predicted["polls"].sum())
    most_threads = 2 * threads_at_each_submit(scope.scenario, predicted).max() + 500
    orders: list[Order] = []
    desks: list[Desk] = []
    requests, now = 0, 0.0
    given_up: list[Trial] = []

    def on_request(threads: int) -> None:
        nonlocal requests, now
        requests, now = requests + 1, time.monotonic()
        if requests > 1.5 * expected_requests + 10_000 or threads > most_threads:
            what = "waiting clients" if threads > most_threads else "requests"
            given_up.append(Trial(_table(desks[0]), now, f"it had far more {what} than the simulator"))
            raise _AstrayError

    def program() -> None:
        desks.append(desk := (QueueDesk if scenario.design == "queue" else AsyncDesk)(scenario, orders))
        try:
            Clients(desk, draws, on_request).run()
            desk.container.wait_until_idle()
        finally:
            desk.container.close(drain=False)

    try:
        with (
            _showing(scenario.name, expected_requests, lambda: requests, progress),
            _expecting_dead_letters(),
        ):
            run_in_virtual_time(program, timeout_rank=TIMER)
    except _AstrayError:
        return given_up[0]
    return Trial(_table(desks[0]))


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
def _expecting_dead_letters() -> Iterator[None]:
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
