"""Exercises on sizing from a log. Replaying it draws nothing at random, so the answers are exact."""

import numpy as np

import sim
from sim.classroom.exercises.exercise import Dice, Exercise, number, require, whole
from sim.scenario import Scenario
from sim.scenario.units import format_time


class FromTheLog(Exercise):
    def draw(self, dice: Dice) -> None:
        self.growth, self.limit = dice.between(20, 150, 5), dice.between(20, 90, 10)
        self.scenario = Scenario.load("bursty-day", {"arrivals.scale": 1 + self.growth / 100})

    def _wait(self, workers: int) -> float:
        result = sim.simulate(self.scenario.replace({"pool.size": workers}), 1, progress=False)
        return result.estimates["wait_p95"].mean


class BusiestHour(FromTheLog):
    kind, title = "predict", "The day and its busiest hour"

    def text(self) -> str:
        return f"""
            `me.question("{self.name}").scenario` plays the log {self.growth}% faster. Simulate it, and
            take the result's `jobs`, a table whose columns `submitted` and `service` are in seconds. How
            many `workers` would the work that arrives in the busiest hour keep busy for that hour? Count
            whole hours from time 0, and be right to within 3%."""

    def judge(self, workers: object) -> str:
        answer, jobs = number("workers", workers), sim.simulate(self.scenario, 1, progress=False).run.jobs
        hourly = np.bincount((jobs["submitted"] // 3600).astype(int), jobs["service"]) / 3600
        require(
            abs(answer / hourly.mean() - 1) > 0.1, "That is the mean of the day. Group by submitted // 3600."
        )
        require(
            abs(answer / hourly.max() - 1) <= 0.03,
            f"That is too {'many' if answer > hourly.max() else 'few'}. "
            "Add up the service times of each hour, "
            "and ask how many seconds one worker has in an hour.",
        )
        return f"The busiest hour needs {hourly.max():.1f} workers, and the average hour {hourly.mean():.1f}."


class NextYear(FromTheLog):
    kind, title = "size", "Next year's pool"

    def text(self) -> str:
        return f"""
            Next year, orders come {self.growth}% faster: that is `me.question("{self.name}").scenario`.
            What is the smallest number of `workers` with which 95% of the jobs wait at most
            {self.limit} s?"""

    def judge(self, workers: object) -> str:
        pool = whole("workers", workers, 1, 10_000)
        wait = self._wait(pool)
        require(
            wait <= self.limit,
            f"With {pool}, one job in twenty waits over {format_time(wait)}. Try sim.size.",
        )
        require(self._wait(pool - 1) > self.limit, f"{pool} are enough, and so would fewer be.")
        return f"95% wait at most {format_time(wait)}, and with one worker fewer the promise is broken."


EXERCISES = {"8a": BusiestHour, "8b": NextYear}
