"""The experiments of probe/, repeated on our container and held to what the real servers did."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from reference_impl import (
    SERVERS,
    AsyncResult,
    Container,
    Database,
    Future,
    SessionContext,
    asynchronous,
    lock,
    raises,
    resource,
    singleton,
    stateless,
)

JAVA_NAMES = {
    "ExecutionError": "ExecutionException",
    "BeanError": "EJBException",
    "CancelledError": "CancellationException",
    "TimeoutError": "TimeoutException",
    "IllegalStateError": "IllegalStateException",
    "ConcurrentAccessTimeoutError": "ConcurrentAccessTimeoutException",
    "OSError": "IOException",
    "ArithmeticError": "ArithmeticException",
}


def attempt(action):
    """What an action gives, or else the chain of what it raises, by Java's names."""
    try:
        return action()
    except Exception as error:
        chain, link = [], error
        while link is not None:
            chain.append(JAVA_NAMES.get(type(link).__name__, type(link).__name__))
            link = link.__cause__
        return chain


class Gate:
    def __init__(self):
        self.started, self._came, self._permits = [], threading.Condition(), threading.Semaphore(0)

    def pass_(self, job):
        with self._came:
            self.started.append(job)
            self._came.notify_all()
        self._permits.acquire()

    def let_go(self, count=1000):
        self._permits.release(count)

    def await_started(self, count):
        with self._came:
            assert self._came.wait_for(lambda: len(self.started) >= count, 60)


@stateless
class Jobs:
    context: SessionContext = resource()
    db: Database = resource()

    @asynchronous
    def hold(self, gate, job) -> Future[dict]:
        gate.pass_(job)  # Python cannot interrupt a thread
        return AsyncResult({"was_cancel_called": self.context.was_cancel_called(), "interrupted": False})

    @asynchronous
    @raises(OSError)
    def write_then_raise(self, kind) -> Future[None]:
        self.write(kind)
        raise {"application": OSError, "system": ArithmeticError, "error": AssertionError}[kind](kind)

    @asynchronous
    def raise_unheard(self) -> None:
        raise ArithmeticError

    @asynchronous
    def thread(self) -> Future[threading.Thread]:
        return AsyncResult(threading.current_thread())

    def call_self(self, through_container):
        future = (self.context.business_object() if through_container else self).thread()
        same = future.get() is threading.current_thread()
        return {"same_thread": same, "raw_async_result": isinstance(future, AsyncResult)}

    def ask_cancel(self):
        return attempt(self.context.was_cancel_called)

    @asynchronous
    def write_later(self, gate, row) -> Future[str]:
        gate.pass_(0)
        self.write(row)
        return AsyncResult(row)

    def write(self, row):
        self.db.execute("insert into notes values (?)", (row,))


@singleton
@asynchronous
class Single:
    def hold(self, gate, job) -> Future[str]:
        gate.pass_(job)
        return AsyncResult("done")

    @lock("READ")
    def hold_reading(self, gate, job) -> Future[str]:
        return self.hold(gate, job)


@stateless
class Caller:
    context: SessionContext = resource()
    db: Database = resource("jdbc/notes")
    jobs: Jobs = resource()

    def call_and_roll_back(self, gate):
        self.db.execute("insert into notes values ('caller')")
        future = self.jobs.write_later(gate, "job")
        gate.await_started(1)
        self.context.set_rollback_only()
        return future

    def try_and_roll_back(self, on_own_thread, look_up_globally):
        actions = {
            "look_up_through_context": lambda: self.context.lookup("jdbc/notes"),
            "look_up_global_name": look_up_globally,
            "ask_rollback_only": self.context.get_rollback_only,
            "captured_data_source": lambda: self.db.execute("insert into notes values ('captured')"),
            "call_bean": lambda: self.jobs.write("called"),
        }
        met = {}

        def tries():
            for name, action in actions.items():
                met[name] = attempt(lambda action=action: (action(), "works")[1])

        if on_own_thread:
            tries()
        else:
            (thread := threading.Thread(target=tries)).start()
            thread.join()
        self.context.set_rollback_only()
        return met


