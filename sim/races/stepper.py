"""Lets a student be the scheduler.

The state is a function of the moves so far. Each move or undo runs the program again from the start,
so no thread is alive and nothing is patched while the student thinks.
"""

from collections.abc import Callable
from dataclasses import asdict
from math import inf
from time import monotonic
from typing import Any

from sim.errors import InputError
from sim.races.execution import BEGINS, Execution, Step
from sim.races.executors import IDLE
from sim.races.explanation import explain, waiting
from sim.races.explorer import TIME_LIMIT, replayed
from sim.races.journal import brief
from sim.races.order import conflicts
from sim.races.primitives import Mutex
from sim.races.schedule import schedule_of
from sim.races.session import Session
from sim.races.sites import Site
from sim.races.strategies import Exhaustive
from sim.races.tasks import Task
from sim.races.trace import Trace, action, subject_name, thread_name

State = dict[str, Any]
Move = tuple[int, float]  # a thread, and the tick of its own that it must not pass
_SURVEY = 40  # runs that are made first, to learn which lines touch shared data
_AUTOMATIC = ("ends", "leaves", "takes back", "completes", "goes round")


class _Moves:
    """Chooses the steps of a run. One move is one step, and those after it that a reader cannot see."""

    def __init__(self, moves: list[Move]) -> None:
        self._moves = moves

    def restart(self) -> None:
        self._left = iter(self._moves)
        self._first: Step | None = None
        self._limit = inf

    def choose(self, run: Execution, task: Task) -> Task | None:
        if self._first and self._carries_on(run, self._first):
            return self._first.task
        self._first = None
        for other in run.tasks:
            if other.pending and other.pending.verb == BEGINS:
                return other
        number, self._limit = next(self._left, (len(run.tasks), inf))
        if number >= len(run.tasks) or not run.enabled(run.tasks[number]):
            return None
        self._first = run.tasks[number].pending
        return run.tasks[number]

    def _carries_on(self, run: Execution, first: Step) -> bool:
        step: Step | None = first.task.pending
        if step is None or step.tick >= self._limit or not step.is_eager() or step.site or run.fault:
            return False
        if step.verb in _AUTOMATIC or step.place is None:
            return True
        same_line = first.place is not None and step.place[:2] == first.place[:2]
        return bool(step.place.inside) and (same_line or not step.place.user)


class Stepper:
    """`state` is plain data, ready for JSON; docs/races.md lists its keys."""

    def __init__(self, program: Callable[[], object]) -> None:
        self._session = Session(program)
        self._session.restoring = True
        self._stops: set[Site] = set()
        self._moves: list[Move] = []
        with self._session.opened():
            deadline = monotonic() + TIME_LIMIT
            self._session.search(Exhaustive(), deadline, False, _SURVEY, self._note_shared)
        self._stops |= self._session.racy
        self._states = [self._run()]

    def _note_shared(self, run: Execution) -> None:
        self._stops.update(entry[2] for pair in conflicts(run) for entry in pair if entry[2].user)

    @property
    def state(self) -> State:
        return self._states[-1]

    def step(self, thread: int | str) -> State:
        """Let one thread, given by its number or its name, take its next step."""
        able = [other for other in self.state["threads"] if other["can_run"]]
        for other in able:
            if thread in (other["id"], other["name"]):
                return self._move(other["id"], inf)
        choices = ", ".join(f"{other['id']} ({other['name']})" for other in able)
        advice = f"Choose from {choices}." if able else "The run is over: undo a step, or reset."
        raise InputError(f"Thread {thread!r} cannot run now. {advice}")

    def undo(self) -> State:
        if self._moves:
            self._moves.pop()
            self._states.pop()
        return self.state

    def reset(self) -> State:
        self._moves, self._states = [], self._states[:1]
        return self.state

    def follow(self, schedule: str) -> list[State]:
        """Start again and make the moves of a report's schedule. Returns every state, the first included."""
        with self._session.opened():
            run = replayed(self._session, schedule)
        turns: list[Move] = []
        for step, after in zip(run.steps, [*run.steps[1:], None], strict=True):
            if after is None or after.task is not step.task:
                turns.append((step.task.number, step.tick + 1))
            if after and after.site and after.task is not step.task:
                self._stops.add(after.site)
        self._moves = []
        self._states = [self._run()]
        for number, limit in turns:
            while number < len(self.state["threads"]):
                thread = self.state["threads"][number]
                if not thread["can_run"] or thread["tick"] >= limit:
                    break
                self._move(number, limit)
        return list(self._states)

    def _move(self, number: int, limit: float) -> State:
        self._moves.append((number, limit))
        try:
            self._states.append(self._run())
        except BaseException:
            self._moves.pop()
            raise
        return self.state

    def _run(self) -> State:
        state: State = {"threads": [], "values": {}}

        def look(run: Execution) -> None:  # before the run is unwound
            state.update(threads=[_thread(run, task) for task in run.tasks], values=_values(run, self._stops))

        with self._session.opened():
            run = self._session.record(_Moves(self._moves), self._stops, monotonic() + TIME_LIMIT, look)
        failure = None if run.doubts else explain(run, self._stops)
        trouble = (
            run.doubts or (run.blind_spots[-1:] if run.truncated else []) or ["took too long"] * run.late
        )
        verdict = (
            "fails" if failure else "inconclusive" if trouble else "passes" if run.complete else "running"
        )
        for thread in state["threads"]:
            thread["can_run"] &= verdict == "running"
        ending = f"The program {trouble[0]}." if trouble else "This schedule passes." if run.complete else ""
        rows = failure.rows if failure else Trace(run, self._stops).rows()
        return state | {
            "verdict": verdict,
            "kind": failure and failure.kind,
            "message": failure.message if failure else ending,
            "explanation": failure.explanation if failure else "",
            "trace": [asdict(row) for row in rows],
            "choices": [number for number, _ in self._moves],
            "schedule": schedule_of(run),
        }


def _thread(run: Execution, task: Task) -> State:
    step: Step | None = task.pending
    able = run.enabled(task)
    where = step.place if step else None
    if step is None:
        status, doing = "done", ""
    elif able:
        status, doing = (
            "ready",
            action(run, step) if step.is_ready() else f"gives up on {subject_name(run, step)}",
        )
    else:
        status, doing = "blocked", "waits for work" if step.verb == IDLE else waiting(run, step)
    return {
        "id": task.number,
        "name": thread_name(task),
        "status": status,
        "can_run": able,
        "action": doing,
        "file": where.file if where else "",
        "line": where.line if where else 0,
        "source": where.source if where else "",
        "tick": step.tick if step else task.ticks + 1,
    }


def _values(run: Execution, stops: set[Site]) -> dict[str, str]:
    """The shared data that has been touched so far, and the locks."""
    values: dict[str, str] = {}
    cells: set[object] = set()
    cell: object
    for item in run.journal or ():
        if isinstance(item, Step):
            if (
                isinstance(item.sync, Mutex)
                and item.verb == "acquires"
                and item.place
                and not item.place.inside
            ):
                owner = item.sync.state[0]
                cell, name, text = (
                    item.sync,
                    subject_name(run, item),
                    f"held by {thread_name(owner)}" if owner else "free",
                )
            else:
                continue
        elif item.site in stops and (held := item.holder()):
            cell = (id(item.touches[0][0]), None if item.whole else item.touches[0][1])
            name, text = held[0], brief(held[1])
        else:
            continue
        if cell not in cells:
            cells.add(cell)
            while name in values:  # `self.total` of another object
                name += "'"
            values[name] = text
    return values
