"""Ways to go through a program's schedules. Each chooses the steps of one run after another."""

import heapq
import itertools
import random
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from sim.races.execution import RESTING, Execution, Step
from sim.races.order import Order, Race
from sim.races.tasks import Task

Mark = tuple[int, int, object]  # enough of a step to know it again: task, tick, and site or verb
UNREPEATABLE = "does not repeat itself: under the same schedule it did something else"


def mark_of(step: Step) -> Mark:
    return step.task.number, step.tick, step.site or step.verb


def natural(run: Execution, task: Task, barred: Collection[int] = ()) -> Task | None:
    """The choice that preempts nobody: go on, else the next task in turn, and timeouts last."""
    step = task.pending
    if step and step.is_eager() and step.verb not in RESTING and task.number not in barred:
        return task
    turn = task.number + 1
    fallback = None
    for other in run.tasks[turn:] + run.tasks[:turn]:
        if other.number not in barred and run.enabled(other):
            if other.pending.is_ready():
                return other
            fallback = fallback or other
    return fallback


def _again(run: Execution, mark: Mark) -> Task | None:
    """The task of a step that an earlier run took at this point."""
    task = run.tasks[mark[0]] if mark[0] < len(run.tasks) else None
    if task and run.enabled(task) and mark_of(task.pending) == mark:
        return task
    run.doubt(UNREPEATABLE)
    return None


class Strategy(ABC):
    new_from = 0  # the first step of this run that no earlier run took
    wakes_spinners = True
    systematic = True  # it must start again when there are new places to stop

    @abstractmethod
    def restart(self) -> None:
        """Forget the runs so far, and prepare the first."""

    @abstractmethod
    def choose(self, run: Execution, task: Task) -> Task | None:
        """Who goes on, now that `task` has stopped. None ends the run."""

    @abstractmethod
    def advance(self, run: Execution, order: Order) -> bool:
        """Prepare the next run; False if there is none."""


@dataclass
class _Path:
    """The steps of a run, from where it left its parent."""

    parent: "_Path | None"
    fork: int
    turns: int = 0  # reversed races on the way to it
    marks: list[Mark] = field(default_factory=list)
    asleep: dict[int, frozenset[int]] = field(default_factory=dict)
    tried: dict[int, set[int]] = field(default_factory=dict)


class Exhaustive(Strategy):
    """Source-set DPOR with sleep sets (Abdulla, Aronis, Jonsson and Sagonas, POPL 2014).

    For each race in a run it plans a run that goes the other way. A task is asleep while its next
    step has been tried here and nothing since conflicts with it, so no two complete runs are
    equivalent. A plan's sleepers are fixed when it is made; plans can therefore be run in any
    order, and we take those first that reverse the fewest races.
    """

    wakes_spinners = False

    def restart(self) -> None:
        self._plans: list[Any] = []
        self._count = itertools.count()
        self._path = _Path(None, -1)
        self._prefix: list[Mark] = []
        self._guide: Iterator[int] = iter(())
        self._asleep: frozenset[int] = frozenset()
        self.new_from = 0

    def choose(self, run: Execution, task: Task) -> Task | None:
        index = len(run.steps)
        if index < self.new_from:
            return _again(run, self._prefix[index])
        wanted = next(self._guide, None)
        chosen = run.tasks[wanted] if wanted is not None and wanted < len(run.tasks) else None
        if chosen is None or wanted in self._asleep or not run.enabled(chosen):
            if index == self._path.fork:
                run.doubt(UNREPEATABLE)
                return None
            self._guide = iter(())
            chosen = natural(run, task, self._asleep)
        if chosen and self._asleep:
            self._path.asleep[index] = self._asleep
            chosen.pending.look()
            self._asleep = frozenset(n for n in self._asleep if _sleeps_on(run, n, chosen.pending))
        return chosen

    def advance(self, run: Execution, order: Order) -> bool:
        path = self._path
        path.marks = self._prefix[: self.new_from] + [mark_of(step) for step in run.steps[self.new_from :]]
        for race in order.races:
            home = path
            while home.parent and home.fork >= race.first:
                home = home.parent
            tried = home.tried.setdefault(race.first, {home.marks[race.first][0]})
            covered = home.asleep.get(race.first, frozenset()) | tried
            if order.unbegun(covered, race.first):  # beginning conflicts with nothing, so that covers all
                continue
            openers = order.openers(race)
            if covered.isdisjoint(openers):
                tried.add(openers[0])
                rank = (path.turns, run.steps[race.first].sync is not None, next(self._count))
                heapq.heappush(self._plans, (rank, home, path, race, covered))
        if not self._plans:
            return False
        _, home, source, race, self._asleep = heapq.heappop(self._plans)
        self._path = _Path(home, race.first, source.turns + 1)
        self._prefix, self.new_from = home.marks, race.first
        self._guide = _reversal(source.marks, race)
        return True


