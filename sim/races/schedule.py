"""A schedule as text: `0:3,1:2,2:5` gives thread 0 three ticks, then thread 1 two, then thread 2 five.

It begins with `w` if any of an executor's workers could take any job.
"""

import itertools
import re

from sim.errors import InputError
from sim.races.execution import Execution
from sim.races.strategies import natural
from sim.races.tasks import Task


def schedule_of(run: Execution) -> str:
    """The schedule of `run`, as far as its fault."""
    end = run.fault.at if run.fault else run.count
    turns = [next(steps) for _, steps in itertools.groupby(run.steps, lambda step: step.task)]
    turns = [step for step in turns if step.at < end]
    stops = [step.at for step in turns[1:]] + [end]
    return written(
        run, [(step.task.number, stop - step.at) for step, stop in zip(turns, stops, strict=False)]
    )


def written(run: Execution, turns: list[tuple[int, int]]) -> str:
    return "w" * run.any_worker + ",".join(f"{thread}:{ticks}" for thread, ticks in turns or [(0, 0)])


class Everywhere:
    """As the set of racy sites, makes every tick a step."""

    def __contains__(self, site: object) -> bool:
        return True


class Replay:
    """Chooses the steps of a run as a schedule says, and after its end without preemptions."""

    def __init__(self, schedule: str) -> None:
        text = "".join(schedule.split()).strip("'\"") if isinstance(schedule, str) else ""
        self.any_worker, text = text.startswith("w"), text.removeprefix("w")
        if not re.fullmatch(r"\d{1,6}:\d{1,9}(,\d{1,6}:\d{1,9})*", text, re.ASCII):
            raise InputError(
                f"{schedule!r:.60} is not a schedule. Copy one from a failure's report, as in 0:3,1:2."
            )
        self._turns = [tuple(map(int, turn.split(":"))) for turn in text.split(",")]
        self.restart()

    def restart(self) -> None:
        self._threads = itertools.chain.from_iterable(itertools.starmap(itertools.repeat, self._turns))
        self._misfit = False

    @property
    def fitted(self) -> bool:
        return not self._misfit and next(self._threads, None) is None

    def choose(self, run: Execution, task: Task) -> Task | None:
        wanted: int | None = next(self._threads, None)
        if wanted is None:
            return natural(run, task)
        if wanted < len(run.tasks) and run.enabled(run.tasks[wanted]):
            return run.tasks[wanted]
        self._misfit = True
        return None
