"""Closing, and 200 clients at once."""

import os
import random
import subprocess
import sys
import threading
from collections import Counter

import pytest

from reference_impl import (
    AsyncResult,
    BeanError,
    Database,
    Future,
    IllegalStateError,
    Message,
    Queue,
    RejectedError,
    SessionContext,
    application_exception,
    asynchronous,
    message_driven,
    resource,
    stateless,
)


def test_closing_drains_leaves_no_thread_and_can_be_repeated(held, gate, threads, until):
    container, bean = held(pool_size=2)
    before = set(threading.enumerate())
    futures = [bean.job(number) for number in range(6)]
    workers = set(threading.enumerate()) - before
    closers = [threads.submit(container.close) for _ in range(3)]
    until(lambda: container.pool._closing)
    with pytest.raises(RejectedError, match="the container is closed"):
        bean.job("late")
    gate.open()
    closers[0].result()
    assert [future.get(timeout=0) for future in futures] == list(range(6))
    assert len(workers) == 2 and not any(worker.is_alive() for worker in workers)
    container.close()
    container.close(drain=False)
    for late in (lambda: bean.synchronous("late"), lambda: container.execute("select 1")):
        with pytest.raises(RejectedError, match="the container is closed"):
            late()
    assert repr(container) == "<Container of Held: closed>"


def test_a_drain_includes_the_jobs_and_messages_that_jobs_and_messages_cause(deploy, gate, threads, until):
    seen = []

    @stateless
    class Relay:
        line: Queue = resource("jms/Relay")

        @asynchronous
        def run(self, hops) -> None:
            gate.stop()
            seen.append(hops)
            if hops:
                self.line.send(hops - 1)

    @message_driven("jms/Relay", listeners=1)
    class Listener:
        relay: Relay = resource()

        def on_message(self, message: Message) -> None:
            self.relay.run(message.body)

    container = deploy(Relay, Listener)
    container.lookup(Relay).run(5)
    closing = threads.submit(container.close)
    until(lambda: container.pool._closing)
    gate.open()
    closing.result()
    assert seen == [5, 4, 3, 2, 1, 0]


def test_closing_waits_for_a_synchronous_call(held, gate, threads, until):
    container, bean = held()
    call = threads.submit(bean.synchronous, "inside")
    gate.expect(1)
    closing = threads.submit(container.close, drain=False)
    until(lambda: container.door._shut)
    assert not closing.done()
    gate.open()
    assert (call.result(), closing.result()) == ("inside", None)


def test_a_second_close_cuts_a_drain_short_and_frees_blocked_callers(held, gate, threads, until, caplog):
    container, bean = held(pool_size=1, queue=2, overflow="block")
    bean.job("running")
    bean.forget("unseen")
    waiting = bean.job("waiting")
    blocked = threads.submit(bean.job, "blocked")
    until(lambda: container.counts().blocked == 1)
    closers = [threads.submit(container.close), threads.submit(container.close, drain=False)]
    assert "the container closed" in str(blocked.exception())
    gate.open()
    assert [closer.result() for closer in closers] == [None, None]
    assert waiting.is_cancelled() and gate.arrived == ["running"]
    assert "cancelled 1 fire-and-forget" in caplog.text


def test_closing_from_inside_is_refused_instead_of_waiting_for_itself(deploy, gate):
    @stateless
    class Bean:
        @asynchronous
        def run(self) -> Future[None]:
            gate.stop()
            return AsyncResult(container.close())

    def callback(_):
        with pytest.raises(IllegalStateError) as caught:
            container.close()
        refusals.append(caught.value)

    container, refusals = deploy(Bean), []
    future = container.lookup(Bean).run()
    future.add_done_callback(callback)
    gate.open()
    refusals.append(future.exception().__cause__)
    container.close()
    assert [type(refusal) for refusal in refusals] == [IllegalStateError] * 2


def test_wait_until_idle_times_out(held, gate):
    container, bean = held()
    bean.forget("a")
    assert not container.wait_until_idle(timeout=0.01)
    gate.open()
    assert container.wait_until_idle()


def test_a_script_that_forgets_to_close_finishes_its_jobs_and_ends():
    script = """
import threading
from reference_impl import Container, Database, asynchronous, resource, stateless

@stateless
class Bean:
    db: Database = resource()

    @asynchronous
    def run(self, number) -> None:
        threading.main_thread().join()
        self.db.execute("insert into t values (?)", (number,))
        print(number)

bean = Container(Bean, pool_size=1, queue=1, overflow="spill", schema="create table t (x)").lookup(Bean)
for number in range(4):
    bean.run(number)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stdout.split(), ran.stderr) == (0, list("0123"), "")


def test_a_script_that_forgets_to_close_keeps_its_store_and_listeners_for_its_last_threads(tmp_path):
    script = """
import threading
from reference_impl import Container, Database, Queue, asynchronous, message_driven, resource, stateless

