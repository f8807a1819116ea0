"""What a worker pool does with a new job. The container and the simulator both decide here.

The order is that of the JDK's ThreadPoolExecutor, and it holds a surprise: the pool grows past its
core size only once the queue is full. With an unbounded queue, `max_size` is never reached.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

Overflow = Literal["reject", "block", "caller-runs", "spill"]


@dataclass(frozen=True)
class PoolSettings:
    """The shape of a pool. Times are in seconds."""

    size: int
    max_size: int | None = None  # None: the pool never grows past `size`
    queue: int | None = None  # waiting places in memory; None: unbounded
    overflow: Overflow = "reject"
    keep_alive: float = 60.0  # an idle worker leaves after this long, while there are more than `size`
    block_timeout: float | None = None  # a blocked caller is rejected after this long; None: never
    grow_first: bool = False  # WildFly's order: grow to `max_size` first, and queue only then


SERVERS = {
    "glassfish": PoolSettings(size=16, max_size=32),
    "wildfly": PoolSettings(size=10, max_size=10, grow_first=True),
    "tomee": PoolSettings(size=5, max_size=5, queue=5, overflow="block", block_timeout=30.0),
}


class Admission(Enum):
    NEW_WORKER = auto()  # start a worker for this job, which so overtakes any queue
    IDLE_WORKER = auto()  # hand it to the worker that has been idle longest
    QUEUE = auto()  # it takes a waiting place
    OVERFLOW = auto()  # no room: `settings.overflow` says what happens


def admit(settings: PoolSettings, workers: int, idle: int, queued: int) -> Admission:
    """Decide on one job, given the live workers, how many of them are idle, and the places taken."""
    if workers < settings.size:
        return Admission.NEW_WORKER
    if idle:
        return Admission.IDLE_WORKER
    has_place = settings.queue is None or queued < settings.queue
    may_grow = settings.max_size is not None and workers < settings.max_size
    if may_grow and (settings.grow_first or not has_place):
        return Admission.NEW_WORKER
    return Admission.QUEUE if has_place else Admission.OVERFLOW
