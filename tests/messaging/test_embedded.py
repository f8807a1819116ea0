"""What is particular to the embedded queue: order, limits, a full disk, and what closing keeps."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference_impl import (
    BeanError,
    Database,
    DeploymentError,
    MessagingError,
    Queue,
    StoreError,
    message_driven,
    resource,
    stateless,
)
from reference_impl.messaging import MAX_BODY, table
from reference_impl.messaging.messages import decode, encode

WAIT = 60


@message_driven("jobs")
class Worker:
    db: Database = resource()
    before: object = resource(default=lambda message: None)

    def on_message(self, message):
        self.before(message)
        self.db.execute("insert into done values (?)", (message.body,))


def done(container):
    assert container.wait_until_idle(WAIT)
    return [item for (item,) in container.execute("select item from done")]


def send_all(container, bodies):
    with container.transaction():
        for body in bodies:
            container.queue("jobs").send(body)


def test_messages_go_in_the_order_in_which_they_became_available(deploy):
    def fail_a_once(message):
        assert message.body != "a" or message.redelivered

    container = deploy(Worker, listeners=1, resources={"before": fail_a_once})
    send_all(container, "abc")
    assert done(container) == ["b", "c", "a"]


def test_the_listener_that_has_been_idle_longest_takes_the_next_message(deploy):
    container = deploy(Worker, listeners=3)
    for number in range(7):
        send_all(container, [number])
        assert container.wait_until_idle(WAIT)
    assert [job.worker for job in container.jobs()] == [0, 1, 2, 0, 1, 2, 0]


def test_an_acknowledgement_and_the_next_claim_are_one_commit(deploy):
    container, statements = deploy(Worker, listeners=1), []
    container.store.writer.connection.set_trace_callback(statements.append)
    send_all(container, range(20))
    assert len(done(container)) == 20
    assert statements.count("commit") == 21


def test_a_backlog_adds_no_work_to_a_delivery(deploy):
    def sqlite_steps_for_ten_deliveries(backlog):
        steps, counted = [], threading.Event()

        def count(message):
            if message.body in (0, 10):
                watch = (lambda: steps.append(1)) if message.body == 0 else None
                container.store.writer.connection.set_progress_handler(watch, 1)
            if message.body == 10:
                counted.set()

        container = deploy(Worker, listeners=1, resources={"before": count})
        send_all(container, range(backlog))
        assert counted.wait(WAIT)
        container.close(drain=False)
        return len(steps)

    assert sqlite_steps_for_ten_deliveries(5_000) == sqlite_steps_for_ten_deliveries(50) > 0


def test_closing_without_draining_keeps_the_backlog_for_the_next_container(deploy, store):
    first = deploy(Worker, store=store, listeners=1, resources={"before": lambda _: first.messaging.halt()})
    send_all(first, "abc")
    first.close()
    assert [job.outcome for job in first.jobs()] == ["completed", None, None]
    second = deploy(Worker, store=store, listeners=1)
    assert done(second) == ["a", "b", "c"]
    assert [job.attempts for job in second.jobs()] == [1, 1]


def test_what_goes_down_with_a_temporary_store_is_reported(deploy, caplog):
    container = deploy(Worker, listeners=1, resources={"before": lambda _: container.messaging.halt()})
    container.queue("jbos").send("misspelt")
    send_all(container, "abc")
    container.close()
    assert [job.outcome for job in container.jobs()] == ["completed", "lost", "lost"]
    assert "1 message(s) for jbos are lost" in caplog.text


def test_a_script_that_forgets_to_close_a_temporary_store_still_delivers():
    script = """
import os, threading
from reference_impl import Container, message_driven

@message_driven("jobs", listeners=1)
class Echo:
    def on_message(self, message):
        ending.wait()
        os.write(1, message.body)

ending = threading.Event()
threading._register_atexit(ending.set)
jobs = Container(Echo).queue("jobs")
jobs.send(b"a"), jobs.send(b"b")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=WAIT).stdout == b"ab"


def test_a_drain_does_not_chase_what_other_containers_keep_sending(deploy, store, eventually):
    other, go = deploy(store=store), threading.Event()

    def send_another(message):
        go.wait(WAIT)
        other.queue("jobs").send("more")

    container = deploy(Worker, store=store, resources={"before": send_another})
    send_all(container, ["first"])
    go.set()
    container.close()
    assert other.queue("jobs").depth() == 1


def test_a_listener_whose_claim_was_taken_cannot_commit(deploy, store, eventually):
    started, go = threading.Event(), threading.Event()
    first = deploy(Worker, store=store, resources={"before": lambda _: (started.set(), go.wait(WAIT))})
    send_all(first, ["job"])
    assert started.wait(WAIT)
    first.messaging.halt()
    first.execute("update beanlab_messages set owner = 'someone who has died'")
    second = deploy(Worker, store=store)
    assert done(second) == ["job"]
    go.set()
    first.close()
    assert done(second) == ["job"]


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(deploy, store):
    @stateless
    class Shop:
        db: Database = resource()
        jobs: Queue = resource("jobs")

        def order(self, body):
            self.db.execute("insert into done values ('order')")
            self.jobs.send(body)

    container = deploy(Shop, store=store)
    container.queue("jobs").send("before")
    container.execute("create table filler as select 1")
    container.store.writer.connection.execute("pragma max_page_count = 1")  # SQLite's own "disk is full"
    with pytest.raises(BeanError, match=r"app\.db cannot grow.*Free some space"):
        container.lookup(Shop).order("x" * 100_000)
    with pytest.raises(StoreError, match="cannot grow"):
        container.queue("jobs").send("x" * 100_000)
    container.close()
    assert done(deploy(Worker, store=store)) == ["before"]


