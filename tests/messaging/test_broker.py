"""What is particular to a broker. The other side of each test is plain stomp.py."""

import queue
import socket
import threading
import time

import pytest
import stomp

from reference_impl import (
    ConnectionFactory,
    MessagingError,
    Queue,
    asynchronous,
    message_driven,
    pre_destroy,
    resource,
    stateless,
)

WAIT = 60


def collector(name, seen):
    @message_driven(name)
    class Collector:
        def on_message(self, message):
            seen.append(message.body)
            assert message.body != "poison"

    return Collector


@pytest.fixture
def outsider(broker):
    """Another program on the broker."""
    connection = stomp.Connection12(
        [("127.0.0.1", broker.port)], auto_content_length=False, auto_decode=False
    )
    connection.frames = queue.Queue()
    listener = stomp.ConnectionListener()
    listener.on_message = listener.on_receipt = connection.frames.put
    connection.set_listener("frames", listener)
    connection.connect(wait=True)

    def put(name, body, **headers):
        connection.send(f"/queue/{name}", body, headers=headers, receipt="sent")
        connection.frames.get(timeout=WAIT)

    connection.put = put
    yield connection
    connection.disconnect(receipt="bye")
    connection.transport.io_thread.join()


@pytest.mark.parametrize(
    "url", ["tcp://me:hunter2@host:61616", "localhost:61613", "stomp://", "stomp://h:x", 1]
)
def test_a_wrong_url_is_explained_without_its_password(deploy, url):
    with pytest.raises(MessagingError, match="stomp://HOST:PORT") as caught:
        deploy(broker=url)
    assert "hunter2" not in str(caught.value)


def test_a_broker_that_is_not_there_fails_the_deployment_and_leaves_no_thread(deploy, store):
    before = set(threading.enumerate())
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(MessagingError, match=f"broker at stomp://{address}.*Is it running") as caught:
            deploy(broker=f"stomp://me:hunter2@{address}", store=store)
    assert "hunter2" not in str(caught.value)
    assert set(threading.enumerate()) <= before


@pytest.mark.slow
def test_other_programs_get_persistent_text_and_bytes_messages(deploy, broker, outsider, name):
    jobs = deploy(broker=broker.url).queue(name)
    ids = [jobs.send(body) for body in ({"pages": 3}, "größe", b"\0\1")]
    outsider.subscribe(f"/queue/{name}", "all")
    frames = [outsider.frames.get(timeout=WAIT) for _ in ids]
    assert [it.body for it in frames] == [b'{"pages": 3}', "größe".encode(), b"\0\1"]
    assert [it.headers["beanlab_id"] for it in frames] == ids
    assert all(it.headers["persistent"] == "true" for it in frames)
    assert ["content-length" in it.headers for it in frames] == [False, False, True]


@pytest.mark.slow
def test_other_programs_messages_arrive_and_a_second_copy_does_not(deploy, broker, outsider, name):
    outsider.put(name, "plain")
    outsider.put(name, "[1]", **{"content-type": "application/json; charset=utf-8"})
    outsider.put(name, "{broken", **{"content-type": "application/json"})
    outsider.put(name, b"\xff", **{"content-length": 1})
    for _ in range(3):
        outsider.put(name, "once", beanlab_id="order-1")
    seen = []
    assert deploy(collector(name, seen), broker=broker.url, listeners=1).wait_until_idle(WAIT)
    assert seen == ["plain", [1], b"{broken", b"\xff", "once"]


@pytest.mark.slow
def test_m12_sends_wait_in_the_outbox_while_the_broker_is_down(deploy, broker, store, name, monkeypatch):
    monkeypatch.setattr("reference_impl.messaging.bridge._GIVE_UP", 0)
    sender = deploy(broker=broker.url, store=store)
    sender.queue(name).send("before")
    assert sender.wait_until_idle(WAIT)
    broker.kill()
    try:
        sender.queue(name).send("during")
        assert not sender.wait_until_idle(0.1)
        sender.close()
    finally:
        broker.start()
    seen = []
    deploy(collector(name, seen), broker=broker.url, store=store).close()
    assert sorted(seen) == ["before", "during"]