def _sleeps_on(run: Execution, number: int, taken: Step) -> bool:
    step = run.tasks[number].pending if number < len(run.tasks) else None
    if step is None:
        run.doubt(UNREPEATABLE)
        return False
    step.look()
    return not step.conflicts(taken)


def _reversal(marks: list[Mark], race: Race) -> Iterator[int]:
    """The tasks to run, step by step, so that the second of `race` happens without the first."""
    for index in range(race.first + 1, race.second):
        if index <= race.needs[marks[index][0]]:
            yield marks[index][0]
    yield race.task


class Bounded(Strategy):
    """Every schedule with at most `bound` preemptions, fewest first, with no reduction (as in CHESS)."""

    def __init__(self, bound: float) -> None:
        self.bound = bound

    def restart(self) -> None:
        self._plans: list[Any] = []
        self._count = itertools.count()
        self._prefix: list[Mark] = []
        self._marks: list[Mark] = []

    def choose(self, run: Execution, task: Task) -> Task | None:
        index = len(run.steps)
        if index < len(self._prefix):
            chosen = _again(run, self._prefix[index])
        else:
            eager = bool(task.pending and task.pending.is_eager())
            chosen = task if eager else natural(run, task)
            cost = len(run.preemptions) + eager
            for other in run.tasks if cost <= self.bound else ():
                if other is not chosen and run.enabled(other):
                    plan = (self._marks, index, mark_of(other.pending))
                    heapq.heappush(self._plans, (cost, -next(self._count), plan))
        if chosen:
            self._marks.append(mark_of(chosen.pending))
        return chosen

    def advance(self, run: Execution, order: Order) -> bool:
        if not self._plans:
            return False
        marks, self.new_from, last = heapq.heappop(self._plans)[2]
        self._prefix, self._marks = [*marks[: self.new_from], last], []
        return True


class Random(Strategy):
    """Mostly PCT (Burckhardt and others, ASPLOS 2010): random priorities, lowered at a few random steps.

    Every fourth run picks each step uniformly instead, which suits faults that need many switches.
    """

    new_from = 10**9
    systematic = False

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._runs, self._length = 0, 0

    def restart(self) -> None:
        self._priorities: dict[int, float] = {}
        self._drops = {int(self._random.random() * self._length) for _ in range(self._runs % 4)}
        self._runs += 1

    def choose(self, run: Execution, task: Task) -> Task | None:
        draw, priorities = self._random.random, self._priorities
        able = [other for other in run.tasks if run.enabled(other)]
        if not able:
            return None
        if self._runs % 4 == 1:
            return able[int(draw() * len(able))]
        step = task.pending
        if len(run.steps) in self._drops or (
            step and (step.verb in RESTING or not (step.blocking or step.is_ready()))
        ):
            priorities[task.number] = draw() - (
                len(run.steps) in self._drops or step.verb == "goes round"
            ) * len(run.steps)
        return max(
            able,
            key=lambda other: priorities.get(other.number) or priorities.setdefault(other.number, draw()),
        )

    def advance(self, run: Execution, order: Order) -> bool:
        self._length = len(run.steps)
        self.restart()
        return True
