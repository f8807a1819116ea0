"""The `async` design: a pool of workers behind a queue in memory.

    submit -> admit() -> a new or an idle worker -> running
                      -> the queue ---------------> running, in turn
                      -> overflow: reject | block the caller | the caller runs it | spill to disk

`admit` is the container's own rule, so the two cannot drift apart.
"""

from collections import OrderedDict, deque
from collections.abc import Generator
from itertools import count
from math import isnan
from typing import Any

import simpy

from reference_impl.admission import Admission, PoolSettings, admit
from reference_impl.records import NO_WORKER
from sim.model.clock import TIMER, At
from sim.model.job import Job, Steps
from sim.model.server import Design, Server


class Pool(Design):
    def __init__(self, server: Server, settings: PoolSettings | None = None) -> None:
        super().__init__(server)
        self.settings = settings or server.scenario.pool.settings
        self.spill_delay = server.scenario.pool.spill_delay
        self.queue: OrderedDict[int, Job] = OrderedDict()  # spilled jobs too, so that order is kept
        self.blocked: OrderedDict[int, tuple[Job, simpy.Event]] = OrderedDict()
        self.places_taken = 0
        self._tickets = count()
        self._no_workers()

    def _no_workers(self) -> None:
        self.workers = 0
        self.idle: deque[tuple[int, simpy.Event]] = deque()  # the longest idle first
        self._numbers = count()

    def submit(self, job: Job) -> simpy.Event | None:
        job.spilled = False
        return None if self._place(job) else self._overflow(job)

    def _place(self, job: Job) -> bool:
        admission = admit(self.settings, self.workers, len(self.idle), self.places_taken)
        if admission is Admission.QUEUE:
            self._enqueue(job)
        elif admission is Admission.IDLE_WORKER:
            number, wake = self.idle.popleft()
            self.server.start(job, number)
            wake.succeed(job)
        elif admission is Admission.NEW_WORKER:
            self.workers += 1
            self.server.start(job, next(self._numbers))
            self.server.spawn(self.worker(job.worker, job))
        return admission is not Admission.OVERFLOW

    def _overflow(self, job: Job) -> simpy.Event | None:
        match self.settings.overflow:
            case "spill":
                job.spilled = True
                self._enqueue(job)
            case "caller-runs":
                self.server.start(job, NO_WORKER)
                self.server.spawn(self.server.run(job))
                return job.done
            case "block" if self.settings.block_timeout != 0:
                return self._block(job)
            case _:
                self.server.settle(job, "rejected")
        return None

    def worker(self, number: int, job: Job | None) -> Steps:
        """The life of one worker, from its first job until it has been idle for too long."""
        while job is not None:
            yield from self.server.run(job, delay=self.spill_delay if job.spilled else 0.0)
            if self.queue:
                job = self.next_job()
                self._dequeue(job)
                self.server.start(job, number)
                self._unblock()
            else:
                job = yield from self._stand_by(number)
        self.workers -= 1

    def next_job(self) -> Job:
        """First come, first served. A subclass may pick any other job of `self.queue`."""
        return next(iter(self.queue.values()))

    def _stand_by(self, number: int) -> Generator[simpy.Event, Any, Job | None]:
        wake = self.env.event()
        self.idle.append((number, wake))
        self._unblock()
        if self.workers > self.settings.size:
            if self.settings.keep_alive:
                yield wake | At(self.env, self.env.now + self.settings.keep_alive, TIMER)
            if not wake.triggered and self.workers > self.settings.size:
                self.idle.popleft()  # itself: any worker idle for longer has left before
                return None
        job: Job = yield wake
        return job

    def _enqueue(self, job: Job) -> None:
        job.ticket = next(self._tickets)
        self.queue[job.job] = job
        if not job.spilled:
            self.places_taken += 1
            self.heap.hold(job, job.payload)

    def _dequeue(self, job: Job) -> None:
        del self.queue[job.job]
        self.places_taken -= not job.spilled

    def _block(self, job: Job) -> simpy.Event:
        released = self.env.event()
        self.blocked[job.job] = job, released
        self.heap.hold(job, job.payload)

        def time_out(_: simpy.Event) -> None:
            if not released.triggered:
                del self.blocked[job.job]
                self.server.settle(job, "rejected")
                released.succeed()

        if (timeout := self.settings.block_timeout) is not None:
            At(self.env, self.env.now + timeout, TIMER).callbacks.append(time_out)
        return released

    def _unblock(self) -> None:
        while self.blocked and self._place(next(iter(self.blocked.values()))[0]):
            _, (_, released) = self.blocked.popitem(last=False)
            released.succeed()

    def cancel(self, job: Job) -> None:
        if job.outcome is None and isnan(job.started):
            self._dequeue(job)
            self.server.settle(job, "cancelled")
            self._unblock()

    def ahead_of(self, job: Job) -> int:
        """By ticket, as at a counter: jobs that have cancelled in between still count."""
        return job.ticket - next(iter(self.queue.values())).ticket if job.job in self.queue else 0

    def on_crash(self) -> None:
        """All is lost, spilled jobs too: only the dead process knew of their files."""
        super().on_crash()
        for _, released in self.blocked.values():
            released.succeed()
        self.blocked.clear()
        self.queue.clear()
        self.places_taken = 0
        self._no_workers()
