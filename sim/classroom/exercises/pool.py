"""Exercises on pool size and overflow. Formulas judge them, so no answer depends on luck."""

import math

from reference_impl.admission import Admission, PoolSettings, admit
from sim.analysis.formulas import erlang_c, mmck
from sim.classroom.exercises.exercise import (
    Dice,
    Exercise,
    compare_counts,
    number,
    require,
    scenario_of,
    whole,
)
from sim.scenario.units import format_share, format_time


class Burst(Exercise):
    kind, title = "predict", "Who gets a thread?"

    def draw(self, dice: Dice) -> None:
        self.size, self.queue = dice.between(3, 9), dice.between(20, 60, 5)
        self.max_size = self.size + dice.between(6, 14)
        self.first = self.max_size + dice.between(2, 5)
        self.second = self.size + self.queue + dice.between(2, 5)
        self.third = self.max_size + self.queue + dice.between(3, 19)

    def text(self) -> str:
        return f"""
            An idle pool follows Java's rule, with `size = {self.size}`, `max_size = {self.max_size}` and
            `queue = {self.queue}`. Long jobs arrive one after another, and none ends meanwhile.

            - `early`: how many workers are there after {self.first} jobs?
            - `later`: how many after {self.second} jobs in all?
            - `rejected`: how many of {self.third} jobs in all are rejected?"""

    def _after(self, jobs: int) -> list[Admission]:
        settings, fates = PoolSettings(self.size, self.max_size, self.queue), list[Admission]()
        for _ in range(jobs):
            fates.append(admit(settings, fates.count(Admission.NEW_WORKER), 0, fates.count(Admission.QUEUE)))
        return fates

    def judge(self, early: object, later: object, rejected: object) -> str:
        compare_counts(
            early=(
                early,
                self._after(self.first).count(Admission.NEW_WORKER),
                "Once the pool has its size, where does the next job go, and what would make the pool grow?",
            ),
            later=(
                later,
                self._after(self.second).count(Admission.NEW_WORKER),
                "Fill the first workers, then the queue. Each job that is left over starts one more worker.",
            ),
            rejected=(
                rejected,
                self._after(self.third).count(Admission.OVERFLOW),
                "A job is rejected only when the queue is full and the pool is at max_size.",
            ),
        )
        return "First the core workers, then the queue, then the extra workers, and then the door shuts."


class RandomLoad(Exercise):
    """Poisson arrivals and exponential jobs, with a promise that lies midway between two pool sizes."""

    def draw(self, dice: Dice) -> None:
        self.service = dice.pick([6, 8, 10, 12, 15])
        self.per_minute = round(dice.between(80, 200) / 10 * 60 / self.service)
        self.load = self.per_minute / 60 * self.service
        self._pool = math.ceil(self.load + 1.6)
        self.limit = round(math.sqrt(self._wait(self._pool) * self._wait(self._pool - 1)))
        job = {"dist": "exponential", "mean": f"{self.service}s"}
        keys = {"duration": "24h", "arrivals.rate": f"{self.per_minute}/min", "job.service": job}
        self.scenario = scenario_of(self.name, keys | {"pool.size": 32})

    def _wait(self, workers: int, growth: float = 0.0) -> float:
        if self.load * (1 + growth) >= workers:
            return math.inf
        return erlang_c(self.per_minute / 60 * (1 + growth), self.service, workers)["wait_p95"]

    @property
    def _story(self) -> str:
        return f"{self.per_minute} jobs a minute arrive at random, and take {self.service} s on average"


class SmallestPool(RandomLoad):
    kind, title = "size", "The smallest pool"

    def text(self) -> str:
        return f"""
            {self._story}. You have promised that 95% of them wait at most {self.limit} s. What is the
            smallest number of `workers` that keeps the promise?

            The load is ready to simulate as `me.question("{self.name}").scenario`."""

    def judge(self, workers: object) -> str:
        pool = whole("workers", workers, 1, 10_000)
        require(pool > self.load, f"With {pool} the queue grows for ever. How much work arrives each second?")
        wait = self._wait(pool)
        require(
            wait <= self.limit,
            f"With {pool} the pool keeps up on average, "
            f"but one job in twenty waits over {format_time(wait)}. "
            "Sweep pool.size, and read wait_p95.",
        )
        require(self._wait(pool - 1) > self.limit, f"{pool} keep the promise, and so would fewer.")
        return f"They are {self.load / pool:.0%} busy, and 95% of the jobs wait at most {format_time(wait)}."


class ShortQueue(RandomLoad):
    kind, title = "size", "Neither too long nor too short"

    def draw(self, dice: Dice) -> None:
        super().draw(dice)
        self.workers, places = math.ceil(self.load + 0.2), dice.between(10, 24)
        self.most_rejected = math.ceil(1000 * self._with(places - 2)["rejected_share"]) / 1000
        self.longest_wait = math.ceil(10 * self._with(places + 2)["wait_mean"]) / 10
        self.scenario = self.scenario.replace({"pool.size": self.workers})

    def _with(self, places: int) -> dict[str, float]:
        return mmck(self.per_minute / 60, self.service, self.workers, places)

    def text(self) -> str:
        return f"""
            {self._story}. There is money for {self.workers} workers, and jobs that find the queue full
            are rejected. Choose a number of `places` in the queue with which at most
            {self.most_rejected:.1%} are rejected and the mean wait is at most {self.longest_wait:g} s.

            Start from `me.question("{self.name}").scenario`."""

    def judge(self, places: object) -> str:
        found = self._with(whole("places", places, 0, 100_000))
        share, wait = format_share(found["rejected_share"]), format_time(found["wait_mean"])
        require(
            found["rejected_share"] <= self.most_rejected,
            f"That rejects {share} of the jobs. The queue has to take up more of each chance cluster.",
        )
        require(
            found["wait_mean"] <= self.longest_wait,
            f"Few are rejected, but the mean wait is {wait}. Each place turns rejections into waiting.",
        )
        return f"{share} are rejected, and the others wait {wait} on average."


class Growth(RandomLoad):
    kind, title = "break", "Break the promise"

    def draw(self, dice: Dice) -> None:
        super().draw(dice)
        self.workers, self.limit = self._pool + 1, 3 * self.service
        self.scenario = self.scenario.replace({"pool.size": self.workers})

    def text(self) -> str:
        return f"""
            {self._story}. With {self.workers} workers, 95% of them wait at most
            {format_time(self._wait(self.workers))}. The promise is {self.limit} s, so your manager sees
            room for several times the load. Break the promise with as little growth in orders as you can,
            in `percent`. You may be up to 3 points above the least.

            Start from `me.question("{self.name}").scenario`; `"arrivals.scale": 1.1` is 10% more."""

    def judge(self, percent: object) -> str:
        growth = number("percent", percent, 0, 10_000) / 100
        wait = self._wait(self.workers, growth)
        require(not 0 < growth < 0.02, "Give it in percent: 12 means that arrivals.scale is 1.12.")
        require(wait > self.limit, f"The promise still holds: 95% wait at most {format_time(wait)}. Push on.")
        require(self._wait(self.workers, growth - 0.03) <= self.limit, "That breaks it, and so would less.")
        return f"{growth:.0%} more orders are enough. Room in the waiting time is not room in the load."


EXERCISES = {"5a": Burst, "5b": SmallestPool, "5c": ShortQueue, "5d": Growth}
