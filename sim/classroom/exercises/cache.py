"""Exercises on shared memory. The explorer judges them."""

import threading
from collections.abc import Iterable
from functools import partial
from typing import Any

from sim.classroom.exercises.exercise import (
    CUSTOMERS,
    Dice,
    Exercise,
    WrongAnswerError,
    listed,
    require,
    whole,
)
from sim.classroom.exercises.proof import a_class, prove
from sim.races import Stepper, explore, together


class Till:
    def __init__(self) -> None:
        self.total = 0

    def add(self, amount: int, times: int = 1) -> None:
        for _ in range(times):
            seen = self.total
            self.total = seen + amount


class Totals(Exercise):
    kind, title = "predict", "Every possible total"

    def draw(self, dice: Dice) -> None:
        self.amounts = [dice.between(1, 9), dice.between(10, 90, 10), dice.between(100, 900, 100)]

    def text(self) -> str:
        return f"""
            A total starts at 0. Three threads add {listed(self.amounts)} to it, one amount each, by
            `seen = till.total` and then `till.total = seen + amount`. List all the `totals` that are
            possible when the three have ended."""

    def program(self) -> int:
        till = Till()
        together(*[partial(till.add, amount) for amount in self.amounts])
        return till.total

    def judge(self, totals: object) -> str:
        if not isinstance(totals, Iterable) or isinstance(totals, str):
            raise WrongAnswerError("Give a list of numbers, such as [3, 20].")
        given = {whole("each total", total) for total in totals}
        report = explore(self.program, stop_at_first=False)
        if impossible := sorted(given - set(report.outcomes)):
            raise WrongAnswerError(
                f"No schedule gives {impossible[0]}. Which thread would write it, having read what?"
            )
        missing = len(report.outcomes) - len(given)
        require(
            not missing, f"Those are possible, but you miss {missing}. Whose additions can be overwritten?"
        )
        return (
            f"{report.schedules} schedules give {len(given)} totals. Any addition can be lost, but not all."
        )


class LowestTotal(Exercise):
    kind, title = "break", "Be the scheduler"

    def draw(self, dice: Dice) -> None:
        self.names = dice.several(CUSTOMERS, 2)
        self.amounts, self.times = [dice.between(2, 9), dice.between(100, 900, 100)], dice.between(3, 4)

    def text(self) -> str:
        (first, second), (small, large) = self.names, self.amounts
        return f"""
            Thread `{first}` adds {small} to a total of 0, {self.times} times over. Thread `{second}` adds
            {large}, also {self.times} times. Each addition is two moves, a read and a write. Make the
            total end at just {small + large}. Give the `moves` as names in order, such as
            `"{first} {second} {second} ..."`.

            You can play it out with `stepper(me.question("{self.name}").program)`. There, click `main`
            first, to start the two."""

    def program(self) -> None:
        till = Till()
        threads = [
            threading.Thread(target=till.add, args=(amount, self.times), name=name)
            for name, amount in zip(self.names, self.amounts, strict=True)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def judge(self, moves: object) -> str:
        text = " ".join(map(str, moves)) if isinstance(moves, list | tuple) else str(moves)
        names = text.lower().replace(",", " ").split()
        require(
            set(names) <= set(self.names), f"Use only the names {listed(self.names)}, with spaces between."
        )
        for name in self.names:
            count = names.count(name)
            require(
                count == 2 * self.times, f"{name} has {2 * self.times} moves to make, and you give {count}."
            )
        game = Stepper(self.program)
        for name in names:
            while game.state["threads"][0]["can_run"]:  # the main thread only starts and joins
                game.step(0)
            game.step(name)
        (total,) = map(int, game.state["values"].values())
        require(
            total == sum(self.amounts),
            f"That ends at {total}. A thread that has read can wait as long as you like, and its write then "
            "wipes out all that came between. Each of the two can do that to the other.",
        )
        return f"Of {2 * self.times} additions, two are left. A lost update need not be a small error."


class BuildOnce(Exercise):
    kind, title = "repair", "Build each report once, and side by side"

    def draw(self, dice: Dice) -> None:
        self.customer, self.other = dice.several(CUSTOMERS, 2)

    def text(self) -> str:
        return f"""
            Repair the cache below. When two threads ask for {self.customer.title()}'s report, it is built
            once and both get it. And {self.other.title()}'s can be built while {self.customer.title()}'s
            is under way, so one lock around everything will not do."""

    def _same_report(self, kind: type[Any]) -> None:
        built: list[str] = []

        def build(customer: str) -> str:
            built.append(customer)
            return f"report for {customer}"

        def ask() -> None:
            report = cache.get(self.customer)
            require(report == f"report for {self.customer}", f"A thread got {report!r}, and not its report.")

        cache = kind(build)
        together(ask, ask)
        ask()
        require(
            len(built) == 1, f"It was built {len(built)} times. Between a look and a store, others look too."
        )

    def _two_reports(self, kind: type[Any]) -> None:
        both_building = threading.Barrier(2)
        built: set[str] = set()

        def build(customer: str) -> str:
            require(customer not in built, f"{customer.title()}'s report has dropped out of the cache.")
            both_building.wait()
            return f"report for {customer}"

        def ask(customer: str) -> None:
            require(
                cache.get(customer) == f"report for {customer}", f"{customer.title()} got a wrong report."
            )

        cache = kind(build)
        together(partial(ask, self.customer), partial(ask, self.other))
        built.update([self.customer, self.other])
        ask(self.customer)
        ask(self.other)

    def judge(self, cache: object) -> str:
        kind = a_class("cache", cache)
        return prove(
            partial(self._same_report, kind),
            partial(self._two_reports, kind),
            if_stuck="Two builds have to overlap, so hold no shared lock during `build`.",
        )


class Account:
    def __init__(self, number: int, balance: int) -> None:
        self.number, self.balance, self.lock = number, balance, threading.Lock()


class Transfers(Exercise):
    kind, title = "repair", "Two locks"

    def draw(self, dice: Dice) -> None:
        self.there, self.back = dice.between(10, 45, 5), dice.between(50, 95, 5)

    def text(self) -> str:
        return f"""
            Each account has a unique `number`, a `balance` and a `lock`. One thread moves {self.there}
            from one account to another, while a second moves {self.back} the other way. Repair
            `transfer`, so that it never deadlocks and loses no money. An auditor who takes both locks,
            the lower number first, must never find money missing either."""

    def _both_ways(self, transfer: Any) -> None:
        one, two = Account(1, 100), Account(2, 100)
        together(partial(transfer, one, two, self.there), partial(transfer, two, one, self.back))
        found, gain = (one.balance, two.balance), self.back - self.there
        require(found == (100 + gain, 100 - gain), f"From 100 each, the balances end at {listed(found)}.")

    def _audited(self, transfer: Any) -> None:
        def audit() -> None:
            with one.lock, two.lock:
                total = one.balance + two.balance
            require(
                total == 200, f"The auditor counts {total} of 200. Hold both locks for the whole transfer."
            )

        one, two = Account(1, 100), Account(2, 100)
        together(partial(transfer, two, one, self.back), audit)

    def judge(self, transfer: object) -> str:
        require(callable(transfer), "Give the function itself, without brackets after its name.")
        return prove(
            partial(self._both_ways, transfer),
            partial(self._audited, transfer),
            if_stuck="Which order of taking the locks could every thread agree on?",
        )


EXERCISES = {"2a": Totals, "2b": LowestTotal, "2c": BuildOnce, "2d": Transfers}
