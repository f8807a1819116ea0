"""Threads, locks, queues and futures, used as students use them."""

import contextvars
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from threading import Event, Lock, Thread
from time import sleep

import pytest

from sim.races import explore, replay, together

EARLY_LOCK = Lock()
EARLY_CONDITION = threading.Condition()
EARLY_QUEUE = queue.Queue()
EARLY_LOCAL = threading.local()
EARLY_VARIABLE = contextvars.ContextVar("early", default=0)


def outcomes(program):
    report = explore(program, stop_at_first=False)
    assert report.verdict == "safe", report
    return set(report.outcomes)


def failure(program):
    report = explore(program)
    assert report.verdict == "fails", report
    return report.failure


def test_a_thread_subclass_and_the_thread_that_it_starts():
    class Parent(Thread):
        def __init__(self, seen):
            super().__init__()
            self.seen = seen

        def run(self):
            assert threading.current_thread() is self and self.ident == threading.get_ident()
            child = Thread(target=self.seen.append, args=["child"])
            child.start()
            self.seen.append("parent")
            child.join()

    def program():
        parent = Parent([])
        assert not parent.is_alive()
        parent.start()
        parent.join()
        assert not parent.is_alive() and threading.current_thread() is threading.main_thread()
        return tuple(parent.seen)

    assert outcomes(program) == {("child", "parent"), ("parent", "child")}


def test_an_exception_in_a_thread_that_nobody_joins():
    found = failure(lambda: Thread(target=lambda: 1 / 0).start())
    assert (found.kind, type(found.error)) == ("exception", ZeroDivisionError)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Thread().join(), "before it is started"),
        (lambda: (thread := Thread()).start() or thread.start(), "only be started once"),
        (lambda: threading.Lock().release(), "release unlocked lock"),
        (lambda: threading.RLock().release(), "un-acquired lock"),
        (lambda: threading.Condition().notify(), "un-acquired lock"),
        (lambda: threading.Condition().wait(), "un-acquired lock"),
        (lambda: threading.BoundedSemaphore().release(), "too many times"),
        (lambda: queue.Queue().task_done(), "too many times"),
        (lambda: sleep(-1), "non-negative"),
    ],
)
def test_misuse_raises_what_it_does_on_real_threads(mistake, words):
    with pytest.raises(Exception, match=words) as real:
        mistake()
    error = failure(mistake).error
    assert type(error) is real.type and words in str(error)


def test_locks_made_before_the_search():
    def program():
        seen = []

        def add():
            with EARLY_LOCK:
                seen.append(len(seen))
            with EARLY_CONDITION:
                EARLY_CONDITION.notify()
            EARLY_QUEUE.put(1)
            EARLY_QUEUE.get()

        together(add, add)
        return tuple(seen)

    assert outcomes(program) == {(0, 1)}
    assert not EARLY_LOCK.locked()


def test_a_lock_is_not_reentrant_and_an_rlock_is():
    def twice(lock):
        with lock, lock:
            pass

    assert "which it holds" in failure(lambda: twice(Lock())).explanation
    assert outcomes(lambda: together(*[lambda lock=threading.RLock(): twice(lock)] * 2)) == {None}  # noqa: B008


def test_backing_off_from_a_try_lock_is_no_deadlock():
    def program():
        a, b = Lock(), Lock()

        def both(first, second):
            while True:
                with first:
                    if second.acquire(blocking=False):
                        second.release()
                        return

        together(lambda: both(a, b), lambda: both(b, a))

    assert outcomes(program) == {None}


def test_a_sleep_orders_nothing_and_takes_no_time():
    def program():
        seen = []
        together(lambda: (sleep(3600), seen.append("slow")), lambda: (time.sleep(0), seen.append("quick")))
        return seen[0]

    assert outcomes(program) == {"slow", "quick"}


def test_a_timeout_may_fire():
    def program():
        done = Event()
        thread = Thread(target=done.set)
        thread.start()
        thread.join(3600)
        return done.wait(3600)

    assert outcomes(program) == {True, False}


def test_barrier():
    def program():
        barrier, arrived = threading.Barrier(2), []

        def meet():
            arrived.append(1)
            barrier.wait()
            assert len(arrived) == 2

        together(meet, meet)

    assert outcomes(program) == {None}
    assert explore(lambda: together(*[threading.Barrier(3).wait] * 2)).verdict == "fails"


def test_a_timer_may_fire_before_it_is_cancelled():
    def program():
        fired = []
        timer = threading.Timer(60, fired.append, [1])
        timer.start()
        timer.cancel()
        timer.join()
        return len(fired)

    assert outcomes(program) == {0, 1}


@pytest.mark.parametrize(
    ("kind", "orders"), [(queue.Queue, {(2, 1)}), (queue.PriorityQueue, {(2, 1), (1, 2)})]
)
def test_a_daemon_serving_a_queue(kind, orders):
    def program():
        jobs, done = kind(), []

        def serve():
            while True:
                done.append(jobs.get())
                jobs.task_done()

        Thread(target=serve, daemon=True).start()
        jobs.put(2)
        jobs.put(1)
        jobs.join()
        return tuple(done)

    assert outcomes(program) == orders