def test_a_store_of_format_1_opens(deploy, store):
    with closing(sqlite3.connect(store)) as db:
        db.executescript(Path(__file__).with_name("store-format-1.sql").read_text(encoding="utf-8"))
    container = deploy(Worker, store=store, listeners=1)
    assert container.queue("jobs").resend() == 1
    assert done(container) == ["claimed", 7, b"dead"]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(json_values | st.binary())
def test_a_body_survives_encoding(body):
    assert repr(decode(*encode(body))) == repr(body)


def nested(depth):
    body = []
    for _ in range(depth):
        body = [body]
    return body


@pytest.mark.parametrize("make", [object, set, lambda: float("nan"), lambda: "\ud800", lambda: nested(10**6)])
def test_a_body_that_is_not_data_is_refused_at_the_send(deploy, make):
    with pytest.raises(MessagingError, match="Send the data, not the object"):
        deploy().queue("jobs").send(make())


def test_the_size_limit_is_exact(deploy):
    jobs = deploy().queue("jobs")
    with pytest.raises(MessagingError, match="16,000,001 bytes: the limit is 16,000,000"):
        jobs.send(bytes(MAX_BODY + 1))
    jobs.send(bytes(MAX_BODY))
    assert jobs.depth() == 1


@pytest.mark.parametrize(
    "setting",
    [{"listeners": 0}, {"listeners": 10**9}, {"max_deliveries": 1.5}, {"redelivery_delay": "1s"}],
)
def test_an_impossible_setting_is_named(deploy, setting):
    with pytest.raises(DeploymentError, match=next(iter(setting))):
        deploy(**setting)

    @message_driven("jobs", **setting)
    class Picky:
        def on_message(self, message): ...

    with pytest.raises(DeploymentError, match=f"Picky cannot listen. {next(iter(setting))}"):
        deploy(Picky)


def test_a_listener_without_a_queue_fails_at_deployment(deploy):
    @message_driven
    class Deaf:
        def on_message(self, message): ...

    with pytest.raises(DeploymentError, match="Deaf has no queue to listen to"):
        deploy(Deaf)


def test_a_listener_outlives_an_error_that_is_no_exception(deploy):
    def cancelled_once(message):
        if not message.redelivered:
            raise asyncio.CancelledError

    container = deploy(Worker, listeners=1, resources={"before": cancelled_once})
    send_all(container, "a")
    assert done(container) == ["a"]


def test_a_listener_that_gets_no_thread_leaves_its_messages_to_the_others(deploy, monkeypatch, caplog):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    container = deploy(Worker, listeners=3)
    send_all(container, "a")
    monkeypatch.setattr(threading.Thread, "start", refuse)
    send_all(container, "bcd")
    assert done(container) == list("abcd")
    assert caplog.text.count("listener-Worker-1 could not start") == 1


def test_a_spoilt_message_table_is_an_error_and_not_a_hang(deploy):
    container = deploy(Worker, resources={"before": lambda _: (go.wait(WAIT), 1 / 0)})
    go = threading.Event()
    send_all(container, "a")
    container.execute("alter table beanlab_messages drop column error")
    go.set()
    with pytest.raises(StoreError, match="no such column"):
        container.wait_until_idle(WAIT)


def test_a_redefined_bean_takes_over_from_a_container_that_was_left_open(deploy, store, caplog):
    def run_the_cell(version):
        def on_message(self, message):
            seen.append(version)

        return deploy(message_driven("jobs")(type("Edited", (), {"on_message": on_message})), store=store)

    seen = []
    old, new = run_the_cell("old"), run_the_cell("new")
    old.queue("jobs").send("job")
    assert old.wait_until_idle(WAIT) and new.wait_until_idle(WAIT)
    assert seen == ["new"]
    assert "earlier version of Edited" in caplog.text


def test_receipts_go_only_when_they_are_both_old_and_many(deploy, monkeypatch):
    monkeypatch.setattr(table, "RECEIPTS_KEPT", 3)
    container = deploy()
    days_old = {"paused": [90, 80, 70, 60], "burst": [31, 4, 3, 2, 1], "few": [90, 80]}
    for queue, ages in days_old.items():
        for age in ages:
            row = queue, str(age), time.time() - age * 86_400
            container.execute("insert into beanlab_receipts values (?, ?, 0, ?)", row)
        container.store.writer.share_commit([table.Pruning(queue)])
    kept = container.execute("select queue, group_concat(id) from beanlab_receipts group by queue")
    assert dict(kept) == {"paused": "60,70,80", "burst": "1,2,3,4", "few": "80,90"}
