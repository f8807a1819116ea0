"""Reorders a failing run, without changing what any step sees, to have as few preemptions as it can."""

import heapq
import itertools
from bisect import bisect_right
from collections import defaultdict
from typing import Any

from sim.races.execution import Execution
from sim.races.order import Order
from sim.races.schedule import written

_STATES = 20_000  # tried at most; the problem is NP-hard, and small in practice

Positions = tuple[int, ...]  # how many steps each task has taken


class _Plan:
    """The steps that the fault depends on, by task."""

    def __init__(self, run: Execution) -> None:
        assert run.fault
        self.steps, self.clocks = run.steps, Order(run, len(run.steps)).clocks
        own = [i for i, step in enumerate(run.steps[: run.fault.at]) if step.task is run.fault.task]
        needed = self.clocks[own[-1]] if run.fault.error and own else [len(run.steps)] * len(run.tasks)
        self.unfinished = {step.task.number: step for step in run.unfinished}
        self.by_task: list[list[int]] = [[] for _ in run.tasks]
        self.writes: defaultdict[Any, list[int]] = defaultdict(list)
        for index, step in enumerate(run.steps):
            self.by_task[step.task.number].append(index)
            if step.sync and step.writes:
                self.writes[step.sync].append(index)
        self.goal = tuple(bisect_right(steps, last) for steps, last in zip(self.by_task, needed, strict=True))
        self.end = own[-1] if run.fault.error and own else None

    def is_taken(self, positions: Positions | list[int], index: int) -> bool:
        task = self.steps[index].task.number
        return positions[task] > 0 and self.by_task[task][positions[task] - 1] >= index

    def run_on(self, start: Positions, task: int) -> Positions:
        """Let `task` go as far as the order allows. To stop it sooner never saves a preemption."""
        positions = list(start)
        for index in self.by_task[task][start[task] :]:
            causes = (seen for other, seen in enumerate(self.clocks[index]) if other != task and seen >= 0)
            if not all(self.is_taken(positions, seen) for seen in causes):
                break
            positions[task] += 1
            if index == self.end:
                break
        return tuple(positions)

    def is_eager(self, positions: Positions, task: int) -> bool:
        own = self.by_task[task]
        step = self.steps[own[positions[task]]] if positions[task] < len(own) else self.unfinished.get(task)
        if step is None or step.ready is None:
            return step is not None and step.verb not in ("sleeps", "spins")
        later = next((i for i in self.writes[step.sync] if not self.is_taken(positions, i)), None)
        return bool(step.ready(step.before if later is None else self.steps[later].before))


def smoothed(run: Execution) -> str | None:
    """A schedule for the fault of `run`, in which every tick was a step. None if none was found in time."""
    plan = _Plan(run)
    count = itertools.count()
    start = (0,) * len(run.tasks)
    frontier: list[Any] = [(0, 0, 0, start, 0, ())]
    seen: set[tuple[Positions, int]] = set()
    while frontier and len(seen) < _STATES:
        cost, _, _, positions, current, turns = heapq.heappop(frontier)
        if all(have >= need for have, need in zip(positions, plan.goal, strict=True)):
            return _written(run, plan, turns)
        if (positions, current) in seen:
            continue
        seen.add((positions, current))
        price = bool(turns) and plan.is_eager(positions, current)
        for task in range(len(run.tasks)) if turns else (0,):
            after = plan.run_on(positions, task) if positions[task] < plan.goal[task] else positions
            if after != positions:
                turn = (task, positions[task], after[task])
                heapq.heappush(
                    frontier, (cost + price, -len(turns), next(count), after, task, (*turns, turn))
                )
    return None


def _written(run: Execution, plan: _Plan, turns: tuple[tuple[int, int, int], ...]) -> str:
    """Threads are numbered in the order in which they are started, which may have changed."""
    firsts = [run.steps[steps[0]] for steps in plan.by_task if steps] + run.unfinished
    children = {step.after: step.task.number for step in firsts if step.after >= 0}
    numbers = {0: 0}
    for task, start, stop in turns:
        for index in plan.by_task[task][start:stop]:
            if index in children:
                numbers[children[index]] = len(numbers)
    return written(run, [(numbers[task], stop - start) for task, start, stop in turns])