@stateless
class Bean:
    db: Database = resource()
    line: Queue = resource("line")

    @asynchronous
    def run(self) -> None:
        ending.wait()
        self.line.send(f"job{len(self.db.execute('select * from t'))}")

@message_driven("line", listeners=1)
class Echo:
    def on_message(self, message):
        print(message.body)

def client():
    threading.main_thread().join()
    container.queue("line").send("client")

def release_the_job_once_python_is_exiting():
    while not container.pool._closing:
        ending.wait(0.001)
    ending.set()

ending = threading.Event()
container = Container(Bean, Echo, schema="create table t (x)")
container.queue("line").send("main")
container.lookup(Bean).run()
threading.Thread(target=client).start()
threading.Thread(target=release_the_job_once_python_is_exiting, daemon=True).start()
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120, env=environment)
    assert (ran.returncode, ran.stdout.split(), ran.stderr) == (0, [b"main", b"client", b"job0"], b"")
    assert not list(tmp_path.iterdir())


def test_a_closing_container_takes_no_message_from_a_client(deploy, gate, threads, until):
    @message_driven("line")
    class Listener:
        def on_message(self, message):
            gate.stop(message.body)

    container = deploy(Listener)
    line = container.queue("line")
    line.send("early")
    closing = threads.submit(container.close)
    until(lambda: container.door._shut)
    with pytest.raises(RejectedError, match="the container is closed"):
        line.send("late")
    gate.open()
    closing.result()
    assert gate.arrived == ["early"]


def test_a_message_that_a_job_sends_during_closing_is_reported_if_it_is_lost(
    deploy, gate, threads, until, caplog
):
    @stateless
    class Bean:
        line: Queue = resource("line")

        @asynchronous
        def run(self) -> None:
            gate.stop()
            self.line.send("last words")

    container = deploy(Bean)
    container.lookup(Bean).run()
    closing = threads.submit(container.close, drain=False)
    until(lambda: container.door._shut)
    gate.open()
    closing.result()
    assert "1 message(s) for line are lost" in caplog.text


@application_exception
class Declined(Exception):
    pass


@stateless
class Ledger:
    db: Database = resource()
    context: SessionContext = resource()
    ran: list = resource()

    @asynchronous
    def book(self, key, fate) -> Future[int]:
        self.ran.append(key)
        self.context.was_cancel_called()
        self.db.execute("insert into notes values (?)", (key,))
        if fate != "value":
            raise Declined if fate == "declined" else OSError
        return AsyncResult(key)


@pytest.mark.parametrize("drain", [True, False])
@pytest.mark.parametrize("overflow", ["reject", "block", "caller-runs", "spill"])
def test_200_clients_with_cancels_errors_and_a_close_in_mid_flight(
    deploy, notes, tmp_path, caplog, overflow, drain
):
    caplog.set_level("CRITICAL", "reference_impl")
    before = set(threading.enumerate())
    ran, calls, rejected, cancelled = [], {}, [], set()
    settings = {"pool_size": 4, "max_size": 8, "queue": 30, "keep_alive": 0.001, "overflow": overflow}
    container = deploy(Ledger, store=tmp_path / "app.db", resources={"ran": ran}, history=None, **settings)
    ledger, start, halfway = container.lookup(Ledger), threading.Barrier(200), threading.Event()

    def client(number):
        chance = random.Random(number)
        start.wait()
        for key in range(number * 4, number * 4 + 4):
            fate = chance.choice(["value", "value", "declined", "fault"])
            try:
                calls[key] = fate, (future := ledger.book(key, fate))
            except RejectedError:
                rejected.append(key)
            else:
                if chance.random() < 0.3 and future.cancel(may_interrupt=chance.random() < 0.5):
                    cancelled.add(key)
            if len(calls) + len(rejected) >= 400:
                halfway.set()

    clients = [threading.Thread(target=client, args=(number,)) for number in range(200)]
    for thread in clients:
        thread.start()
    halfway.wait()
    container.close(drain)
    for thread in clients:
        thread.join()

    assert set(threading.enumerate()) <= before
    assert len(calls) + len(rejected) == 800
    seen = Counter(rejected=len(rejected))
    for key, (fate, future) in calls.items():
        assert future.done()
        if future.cancelled():
            assert key in cancelled or not drain
            seen["cancelled"] += 1
        else:
            assert key not in cancelled
            assert (
                type(future.exception())
                is {"value": type(None), "declined": Declined, "fault": BeanError}[fate]
            )
            assert fate != "value" or future.get() == key
            seen["completed" if fate == "value" else "failed"] += 1
    assert sorted(ran) == sorted(key for key, (_, future) in calls.items() if not future.cancelled())
    assert sorted(notes(deploy(store=tmp_path / "app.db"))) == sorted(
        key for key in ran if calls[key][0] != "fault"
    )
    assert Counter(job.outcome for job in container.jobs()) == seen
    counts = vars(container.counts())
    assert Counter(counts) == seen + Counter(submitted=800)
