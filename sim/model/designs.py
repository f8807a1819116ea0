"""The `rogue` and `queue` designs. The third, `async`, is the `Pool`."""

from heapq import heappop, heappush
from itertools import count
from math import isnan

from reference_impl.admission import PoolSettings
from sim.model.clock import TIMER, At
from sim.model.job import Job
from sim.model.pool import Pool
from sim.model.server import Design, Server


class RogueThreads(Design):
    """A new thread for every call. No job ever waits, and nothing bounds the threads."""

    def submit(self, job: Job) -> None:
        self.server.start(job, worker=job.job, overhead=self.server.scenario.rogue.stack)
        self.server.spawn(self.server.run(job))


class MessageQueue(Pool):
    """A pool of listeners whose queue is on disk. A message leaves it only once its job has succeeded."""

    def __init__(self, server: Server) -> None:
        self.rules = server.scenario.queue
        super().__init__(server, PoolSettings(size=self.rules.listeners or server.scenario.pool.size))
        self.spill_delay = 0.0
        self.delayed: list[tuple[float, int, Job]] = []  # a heap: messages to deliver again, and when
        self._messages = count()

    def submit(self, job: Job) -> None:
        job.spilled, job.message = True, next(self._messages)
        self._place(job)

    def cancel(self, job: Job) -> None:
        """A message that was sent cannot be taken back."""

    def on_end(self, job: Job, failed: bool) -> None:
        if failed:
            self._redeliver(job)
        else:
            self.server.settle(job, "completed")  # the result is in the database, not on the heap

    def _redeliver(self, job: Job) -> None:
        if job.attempts % self.rules.max_deliveries == 0:  # a client's retry is a new message
            self.server.settle(job, "failed")  # a dead letter
            return
        self.server.start_over(job)
        due = self.env.now + self.rules.redelivery_delay
        heappush(self.delayed, (due, job.message, job))
        At(self.env, due, TIMER + 1).callbacks.append(lambda _: self._come_due())

    def _come_due(self) -> None:
        join = self._place if self.server.restarted is None else self._enqueue
        while self._one_is_due():
            join(heappop(self.delayed)[-1])

    def _unblock(self) -> None:
        """As in the container, a commit hands what is due by now to the free listeners."""
        while self.idle and self._one_is_due():
            self._place(heappop(self.delayed)[-1])

    def _one_is_due(self) -> bool:
        return bool(self.delayed) and self.delayed[0][0] <= self.env.now

    def on_crash(self) -> None:
        """Waiting messages stay where they are. Those in mid-work count as delivered once more."""
        for job in [job for job in self.server.unsettled.values() if not isnan(job.started)]:
            self._redeliver(job)
        self._no_workers()

    def on_restart(self) -> None:
        while self.queue and self.workers < self.settings.size:
            job = self.next_job()
            self._dequeue(job)
            self._place(job)


DESIGNS: dict[str, type[Design]] = {"async": Pool, "queue": MessageQueue, "rogue": RogueThreads}
