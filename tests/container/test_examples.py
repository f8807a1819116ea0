"""Each rogue example fails for its stated reason, and its managed twin holds.

Here a gate stands in for the slow work, so that the order of events is certain. How often the races fire
by themselves is measured by benchmarks/rogue_races.py.
"""

import difflib
import inspect
import threading
from functools import partialmethod

import pytest

from reference_impl import (
    ConcurrentAccessTimeoutError,
    Container,
    ExecutionError,
    RejectedError,
    UnmanagedThreadError,
    examples,
)
from reference_impl.errors import log
from reference_impl.examples import deadlock


def instant(customer, pages):
    return f"{pages} for {customer}"


def meeting(count):
    """Slow work that ends only once `count` threads are in it."""
    barrier = threading.Barrier(count, timeout=60)
    return lambda customer, pages: (barrier.wait(), instant(customer, pages))[1]


@pytest.fixture
def containers(monkeypatch):
    """Those that the demonstration has made."""
    made, enter = [], Container.__enter__
    monkeypatch.setattr(Container, "__enter__", lambda self: made.append(self) or enter(self))
    return made


@pytest.fixture(autouse=True)
def leaves_nothing_behind(capfd, caplog):
    threads, hook = set(threading.enumerate()), threading.excepthook
    yield
    assert set(threading.enumerate()) <= threads
    assert (threading.excepthook, log.filters) == (hook, [])
    assert capfd.readouterr().err == "" and not caplog.get_records("call")


def test_the_twins_differ_by_a_few_lines():
    rogue, managed = (
        inspect.getsourcelines(bean)[0] for bean in (examples.RogueReports, examples.AsyncReports)
    )
    assert sum(line.startswith("+ ") for line in difflib.ndiff(rogue, managed)) <= 6


def test_1_the_thread_is_refused_a_captured_resource_and_a_look_up():
    evidence = examples.refused_resource(render=instant)
    assert not evidence.holds and evidence["saved"] == 0
    assert [type(error) for error in evidence["errors"]] == [UnmanagedThreadError] * 2
    assert [str(error).split()[0] for error in evidence["errors"]] == [
        "Database.execute",
        "SessionContext.lookup",
    ]


def test_2_a_write_on_its_own_connection_outlives_the_rollback():
    evidence = examples.escaped_write(render=instant)
    assert not evidence.holds
    assert evidence.facts == {"orders": ["ada"], "reports": ["ada", "bob"], "errors": []}


def test_3_a_shared_cache_duplicates_work_and_loses_updates():
    evidence = examples.shared_cache(render=meeting(4))
    assert (evidence.holds, evidence["duplicates"], evidence["lost_updates"]) == (False, 2, 1)
    assert examples.shared_cache("async", meeting(2)).holds  # with the two reports built side by side


def test_4_its_own_lock_deadlocks_against_the_singletons(monkeypatch):
    client, lock, client_waits = threading.current_thread(), threading.Lock(), threading.Event()

    class ObservedLock:
        def __enter__(self):
            if not lock.acquire(blocking=False):
                if threading.current_thread() is client:
                    client_waits.set()
                lock.acquire()

        def __exit__(self, *exception):
            lock.release()

    observed = partialmethod(deadlock.GuardedCache.__init__, lock=ObservedLock())
    monkeypatch.setattr(deadlock.GuardedCache, "__init__", observed)
    evidence = examples.lock_deadlock(render=lambda *_: client_waits.wait(60), patience=0.05)
    assert not evidence.holds
    [error] = evidence["errors"]
    assert type(error) is ConcurrentAccessTimeoutError and "RogueCatalogue.add waited" in str(error)


def test_5_one_client_gets_anothers_data():
    evidence = examples.leaked_field(render=meeting(2))
    assert (evidence.holds, evidence["ada_received"]) == (False, ["statement of bob"])
    assert examples.leaked_field("async", meeting(2)).holds


def test_6_threads_are_unbounded_and_their_work_is_lost(until, containers):
    everyone = meeting(12)

    def until_closed(customer, pages):
        until(lambda: containers[0].closed)
        return everyone(customer, pages)

    evidence = examples.lost_work(render=until_closed, orders=12)
    assert (evidence.holds, evidence["most_at_once"], evidence["lost"]) == (False, 12, 12)
    assert {type(error) for error in evidence["errors"]} == {RejectedError}


def test_6_the_twin_runs_as_wide_as_its_pool():
    evidence = examples.lost_work("async", meeting(4), orders=12)
    assert (evidence.holds, evidence["most_at_once"], evidence["filed"]) == (True, 4, 12)


@pytest.mark.parametrize("demonstration", examples.FAILURES)
def test_the_managed_twin_holds_on_the_real_work(demonstration):
    patience = {"patience": 60} if demonstration is examples.lock_deadlock else {}
    evidence = demonstration("async", **patience)
    assert evidence.holds and not evidence.facts.get("errors")
    assert repr(evidence).startswith(f"HOLDS: {evidence.promise}\n  ")
    with pytest.raises(ValueError, match='Use "rogue", or "async"'):
        demonstration("managed")


def test_a_job_can_run_before_its_caller_commits(until, containers):
    def until_the_job_has_run(customer, pages):
        until(lambda: containers[0].counts().completed == 1)

    evidence = examples.job_before_commit(render=until_the_job_has_run)
    assert (evidence.holds, evidence["orders"], evidence["index"]) == (False, ["ada"], [])


def test_a_job_started_after_the_commit_sees_the_order():
    assert examples.job_before_commit(repaired=True, render=instant)["index"] == ["ada"]


def test_an_asynchronous_singleton_runs_one_at_a_time():
    evidence = examples.serial_singleton()
    assert (evidence.holds, evidence["workers_taken"], evidence["most_at_once"]) == (False, 4, 1)
    assert examples.serial_singleton(repaired=True, render=meeting(4))["most_at_once"] == 4


def test_workers_that_wait_on_their_own_pool_starve():
    evidence = examples.pool_starvation(render=meeting(2))
    assert not evidence.holds
    assert evidence.facts == {"books_done": 0, "busy_workers": 2, "queued_chapters": 2}
    assert examples.pool_starvation(repaired=True, render=meeting(2)).holds


def test_a_batch_stops_when_asked_and_keeps_what_it_has(deploy, gate):
    container = deploy(
        examples.BatchReports, schema=examples.SCHEMA, resources={"render": lambda *_: gate.stop()}
    )
    future = container.lookup(examples.BatchReports, remote=True).order("ada")
    gate.expect(1)
    future.cancel(may_interrupt=True)
    gate.open()
    assert future.get() == "1 of 100 reports for ada"
    assert len(container.execute("select * from reports")) == 1


def test_an_absurd_order_is_an_application_exception(deploy):
    with pytest.raises(ExecutionError, match="ValueError: A report has 1 to 10000 pages"):
        deploy(examples.AsyncReports).lookup(examples.AsyncReports).order("ada", 10**9).get()
