"""One run of a program under a search.

A task stops before every operation on a lock, queue or the like, and before every memory access at
a site that is known to race. There it announces a `Step`, and a `Chooser` says which task goes on.
Its other accesses are only logged. If the log shows that one of them races after all, the search
learns the site and starts again, so no race is missed for want of a place to stop.

Each operation and access is one tick, stop or no stop. A schedule is written in ticks, and so
means the same whatever has been learned.
"""

import sys
from collections.abc import Callable, Container
from dataclasses import dataclass
from time import monotonic
from types import FrameType
from typing import Any, Literal, NoReturn

from sim.races import calls, memory
from sim.races.chance import Unsteady
from sim.races.executors import IDLE
from sim.races.instrumentation import Instrumentation, audit_stack, tracer
from sim.races.journal import Entry
from sim.races.memory import Touches
from sim.races.primitives import plain
from sim.races.sites import ORIGINS, Origin, Place, Site, place
from sim.races.spins import Round
from sim.races.tasks import Abort, Ready, Scheduler, Sync, Task, set_tracer

Kind = Literal["assertion", "exception", "deadlock", "lost wake-up", "livelock"]
Chooser = Callable[["Execution", Task], Task | None]
BEGINS, SPINS = "begins", "spins"
RESTING = ("sleeps", "goes round")
UNSTOPPABLE = Site(__file__, 0, False)
_OWN_CALLS = Site(__file__, 0, False)


class Step:
    """What a task is about to do; once it has been chosen, what it did."""

    sync: Sync | None = None
    ready: Ready | None = None
    blocking = False  # it cannot happen until it is ready
    changes: bool | Ready = False
    access: Any = None  # a footprint and its two arguments
    site: Site | None = None
    round: Round | None = None
    after = -1  # for the first step of a task: the step that started it
    place: Place | None = None  # only while a journal is kept, like the next
    label = ""  # what the program calls the subject of `sync` here

    # Known once it is taken:
    at = 0  # the run's ticks before it
    writes = False
    before: Any = None  # the state of `sync`
    touches: Touches = ()

    def __init__(self, task: Task, verb: str) -> None:
        self.task, self.verb = task, verb
        task.ticks += 1
        self.tick = task.ticks

    def is_ready(self) -> bool:
        return self.ready is None or bool(self.ready(self.sync.state))  # type: ignore[union-attr]

    def is_eager(self) -> bool:
        """Whether its thread would run on by itself, so that to switch away is a preemption."""
        return self.is_ready() and self.verb != "sleeps" and self.round is None

    def look(self) -> None:
        """Work out what it would touch if it were taken now."""
        if self.sync is not None:
            self.before = state = self.sync.state
            self.writes = (
                bool(self.changes(state) if callable(self.changes) else self.changes) and self.is_ready()
            )
        elif self.access is not None:
            self.touches = self.access[0](self.access[1], self.access[2])

    def conflicts(self, other: "Step") -> bool:
        if self.sync is not None:
            return self.sync is other.sync and (self.writes or other.writes)
        return memory.conflict(self.touches, other.touches)


@dataclass
class Fault:
    kind: Kind
    task: Task
    at: int  # the run's ticks when it happened
    error: BaseException | None = None
    place: Place | None = None
    future: Any = None  # where the error went, if it is a job's


