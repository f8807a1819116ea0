"""Which steps of a run had to happen in the order in which they did, and which race.

One step happens before another if a chain of conflicts, program order and thread starts leads from
it to the other. A step's clock holds, for each task, the index of its latest step that happens before
this one. Two conflicting steps race if nothing else orders them, so that they could be swapped.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sim.races.execution import Execution, Step
from sim.races.memory import CHANGE, GET, SET, WRITE, Touches, cells, clash
from sim.races.sites import Site

Clock = list[int]


class Race(NamedTuple):
    first: int
    second: int  # past the last step, if the task never got to take it
    task: int  # of the second
    needs: Clock  # what the second still depends on once it goes before the first


class _Cells:
    """For each cell, the latest access of each task that a later one may conflict with."""

    def __init__(self) -> None:
        self._latest: defaultdict[Any, dict[tuple[int, int], Any]] = defaultdict(dict)

    def meet(self, task: int, touches: Touches, token: Any) -> list[Any]:
        """Record an access, and return the tokens of the other tasks' that it conflicts with."""
        found = []
        for cell, use in cells(touches):
            latest = self._latest[cell]
            for (other, other_use), earlier in latest.items():
                if other != task and clash(use, other_use):
                    found.append(earlier)
            if use == WRITE:
                latest.clear()
            latest[task, use] = token
        return found


class Order:
    def __init__(self, run: Execution, new_from: int = 0) -> None:
        """Races are collected for the steps from `new_from` on."""
        self.run, self.steps = run, run.steps
        self.tasks = [step.task.number for step in run.steps]
        self.clocks: list[Clock] = []
        self.races: list[Race] = []
        self._by_task: list[list[int]] = [[] for _ in run.tasks]
        self._histories: defaultdict[Any, list[int]] = defaultdict(list)
        self._written: dict[Any, int] = {}  # where in each history the latest write stands
        self._start = [-1] * len(run.tasks)
        memory = _Cells()
        for index, step in enumerate(run.steps):
            task = step.task.number
            base = self._base(step)
            if step.sync is not None:
                causes = self._sync_causes(step)
            else:
                causes = memory.meet(task, step.touches, index) if step.touches else []
            if causes and index >= new_from:
                self._find_races(step, index, base, causes)
            clock = self._join(base, causes)
            clock[task] = index
            self.clocks.append(clock)
            self._by_task[task].append(index)
            if step.sync is not None:
                if step.writes:
                    self._written[step.sync] = len(self._histories[step.sync])
                self._histories[step.sync].append(index)
        for step in run.unfinished:
            if step.blocking and step.ready and not step.ready(step.before):
                step.writes = bool(step.changes)
                self._find_races(step, len(run.steps), self._base(step), self._sync_causes(step))

    def _base(self, step: Step) -> Clock:
        own = self._by_task[step.task.number]
        previous = own[-1] if own else step.after
        return self.clocks[previous] if previous >= 0 else self._start

    def _join(self, base: Clock, causes: list[int]) -> Clock:
        clock = base
        for cause in causes:
            if clock[self.tasks[cause]] < cause:
                clock = list(map(max, clock, self.clocks[cause]))
        return base[:] if clock is base else clock

    def _sync_causes(self, step: Step) -> list[int]:
        """The latest write to its primitive and, if it writes too, the reads since."""
        history, latest = self._histories[step.sync], self._written.get(step.sync)
        if step.writes:
            return history[latest:][::-1]
        return [] if latest is None else [history[latest]]

    def _find_races(self, step: Step, index: int, base: Clock, causes: list[int]) -> None:
        tasks, clocks = self.tasks, self.clocks
        if step.blocking:
            rivals = list(self._rivals(step, base))
        else:
            rivals = [
                cause
                for cause in set(causes)
                if base[tasks[cause]] < cause
                and not any(other != cause and clocks[other][tasks[cause]] >= cause for other in causes)
            ]
        for rival in rivals:
            others = [cause for cause in causes if clocks[cause][tasks[rival]] < rival]
            self.races.append(Race(rival, index, step.task.number, self._join(base, others)))

    def _rivals(self, step: Any, base: Clock) -> Iterator[int]:
        """A step that waits cannot go before the one that let it through, such as a release.

        Its rival is the latest before which it would have been ready, such as the matching acquire.
        """
        found = False
        for index in reversed(self._histories[step.sync]):
            other = self.steps[index]
            ordered = base[self.tasks[index]] >= index
            if other.writes and (ordered or found):
                return
            if not ordered and (other.writes or step.writes) and step.ready(other.before):
                found = True
                yield index

    def openers(self, race: Race) -> list[int]:
        """The tasks that can begin a schedule with the race reversed, the earliest first.

        Only what the second step needs is counted. The paper counts every step that does not depend
        on the first, but its proof assumes that steps never block one another.
        """
        openers = []
        for task, own in enumerate(self._by_task):
            position = bisect_right(own, race.first)
            if position < len(own) and own[position] <= race.needs[task]:
                index, clock = own[position], self.clocks[own[position]]
            elif task == race.task:
                index, clock = race.second, race.needs
            else:
                continue
            if all(seen < race.first for other, seen in enumerate(clock) if other != task):
                openers.append((index, task))
        return [task for _, task in sorted(openers)]

    def unbegun(self, tasks: Iterable[int], index: int) -> bool:
        """Whether one of `tasks` had yet to begin at step `index`."""
        return any(task and (not self._by_task[task] or self._by_task[task][0] >= index) for task in tasks)

    def unordered_sites(self) -> set[Site]:
        """The sites of logged accesses that race although the scheduler did not stop at both."""
        found: set[Site] = set()
        for (task, step, site, _, stopped), (_, later, other_site, _, both) in conflicts(self.run):
            # An access that was no step came after its task's step, so only the next one orders it.
            seen = self.clocks[later][task.number] if later >= 0 else -1
            if not (stopped and both) and seen < step + (not stopped):
                found |= {site, other_site}
        return found


def conflicts(run: Execution) -> Iterator[tuple[Any, Any]]:
    """Pairs of entries in the log, of different tasks, that conflict."""
    writers: dict[int, Any] = {}  # of each owner: its one writer, or None if there are more
    written: set[tuple[int, Any]] = set()
    for task, _, _, touches, _ in run.log:
        for owner, key, kind in touches:
            if kind >= SET:
                written.add((id(owner), CHANGE if kind == CHANGE else key))
                if writers.setdefault(id(owner), task) is not task:
                    writers[id(owner)] = None
    # Most accesses read what nobody writes. Leave those out before the real work.
    relevant = [
        (entry, touch)
        for entry in run.log
        for touch in entry[3]
        if (owner := id(touch[0])) in writers
        and (touch[2] != GET or (owner, touch[1]) in written or (owner, CHANGE) in written)
    ]
    shared = {id(touch[0]) for entry, touch in relevant if writers[id(touch[0])] is not entry[0]}
    memory = _Cells()
    for entry, touch in relevant:
        if id(touch[0]) in shared:
            for earlier in memory.meet(entry[0].number, (touch,), entry):
                yield earlier, entry
