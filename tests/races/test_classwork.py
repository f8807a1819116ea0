"""Programs in the styles that students use, each with a verdict that was worked out beforehand."""

import array
import contextlib
import csv
import dataclasses
import datetime
import functools
import heapq
import io
import json
import logging
import operator
import random
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from reference_impl import AsyncResult, Container, Future, asynchronous, stateless
from sim.races import explore, together

REAL_LOCK = threading.Lock  # as `from threading import Lock` binds it


class Account:
    def __init__(self):
        self.cash, self.saved, self.lock = 5, 5, threading.Lock()

    def save(self):
        self.cash -= 1
        self.saved += 1


def copied(row):
    target = [0, 0]
    target[:] = row
    return target


@pytest.mark.parametrize(
    "look",
    [
        lambda accounts: list(map(operator.attrgetter("cash", "saved"), accounts)),
        lambda accounts: max([*accounts, Account()], key=operator.attrgetter("cash")) is accounts[0],
        lambda accounts: json.dumps(accounts, default=lambda a: a.cash),
        lambda accounts: list(map(getattr, accounts, ["cash"])),
        lambda accounts: "{a.cash}".format(a=accounts[0]),  # noqa: UP032
    ],
)
def test_c_code_that_reads_attributes_is_seen(look):
    def program():
        accounts, seen = [Account()], []
        together(lambda: seen.append(look(accounts)), accounts[0].save)
        return repr(seen)

    assert len(explore(program).outcomes) > 1


@pytest.mark.parametrize(
    ("look", "change"),
    [
        (lambda rows: copied(rows[0]), lambda rows: rows[0].pop()),
        (lambda rows: str(ValueError(rows[0])), lambda rows: rows[0].pop()),
        (lambda rows: functools.partial(list, rows[0])(), lambda rows: rows[0].pop()),
        (lambda rows: len(rows[0]), lambda rows: list(map(list.pop, rows))),
        (lambda rows: len(rows[0]), lambda rows: list(map(heapq.heappop, rows))),
        (lambda rows: len(rows[0]), lambda rows: list(map(operator.methodcaller("pop"), rows))),
    ],
)
def test_lists_that_c_code_reaches_indirectly_are_seen(look, change):
    def program():
        rows, seen = [[1, 2]], []
        together(lambda: seen.append(look(rows)), lambda: change(rows))
        return repr(seen)

    assert len(explore(program).outcomes) == 2


def claiming(is_free, take):
    def program():
        won = []

        def claim():
            if is_free():
                take()
                won.append(1)

        together(claim, claim)
        assert len(won) <= 1

    return program


def test_a_metaclass_singleton_fails():
    class Once(type):
        made = {}  # noqa: RUF012

        def __call__(cls):
            if cls not in cls.made:
                cls.made[cls] = super().__call__()
            return cls.made[cls]

    class Settings(metaclass=Once):
        pass

    def program():
        got = []
        together(*[lambda: got.append(Settings())] * 2)
        assert got[0] is got[1]

    assert explore(program).verdict == "fails"


def test_what_is_claimed_outside_the_function_is_put_back(monkeypatch, cell):
    flags, names = array.array("i", [0]), set()
    has, add = names.__contains__, names.add
    assert explore(claiming(lambda: not flags[0], lambda: flags.insert(0, 1))).verdict == "fails"
    assert explore(claiming(lambda: not has(1), lambda: add(1))).verdict == "fails"
    assert (list(flags), names) == ([0], set())

    monkeypatch.setitem(sys.modules, "seating", type(sys)("seating"))
    sys.modules["seating"].taken = False
    assert explore(claiming(lambda: not _seating().taken, lambda: setattr(_seating(), "taken", 1))).failure


def _seating():
    import seating

    return seating


def test_a_claim_that_cannot_be_put_back_is_no_proof(tmp_path):
    text, marker = io.StringIO(), tmp_path / "taken"
    for program in (
        claiming(lambda: not text.getvalue(), lambda: text.write("mine")),
        claiming(lambda: not marker.exists(), marker.touch),
    ):
        assert "only its first run" in explore(program).reason


def test_a_handler_may_be_added_twice():
    def program():
        logger = logging.Logger("own")
        claiming(lambda: not logger.handlers, lambda: logger.addHandler(logging.NullHandler()))()

    assert explore(program).verdict == "fails"


@pytest.mark.parametrize(
    "order", [lambda *pair: sorted(pair, key=id), lambda a, b: (a, b) if id(a) < id(b) else (b, a)]
)
def test_locks_ordered_by_address_are_safe(order):
    def transfer(*pair):
        first, second = order(*pair)
        with first.lock, second.lock:
            pass

    def program():
        a, b, c = Account(), Account(), Account()
        together(lambda: transfer(a, b), lambda: transfer(b, c), lambda: transfer(c, a))

    assert explore(program).verdict == "safe"


def test_the_main_thread_may_count_and_list_its_threads():
    def program():
        done = []
        for number in range(2):
            threading.Thread(target=done.append, args=(number,)).start()
        count = threading.active_count()
        for thread in threading.enumerate():
            if thread is not threading.current_thread():
                thread.join()
        assert len(done) == 2
        return count

    report = explore(program)
    assert (report.verdict, set(report.outcomes)) == ("safe", {1, 2, 3})


