"""The exercise of the tour. The simulator judges it."""

import sim
from sim.classroom.exercises.exercise import Dice, Exercise, compare_counts, scenario_of


class PowerCut(Exercise):
    kind, title = "predict", "What does the crash cost?"

    def draw(self, dice: Dice) -> None:
        self.workers, self.service = dice.between(3, 8), dice.pick([10, 20, 30])
        self.orders = self.workers * dice.between(7, 12)
        self.crash = self.service * dice.between(2, 5) + self.service // 2

    def text(self) -> str:
        return f"""
            {self.orders} reports are ordered at the same moment. Each needs {self.service} s on a core of
            its own. The server has {self.workers} cores, and as many workers or listeners; rogue threads
            share the cores equally. After {self.crash} s the power fails, and later the server starts
            again. How many of the reports are never built, in each design?"""

    def judge(self, rogue: object, asynchronous: object, queue: object) -> str:
        keys = {"arrivals.bursts": [{"at": 0, "jobs": self.orders}], "job.service": self.service}
        keys |= {"pool.size": self.workers, "cpu.cores": self.workers, "crashes.at": self.crash}
        results = sim.compare(scenario_of(self.name, keys), 1).results
        lost = {design: round(result.estimates["lost"].mean) for design, result in results.items()}
        compare_counts(
            rogue=(
                rogue,
                lost["rogue"],
                "All its jobs start at once and share the cores. When does the first end?",
            ),
            asynchronous=(
                asynchronous,
                lost["async"],
                "Count the rounds that the pool completes before the crash. "
                "Where are all the other jobs kept?",
            ),
            queue=(queue, lost["queue"], "A message stays on disk until its job has committed."),
        )
        return "The pool has saved what it finished, the rogue threads nothing, and the queue everything."


EXERCISES = {"0a": PowerCut}
