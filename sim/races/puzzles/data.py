"""Races on shared data, each followed by its repair."""

import threading
import time

from sim.races.puzzles.threads import together


def lost_update() -> None:
    sold = 0

    def sell() -> None:
        nonlocal sold
        seen = sold
        sold = seen + 1

    together(sell, sell)
    assert sold == 2, "two tickets were sold, but one was counted"


def lost_update_repaired() -> None:
    sold = 0
    lock = threading.Lock()

    def sell() -> None:
        nonlocal sold
        with lock:
            seen = sold
            sold = seen + 1

    together(sell, sell)
    assert sold == 2, "two tickets were sold, but one was counted"


def check_then_act() -> None:
    seats: dict[str, str] = {}
    confirmed = []

    def book(name: str) -> None:
        if "12A" not in seats:
            seats["12A"] = name
            confirmed.append(name)

    together(lambda: book("ada"), lambda: book("bob"))
    assert len(confirmed) == 1, "the seat was sold twice"


def check_then_act_repaired() -> None:
    seats: dict[str, str] = {}
    confirmed = []

    def book(name: str) -> None:
        if seats.setdefault("12A", name) == name:  # checks and acts in one step
            confirmed.append(name)

    together(lambda: book("ada"), lambda: book("bob"))
    assert len(confirmed) == 1, "the seat was sold twice"


def two_stage_update() -> None:
    accounts = {"current": 100, "savings": 0}
    lock = threading.Lock()

    def transfer() -> None:
        with lock:
            accounts["current"] -= 30
        with lock:
            accounts["savings"] += 30

    def audit() -> None:
        with lock:
            assert sum(accounts.values()) == 100, "the audit saw money in neither account"

    together(transfer, audit)


def two_stage_update_repaired() -> None:
    accounts = {"current": 100, "savings": 0}
    lock = threading.Lock()

    def transfer() -> None:
        with lock:
            accounts["current"] -= 30
            accounts["savings"] += 30

    def audit() -> None:
        with lock:
            assert sum(accounts.values()) == 100, "the audit saw money in neither account"

    together(transfer, audit)


def sleep_and_hope() -> None:
    settings: dict[str, int] = {}

    def load() -> None:
        settings["pool"] = 16

    threading.Thread(target=load).start()
    time.sleep(1)  # surely that is long enough
    assert "pool" in settings, "the settings were used before they were loaded"


def sleep_and_hope_repaired() -> None:
    settings: dict[str, int] = {}
    loaded = threading.Event()

    def load() -> None:
        settings["pool"] = 16
        loaded.set()

    threading.Thread(target=load).start()
    loaded.wait()
    assert "pool" in settings, "the settings were used before they were loaded"


def half_built() -> None:
    prices: dict[str, int] | None = None
    lock = threading.Lock()

    def quote() -> None:
        nonlocal prices
        if prices is None:  # the first check spares later callers the lock
            with lock:
                if prices is None:
                    prices = {}
                    prices["report"] = 5
        assert "report" in prices, "the price list was used before it was filled"

    together(quote, quote)


def half_built_repaired() -> None:
    prices: dict[str, int] | None = None
    lock = threading.Lock()

    def quote() -> None:
        nonlocal prices
        if prices is None:
            with lock:
                if prices is None:
                    prices = {"report": 5}  # published only when it is whole
        assert "report" in prices, "the price list was used before it was filled"

    together(quote, quote)


def changed_while_read() -> None:
    sessions = {"ada": 1}

    def log_in() -> None:
        sessions["bob"] = 2

    def greet_all() -> None:
        for name in sessions:
            print("Hello,", name)

    together(log_in, greet_all)


def changed_while_read_repaired() -> None:
    sessions = {"ada": 1}

    def log_in() -> None:
        sessions["bob"] = 2

    def greet_all() -> None:
        for name in sessions.copy():
            print("Hello,", name)

    together(log_in, greet_all)


def home_made_lock() -> None:
    wants = [False, False]
    inside = []

    def work(me: int, other: int) -> None:
        while wants[other]:
            pass
        wants[me] = True
        inside.append(me)
        assert len(inside) == 1, "both threads are inside at once"
        inside.pop()
        wants[me] = False

    together(lambda: work(0, 1), lambda: work(1, 0))


def home_made_lock_repaired() -> None:
    wants = [False, False]
    inside = []
    turn = 0

    def work(me: int, other: int) -> None:  # Peterson's algorithm
        nonlocal turn
        wants[me] = True
        turn = other
        while wants[other] and turn == other:
            pass
        inside.append(me)
        assert len(inside) == 1, "both threads are inside at once"
        inside.pop()
        wants[me] = False

    together(lambda: work(0, 1), lambda: work(1, 0))
