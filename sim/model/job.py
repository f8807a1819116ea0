"""A job on its way through the model."""

from collections.abc import Generator
from dataclasses import dataclass, field
from math import inf, nan
from typing import Any

import simpy

from reference_impl.records import JobRecord

Steps = Generator[simpy.Event, Any, None]


@dataclass(slots=True, eq=False)
class Job(JobRecord):
    """A row of the job table, and what was drawn for it."""

    service: float = 0.0
    result: float = 0.0  # bytes
    patience: float = inf
    luck: float = 1.0  # uniform from 0 to 1: attempt k fails if this is below failure_rate ** k
    admitted: float = nan  # when it last reached the pool or the message queue
    tries: int = 0  # how often its client submitted it
    ticket: int = 0  # counts the jobs that join the queue
    message: int = 0  # counts the messages sent; it orders those that are due again at one instant
    done: simpy.Event = field(init=False, repr=False)  # succeeds once it has an outcome
