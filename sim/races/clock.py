"""One run of a threaded program in simulated time.

Computing takes no time. A thread runs until it blocks, and the clock moves only when no thread can
run: it then jumps to the earliest deadline, exactly, and wakes that one sleeper. Sleepers with the
same deadline wake by rank, then in the order in which they fell asleep. Nothing is rewritten, so
the program must reach its locks and clocks as `threading.Lock` and `time.sleep`, through the module.
"""

import heapq
import itertools
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from sim.races.patches import patched
from sim.races.tasks import ENDED, Abort, Ready, Scheduler, Sync, Task, here

T = TypeVar("T")


class StuckError(RuntimeError):
    """A program under the virtual clock can never finish."""


@dataclass(slots=True)
class _Wait:
    sync: Sync | None = None
    ready: Ready | None = None
    competes: bool = False  # it takes what it waits for, so another thread may get there first
    expired: bool = False


class VirtualClock(Scheduler):
    patience = 30.0

    def __init__(self, timeout_rank: Any) -> None:
        super().__init__()
        self.now = 0.0
        self.timeout_rank = timeout_rank
        self._runnable: deque[Task] = deque()
        self._alarms: list[tuple[float, Any, int, Task, _Wait]] = []
        self._order = itertools.count()
        self._needed = 1  # live threads that are not daemons

    def wait(
        self,
        task: Task,
        sync: Sync,
        verb: str,
        ready: Ready | None = None,
        timeout: float | None = None,
        changes: bool | Ready = True,
    ) -> bool:
        self.count += 1
        if ready is None or ready(sync.state):
            return True
        if timeout is not None and timeout <= 0:
            return False
        if self.over:
            raise Abort
        sync.waiters.append(task)
        deadline = None if timeout is None else self.now + timeout
        return self._block(task, _Wait(sync, ready, bool(changes)), deadline, self.timeout_rank)

    def sleep(self, task: Task, seconds: float) -> None:
        self.sleep_until(task, self.now + seconds, self.timeout_rank)

    def sleep_until(self, task: Task, deadline: float, rank: Any) -> None:
        self.count += 1
        self._block(task, _Wait(), max(deadline, self.now), rank)

    def elapsed(self, task: Task) -> float:
        return self.now

    def admit(self, task: Task) -> None:
        self._needed += not task.daemon
        self._runnable.append(task)

    def wake(self, sync: Sync) -> None:
        if self.over:
            return
        woken = [task for task in sync.waiters if task.pending.ready(sync.state)]
        if woken:
            self._runnable.extend(woken)
            sync.waiters = [task for task in sync.waiters if not task.pending.ready(sync.state)]

    def retire(self, task: Task) -> Task | None:
        self._needed -= not task.daemon
        return self._next()

    def crashed(self, task: Task, error: BaseException) -> None:
        self.fatal = error
        self.halt(task)

    def stalled(self) -> None:
        self.fatal = StuckError(
            f"A thread has not blocked or slept for {self.patience:g} real seconds. It loops for ever, or "
            f"waits on something that the virtual clock does not control.\n{_stacks([self.current])}"
        )

    def _block(self, task: Task, wait: _Wait, deadline: float | None, rank: Any) -> bool:
        if self.over:
            raise Abort
        task.pending = wait
        if deadline is not None:
            heapq.heappush(self._alarms, (deadline, rank, next(self._order), task, wait))
        successor = self._next()
        if successor is not task:
            self.switch(task, successor)
        task.pending = None
        return not wait.expired

    def _next(self) -> Task | None:
        while self._runnable:
            task = self._runnable.popleft()
            wait = task.pending
            if wait is None or not wait.competes or wait.ready(wait.sync.state):
                return task
            wait.sync.waiters.append(task)  # another thread got there first
        if not self._needed:
            return None
        while self._alarms:
            deadline, _, _, task, wait = heapq.heappop(self._alarms)
            if task.pending is wait:
                self.now, wait.expired = deadline, True
                if wait.sync:
                    wait.sync.waiters.remove(task)
                return task
        stuck = [task for task in self.tasks if task.life.state != ENDED]
        if not all(task.daemon for task in stuck):
            self.fatal = StuckError(f"Deadlock at {self.now:g} s: every thread waits.\n{_stacks([*stuck])}")
        return None


def _stacks(tasks: list[Task | None]) -> str:
    lines = []
    for task in filter(None, tasks[:8]):
        frames = [f for f in traceback.extract_stack(task.frame()) if not f.filename.startswith(_FOLDER)]
        lines += [f"{task.thread.name}:\n", *traceback.format_list(frames[-3:])]
    return "".join(lines)


_FOLDER = __file__.removesuffix("clock.py")


def run_in_virtual_time(program: Callable[[], T], *, timeout_rank: Any = 0) -> T:
    """Run `program` once, with `time.monotonic()` starting at 0.0, and return what it returns.

    `timeout_rank` is the rank of plain sleeps and timeouts; see `sleep_until`. The first uncaught
    exception of any thread is raised here, and a deadlock raises `StuckError`.
    """
    clock = VirtualClock(timeout_rank)
    with patched():
        clock.run(program)
    result: T = clock.result
    return result


def sleep_until(deadline: float, rank: Any = 0) -> None:
    """Sleep until `time.monotonic()` is exactly `deadline`.

    Of the sleepers due at one instant the lowest rank wakes first, and everything that it sets going
    runs until it blocks before the next one wakes. Ranks are numbers, or tuples if all are.
    """
    task = here.task
    if task is None or not isinstance(task.scheduler, VirtualClock):
        raise RuntimeError(
            "sleep_until needs the virtual clock: call it inside run_in_virtual_time(program)."
        )
    task.scheduler.sleep_until(task, deadline, rank)