@pytest.mark.slow
def test_a_job_that_outlasts_a_broker_restart_is_not_begun_again(deploy, broker, name, eventually):
    seen, go = [], threading.Event()

    @message_driven(name)
    class Slow:
        def on_message(self, message):
            seen.append(message.body)
            go.wait(WAIT)

    container = deploy(Slow, broker=broker.url)
    container.queue(name).send("long")
    eventually(lambda: seen)
    broker.kill()
    broker.start()
    container.queue(name).send("later")
    eventually(lambda: "later" in seen)
    go.set()
    assert container.wait_until_idle(WAIT)
    assert seen == ["long", "later"]


@pytest.mark.slow
def test_two_containers_share_a_queue_because_neither_hoards(deploy, broker, name):
    together = threading.Barrier(2, timeout=WAIT)

    @message_driven(name, listeners=1, max_deliveries=1)
    class Pair:
        def on_message(self, message):
            together.wait()

    first = deploy(Pair, broker=broker.url)
    for number in range(2):
        first.queue(name).send(number)
    second = deploy(Pair, broker=broker.url)
    assert first.wait_until_idle(WAIT) and second.wait_until_idle(WAIT)
    assert [it.counts().completed for it in (first, second)] == [1, 1]


@pytest.mark.slow
def test_a_temporary_stores_dead_letter_is_kept_by_the_broker(deploy, broker, outsider, name):
    with deploy(collector(name, []), broker=broker.url) as container:
        sent = container.queue(name).send("poison")
    outsider.subscribe("/queue/ActiveMQ.DLQ", "dead")
    while outsider.frames.get(timeout=WAIT).headers.get("beanlab_id") != sent:
        pass


@pytest.mark.slow
def test_a_factorys_global_name_chooses_the_broker_or_the_embedded_queue(deploy, broker, outsider, name):
    @stateless
    class Sender:
        near: ConnectionFactory = resource("jms/Near")
        far: ConnectionFactory = resource("jms/Far")

        def send(self):
            self.near.send(name, "near")
            self.far.send(name, "far")

    seen = []
    with deploy(Sender, collector(name, seen), broker={"jms/Far": broker.url}) as container:
        container.lookup(Sender).send()
    outsider.subscribe(f"/queue/{name}", "all")
    assert (seen, outsider.frames.get(timeout=WAIT).body) == (["near"], b"far")


@pytest.mark.slow
@pytest.mark.parametrize("bad", ["a,b", "jobs.>", "jobs?consumer.exclusive=true", "a\nb"])
def test_a_name_that_the_broker_would_misread_is_refused(deploy, broker, bad):
    with pytest.raises(MessagingError, match="Rename the queue"):
        deploy(broker=broker.url).queue(bad)


@pytest.mark.slow
def test_what_jobs_and_callbacks_send_during_closing_reaches_the_broker(deploy, broker, name, eventually):
    @stateless
    class Sender:
        jobs: Queue = resource(name)

        @asynchronous
        def send_late(self) -> None:
            eventually(lambda: container.door._shut)
            time.sleep(0.5)  # time for a relay that wrongly stops first to do so
            self.jobs.send("job")

        @pre_destroy
        def say_goodbye(self):
            self.jobs.send("callback")

    with deploy(Sender, broker=broker.url) as container:
        container.lookup(Sender).send_late()
    seen = []
    deploy(collector(name, seen), broker=broker.url).close()
    assert sorted(seen) == ["callback", "job"]


@pytest.mark.slow
def test_a_listening_container_prunes_old_receipts(deploy, broker, store, name, monkeypatch, eventually):
    monkeypatch.setattr("reference_impl.messaging.table.RECEIPTS_KEPT", 1)
    deploy(store=store).execute(
        "insert into beanlab_receipts values (?, 'a', 1, 1), (?, 'b', 2, 2)", [name] * 2
    )
    container = deploy(collector(name, []), broker=broker.url, store=store)
    eventually(lambda: container.execute("select id from beanlab_receipts") == [("b",)])
