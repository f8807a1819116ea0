"""The worker pool that runs asynchronous calls.

Guarantees:
- Every job gets exactly one outcome: completed, failed, rejected or cancelled.
- Waiting jobs start in order of arrival, spilled or not, and blocked callers get in in order of arrival.
- A worker is free again before its job's Future is done, so a client that saw the result finds room.

One lock guards all state. Whoever changes it also does what follows from the change: a worker that frees
a place lets the first blocked caller's job in. So no thread wakes up to find its turn taken.
"""

import threading
import time
from collections import OrderedDict, deque
from functools import partial

from reference_impl.admission import Admission, PoolSettings, admit
from reference_impl.deadlocks import wait_watchfully
from reference_impl.errors import DeadlockError, RejectedError, log, summary
from reference_impl.history import Counts, History
from reference_impl.interrupts import ctrl_c_postponed
from reference_impl.jobs import Job
from reference_impl.locks import Signal
from reference_impl.payloads import payload_of
from reference_impl.records import NO_WORKER, Outcome
from reference_impl.spill import Spilled
from reference_impl.threads import AtExit, Background


class Worker:
    __slots__ = ("job", "may_retire", "number", "signal")

    def __init__(self, number: int) -> None:
        self.number = number
        self.job: Job | None = None
        self.may_retire = False
        self.signal = Signal()


