"""What holds for a queue on every back end. The beans do not know which one they are on."""

import threading
import time

import pytest

from reference_impl import (
    BeanError,
    ConnectionFactory,
    Database,
    DeploymentError,
    MessagingError,
    Queue,
    SessionContext,
    UnmanagedThreadError,
    application_exception,
    message_driven,
    resource,
    stateless,
    transaction,
)

WAIT = 60  # seconds: only a failing test waits this long


@pytest.fixture(
    params=[
        "temporary",
        "file",
        pytest.param("temporary-broker", marks=pytest.mark.slow),
        pytest.param("file-broker", marks=pytest.mark.slow),
    ]
)
def run(request, deploy, store, name):
    """Deploy a listener that calls `handle(bean, message)`, and a bean whose `do(f)` calls `f(bean)`."""
    backend = {"store": store} if "file" in request.param else {}
    if "broker" in request.param:
        backend["broker"] = request.getfixturevalue("broker").url

    def make(handle, attribute="REQUIRED", **settings):
        class Resources:
            db: Database = resource()
            context: SessionContext = resource()
            jobs: Queue = resource(name)
            factory: ConnectionFactory = resource("jms/Factory")

        @stateless
        class Sender(Resources):
            def do(self, work):
                return work(self)

            @transaction("NOT_SUPPORTED")
            def do_without_transaction(self, work):
                return work(self)

        @message_driven(name)
        class Worker(Resources):
            @transaction(attribute)
            def on_message(self, message):
                handle(self, message)

        container = deploy(Sender, Worker, **backend, **settings)
        return container, container.lookup(Sender), container.queue(name)

    return make


def record(bean, message):
    bean.db.execute("insert into done values (?)", (message.body,))


def done(container):
    assert container.wait_until_idle(WAIT)
    return sorted(item for (item,) in container.execute("select item from done"))


def test_m1_a_send_leaves_on_commit_and_vanishes_on_rollback(run):
    container, sender, _ = run(record)
    sender.do(lambda bean: bean.jobs.send("committed"))
    sender.do(lambda bean: bean.factory.send(bean.jobs, "through a factory"))
    sender.do(lambda bean: (bean.jobs.send("rollback-only"), bean.context.set_rollback_only()))
    with pytest.raises(BeanError):
        sender.do(lambda bean: (bean.jobs.send("failed"), 1 / 0))
    assert done(container) == ["committed", "through a factory"]


def test_m1_the_listener_sees_what_its_sender_wrote(run):
    seen = []
    container, sender, _ = run(lambda bean, message: seen.extend(bean.db.execute("select item from done")))
    sender.do(lambda bean: (bean.jobs.send("look"), bean.db.execute("insert into done values ('order')")))
    assert container.wait_until_idle(WAIT)
    assert seen == [("order",)]


def test_m2_no_reply_can_come_within_the_requests_transaction(run):
    replied = threading.Event()
    _, sender, _ = run(lambda bean, message: replied.set())
    assert not sender.do(lambda bean: bean.jobs.send("request") and replied.wait(0.1))
    assert replied.wait(WAIT)


def test_m3_without_a_transaction_a_send_takes_effect_at_once(run):
    replied = threading.Event()
    _, sender, _ = run(lambda bean, message: replied.set())
    assert sender.do_without_transaction(lambda bean: bean.jobs.send("request") and replied.wait(WAIT))


def test_m4_a_change_after_the_send_does_not_travel(run):
    seen, body = [], {"pages": [1]}
    container, sender, _ = run(lambda bean, message: seen.append(message.body))
    sender.do(lambda bean: (bean.jobs.send(body), body["pages"].append(2)))
    assert container.wait_until_idle(WAIT)
    assert seen == [{"pages": [1]}]


def test_m5_eight_listeners_run_side_by_side_each_in_an_instance_of_its_own(run):
    together, instances = threading.Barrier(8, timeout=WAIT), []

    def handle(bean, message):
        instances.append(bean)
        together.wait()
        record(bean, message)

    container, _, jobs = run(handle, max_deliveries=1)
    for number in range(8):
        jobs.send(number)
    assert done(container) == list(range(8))
    assert len(set(map(id, instances))) == 8


