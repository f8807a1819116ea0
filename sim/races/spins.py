"""Loops that wait by trying again.

A round of a `while` loop is idle if it wrote nothing, and left the thread's variables and locks as
they were. Until something that it read changes, every further round would be the same. So the thread
is held there, and whatever it could do later is covered by the schedules in which it reads later.
"""

from typing import Any

from sim.races import memory
from sim.races.memory import Touches
from sim.races.primitives import Mutex
from sim.races.sites import Site
from sim.races.tasks import Abort, here

_SOLO_ROUNDS = 20  # for each of `max_steps`, before there is a second thread


def _is_tally(site: Site, touches: Touches) -> bool:
    """The container's `is_done()` counts its polls. That alone does not make a round busy."""
    return not site.user and touches[0][1] == "polls" and "reference_impl" in site.file


def reads_tally(run: Any) -> bool:
    """Whether something else looks at such a count, which a held loop leaves lower than it could be."""
    counts = {id(touches[0][0]): touches for _, _, site, touches, _ in run.log if _is_tally(site, touches)}
    written = tuple((touches[0][0], "polls", memory.SET) for touches in counts.values())
    others = (touches for _, _, site, touches, _ in run.log if not _is_tally(site, touches))
    return bool(written) and any(memory.conflict(written, touches) for touches in others)


def watches_lock(run: Any) -> bool:
    """Whether the lock of a held loop is tried more than once, and so could be met in several rounds."""
    for held in (step for step in (*run.steps, *run.unfinished) if step.round):
        locks = {op.sync for op in held.round.operations if isinstance(op.sync, Mutex) and op.writes}
        others = [step for step in run.steps if step.sync in locks and step.task is not held.task]
        if sum(step.verb in ("acquires", "checks") and not step.blocking for step in others) > 1:
            return True
    return False


class Round:
    """What a task read in one idle round."""

    def __init__(self, run: Any, task: Any, accesses: int, steps: int) -> None:
        self.run, self.task = run, task
        self.reads = [(i, run.log[i][3]) for i in range(accesses, len(run.log)) if run.log[i][0] is task]
        self.reads = [(i, touches) for i, touches in self.reads if not _is_tally(*run.log[i][2:4])]
        self.operations = [op for op in run.steps[steps:] if op.task is task and op.sync]

    def touches(self, *_: object) -> Touches:
        return tuple(touch for _, touches in self.reads for touch in touches)

    def is_stale(self) -> bool:
        """Whether another round could go differently."""
        for op in self.operations:
            held = isinstance(op.sync, Mutex) and op.writes  # it got the lock; who has it now is no news
            if op.sync.state[1] != op.before[1] if held else op.sync.state != op.before:
                return True
        start = self.reads[0][0] if self.reads else len(self.run.log)
        return any(
            index < later and memory.conflict(touches, written)
            for later, (task, _, _, written, _) in enumerate(self.run.log[start:], start)
            if task is not self.task and memory.writes(written)
            for index, touches in self.reads
        )


class Loop:
    """One entry into a `while` loop. `again` is called before each test of its condition."""

    __slots__ = ("_mark", "_rounds", "_site")

    def __init__(self, site: Site) -> None:
        self._site, self._rounds = site, 0
        self._mark: Any = None

    def again(self, known: dict[str, Any]) -> bool:
        task: Any = here.task
        if task is None or not task.scheduler.searching:
            return True
        run = task.scheduler
        self._rounds += 1
        if run.over:
            if self._rounds > 1000:
                raise Abort
            return True
        run.rounds += 1 / _SOLO_ROUNDS if not run.observing else 1
        if run.rounds > run.max_steps:
            run.truncate(task)
        if not run.observing or self._site.variables is None:
            return True
        variables = [known.get(name, memory.NOTHING) for name in self._site.variables]
        state = (task.effects, [(mutex, mutex.depth) for mutex in task.held])
        if self._mark and self._mark[0] == state and all(map(memory.same_value, self._mark[1], variables)):
            self._spin(run, task, Round(run, task, *self._mark[2:]))
        if self._rounds >= 64 and not self._rounds & (self._rounds - 1):
            run.sleep(task, 0.0, "goes round")  # what it waits for may need another thread's turn
        self._mark = (state, variables, len(run.log), len(run.steps))
        return True

    def _spin(self, run: Any, task: Any, last: Round) -> None:
        if memory.writes(last.touches()) or not (last.reads or last.operations):
            return
        # It may have let go of a lock in the round, as a timed Condition.wait does. If the next round
        # would be the same, we hold it as if it had got that far.
        lent = [
            (mutex, mutex.depth) for mutex in task.held if any(op.sync is mutex for op in last.operations)
        ]
        if lent:
            run.access(task, self._site, last.touches, None, None)
            for op in last.operations:
                if not isinstance(op.sync, Mutex):
                    run.wait(task, op.sync, "checks", changes=False)
            if last.is_stale():
                return
        for mutex, _ in lent:
            mutex.depth = 1
            mutex.give(task)
        run.spin(task, last)
        for mutex, depth in lent:
            mutex.take(task)
            mutex.depth = depth
