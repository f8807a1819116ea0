"""The strict virtual clock, by exact timelines."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sim.races import StuckError, run_in_virtual_time, sleep_until, together


def test_a_pool_of_two_serves_in_order():
    def job(seconds):
        time.sleep(seconds)
        return time.monotonic()

    def program():
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(job, [3600, 1000, 1000, 5000]))

    assert run_in_virtual_time(program) == [3600, 1000, 2000, 7000]


def test_a_deadline_is_met_to_the_last_bit():
    def program():
        sleep_until(0.2)
        sleep_until(0.9)
        return time.monotonic()

    assert 0.2 + (0.9 - 0.2) != 0.9
    assert run_in_virtual_time(program) == 0.9


def test_ties_go_by_rank_and_each_runs_to_quiescence():
    seen = []

    def program():
        signal = threading.Event()

        def sleeper(rank):
            sleep_until(1, rank)
            seen.append(rank)
            signal.set()

        def timeout():
            time.sleep(1)
            seen.append("timeout")

        together(
            lambda: sleeper(3), timeout, lambda: sleeper(1), lambda: signal.wait() and seen.append("woken")
        )

    run_in_virtual_time(program, timeout_rank=2)
    assert seen == [1, "woken", "timeout", 3]


def test_timeouts_fire_on_time_and_only_then():
    def program():
        line, condition, times = queue.Queue(), threading.Condition(), []
        threading.Timer(5, line.put, ["item"]).start()
        with pytest.raises(queue.Empty):
            line.get(timeout=2)
        times.append(time.monotonic())
        times.append((line.get(timeout=60), time.monotonic()))
        with condition:
            times.append((condition.wait_for(bool, 10), time.monotonic()))
        return times

    assert run_in_virtual_time(program) == [2, ("item", 5), (False, 15)]


def test_a_short_pulse_of_an_event_wakes_its_waiters():
    def program():
        event = threading.Event()
        together(event.wait, lambda: (event.set(), event.clear()))
        return time.monotonic()

    assert run_in_virtual_time(program) == 0


def test_daemons_end_with_the_program():
    def tick():
        while True:
            time.sleep(1)

    def program():
        threading.Thread(target=tick, daemon=True).start()
        time.sleep(10.5)
        return time.monotonic()

    assert run_in_virtual_time(program) == 10.5


def test_a_daemon_may_block_again_while_it_is_unwound():
    def program():
        lock = threading.Lock()

        def tidy():
            try:
                time.sleep(9)
            finally:
                lock.acquire()

        def hold():
            with lock:
                time.sleep(9)

        for target in (hold, tidy):
            threading.Thread(target=target, daemon=True).start()
        time.sleep(1)
        return time.monotonic()

    assert run_in_virtual_time(program) == 1


def test_errors_and_deadlocks_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_in_virtual_time(lambda: together(lambda: 1 / 0))
    with pytest.raises(StuckError, match="Deadlock at 2 s"):
        run_in_virtual_time(lambda: (time.sleep(2), threading.Event().wait()))
    with pytest.raises(RuntimeError, match="run_in_virtual_time"):
        sleep_until(1)