def test_m5_no_more_run_than_there_are_listeners(run):
    threads = set()
    container, sender, _ = run(lambda bean, message: threads.add(threading.get_ident()), listeners=2)
    sender.do(lambda bean: [bean.jobs.send(number) for number in range(30)])
    assert container.wait_until_idle(WAIT)
    assert len(threads) <= 2
    assert container.counts().completed == 30


def test_m6_a_listener_has_no_callers_transaction_or_identity(run):
    with pytest.raises(DeploymentError, match="Use REQUIRED or NOT_SUPPORTED"):
        run(record, "MANDATORY")
    callers = []
    container, _, jobs = run(lambda bean, message: callers.append(bean.context.caller))
    with container.caller("alice"):
        jobs.send("hello")
    assert container.wait_until_idle(WAIT)
    assert callers == ["anonymous"]


def test_m7_rollback_only_undoes_the_work_and_its_sends_and_redelivers(run):
    def handle(bean, message):
        bean.db.execute("insert into done values (?)", (f"{message.body} {message.delivery_count}",))
        if message.body == "first":
            bean.jobs.send("second")
            if message.delivery_count < 3:
                bean.context.set_rollback_only()

    container, _, jobs = run(handle)
    jobs.send("first")
    assert done(container) == ["first 3", "second 1"]


def test_m7_an_application_exception_commits_and_acknowledges(run):
    @application_exception
    class Refused(Exception):
        pass

    def handle(bean, message):
        record(bean, message)
        raise Refused

    container, _, jobs = run(handle)
    jobs.send("once")
    assert done(container) == ["once"]
    assert jobs.dead_letters() == []


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_m8_a_system_exception_discards_the_instance_and_the_listener_carries_on(run, error):
    instances = []

    def handle(bean, message):
        instances.append(bean)
        record(bean, message)
        if not message.redelivered:
            raise error("bad luck")

    container, _, jobs = run(handle, listeners=1)
    jobs.send("job")
    assert done(container) == ["job"]
    assert instances[0] is not instances[1]


def test_m9_outside_a_transaction_the_work_stays_but_a_failure_is_not_acknowledged(run):
    def handle(bean, message):
        record(bean, message)
        assert message.redelivered

    container, _, jobs = run(handle, "NOT_SUPPORTED")
    jobs.send("twice")
    assert done(container) == ["twice", "twice"]


def test_m10_m11_ten_counted_deliveries_then_a_dead_letter_that_can_be_sent_again(run, name):
    seen, mended = [], threading.Event()

    def handle(bean, message):
        seen.append((message.id, message.delivery_count, message.redelivered))
        if not mended.is_set():
            raise KeyError("no such report")
        record(bean, message)

    container, _, jobs = run(handle)
    sent = jobs.send("poison")
    assert done(container) == []
    assert seen == [(sent, count, count > 1) for count in range(1, 11)]
    [letter] = jobs.dead_letters()
    assert (letter.id, letter.queue, letter.body, letter.delivery_count) == (sent, name, "poison", 10)
    assert letter.error == "KeyError: 'no such report'"
    assert jobs.depth() == 0

    mended.set()
    assert jobs.resend(letter) == 1
    assert done(container) == ["poison"]
    assert seen[-1] == (sent, 1, False)
    assert jobs.dead_letters() == []
    with pytest.raises(MessagingError, match="has no dead letter"):
        jobs.resend(letter)


def test_m11_endless_rollback_only_ends_in_the_dead_letters_too(run):
    container, _, jobs = run(lambda bean, message: bean.context.set_rollback_only(), max_deliveries=3)
    jobs.send("a")
    jobs.send("b")
    assert container.wait_until_idle(WAIT)
    assert sorted((it.body, it.delivery_count) for it in jobs.dead_letters()) == [("a", 3), ("b", 3)]
    assert jobs.resend() == 2