class Pool:
    def __init__(self, settings: PoolSettings, history: History, at_exit: AtExit) -> None:
        self.settings = settings
        self.history = history
        self.cancelling = False  # closing, and running jobs are asked to stop
        self._at_exit = at_exit
        self._lock = history.lock
        self._closing = False  # only calls from inside the container get in
        self._stopped = False  # nothing gets in
        self._workers = 0
        self._started = 0
        self._threads: list[threading.Thread] = []
        self._idle: deque[Worker] = deque()  # longest idle first
        self._queue: OrderedDict[Job, None] = OrderedDict()  # unlike a deque, a job can leave from its middle
        self._spilled = 0  # jobs in the queue that take no place
        self._blocked: OrderedDict[Job, Signal] = OrderedDict()
        self._unfinished = 0
        self._watchers: list[Signal] = []  # threads waiting for `_unfinished` to reach 0
        self._bytes_waiting: float = 0
        self._bytes_running: float = 0

    # The caller's side

    def submit(self, job: Job, from_inside: bool) -> None:
        try:
            self._admit(job, from_inside)
        except (KeyboardInterrupt, DeadlockError):
            self._withdraw(job)  # Ctrl-C can strike between any two calls, and must leave no job in limbo
            raise

    def _admit(self, job: Job, from_inside: bool) -> None:
        payload = payload_of((*job.args, *job.kwargs.values()) if job.kwargs else job.args)
        with self._lock:
            job.record = self.history.open(payload)
            self._unfinished += 1
            job.with_caller = True
            if self._stopped or self.cancelling or (self._closing and not from_inside):
                raise self._rejection(job, "the container is closed. Make a new Container")
            if self._place(job):
                if job.record.attempts:
                    job.record.started = job.record.submitted  # it never waited, not even for a microsecond
                return
            overflow = self.settings.overflow
            if overflow == "reject":
                raise self._rejection(job, self._full("Try again later, or raise pool_size or queue"))
            if overflow == "block":
                signal = self._blocked[job] = Signal()
                self._bytes_waiting += payload
            elif overflow == "caller-runs":
                self._dispatch(job, NO_WORKER)
                job.record.started = job.record.submitted
        if overflow == "block":
            self._wait_for_place(job, signal)
        elif overflow == "caller-runs":
            self._run_in_caller(job)
        else:
            self._spill(job)

    def cancel(self, job: Job) -> bool:
        """Take a job out of the queue. True if it will never run."""
        with self._lock:
            if job not in self._queue:
                return job.record.outcome == "cancelled"
            self._dequeue(job)
            self._settle(job, "cancelled")
            self._unblock()
        job.announce_cancelled()
        return True

    def _wait_for_place(self, job: Job, signal: Signal) -> None:
        call, timeout = self.history.here.call, self.settings.block_timeout
        if not wait_watchfully(
            call, signal.wait, timeout, "a place in the pool", partial(self.is_held_up, job)
        ):
            self._withdraw(job)
        if job.record.outcome == "rejected":
            why = self._full(f"No place came free in {timeout} s")
            raise RejectedError(
                f"{job.name} was rejected: {'the container closed' if self.cancelling else why}."
            )

    def _withdraw(self, job: Job) -> None:
        """Reject a job whose caller gives up, unless it has got in at the last moment."""
        with self._lock:
            if job in self._blocked:
                self._turn_away(job)
            elif job.with_caller:
                self._settle(job, "rejected")

    def _run_in_caller(self, job: Job) -> None:
        job.run()
        with self._lock:
            self._finish(job)
        job.announce()
        if isinstance(job.error, KeyboardInterrupt):
            raise job.error

    def _spill(self, job: Job) -> None:
        try:
            spilled = Spilled(job.args, job.kwargs)  # slow, so the lock is not held
        except Exception as error:
            self._withdraw(job)
            why = self._full(
                f"Spilling it failed with {summary(error)}. Pass arguments that pickle can write"
            )
            raise RejectedError(f"{job.name} was rejected: {why}.") from error
        with self._lock:
            if self.cancelling:
                raise self._rejection(job, "the container closed")
            if not self._place(job):  # room may have come free in the meantime
                job.drop_arguments()
                job.spilled, job.record.spilled, job.with_caller = spilled, True, False
                self._queue[job] = None
                self._spilled += 1

    # The worker's side

    def _work(self, worker: Worker) -> None:
        while self._wait_for_job(worker):
            while self._run_next(worker):
                self._give_way()

    def _give_way(self) -> None:
        """Let the lock's holder finish, without lining up behind it.

        A thread in that line gets the lock while it has no turn at the interpreter, so the next one has to
        line up too. With short jobs such a convoy never ends, and every job costs a switch of threads.
        """
        while not self._lock.acquire(blocking=False):
            time.sleep(0)
        self._lock.release()

    def _run_next(self, worker: Worker) -> bool:
        """Run the worker's job. True if it has gone straight on to another."""
        job = worker.job
        assert job is not None
        job.run()
        with self._lock:
            self._finish(job)
            goes_on = bool(self._queue)
            if goes_on:
                worker.job = following = next(iter(self._queue))
                self._dequeue(following)
                self._dispatch(following, worker.number)
            else:
                worker.job, worker.may_retire = None, self._workers > self.settings.size
                self._idle.append(worker)
            if self._blocked:
                self._unblock()
        try:
            job.announce()
        except BaseException:  # a callback's SystemExit, say; the worker may already owe the next job
            log.exception("Announcing the outcome of %s failed", job.name)
        return goes_on

    def _wait_for_job(self, worker: Worker) -> bool:
        """False if the worker is to leave: idle for too long, or the pool has stopped."""
        if not worker.signal.wait(self.settings.keep_alive if worker.may_retire else None):
            with self._lock:
                if worker in self._idle and self._workers > self.settings.size:
                    self._idle.remove(worker)
                    self._workers -= 1
                    return False
            worker.signal.wait()
        return worker.job is not None

    # Steps that need the lock held

    def _place(self, job: Job) -> bool:
        """Give a job a worker or a place in the queue, if the admission rule finds one."""
        admission = admit(self.settings, self._workers, len(self._idle), len(self._queue) - self._spilled)
        if admission is Admission.OVERFLOW:
            return False
        if admission is Admission.QUEUE:
            self._queue[job] = None
            self._bytes_waiting += job.record.payload
            job.with_caller = False
            return True
        if admission is Admission.NEW_WORKER:
            self._start_worker(job)
        worker = self._idle[0]
        self._dispatch(job, worker.number)
        worker.job, job.with_caller = job, False
        del self._idle[0]
        worker.signal.wake()
        return True

    def _start_worker(self, job: Job) -> None:
        """Put a new worker at the head of the idle ones."""
        worker = Worker(self._started)
        thread = Background(partial(self._work, worker), f"worker-{worker.number}", self._at_exit)
        if len(self._threads) > self._workers:  # some have retired
            self._threads = [other for other in self._threads if other.is_alive()]
        try:
            thread.start()
        except RuntimeError as error:  # the system has no more threads
            raise self._rejection(job, f"no worker could be started ({error}). Lower pool_size") from error
        except KeyboardInterrupt:
            worker.signal.wake()  # if the thread has started, it finds no job and leaves
            raise
        self._threads += [thread]
        self._workers += 1
        self._started += 1
        self._idle.appendleft(worker)

    def _dispatch(self, job: Job, worker: int) -> None:
        record = job.record
        record.started, record.worker, record.attempts = self.history.now(), worker, 1
        self._bytes_running += record.payload

    def _dequeue(self, job: Job) -> None:
        del self._queue[job]
        if job.spilled is None:
            self._bytes_waiting -= job.record.payload
        else:
            self._spilled -= 1

    def _unblock(self) -> None:
        while self._blocked and self._place(job := next(iter(self._blocked))):
            self._bytes_waiting -= job.record.payload
            self._blocked.pop(job).wake()

    def _turn_away(self, job: Job) -> None:
        self._bytes_waiting -= job.record.payload
        self._settle(job, "rejected")
        self._blocked.pop(job).wake()

    def _finish(self, job: Job) -> None:
        self._bytes_running -= job.record.payload
        self._settle(job, "completed" if job.error is None else "failed")

    def _settle(self, job: Job, outcome: Outcome) -> None:
        self.history.settle(job.record, outcome)
        if outcome == "rejected":
            job.record.noticed, job.future = job.record.finished, None
        job.with_caller = False
        self._unfinished -= 1
        while self._watchers and not self._unfinished:
            self._watchers.pop().wake()

    def _rejection(self, job: Job, why: str) -> RejectedError:
        self._settle(job, "rejected")
        job.record.finished = job.record.noticed = job.record.submitted
        return RejectedError(f"{job.name} was rejected: {why}.")

    def _full(self, advice: str) -> str:
        return (
            f"all {self._workers} workers are busy and all {self.settings.queue} queue places are taken. "
            f"{advice}"
        )

    # Watching and closing

    def counts(self) -> Counts:
        with self._lock:
            totals = self.history.totals
            return Counts(
                workers=self._workers,
                busy=self._workers - len(self._idle),
                queued=len(self._queue),
                spilled=self._spilled,
                blocked=len(self._blocked),
                bytes_waiting=self._bytes_waiting,
                bytes_running=self._bytes_running,
                submitted=self.history.submitted,
                completed=totals["completed"],
                failed=totals["failed"],
                rejected=totals["rejected"],
                cancelled=totals["cancelled"],
            )

    def is_held_up(self, job: Job, threads: set[int]) -> bool:
        """Whether the job waits for a worker, and every worker is one of these threads."""
        with self._lock:
            among = sum(thread.ident in threads and thread.is_alive() for thread in self._threads)
            return (job in self._queue or job in self._blocked) and among == self._workers

    def owns_current_thread(self) -> bool:
        return threading.current_thread() in self._threads

    def wait_until_idle(self, timeout: float | None = None) -> bool:
        with self._lock:
            if not self._unfinished:
                return True
            self._watchers.append(signal := Signal())
        if signal.wait(timeout):
            return True
        with self._lock:
            if timed_out := signal in self._watchers:
                self._watchers.remove(signal)
            return not timed_out

    def shut(self, drain: bool) -> None:
        """Take no more calls from clients. Without `drain`, take none at all, and cancel what waits."""
        with ctrl_c_postponed():
            with self._lock:
                self._closing = True
                if drain:
                    return
                self.cancelling = True
                for job in list(self._blocked):
                    self._turn_away(job)
                cancelled = list(self._queue)
                for job in cancelled:
                    self._dequeue(job)
                    self._settle(job, "cancelled")
            if unseen := sum(job.future is None for job in cancelled):
                log.warning("Closing the container cancelled %d fire-and-forget calls", unseen)
            for job in cancelled:
                job.announce_cancelled()

    def stop(self) -> None:
        """Wait for the last job, then end every worker."""
        while True:
            with self._lock:
                if not self._unfinished:  # so every worker is idle
                    self._stopped = True
                    self._workers = 0
                    while self._idle:
                        worker = self._idle[0]
                        del self._idle[0]
                        worker.signal.wake()
                    break
            self.wait_until_idle()
        for thread in self._threads:
            thread.join()
