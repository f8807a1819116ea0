"""The container's job table, in the simulator's format."""

import copy
import threading
import time
from collections import deque
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from reference_impl.calls import ThreadState
from reference_impl.records import OUTCOMES, JobRecord, Outcome

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Counts:
    """The pool at one moment. The last four totals include messages, and count from the start."""

    workers: int
    busy: int  # workers that have a job
    queued: int  # jobs in the queue, spilled ones included
    spilled: int
    blocked: int  # callers waiting for a place
    bytes_waiting: float  # in memory, for queued jobs and blocked callers
    bytes_running: float
    submitted: int
    completed: int
    failed: int
    rejected: int
    cancelled: int


class History:
    """Keeps the latest `limit` records, so that memory stays flat. The totals count every job."""

    def __init__(self, limit: int | None, here: ThreadState) -> None:
        self.here = here
        self._start = time.perf_counter()  # on Windows, monotonic() may tick only 64 times a second
        # Guards the fields below. The pool shares it, and so takes one lock a step.
        self.lock = threading.Lock()
        self._records: deque[JobRecord] = deque(maxlen=limit)
        self._clients = 0
        self.submitted = 0
        self.totals = dict.fromkeys(OUTCOMES, 0)

    def now(self) -> float:
        """Seconds since the container started."""
        return time.perf_counter() - self._start

    def open(self, payload: float) -> JobRecord:
        """Add a row for a job that this thread submits now. Hold the lock."""
        client = self.here.client
        if client is None:
            client = self.here.client = self._clients
            self._clients += 1
        record = JobRecord(self.submitted, client, time.perf_counter() - self._start)
        record.payload = payload
        self.submitted += 1
        self._records.append(record)
        return record

    def settle(self, record: JobRecord, outcome: Outcome) -> None:
        """Give a job its outcome. Hold the lock."""
        record.finished = time.perf_counter() - self._start
        record.outcome = outcome
        self.totals[outcome] += 1

    def row(self, job: int) -> JobRecord:
        """The live record of a job that the history still holds."""
        with self.lock:
            return self._records[job - self.submitted]

    def records(self) -> list[JobRecord]:
        with self.lock:
            records = list(self._records)
        return [copy.copy(record) for record in records]

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        records = self.records()
        columns = {
            field.name: [getattr(record, field.name) for record in records] for field in fields(JobRecord)
        }
        numeric = {field.name: field.type for field in fields(JobRecord) if field.name != "outcome"}
        return pd.DataFrame(columns).astype({**numeric, "outcome": pd.CategoricalDtype(list(OUTCOMES))})
