"""One row of the job table, which the container records and the simulator predicts."""

from dataclasses import dataclass
from math import nan
from typing import Literal, get_args

Outcome = Literal["completed", "failed", "rejected", "cancelled", "lost"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
NO_WORKER = -1


@dataclass(slots=True)
class JobRecord:
    """Times are seconds from the start of the run, and NaN for what never happened."""

    job: int  # counts from 0 in order of submission
    client: int
    submitted: float  # when it first reached the pool or the message queue
    started: float = nan  # when its last attempt began to run
    finished: float = nan  # when its outcome was settled, whichever that is
    noticed: float = nan  # when its client learned the outcome
    polls: int = 0
    payload: float = 0.0  # bytes
    outcome: Outcome | None = None  # None while it waits or runs
    worker: int = NO_WORKER  # counts from 0; none if it never ran, or if its caller ran it
    attempts: int = 0  # how often it began to run
    spilled: bool = False  # it waited on disk (spilled, or in a message queue), not in memory
