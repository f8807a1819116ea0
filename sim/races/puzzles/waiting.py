"""Threads that wait for the wrong thing, each followed by its repair."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sim.races.puzzles.threads import together


def lock_order() -> None:
    locks = {"ada": threading.Lock(), "bob": threading.Lock()}
    balance = {"ada": 10, "bob": 10}

    def pay(payer: str, payee: str) -> None:
        with locks[payer], locks[payee]:
            balance[payer] -= 1
            balance[payee] += 1

    together(lambda: pay("ada", "bob"), lambda: pay("bob", "ada"))
    assert balance == {"ada": 10, "bob": 10}


def lock_order_repaired() -> None:
    locks = {"ada": threading.Lock(), "bob": threading.Lock()}
    balance = {"ada": 10, "bob": 10}

    def pay(payer: str, payee: str) -> None:
        first, second = sorted([payer, payee])
        with locks[first], locks[second]:
            balance[payer] -= 1
            balance[payee] += 1

    together(lambda: pay("ada", "bob"), lambda: pay("bob", "ada"))
    assert balance == {"ada": 10, "bob": 10}


def philosophers() -> None:
    forks = [threading.Lock() for _ in range(3)]

    def eat(seat: int) -> None:
        with forks[seat], forks[(seat + 1) % 3]:
            print("Philosopher", seat, "eats")

    together(*(partial(eat, seat) for seat in range(3)))


def philosophers_repaired() -> None:
    forks = [threading.Lock() for _ in range(3)]
    chairs = threading.Semaphore(2)  # with one of three left standing, somebody has both forks

    def eat(seat: int) -> None:
        with chairs, forks[seat], forks[(seat + 1) % 3]:
            print("Philosopher", seat, "eats")

    together(*(partial(eat, seat) for seat in range(3)))


def lost_wake_up() -> None:
    ready = False
    changed = threading.Condition()

    def collect() -> None:
        if not ready:
            with changed:
                changed.wait()

    def finish() -> None:
        nonlocal ready
        with changed:
            ready = True
            changed.notify()

    together(collect, finish)


def lost_wake_up_repaired() -> None:
    ready = False
    changed = threading.Condition()

    def collect() -> None:
        with changed:
            while not ready:
                changed.wait()

    def finish() -> None:
        nonlocal ready
        with changed:
            ready = True
            changed.notify()

    together(collect, finish)


def stolen_wake_up() -> None:
    jobs: list[str] = []
    changed = threading.Condition()

    def take() -> None:
        with changed:
            if not jobs:
                changed.wait()
            jobs.pop()

    def give() -> None:
        for job in ("first", "second"):
            with changed:
                jobs.append(job)
                changed.notify()

    together(take, take, give)


def stolen_wake_up_repaired() -> None:
    jobs: list[str] = []
    changed = threading.Condition()

    def take() -> None:
        with changed:
            while not jobs:
                changed.wait()
            jobs.pop()

    def give() -> None:
        for job in ("first", "second"):
            with changed:
                jobs.append(job)
                changed.notify()

    together(take, take, give)


def pool_starvation() -> None:
    def chapter() -> str:
        return "chapter"

    def book() -> str:
        return "cover, " + pool.submit(chapter).result()

    with ThreadPoolExecutor(max_workers=2) as pool:
        books = [pool.submit(book), pool.submit(book)]
        assert [future.result() for future in books] == ["cover, chapter"] * 2


def pool_starvation_repaired() -> None:
    def chapter() -> str:
        return "chapter"

    def book() -> str:
        return "cover, " + chapter()  # a worker never waits for its own pool

    with ThreadPoolExecutor(max_workers=2) as pool:
        books = [pool.submit(book), pool.submit(book)]
        assert [future.result() for future in books] == ["cover, chapter"] * 2