def test_chance_may_reach_a_sleep_or_a_print_through_a_variable():
    def work():
        began = datetime.datetime.now()
        delay = random.randint(1, 3)
        logging.info("sleeping for %d s", delay)
        time.sleep(delay)
        print(datetime.datetime.now() - began)

    def decide():
        delay = random.randint(1, 3)
        time.sleep(delay)
        assert delay

    assert explore(lambda: together(work, work)).verdict == "safe"
    assert "random number" in explore(lambda: together(decide)).reason


def test_numpy_may_be_seeded():
    numpy = pytest.importorskip("numpy")
    assert explore(lambda: together(*[int] * numpy.random.default_rng(1).integers(2, 4))).verdict == "safe"
    assert "random number" in explore(lambda: numpy.random.default_rng().integers(2, 4)).reason


def test_map_hands_over_one_exception_for_all():
    def program():
        with ThreadPoolExecutor() as pool, pytest.raises(ZeroDivisionError):
            list(pool.map(lambda x: 1 / x, [0, 0]))

    assert explore(program).verdict == "safe"


def test_a_printed_traceback_is_silenced(capfd):
    def work():
        try:
            raise ValueError
        except ValueError:
            traceback.print_exc()

    assert explore(lambda: together(work)).verdict == "safe"
    assert capfd.readouterr() == ("", "")


@stateless
class Squares:
    @asynchronous
    def of(self, number: int) -> Future[int]:
        return AsyncResult(number * number)


def test_polling_a_bean_is_safe_unless_the_polls_are_counted():
    def program(most=None):
        with Container(Squares) as container:
            future = container.lookup(Squares).of(3)
            while not future.is_done():
                time.sleep(1)
            assert future.get() == 9
            assert most is None or future.record.polls <= most

    assert explore(program).verdict == "safe"
    assert explore(lambda: program(50)).verdict != "safe"


def test_a_lock_that_could_be_met_in_two_rounds_of_a_waiting_loop_is_no_proof():
    def program(looks):
        lock, done = threading.Lock(), []

        def wait():
            while True:
                with lock:
                    if done:
                        return

        def watch():
            seen = [lock.locked() for _ in range(looks)]
            done.append(True)
            assert seen != [True, False, True]

        together(wait, watch)

    assert explore(lambda: program(1)).verdict == "safe"
    assert explore(lambda: program(3)).verdict != "safe"


def test_a_deadlock_tells_apart_locks_that_go_by_one_name():
    @dataclasses.dataclass
    class Purse:
        lock: object = dataclasses.field(default_factory=REAL_LOCK)

    def pay(payer, payee):
        with payer.lock, payee.lock:
            pass

    def program():
        a, b = Purse(), Purse()
        together(lambda: pay(a, b), lambda: pay(b, a))

    assert "waits for payee.lock, which thread-2 holds as payer.lock" in explore(program).failure.explanation


UNGUARDED = """
from sim.races import together
made = []

def connect():
    if not made:
        made.append(object())

def main():
    together(connect, connect)
    assert len(made) == 1

print(main())
"""


def test_a_file_that_calls_its_program_does_not_use_up_the_race(beanlab, tmp_path):
    (tmp_path / "lazy.py").write_text(UNGUARDED, encoding="utf-8")
    found = beanlab("race", "lazy.py", "--json")
    assert found.status == 1
    assert beanlab("race", "lazy.py", "--replay", json.loads(found.out)["schedule"]).status == 1


def test_a_cached_method_may_run_twice():
    class Service:
        @functools.cache  # noqa: B019
        def connection(self):
            return object()

    def program():
        service, got = Service(), []
        together(*[lambda: got.append(service.connection())] * 2)
        assert got[0] is got[1]

    assert explore(program).verdict == "fails"


def test_a_property_that_sets_up_a_file_once_is_no_proof(tmp_path):
    class Store:
        @property
        def folder(self):
            if not (tmp_path / "cache").exists():
                (tmp_path / "cache").mkdir()

    assert "only its first run" in explore(lambda: together(*[lambda: Store().folder] * 2)).reason


def test_a_writer_touches_its_file():
    def program():
        text, seen = io.StringIO(), []
        writer = csv.writer(text)
        together(lambda: writer.writerow("a"), lambda: seen.append(text.getvalue()))
        return seen[0].strip()

    assert set(explore(program).outcomes) == {"", "a"}


def test_a_thread_reads_its_keywords_when_it_begins():
    def program():
        keywords, seen = {"n": 1}, []
        thread = threading.Thread(target=lambda n: seen.append(n), kwargs=keywords)
        thread.start()
        keywords["n"] = 2
        thread.join()
        return seen[0]

    assert set(explore(program).outcomes) == {1, 2}


def test_output_that_the_program_captures_is_kept():
    def program():
        with contextlib.redirect_stdout(io.StringIO()) as text:
            together(lambda: print("a"), lambda: print("b"))
        return text.getvalue()

    def quietly():
        with contextlib.redirect_stdout(io.StringIO()):
            time.sleep(1)

    console = sys.stdout
    assert set(explore(program).outcomes) == {"a\nb\n", "b\na\n"}
    explore(lambda: together(quietly, quietly))
    assert sys.stdout is console


def test_times_may_be_collected_but_not_compared():
    def program(check):
        times = []
        together(*[lambda: times.append(time.time())] * 2)
        assert check(times)

    assert explore(lambda: program(len)).verdict == "safe"
    assert "time" in explore(lambda: program(max)).reason
