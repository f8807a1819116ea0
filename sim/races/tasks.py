"""Real threads that pass a baton, so that exactly one of them runs at a time.

Each thread of the program is a `Task` on an operating-system thread of its own, which keeps
`threading.local` and thread identity real. A task runs only while it holds the baton. What decides
who gets it next is a subclass of `Scheduler`: a search (`execution`) or the virtual clock (`clock`).

The thread that calls `Scheduler.run` takes no part. It watches for a stall or an interrupt, and
at the end unwinds every task that is left by raising `Abort` in it.
"""

import _thread
import contextvars
import ctypes
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import monotonic
from types import FrameType
from typing import Any, NoReturn, TypeVar

Ready = Callable[[Any], object]
S = TypeVar("S", bound="Sync")

NEW, RUNNING, ENDED = "new", "running", "ended"
_GLANCE = 0.05  # seconds between the watcher's looks at a run
_running_threads: dict[int, threading.Thread] = vars(threading)["_active"]

# Python 3.11 runs all code slowly under a trace function, so the scheduler switches it off for its own.
# Later releases gain nothing by that.
set_tracer: Callable[[Any], object] = sys.settrace if sys.version_info < (3, 12) else id


class Abort(BaseException):
    """Unwinds a thread whose run is over."""


class _Here(threading.local):
    task: "Task | None" = None  # None in every thread that no scheduler controls
    away: "Task | None" = None  # the task, while it is inside a library that runs uncontrolled


here = _Here()


class Sync:
    """Something that threads wait on. Its `state` is immutable, so a search can keep old ones."""

    def __init__(self, subject: object, state: Any = None) -> None:
        self.subject = subject  # the program's own object, for which this one stands
        self.state = state
        self.waiters: list[Task] = []  # kept by the virtual clock only

    def set(self, state: Any) -> None:
        self.state = state
        if self.waiters:
            self.waiters[0].scheduler.wake(self)


class Carrier:
    """An operating-system thread that runs one task after another, since starting one is slow."""

    def __init__(self) -> None:
        self.task: Task | None = None
        self.baton = _thread.allocate_lock()
        self.gone = _thread.allocate_lock()
        self.baton.acquire()
        self.gone.acquire()
        self.ident = _thread.start_new_thread(self._serve, ())

    def _serve(self) -> None:
        try:
            while self.baton.acquire() and (task := self.task):
                if not contextvars.Context().run(task.scheduler.live, task):
                    break
                del task
        except Abort:
            pass
        finally:
            self.gone.release()

    def dismiss(self, grace: float = 5.0) -> None:
        """End the thread, and with it its `threading.local` values."""
        with suppress(RuntimeError):  # after an interrupt it may have been given the baton already
            self.baton.release()
        if not self._is_gone(grace):  # it is in code that never calls the scheduler
            for _ in range(3):
                _raise_in(self.ident)  # if that is a call into C, it ends on return
                if self._is_gone():
                    break
            # Python 3.11 hangs in traced code until some thread has taken such an exception.
            with suppress(Abort):
                _raise_in(_thread.get_ident())
                self._is_gone()

    def _is_gone(self, seconds: float = 0.25) -> bool:
        gone = self.gone.acquire(timeout=seconds)
        if gone:
            self.gone.release()
        return gone


def _raise_in(ident: int) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(Abort))


