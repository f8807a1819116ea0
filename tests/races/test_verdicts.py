"""What the explorer cannot cover is never called safe, and it leaves the process as it found it."""

import _thread
import asyncio
import functools
import gc
import itertools
import logging
import os
import random
import re
import runpy
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sim.errors import InputError
from sim.races import explore, puzzle, together
from sim.races.execution import Execution
from sim.races.session import Session
from sim.races.strategies import Exhaustive
from sim.races.tasks import Carrier


def reason(program, **options):
    report = explore(program, **options)
    assert report.verdict == "inconclusive", report
    return report.reason


def appending(n=3):
    seen = []
    together(*[lambda: seen.append(1)] * n)


def test_limits():
    assert "max_schedules" in reason(appending, max_schedules=5)
    assert explore(appending, max_schedules=6).verdict == "safe"
    assert "time limit" in reason(lambda: appending(12), time_limit=0.05)


def test_random_search_finds_faults_by_its_seed_and_proves_nothing():
    def program():
        total = [0]

        def add():
            for _ in range(5):
                total[0] += 1

        together(*[add] * 3)
        assert total == [15]

    first, again = (explore(program, search="random", seed=3) for _ in range(2))
    assert first.verdict == "fails" and first.failure.preemptions == 1
    assert (first.schedules, first.schedule) == (again.schedules, again.schedule)
    assert "proves nothing" in reason(appending, search="random", max_schedules=20)


def count_for_ever():
    n = 0
    while True:
        n += 1


def idle_for_ever():
    while True:
        pass


def append_for_ever():
    seen = []
    for n in itertools.count():
        seen.append(n)


@pytest.mark.parametrize("loop", [count_for_ever, idle_for_ever, append_for_ever])
def test_endless_loops(loop):
    assert "still running at line" in reason(lambda: together(loop), max_steps=500)


def test_an_endless_loop_before_any_thread():
    assert "still running" in reason(count_for_ever, max_steps=500)


def test_a_loop_that_never_meets_a_hook_is_broken_into(monkeypatch):
    def program():
        for _ in range(10**12):
            pass

    monkeypatch.setattr(Execution, "patience", 0.1)
    assert "blocks or never ends" in reason(program)


def test_a_real_blocking_call_does_not_spoil_the_next_search(monkeypatch):
    reading, writing = os.pipe()
    with monkeypatch.context() as patch:
        patch.setattr(Execution, "patience", 0.1)
        assert "blocks or never ends" in reason(lambda: os.read(reading, 1))
    assert explore(appending).verdict == "safe"
    os.close(writing)
    os.close(reading)


def test_source_that_cannot_be_found():
    namespace = {}
    exec("def add(box):\n    box[0] += 1", namespace)
    add = namespace["add"]

    def program():
        box = [0]
        together(lambda: add(box), lambda: add(box))
        assert box == [2]

    assert "add, whose source cannot be found" in reason(program)
    assert "cannot be found" in reason(lambda: together(lambda: eval("1 + 1")))


def test_a_property_whose_source_cannot_be_found():
    namespace = {}
    exec("class Box:\n    @property\n    def value(self):\n        return 1", namespace)
    box = namespace["Box"]()
    assert "cannot be found" in reason(lambda: together(lambda: box.value))