def test_a_forgotten_task_done_hangs():
    def program():
        jobs = queue.Queue()
        Thread(target=jobs.get).start()
        jobs.put(1)
        jobs.join()

    assert failure(program).kind == "deadlock"


@pytest.mark.parametrize("early", [False, True])
def test_thread_local_data_begins_empty_in_each_thread_of_each_run(early):
    def program():
        local, order = EARLY_LOCAL if early else threading.local(), []

        def work():
            assert not hasattr(local, "mine") and EARLY_VARIABLE.get() == 0
            local.mine = threading.get_ident()
            EARLY_VARIABLE.set(1)
            order.append(local.mine)

        together(work, work, work)
        return len(set(order))

    assert outcomes(program) == {3}


def test_executor_results_in_every_order():
    def program():
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(abs, [-1])) == [1]
            futures = [pool.submit(str, n) for n in range(2)]
            order = "".join(future.result() for future in as_completed(futures))
            assert not wait(futures).not_done
        return order

    assert outcomes(program) == {"01", "10"}


def test_an_executor_that_is_never_shut_down_is_no_deadlock():
    assert outcomes(lambda: ThreadPoolExecutor(1, initializer=print).submit(abs, -1).result()) == {1}


def test_cancel_may_come_before_or_after_the_start():
    def program():
        ran = []
        with ThreadPoolExecutor(1) as pool:
            cancelled = pool.submit(ran.append, 1).cancel()
        return cancelled, len(ran)

    assert outcomes(program) == {(True, 0), (False, 1)}


def test_a_jobs_exception_counts_unless_it_is_fetched():
    def program(fetch):
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(int, "x")
        return fetch and type(future.exception())

    assert "nobody asks its future" in failure(lambda: program(False)).message
    assert outcomes(lambda: program(True)) == {ValueError}


def test_an_assertion_counts_unless_it_is_caught_by_name():
    def swallowed():
        try:
            assert not swallowed
        except Exception:
            return "swallowed"

    def expected():
        try:
            assert not expected
        except AssertionError:
            return "caught"

    assert failure(swallowed).kind == "assertion"
    assert outcomes(expected) == {"caught"}


def wait_by_sleeping(state):
    while not state.ready:
        sleep(0.1)


def wait_by_timeouts(state):
    with state.changed:
        while not state.ready:
            state.changed.wait(0.1)


def wait_by_polling_a_queue(state):
    while True:
        try:
            return state.line.get(timeout=0.1)
        except queue.Empty:
            continue


def wait_by_asking(state):
    while all(line.empty() for line in (state.line,)):
        pass


class State:
    def __init__(self):
        self.ready, self.value, self.changed, self.line = False, 0, threading.Condition(), queue.Queue()

    def announce(self):
        with self.changed:
            self.ready = True
        self.line.put(1)


@pytest.mark.parametrize(
    "spin", [wait_by_sleeping, wait_by_timeouts, wait_by_polling_a_queue, wait_by_asking]
)
def test_spin_loops_are_followed_to_their_end(spin):
    def program(announces):
        state, seen = State(), []

        def produce():
            state.value = 1
            if announces:
                state.announce()
            state.value = 2

        together(lambda: (spin(state), seen.append(state.value)), produce)
        return seen[0]

    assert outcomes(lambda: program(True)) == {1, 2}
    assert failure(lambda: program(False)).kind == "livelock"


def test_which_worker_takes_a_job_adds_no_schedules():
    def program():
        done = []
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(done.append, range(4)))
        return tuple(done)

    report = explore(program, stop_at_first=False)
    assert len(report.outcomes) == 24 == report.schedules


def test_unless_a_job_can_tell_the_workers_apart():
    def program():
        local = threading.local()

        def job():
            assert not hasattr(local, "user"), "left over from another job"
            local.user = "ada"

        with ThreadPoolExecutor(2) as pool:
            pool.submit(job).result()
            pool.submit(job).result()

    assert "left over" in replay(program, failure(program).schedule).failure.message


def test_handing_jobs_to_workers_loses_no_outcome():
    def program(ask):
        done = []

        def job(n):
            ask()
            done.append(n)

        pool = ThreadPoolExecutor(2)
        for n in range(3):
            pool.submit(job, n)
        pool.shutdown()
        return tuple(done)

    assert outcomes(lambda: program(int)) == outcomes(lambda: program(threading.get_ident))


def test_a_shutdown_cancels_from_the_end_of_the_queue():
    def program():
        done, pool = [], ThreadPoolExecutor(2)
        for n in range(2):
            pool.submit(done.append, n)
        pool.shutdown(cancel_futures=True)
        return tuple(sorted(done))

    assert outcomes(program) == {(), (0,), (0, 1)}