@contextmanager
def deployed(pool="wildfly", **settings):
    gate = Gate()
    with Container(
        Jobs, Single, Caller, pool=pool, schema="create table notes (note)", **settings
    ) as container:
        try:
            yield container, container.lookup(Jobs), gate
        finally:
            gate.let_go(100_000)


def is_stored(container, row):
    return bool(container.execute("select 1 from notes where note = ?", (row,)))


def state(future):
    return {"is_cancelled": future.is_cancelled(), "is_done": future.is_done()}


def test_the_default_pool_is_as_wide_and_queues_the_excess_in_order(server):
    with deployed(server["preset"]) as (container, jobs, gate):
        futures = [jobs.hold(gate, job) for job in range(10_000)]
        gate.await_started(width := container.counts().busy)
        for job in range(width, 100):
            gate.let_go(1)
            gate.await_started(job + 1)
        in_order = gate.started[width:] == list(range(width, 100))
        gate.let_go(10_000)
    completed = sum(future.record.outcome == "completed" for future in futures)
    seen = {"width": width, "accepted": len(futures), "completed": completed}
    assert seen | {"excess_starts_in_order": in_order} == server["pool"]


def fates_in_small_pool(server):
    with deployed(replace(SERVERS[server["preset"]], **server["small_pool"]["settings"])) as (_, jobs, gate):
        return [attempt(lambda: "runs" if jobs.hold(gate, 0).running() else "waits") for _ in range(8)]


def test_wildfly_grows_before_it_queues(wildfly):
    assert fates_in_small_pool(wildfly) == wildfly["small_pool"]["calls"]


def test_payara_queues_before_it_grows_and_then_rejects(payara):
    ours, theirs = fates_in_small_pool(payara), payara["small_pool"]["calls"]
    assert ours[:6] == theirs[:6] == ["runs", "runs", "waits", "waits", "runs", "runs"]
    # A difference: ours is a BeanError, as the specification asks. Payara lets the JDK's own exception out.
    assert (ours[6:], theirs[6:]) == ([["RejectedError"]] * 2, [["RejectedExecutionException"]] * 2)


def test_cancel_before_dispatch_is_wildflys_and_not_payaras(wildfly, payara):
    with deployed() as (_, jobs, gate):
        for job in range(100):
            jobs.hold(gate, job)
        future = jobs.hold(gate, 100)
        seen = {"cancel": future.cancel(True), **state(future), "second_cancel": future.cancel(True)}
    seen |= {"get": attempt(future.get), "ran": 100 in gate.started}
    assert seen == wildfly["cancel_queued"]
    differences = {name for name in seen if seen[name] != payara["cancel_queued"][name]}
    assert differences == {"cancel", "second_cancel", "is_cancelled", "get", "ran"}


@pytest.mark.parametrize("flags", ["true", "false", "true,false", "false,true"])
def test_cancel_after_dispatch_is_wildflys_and_not_payaras(wildfly, payara, flags):
    with deployed() as (_, jobs, gate):
        future = jobs.hold(gate, 0)
        gate.await_started(1)
        seen = {"timed_get": attempt(lambda: future.get(0.001))}
        seen |= {"cancel": [future.cancel(flag == "true") for flag in flags.split(",")], **state(future)}
    seen["get"] = future.get()
    assert seen == wildfly["cancel_running"][flags]
    # Payara calls the running job done, and heeds only the first cancel.
    differences = {name for name in seen if seen[name] != payara["cancel_running"][flags][name]}
    assert differences == ({"is_done", "get"} if flags == "false,true" else {"is_done"})


def test_cancel_after_the_end(server):
    with deployed() as (_, jobs, _):
        (future := jobs.thread()).get()
        assert {"cancel": future.cancel(True), **state(future)} == server["cancel_running"]["ended"]


@pytest.mark.parametrize("kind", ["application", "system", "error"])
def test_exception_chains_and_what_they_roll_back(server, kind):
    with deployed() as (container, jobs, _):
        chain = attempt(jobs.write_then_raise(kind).get)
        assert {"chain": chain, "write_kept": is_stored(container, kind)} == server["exceptions"][kind]