def test_source_that_has_changed_since_it_was_loaded(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def program():\n    assert 1 == 2 - 1\n", encoding="utf-8")
    program = runpy.run_path(str(path))["program"]
    path.write_text("def program():\n    assert True\n", encoding="utf-8")
    assert "has changed since it was loaded" in reason(program)


def test_primitives_that_it_does_not_control():
    async def nothing():
        pass

    def raw_thread():
        _thread.start_new_thread(print, ())

    def event_loop():
        asyncio.new_event_loop()

    def child_process():
        import multiprocessing

        multiprocessing.Lock()

    assert "_thread.start_new_thread" in reason(raw_thread)
    assert "uses asyncio" in reason(event_loop)
    assert "uses multiprocessing" in reason(child_process)
    assert "threading.active_count" in reason(lambda: together(threading.active_count))
    with pytest.raises(InputError, match="coroutine"):
        explore(nothing)


def test_things_that_it_does_not_follow():
    class Idle:
        pass

    assert "_value of a Semaphore" in reason(lambda: together(lambda: threading.Semaphore()._value))
    assert "__class__" in reason(lambda: together(lambda: setattr(Idle(), "__class__", Idle)))
    assert "called by a library" in reason(lambda: together(lambda: re.sub("a", lambda _: "", "a")))


def test_an_executor_from_outside():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        assert "running already" in reason(lambda: pool.submit(int).result())


def test_a_lock_held_from_outside():
    lock = threading.Lock()
    with lock:
        assert "already held" in reason(lambda: lock.acquire())


def test_chance_may_delay_but_not_decide():
    def delayed():
        started = time.time()
        pause = random.random() / 10
        together(lambda: time.sleep(pause), lambda: time.sleep(random.randint(1, 3)))
        print(f"{time.time() - started:.2f} s", round(pause, 2))

    def seeded():
        together(*[int] * random.Random(1).randint(2, 3))

    def late():
        started = time.monotonic()
        together(int)
        assert time.monotonic() - started < 5

    def rarely():
        assert random.random() > 1e-12

    assert explore(delayed).verdict == explore(seeded).verdict == "safe"
    assert "time that has passed" in reason(late)
    assert "random number" in reason(rarely)
    assert "random number" in reason(lambda: random.choice([1, 1]))


def test_a_program_that_does_not_repeat_itself():
    calls = itertools.count()

    def program():
        appending(1 + next(calls) % 2)

    assert "does not repeat itself" in reason(program)


def test_a_program_that_changes_only_after_some_runs():
    calls = []

    def program():
        calls.append(1)
        appending(3 if len(calls) < 7 else 2)

    assert "does not repeat itself" in reason(program)


MODULE = """
import threading
from sim.races import together
count = 0
lock = threading.Lock()
def add():
    global count
    {guard}:
        count += 1
def program():
    together(add, add)
    assert count {check}
"""


@pytest.mark.parametrize("check", ["== 2", ">= 2"])
def test_what_one_run_leaves_in_a_global_cannot_hide_a_race(cell, check):
    program = cell(MODULE.format(guard="if True", check=check))
    report = explore(program)
    assert "read count → 0" in report.failure.explanation
    assert program.__globals__["count"] == 0


def test_a_global_that_is_never_reset_is_named(cell):
    assert "`count`" in reason(cell(MODULE.format(guard="with lock", check="== 2")))


def test_a_cache_filled_by_one_run_cannot_hide_a_race():
    @functools.cache
    def connect():
        return object()

    def program():
        seen = []
        together(*[lambda: seen.append(connect())] * 2)
        assert seen[0] is seen[1]

    assert explore(program).verdict == "fails"


def test_a_singleton_made_by_one_run_cannot_hide_a_race():
    class Settings:
        def __new__(cls):
            if not hasattr(cls, "one"):
                cls.one = super().__new__(cls)
            return cls.one

    def program():
        seen = []
        together(*[lambda: seen.append(Settings())] * 2)
        assert seen[0] is seen[1]

    assert explore(program).verdict == "fails" and not hasattr(Settings, "one")


def test_results_may_be_collected_outside():
    collected = set()

    def program():
        seen = []
        together(lambda: seen.append(1), lambda: seen.append(2))
        collected.add(tuple(seen))

    assert explore(program, stop_at_first=False).verdict == "safe"
    assert collected == {(1, 2), (2, 1)}


def test_nothing_is_printed_or_logged(capsys):
    logger = logging.Logger("noisy")
    logger.addHandler(logging.StreamHandler())
    explore(lambda: together(lambda: print("x"), lambda: sys.stdout.write("y"), lambda: logger.error("z")))
    assert capsys.readouterr() == ("", "")


def test_other_threads_keep_real_primitives():
    """A pipe, which the explorer does not model, holds the search still while the bystander works."""
    (go_in, go_out), (done_in, done_out), seen = os.pipe(), os.pipe(), []

    def bystander():
        os.read(go_in, 1)
        with ThreadPoolExecutor(2) as pool:
            seen.extend([type(threading.Lock()), time.time() > 1.7e9 + 1e6, pool.submit(appending).result()])
        os.write(done_out, b"x" * 100)

    def program():
        appending(2)
        os.write(go_out, b"x")
        os.read(done_in, 1)

    thread = threading.Thread(target=bystander)
    thread.start()
    assert explore(program).verdict == "safe"
    thread.join()
    for end in (go_in, go_out, done_in, done_out):
        os.close(end)
    assert seen == [_thread.LockType, True, None]


def test_an_interrupt_leaves_nothing_behind():
    interrupt = _thread.interrupt_main

    def program():
        together(threading.Event().wait, lambda: (interrupt(), count_for_ever()))

    code, threads = count_for_ever.__code__, _thread._count()
    with pytest.raises(KeyboardInterrupt):
        explore(program, max_steps=10**9)
    assert count_for_ever.__code__ is code and gc.isenabled()
    while _thread._count() > threads:  # each has said that it is gone, and has only to return
        time.sleep(0)
    assert explore(appending).verdict == "safe"


def test_a_thread_that_starts_as_the_time_runs_out_is_ended_too(monkeypatch):
    launch, dismiss, unwinding, tasks = Execution.launch, Carrier.dismiss, _thread.allocate_lock(), []
    unwinding.acquire()

    def launch_late(run, *arguments):
        if run.tasks:
            run.deadline = 0
            unwinding.acquire()
        tasks.append(launch(run, *arguments))
        return tasks[-1]

    def open_and_dismiss(carrier, grace=None):
        if unwinding.locked():
            unwinding.release()
        dismiss(carrier, 60)

    monkeypatch.setattr(Execution, "launch", launch_late)
    monkeypatch.setattr(Carrier, "dismiss", open_and_dismiss)
    session = Session(appending)
    with session.opened():
        assert not session.search(Exhaustive(), deadline=float("inf")).finished
    assert [task.carrier.gone.locked() for task in tasks] == [False, False]


def test_deadlocked_threads_run_their_finally_blocks():
    tidied = []

    def program():
        try:
            together(threading.Event().wait)
        finally:
            tidied.append(True)

    assert explore(program).verdict == "fails" and tidied


@pytest.mark.parametrize(
    ("program", "options", "words"),
    [
        (None, {}, "without brackets"),
        (lambda n: n, {}, "no arguments"),
        (appending, {"search": "best"}, "exhaustive"),
        (appending, {"time_limit": 0}, "above zero"),
        (appending, {"max_steps": "many"}, "above zero"),
    ],
)
def test_bad_arguments(program, options, words):
    with pytest.raises(InputError, match=words):
        explore(program, **options)


def test_an_exploration_inside_another_is_refused():
    assert "cannot start another" in explore(lambda: explore(puzzle("lost-update").broken)).failure.message
