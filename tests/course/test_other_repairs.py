"""A right repair passes, however little it resembles the solution."""

import pytest

pytestmark = pytest.mark.slow

WITH_FUTURES = """
import threading
from concurrent.futures import Future

class Cache:
    def __init__(self, build):
        self.build, self.futures, self.lock = build, {}, threading.Lock()

    def get(self, customer):
        with self.lock:
            is_first = customer not in self.futures
            future = self.futures.setdefault(customer, Future())
        if is_first:
            future.set_result(self.build(customer))
        return future.result()

me.check("2c", Cache)
"""
WITH_A_CONDITION = """
import threading

class Cache:
    def __init__(self, build):
        self.build, self.reports, self.changed = build, {}, threading.Condition()

    def get(self, customer):
        with self.changed:
            if customer in self.reports:
                while self.reports[customer] is None:
                    self.changed.wait()
                return self.reports[customer]
            self.reports[customer] = None
        report = self.build(customer)
        with self.changed:
            self.reports[customer] = report
            self.changed.notify_all()
        return report

me.check("2c", Cache)
"""
WITH_A_LOCK_ABOVE_ALL = """
import threading

bank = threading.Lock()

def transfer(source, target, amount):
    low, high = (source, target) if source.number < target.number else (target, source)
    with bank, low.lock, high.lock:
        source.balance, target.balance = source.balance - amount, target.balance + amount

me.check("2d", transfer)
"""


@pytest.mark.parametrize("code", [WITH_FUTURES, WITH_A_CONDITION, WITH_A_LOCK_ABOVE_ALL], ids=len)
def test_another_design_passes(code, answer):
    assert answer(code).status == "right"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("2c", "with self.lock:", "if True:"),  # setdefault is one step
        ("3c", "self.db.lock()", "pass"),  # as the solution says it may
        ("4d", "self.chapter(title).get()", "self.write(title)"),
    ],
)
def test_a_variation_passes(name, old, new, solutions, answer):
    assert old in solutions[name]
    assert answer(solutions[name].replace(old, new)).status == "right"


def test_a_repair_may_log(solutions, answer):
    code = solutions["4d"].replace(
        "    @asynchronous", "    log = logging.getLogger('reference_impl')\n\n    @asynchronous", 1
    )
    code = code.replace(
        "        return AsyncResult(self.write",
        "        self.log.error('hello')\n        return AsyncResult(self.write",
    )
    assert answer("import logging\n" + code).status == "right"