def test_m11_a_redelivery_waits_for_its_delay(run):
    times = []

    def handle(bean, message):
        times.append(time.monotonic())
        assert message.redelivered

    container, _, jobs = run(handle, redelivery_delay=0.1)
    jobs.send("job")
    assert container.wait_until_idle(WAIT)
    assert times[1] - times[0] > 0.08


def test_m11_a_message_that_waits_for_redelivery_holds_up_no_other(run):
    passed = threading.Event()

    def handle(bean, message):
        assert message.body != "poison"
        passed.set()

    _, _, jobs = run(handle, listeners=1, redelivery_delay=3600)
    jobs.send("poison")
    jobs.send("good")
    assert passed.wait(WAIT)


def test_m12_time_to_live_counts_from_the_send(run):
    def send_and_dawdle(bean):
        bean.jobs.send("stale", time_to_live=0.01)
        bean.jobs.send("fresh", time_to_live=3600)
        time.sleep(0.05)

    container, sender, _ = run(record)
    sender.do(send_and_dawdle)
    assert done(container) == ["fresh"]


def test_bodies_come_back_as_they_were_sent(run):
    bodies = ["", "größer\n\n:\\ 🫘", "a\0b", '{"looks": "like JSON"}', b"", b"\0\xff\n" * 50_000]
    bodies += [None, True, 10**30, 1.5, [], {"a": ["\0", {"b": None}]}]
    seen = {}
    container, _, jobs = run(lambda bean, message: seen.update({message.id: message.body}))
    sent = {jobs.send(body): body for body in bodies}
    assert container.wait_until_idle(WAIT)
    assert {key: (type(body), body) for key, body in seen.items()} == {
        key: (type(body), body) for key, body in sent.items()
    }


def test_listeners_that_read_and_then_write_lose_no_update_and_no_message(run):
    all_have_read = threading.Barrier(8, timeout=WAIT)

    def handle(bean, message):
        [(count,)] = bean.db.execute("select item from done")
        if not message.redelivered:
            all_have_read.wait()
        bean.db.execute("update done set item = ?", (count + 1,))

    container, _, jobs = run(handle, max_deliveries=2)
    container.execute("insert into done values (0)")
    for number in range(8):
        jobs.send(number)
    assert done(container) == [8]


def test_depth_counts_what_waits_and_what_runs(run, eventually):
    started, go = threading.Event(), threading.Event()
    container, sender, jobs = run(lambda bean, message: (started.set(), go.wait(WAIT)), listeners=1)
    sender.do(lambda bean: [bean.jobs.send(number) for number in range(5)])
    assert started.wait(WAIT)
    eventually(lambda: jobs.depth() == 5)
    assert not container.wait_until_idle(0.01)
    go.set()
    assert container.wait_until_idle(WAIT)
    assert jobs.depth() == 0


def test_closing_drains_chains_of_messages_and_leaves_no_thread(run):
    before, seen = set(threading.enumerate()), []

    def handle(bean, message):
        seen.append(message.body)
        if message.body < 5:
            bean.jobs.send(message.body + 1)

    container, _, jobs = run(handle)
    jobs.send(0)
    container.close()
    assert seen == list(range(6))
    assert set(threading.enumerate()) <= before


def test_each_message_is_a_row_of_the_job_table(run):
    def handle(bean, message):
        assert message.body != b"never" and message.delivery_count >= len(message.body)

    container, _, jobs = run(handle, max_deliveries=4)
    for body in (b"1", b"333", b"never"):
        jobs.send(body)
    assert container.wait_until_idle(WAIT)
    rows = container.jobs()
    assert [(it.job, it.payload, it.attempts, it.outcome, it.spilled) for it in rows] == [
        (0, 1, 1, "completed", True),
        (1, 3, 3, "completed", True),
        (2, 5, 4, "failed", True),
    ]
    assert all(it.submitted <= it.started <= it.finished and 0 <= it.worker < 8 for it in rows)


def test_a_beans_queue_refuses_an_unmanaged_thread(run):
    _, sender, _ = run(record)
    with pytest.raises(UnmanagedThreadError):
        sender.do(lambda bean: bean.jobs).send("smuggled")
