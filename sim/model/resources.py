"""The heap and the cores, which all jobs share."""

from heapq import heappop, heappush
from math import inf

import simpy

from sim.model.clock import END, TIMER, At
from sim.model.job import Job


class Heap:
    """Counts the bytes in use, only to decide on a crash. The memory curves come from the job table."""

    def __init__(self, env: simpy.Environment, limit: float | None, result_expiry: float | None) -> None:
        self.env, self.limit, self.result_expiry = env, limit or inf, result_expiry
        self.clear()

    def clear(self) -> None:
        self.used = 0.0
        self.full = self.env.event()
        self._held: dict[int, float] = {}  # bytes by job: first its payload, then its result

    def hold(self, job: Job, size: float) -> None:
        """Let the job take up this much, in place of what it had."""
        self.used += size - self._held.pop(job.job, 0.0)
        if size:
            self._held[job.job] = size
            if self.used > self.limit and not self.full.triggered:
                self.full.succeed(self.used)

    def release(self, job: Job) -> None:
        self.hold(job, 0.0)

    def keep_result(self, job: Job) -> None:
        self.hold(job, job.result)
        if job.result and self.result_expiry is not None:
            expiry = At(self.env, self.env.now + self.result_expiry, TIMER)
            expiry.callbacks.append(lambda _: self.release(job))


class Cores:
    """Processor sharing: with more running jobs than cores, all of them slow down alike.

    Since all advance at one speed, a single odometer serves for them all. A job of 10 s that starts at a
    reading of 25 ends at a reading of 35, whatever the speed does in between.
    """

    def __init__(self, env: simpy.Environment, count: int) -> None:
        self.env, self.count = env, count
        self.clear()

    def clear(self) -> None:
        self._running: list[tuple[float, int, simpy.Event]] = []  # by the reading at which each ends
        self._odometer, self._read_at = 0.0, self.env.now
        self._alarm: At | None = None

    def compute(self, job: Job, seconds: float) -> simpy.Event:
        self._read()
        ended = self.env.event()
        heappush(self._running, (self._odometer + seconds, job.job, ended))
        self._set_alarm()
        return ended

    @property
    def _slowdown(self) -> float:
        return max(1.0, len(self._running) / self.count)

    def _read(self) -> None:
        self._odometer += (self.env.now - self._read_at) / self._slowdown
        self._read_at = self.env.now

    def _set_alarm(self) -> None:
        if self._running:
            left = max(0.0, self._running[0][0] - self._odometer)
            self._alarm = At(self.env, self.env.now + left * self._slowdown, END)
            self._alarm.callbacks.append(self._ring)

    def _ring(self, alarm: simpy.Event) -> None:
        if alarm is self._alarm:  # SimPy cannot take back an event, so outdated alarms ring too
            self._odometer, _, ended = heappop(self._running)
            self._read_at = self.env.now
            ended.succeed()
            self._set_alarm()
