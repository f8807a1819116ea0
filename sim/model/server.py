"""The server: what the three designs have in common.

It runs a job when its design says so, settles the job's outcome, and crashes when the heap is full or the
scenario says so. Which job runs when, and what survives a crash, is up to the `Design`.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from math import nan

import simpy

from reference_impl.records import NO_WORKER, Outcome
from sim.model.clock import END, TIMER, At
from sim.model.job import Job, Steps
from sim.model.resources import Cores, Heap
from sim.model.run import Crash
from sim.scenario import Scenario


class Design:
    """A way to get a job done in the background."""

    def __init__(self, server: "Server") -> None:
        self.server, self.env, self.heap = server, server.env, server.heap

    def submit(self, job: Job) -> simpy.Event | None:
        """Take a job. If the caller cannot go on at once, give the event that it has to wait for."""
        raise NotImplementedError

    def cancel(self, job: Job) -> None:
        """Stop the job if it still waits, and if this design can."""

    def ahead_of(self, job: Job) -> int:
        """How many jobs a waiting one has before it."""
        return 0

    def on_end(self, job: Job, failed: bool) -> None:
        self.server.settle(job, "failed" if failed else "completed")
        if not failed:
            self.heap.keep_result(job)

    def on_crash(self) -> None:
        for job in list(self.server.unsettled.values()):
            self.server.settle(job, "lost")

    def on_restart(self) -> None:
        """The server is back, with an empty heap and no threads."""


class Server:
    def __init__(
        self, env: simpy.Environment, scenario: Scenario, design: Callable[["Server"], Design]
    ) -> None:
        self.env, self.scenario = env, scenario
        self.heap = Heap(env, scenario.memory.heap, scenario.memory.result_expiry)
        self.cores = Cores(env, scenario.cpu.cores or 0) if scenario.cores_can_run_short else None
        self.unsettled: dict[int, Job] = {}
        self.earlier_attempts: list[Job] = []  # they took up workers and memory too
        self.crashes: list[Crash] = []
        self.restarted: simpy.Event | None = None  # while it is down
        self._threads: dict[Steps, simpy.Process] = {}
        self.design = design(self)
        self._watch_heap()
        for time in scenario.crashes.at:
            At(env, time, TIMER).callbacks.append(lambda _: self.crash())

    def submit(self, job: Job) -> simpy.Event | None:
        """Hand a job to the design. `job.done` tells of its outcome."""
        job.admitted, job.done = self.env.now, self.env.event()
        job.tries += 1
        self.unsettled[job.job] = job
        if self.restarted is not None:
            self.settle(job, "rejected")
            return None
        return self.design.submit(job)

    def spawn(self, work: Steps) -> None:
        """Start a thread, which a crash will end."""

        def thread() -> Steps:
            with suppress(simpy.Interrupt):
                yield from work
            del self._threads[work]

        self._threads[work] = self.env.process(thread())

    def start(self, job: Job, worker: int, overhead: float = 0.0) -> None:
        """From now on the job runs, with its payload and `overhead` more bytes in memory."""
        job.started, job.worker = self.env.now, worker
        job.attempts += 1
        self.heap.hold(job, job.payload + overhead)

    def run(self, job: Job, delay: float = 0.0) -> Steps:
        """The work of a started job, after `delay` seconds that need no core."""
        rank = END + 1 + job.worker
        if self.cores is None:
            yield At(self.env, self.env.now + delay + job.service, rank)
        else:
            if delay:
                yield At(self.env, self.env.now + delay, rank)
            yield self.cores.compute(job, job.service)
        self.design.on_end(job, failed=job.luck < self.scenario.job.failure_rate**job.attempts)

    def settle(self, job: Job, outcome: Outcome) -> None:
        job.finished, job.outcome = self.env.now, outcome
        del self.unsettled[job.job]
        self.heap.release(job)
        job.done.succeed()

    def start_over(self, job: Job) -> None:
        """Put the job's last attempt on file, and clear its row for another."""
        attempt = copy(job)
        if attempt.outcome is None:
            attempt.finished, attempt.outcome = self.env.now, "failed"
        self.earlier_attempts.append(attempt)
        self.heap.release(job)
        job.admitted = self.env.now
        job.started = job.finished = job.noticed = nan
        job.outcome, job.worker = None, NO_WORKER

    def crash(self, heap_in_use: float | None = None) -> None:
        if self.restarted is not None:
            return
        back = self.env.now + self.scenario.crashes.restart
        self.crashes.append(Crash(self.env.now, back, heap_in_use))
        self.restarted = At(self.env, back, TIMER)
        self.restarted.callbacks.append(self._restart)
        for thread in self._threads.values():
            thread.interrupt()
        self.design.on_crash()
        self.heap.clear()
        self._watch_heap()
        if self.cores is not None:
            self.cores.clear()

    def _restart(self, _: simpy.Event) -> None:
        self.restarted = None
        self.design.on_restart()

    def _watch_heap(self) -> None:
        self.heap.full.callbacks.append(lambda full: self.crash(heap_in_use=full.value))