def test_fire_and_forget_is_silent_and_a_synchronous_call_has_no_cancel_flag(server):
    with deployed() as (_, jobs, _):
        assert attempt(lambda: jobs.raise_unheard() or "silent") == server["exceptions"]["fire_and_forget"]
        assert jobs.ask_cancel() == server["exceptions"]["was_cancel_called_in_synchronous_call"][:1]


def test_a_call_on_self_stays_synchronous(server):
    with deployed() as (_, jobs, _):
        assert {"this": jobs.call_self(False), "business_object": jobs.call_self(True)} == server["self_call"]


def test_an_asynchronous_singleton_runs_one_call_while_the_others_hold_workers(server):
    recorded = server["singleton"]
    with deployed(server["preset"]) as (container, jobs, others):
        writers = Gate()
        futures = [container.lookup(Single).hold(writers, job) for job in range(4)]
        left = sum(jobs.hold(others, job).running() for job in range(100))
        writers.await_started(1)
        others.await_started(left)
        at_once = len(writers.started)
        writers.let_go()
        assert [future.get() for future in futures] == recorded["results"]
    assert (at_once, left) == (recorded["of_four_calls_run_at_once"], recorded["workers_left_for_others"])


def test_readers_of_a_singleton_run_together(server):
    with deployed() as (container, _, gate):
        for job in range(4):
            container.lookup(Single).hold_reading(gate, job)
        gate.await_started(4)
        assert len(gate.started) == server["singleton"]["of_four_readers_run_at_once"]


@pytest.mark.parametrize(
    ("name", "access_timeout", "patience"), [("payara", None, 0.05), ("wildfly", 0.01, None)]
)
def test_waiting_for_a_singletons_lock(request, name, access_timeout, patience):
    """By default we wait on, as Payara does. Given an access timeout, we fail as WildFly does."""
    with deployed(access_timeout=access_timeout) as (container, _, gate):
        container.lookup(Single).hold(gate, 0)
        gate.await_started(1)
        seen = attempt(lambda: container.lookup(Single).hold(gate, 1).get(patience))
    assert seen == request.getfixturevalue(name)["singleton"]["waiting_20_s_for_the_lock"]


def test_an_asynchronous_call_outlives_its_callers_rollback(server):
    with deployed() as (container, _, gate):
        future = container.lookup(Caller).call_and_roll_back(gate)
        gate.let_go()
        seen = {"get": future.get(), "callers_write_kept": is_stored(container, "caller")}
        assert seen | {"jobs_write_kept": is_stored(container, "job")} == server["rollback"]


def met_by_thread(own):
    with deployed() as (container, _, _):
        met = container.lookup(Caller).try_and_roll_back(own, lambda: container.lookup(Jobs))
        met["captured_write_kept"] = is_stored(container, "captured")
        return met | {"called_beans_write_kept": is_stored(container, "called")}


def test_on_the_beans_own_thread_everything_works_and_rolls_back(server):
    met = met_by_thread(own=True)
    assert met == {name: server["threads"]["own_thread"][name] for name in met}


def test_a_started_thread_has_no_context_but_may_call_beans(server):
    ours, theirs = met_by_thread(own=False), server["threads"]["started_thread"]
    for name in ("look_up_through_context", "ask_rollback_only"):  # each server fails in a way of its own
        assert ours[name] == ["UnmanagedThreadError"]
        assert theirs[name] != "works"
    for name in ("look_up_global_name", "call_bean", "called_beans_write_kept"):
        assert ours[name] == theirs[name]


def test_we_refuse_the_captured_resource_whose_write_escapes_on_a_real_server(server):
    ours, theirs = met_by_thread(own=False), server["threads"]["started_thread"]
    assert (theirs["captured_data_source"], theirs["captured_write_kept"]) == ("works", True)
    assert theirs["in_callers_transaction"] is False
    assert (ours["captured_data_source"], ours["captured_write_kept"]) == (["UnmanagedThreadError"], False)