class Execution(Scheduler):
    searching = True

    def __init__(
        self,
        choose: Chooser,
        instrumentation: Instrumentation,
        racy: Container[Site],
        max_steps: int,
        deadline: float,
        record: bool = False,
    ) -> None:
        super().__init__()
        self.choose, self.instrumentation, self.racy = choose, instrumentation, racy
        self.max_steps, self.deadline = max_steps, deadline
        self.steps: list[Step] = []
        self.log: list[tuple[Task, int, Site, Touches, bool]] = []  # task, its step, ..., is it that step
        self.journal: list[Entry | Step] | None = [] if record else None
        self.names: dict[int, tuple[str, object]] = {}
        self.wakes_spinners = True
        self.reuses = True  # until it turns out that the program has thread-local data
        self.rounds = self.now = 0.0
        self.outlives: Callable[[object], bool] = bool  # whether an object is there in every run
        self.addresses: dict[int, tuple[int, object]] = {}  # see `chance.address`
        self.consoles = sys.stdout, sys.stderr
        self.seeded: list[object] = []
        self.connections: list[Any] = []  # to SQLite
        self.patient: list[Any] = []  # those of them that wait for a lock

        self.faults: list[Fault] = []
        self.preemptions: list[int] = []  # the tick of each
        self.missed: dict[int, Any] = {}  # code that ran without being rewritten
        self.blind_spots: list[str] = []  # why it cannot be part of a proof
        self.doubts: list[str] = []  # why not even a failure in it can be believed
        self.complete = False  # it ran until no task could go on, and was no mere repeat of a spin
        self.truncated = False  # it reached `max_steps`
        self.late = False  # it reached the deadline
        self.unfinished: list[Step] = []  # what the tasks were waiting to do when it ended
        self.on_end: Callable[[Execution], None] | None = None

    @property
    def fault(self) -> Fault | None:
        return next((f for f in self.faults if not (f.future and f.future.fetched)), None)

    def preemptions_before_fault(self) -> int:
        end = self.fault.at if self.fault else self.count
        return sum(at < end for at in self.preemptions)

    def enabled(self, task: Task) -> bool:
        step: Step | None = task.pending
        if step is None:
            return False
        if step.round is not None:
            return self.wakes_spinners and step.round.is_stale()
        return not step.blocking or step.is_ready()

    # What tasks call

    def access(self, task: Task, site: Site, footprint: Any, first: Any, second: Any) -> Entry | None:
        set_tracer(None)
        try:
            stops = site in self.racy
            if stops:
                step = Step(task, "accesses")
                step.site, step.access = site, (footprint, first, second)
                self._pause(task, step)
                touches = step.touches
            else:
                task.ticks += 1
                self.count += 1
                if self.count > self.max_steps:
                    self.truncate(task)
                touches = footprint(first, second)
            if not touches:
                return None
            self.log.append((task, task.step, site, touches, stops))
            if self.journal is None:
                return None
            entry = task.outside(Entry, self, task, site, touches)
            self.journal.append(entry)
            return entry  # type: ignore[no-any-return]
        finally:
            set_tracer(tracer)

    def note(self, task: Task, touches: Touches) -> None:
        """Log an access before which no other thread can be let in. If it races, there is no proof."""
        if touches:
            self.log.append((task, task.step, UNSTOPPABLE, touches, False))

    def wait(
        self,
        task: Task,
        sync: Sync,
        verb: str,
        ready: Ready | None = None,
        timeout: float | None = None,
        changes: bool | Ready = True,
    ) -> bool:
        if not self.observing:
            possible = ready is None or bool(ready(sync.state))
            if self.over:
                if possible or verb in ("acquires", "takes back"):  # let `finally` blocks tidy up
                    return True
                raise Abort
            if verb not in ("starts", "submits to") and (possible or timeout is not None):
                return possible or self._time_out(task, timeout)
            self.observing = True
            audit_stack(self)
        tracing = sys.gettrace()
        set_tracer(None)
        try:
            step = Step(task, verb)
            step.sync, step.ready, step.changes = sync, ready, changes
            step.blocking = ready is not None and timeout is None
            self._pause(task, step)
            return timeout is None or step.is_ready() or self._time_out(task, timeout)
        finally:
            set_tracer(tracing)

    def _time_out(self, task: Task, timeout: float | None) -> bool:
        seconds = 0.0 if timeout is None else max(0.0, plain(timeout))
        task.clock += seconds
        self.now += seconds
        return False

    def sleep(self, task: Task, seconds: float, verb: str = "sleeps") -> None:
        self._time_out(task, seconds)
        if self.observing:
            self._pause(task, Step(task, verb))

    def spin(self, task: Task, last: Round) -> None:
        step = Step(task, SPINS)
        step.round = last
        self._pause(task, step)

    def elapsed(self, task: Task) -> float:
        """Each task has a clock of its own, so that reading one conflicts with nothing."""
        return task.clock

    def read_clock(self, task: Task, origin: float, caller: FrameType) -> float:
        task.effects += 1
        if ORIGINS.get(id(caller.f_code)) not in (Origin.USER, Origin.SEEN_USER):
            return origin + task.clock
        self.now += 0.001
        return Unsteady(origin + self.now)

    def visible(self, function: Any) -> Any:
        return calls.call(_OWN_CALLS, function)

    def name(self, subject: object, label: str, site: Site) -> None:
        """Remember what the program calls `subject`."""
        if (
            site.user
            and label
            and label != "self"
            and not (label.endswith("]") and id(subject) in self.names)
        ):
            self.names[id(subject)] = (label, subject)

    # The life of a task

    def begin(self, task: Task) -> None:
        sys.settrace(tracer)

    def admit(self, task: Task) -> None:
        task.pending = Step(task, BEGINS)
        task.pending.after = len(self.steps) - 1

    def retire(self, task: Task) -> Task | None:
        set_tracer(None)
        if self.observing:
            return self._decide(task)
        self._conclude()
        return None

    def _pause(self, task: Task, step: Step) -> None:
        task.pending = step
        if self.journal is not None:
            step.place = task.outside(place, sys._getframe(2))
            step.label = self.names.get(id(step.sync and step.sync.subject), ("",))[0]
        if self.count >= self.max_steps:
            self.truncate(task)
        successor = self._decide(task)
        if successor is not task:
            self.switch(task, successor)
        if self.journal is not None and step.site is None:
            self.journal.append(step)

    def _decide(self, task: Task) -> Task | None:
        """Ask the chooser, and take the step of the task that it names."""
        if self.over:
            raise Abort
        successor = self.choose(self, task)
        if successor is None:
            self._conclude()
            return None
        if successor is not task and task.pending and task.pending.is_eager():
            self.preemptions.append(self.count)
        step, successor.pending = successor.pending, None
        step.look()
        step.at, successor.step = self.count, len(self.steps)
        self.count += 1
        self.steps.append(step)
        return successor

    def _note_unfinished(self) -> None:
        self.unfinished = [task.pending for task in self.tasks if task.pending]
        for step in self.unfinished:
            step.before = step.sync and step.sync.state  # unwinding the tasks will release their locks

    def _conclude(self) -> None:
        self._note_unfinished()
        self.wakes_spinners = True
        self.complete = not any(map(self.enabled, self.tasks))
        stuck = [step for step in self.unfinished if not step.task.daemon and step.verb != IDLE]
        if self.complete and stuck:
            self.faults.append(Fault(_kind_of_hang(stuck), stuck[0].task, self.count))
        if self.on_end:
            self.current.outside(self.on_end, self)  # type: ignore[union-attr]

    # What goes wrong

    def crashed(self, task: Task, error: BaseException) -> None:
        if type(error).__module__ == "sqlite3" and "locked" in str(error):
            self.doubt("waits inside SQLite, where no other thread can be given a turn. Guard it with a lock")
        if isinstance(error, RecursionError):  # the hooks need stack too, so it may have struck in one
            self.doubt("reaches Python's recursion limit")
        self.job_failed(task, None, error)

    def job_failed(self, task: Task, future: Any, error: BaseException) -> None:
        kind: Kind = "assertion" if isinstance(error, AssertionError) else "exception"
        if not self.over:
            self.faults.append(Fault(kind, task, self.count, error, None, future))

    def assertion_failed(self, task: Task, site: Site, error: AssertionError) -> None:
        if not self.over:
            self.faults.append(Fault("assertion", task, self.count, error, Place(site.file, site.line, True)))

    def forgive(self, error: BaseException | None) -> None:
        self.faults = [fault for fault in self.faults if fault.error is not error]

    def blind(self, reason: str) -> None:
        if not self.over and reason not in self.blind_spots:
            self.blind_spots.append(reason)

    def doubt(self, reason: str) -> None:
        if not self.over:
            self.doubts.append(reason)

    def refuse(self, task: Task, what: str) -> NoReturn:
        self.doubt(f"{what}{_at(task.outside(place, sys._getframe()))}, which the explorer does not control")
        self.halt(task)

    def check_callback(self, frame: FrameType) -> None:
        """The program's own code runs inside a library that is outside the scheduler."""
        caller: FrameType | None = frame
        while caller is not None and not caller.f_code.co_filename.startswith("<frozen importlib"):
            caller = caller.f_back
        if caller is None:
            self.blind(
                f"has {frame.f_code.co_qualname} called by a library that the explorer does not follow"
            )

    def truncate(self, task: Task) -> NoReturn:
        self.truncated = True
        self._note_unfinished()
        self.blind(
            f"was still running{_at(task.outside(place, sys._getframe()))} after {self.max_steps:,} steps. "
            "If the loop there does end, shorten it (two rounds show a race as well as a million) or raise "
            "max_steps"
        )
        self.halt(task)

    def stalled(self) -> None:
        where = _at(place(self.current.frame())) if self.current else ""
        self.doubt(f"spent {self.patience:g} s{where} in a call that blocks or never ends")

    def overdue(self) -> bool:
        self.late = monotonic() > self.deadline
        return self.late


def _at(where: Place | None) -> str:
    return f" at line {where[1]}" if where else ""


def _kind_of_hang(stuck: list[Step]) -> Kind:
    if any(step.round for step in stuck):
        return "livelock"
    locked_out = any(step.verb in ("acquires", "takes back") for step in stuck)
    return "lost wake-up" if not locked_out and any(s.verb == "is woken by" for s in stuck) else "deadlock"
