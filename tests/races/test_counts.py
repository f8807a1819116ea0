"""The number of inequivalent schedules, against closed forms and the figures of GenMC and Nidhugg."""

import threading
from functools import partial
from math import factorial
from types import SimpleNamespace

import pytest

from sim.races import explore, together


def every(program):
    return explore(program, stop_at_first=False)


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_counter(n):
    def program():
        counter = SimpleNamespace(value=0)

        def add():
            counter.value += 1

        together(*[add] * n)
        return counter.value

    report = every(program)
    assert report.schedules == factorial(n) ** 2
    assert set(report.outcomes) == set(range(1, n + 1))
    assert report.outcomes[n] == factorial(n)


@pytest.mark.parametrize("n", [2, 3, 4, 5])
def test_locked_counter(n):
    def program():
        counter, lock = {"value": 0}, threading.Lock()

        def add():
            with lock:
                counter["value"] += 1

        together(*[add] * n)
        return counter["value"]

    assert every(program).outcomes == {n: factorial(n)}


@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_philosophers(n):
    def program():
        forks = [threading.Lock() for _ in range(n)]

        def eat(seat):
            with forks[seat], forks[(seat + 1) % n]:
                pass

        together(*[partial(eat, seat) for seat in range(n)])

    report = every(program)
    assert (report.schedules, report.failures) == (2**n - 1, {"deadlock": 1})
    assert (report.failure.preemptions, report.failure.fewest) == (1, True)


@pytest.mark.parametrize("n", [1, 2, 4, 6])
def test_readers(n):
    def program():
        x = 0

        def write():
            nonlocal x
            x = 1

        together(write, *[lambda: x] * n)

    assert every(program).schedules == 2**n


@pytest.mark.parametrize(("n", "schedules"), [(1, 2), (2, 5), (3, 12), (4, 28), (5, 64)])
def test_lastzero(n, schedules):
    def program():
        a = [0] * (n + 1)

        def scan():
            i = n
            while a[i] != 0:
                i -= 1

        def follow(j):
            a[j] = a[j - 1] + 1

        together(scan, *[partial(follow, j) for j in range(1, n + 1)])

    assert every(program).schedules == schedules


def test_separate_cells_do_not_conflict():
    def program():
        box, table, row = SimpleNamespace(a=0, b=0), {"a": 0, "b": 0}, [0, 0]

        def work(name, index):
            setattr(box, name, getattr(box, name) + 1)
            table[name] += 1
            row[index] += 1

        together(partial(work, "a", 0), partial(work, "b", 1))

    assert every(program).schedules == 1