class Task:
    """One thread of the program."""

    def __init__(self, scheduler: "Scheduler", thread: threading.Thread, body: Callable[[], object]) -> None:
        self.scheduler, self.thread, self.body = scheduler, thread, body
        self.number = len(scheduler.tasks)
        self.daemon: bool = vars(thread)["_daemonic"]
        self.life = scheduler.shadow(thread, Sync, NEW)
        self.serial = 0  # what its threads and futures hash from; the same in equivalent schedules
        self.clock = 0.0
        self.held: list[Sync] = []
        self.pooled = False  # it is an executor's worker
        self.effects = 0  # counts what it did that repeating a loop would do again
        self.ticks = 0  # counts its operations, whether or not the scheduler stops at them
        self.step = -1  # the index of its latest step
        self.pending: Any = None  # what it waits to do, in the scheduler's own terms
        self.carrier = scheduler.spare.pop() if scheduler.spare else Carrier()
        self.carrier.task = self
        self.baton, self.ident = self.carrier.baton, self.carrier.ident

    def __repr__(self) -> str:
        return f"<Task {self.number} {self.life.state}>"

    def next_serial(self) -> int:
        self.serial = hash((self.serial, 1))
        return self.serial

    def untraced(self, model: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Call a model that runs none of the program's code."""
        tracer = sys.gettrace()
        set_tracer(None)
        try:
            return model(self, *arguments, **keywords)
        finally:
            set_tracer(tracer)

    def identify(self) -> None:
        """The program has done something that depends on which thread this is."""
        self.scheduler.tells_workers_apart |= self.pooled

    def outside(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Call `function` as a thread that no scheduler controls would."""
        here.task, tracer = None, sys.gettrace()
        set_tracer(None)
        try:
            return function(*arguments, **keywords)
        finally:
            set_tracer(tracer)
            here.task = self

    def frame(self) -> FrameType | None:
        return sys._current_frames().get(self.ident)


class Scheduler(ABC):
    """One run of a program."""

    searching = False  # whether it runs rewritten code
    observing = False  # whether the hooks report memory accesses to it
    any_worker = False  # whether any of an executor's workers may take any job; see `executors`
    tells_workers_apart = False
    counts_threads = False  # whether the program has asked which threads there are
    patience = 5.0  # real seconds without any operation, after which the run counts as stalled

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.current: Task | None = None
        self.over = False
        self.count = 0  # operations so far
        self.result: Any = None
        self.fatal: BaseException | None = None  # for the caller of `run` to raise
        self.spare: list[Carrier] = []  # idle; the caller of `run` may lend some, and must dismiss them
        self.reuses = False  # whether carriers go there afterwards
        self.shadows: dict[int, Any] = {}
        self.starters: set[object] = set()  # the tasks and pools that have started or counted threads
        self._concluded = False
        self._finished = _thread.allocate_lock()
        self._finished.acquire()

    @abstractmethod
    def wait(
        self,
        task: Task,
        sync: Sync,
        verb: str,
        ready: Ready | None = None,
        timeout: float | None = None,
        changes: bool | Ready = True,
    ) -> bool:
        """Hold `task` until `ready(sync.state)`; False if the timeout came first.

        After True the caller may set the state, if it said that it `changes` it (in that state).
        """

    @abstractmethod
    def sleep(self, task: Task, seconds: float) -> None: ...

    @abstractmethod
    def elapsed(self, task: Task) -> float:
        """The seconds since the run began, as `task` sees them."""

    @abstractmethod
    def admit(self, task: Task) -> None:
        """Let a new task compete for the baton."""

    @abstractmethod
    def retire(self, task: Task) -> Task | None:
        """Who gets the baton from a task that has ended."""

    @abstractmethod
    def crashed(self, task: Task, error: BaseException) -> None: ...

    @abstractmethod
    def stalled(self) -> None: ...

    def wake(self, sync: Sync) -> None:  # noqa: B027
        """The state of `sync` has changed while it had waiters."""

    def begin(self, task: Task) -> None:  # noqa: B027
        """Called in a task's own thread when it first has the baton."""

    def job_failed(self, task: Task, future: Any, error: BaseException) -> None:  # noqa: B027
        """A job has raised `error`, which is lost unless it has a future and somebody asks that."""

    def assertion_failed(self, task: Task, site: Any, error: AssertionError) -> None:  # noqa: B027
        """An `assert` in rewritten code has failed."""

    def forgive(self, error: BaseException | None) -> None:  # noqa: B027
        """The program expected that `assert` to fail."""

    def blind(self, reason: str) -> None:  # noqa: B027
        """The program did something that a proof cannot cover, though a failure still counts."""

    def doubt(self, reason: str) -> None:  # noqa: B027
        """The program did something after which not even a failure can be believed."""

    def visible(self, function: Any) -> Callable[..., Any]:
        """`function`, in the form in which this scheduler's own code should call it."""
        return function  # type: ignore[no-any-return]

    def read_clock(self, task: Task, origin: float, caller: FrameType) -> float:
        return origin + self.elapsed(task)

    def overdue(self) -> bool:
        return False

    def shadow(self, subject: object, kind: Callable[..., S], *arguments: Any) -> S:
        """This run's model of one of the program's objects."""
        found: S | None = self.shadows.get(id(subject))
        if found is None:
            found = self.shadows[id(subject)] = kind(subject, *arguments)
        return found

    def run(self, program: Callable[[], object]) -> None:
        def main() -> None:
            self.result = self.visible(program)()

        try:
            self.current = self.launch(threading.Thread(name="MainThread", daemon=False), main)
            self.current.baton.release()
            self._watch()
        finally:
            self._unwind()
        if self.fatal is not None:
            raise self.fatal

    def launch(self, thread: threading.Thread, body: Callable[[], object]) -> Task:
        task = Task(self, thread, body)
        self.tasks.append(task)
        vars(thread)["_ident"] = task.ident
        vars(thread)["_started"]._flag = True
        _running_threads[task.ident] = thread
        task.life.state = RUNNING
        return task

    def switch(self, task: Task, successor: Task | None) -> None:
        """Hand the baton to `successor`, or end the run, and return when `task` has it again."""
        self.hand_over(successor)
        task.baton.acquire()
        if self.over:
            raise Abort

    def hand_over(self, successor: Task | None) -> None:
        if self.over:
            return
        if successor is None:
            self._concluded = True
            self._finished.release()
        else:
            self.current = successor
            successor.baton.release()

    def halt(self, task: Task) -> NoReturn:
        """End the run from inside `task`."""
        if not self.over:
            self.switch(task, None)
        raise Abort

    def live(self, task: Task) -> bool:
        """The whole life of a task, in its carrier. True if the carrier is to stay."""
        successor = None
        try:
            if not self.over:
                here.task = task
                successor = self._work(task)
        except Abort:
            pass
        except BaseException as error:  # Ctrl-C raised by the program, or a fault of our own
            self.fatal = error
        finally:
            set_tracer(None)
            here.task = None
            _running_threads.pop(task.ident, None)
            task.life.state = ENDED
        # In a search it stays at least until the run ends, so that no two threads have the same ident.
        stays = self.searching and not self.over
        if stays:
            task.carrier.task = None
        self.hand_over(successor)
        return stays

    def _work(self, task: Task) -> Task | None:
        self.begin(task)
        try:
            task.body()
        except (Abort, KeyboardInterrupt):
            raise
        except BaseException as error:
            leaves = isinstance(error, SystemExit) and (task.number or not error.code)
            if not (self.over or leaves):
                self.crashed(task, error)
        if self.over:
            return None
        self.wait(task, task.life, "ends")
        task.life.set(ENDED)
        return self.retire(task)

    def _watch(self) -> None:
        count, since = -1, 0.0
        while not self._finished.acquire(timeout=_GLANCE):
            if count != self.count:
                count, since = self.count, monotonic()
            if monotonic() - since > self.patience:
                self.stalled()
                return
            if self.overdue():
                return

    def _unwind(self) -> None:
        """End the tasks one by one, the youngest first, so that a clean-up finds its workers gone."""
        self.over, self.observing = True, False
        interrupt = None
        for task in self._last_to_first():
            try:
                if self.reuses and task.carrier.task is None:
                    self.spare.append(task.carrier)
                elif task is self.current and not self._concluded:  # it has stalled, or was interrupted
                    task.carrier.dismiss(0.25)
                else:
                    task.carrier.dismiss()
            except KeyboardInterrupt as error:
                interrupt = error
                task.carrier.dismiss(0.25)
        for task in self.tasks:
            if _running_threads.get(task.ident) is task.thread:  # it is blocked in C, or never began
                _running_threads.pop(task.ident, None)
            vars(task.thread)["_started"]._flag = False  # the real `is_alive` now says no
        if interrupt:
            raise interrupt

    def _last_to_first(self) -> Iterator[Task]:
        """A task that is still running comes first, but the main thread after all the others."""
        known = self.tasks[:]
        first = [task for task in known[1:] if task is self.current]
        yield from first + [task for task in reversed(known) if task not in first]
        yield from self.tasks[len(known) :]  # the running one was in the middle of starting it
