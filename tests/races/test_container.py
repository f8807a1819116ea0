"""The explorer turned on our own container, whose code it runs unchanged."""

import inspect
from contextlib import suppress

import pytest

import reference_impl.container
import reference_impl.instances
from reference_impl import (
    AsyncResult,
    Container,
    Database,
    Future,
    Message,
    Queue,
    RejectedError,
    asynchronous,
    lock,
    message_driven,
    resource,
    singleton,
    stateless,
)
from reference_impl.locks import ReadWriteLock
from reference_impl.pool import Pool
from sim.races import explore, together


@stateless
class Jobs:
    ran: list = resource()

    @asynchronous
    def run(self, name: str) -> Future[str]:
        self.ran.append(name)
        return AsyncResult(name)

    @asynchronous
    def crash(self) -> None:
        raise KeyError("unheard")


@singleton
class Books:
    debit = credit = 0

    def enter(self) -> None:
        self.debit += 1
        self.credit += 1

    @lock("READ")
    def balance(self) -> tuple:
        return self.debit, self.credit


def cancel_against_dispatch():
    ran = []
    with Container(Jobs, pool_size=1, resources={"ran": ran}) as container:
        jobs = container.lookup(Jobs)
        jobs.run("first")
        second = jobs.run("second")
        cancelled = second.cancel()
    assert ran == (["first"] if cancelled else ["first", "second"])
    assert second.done() and second.is_cancelled() == cancelled
    assert container.counts().cancelled == cancelled
    return cancelled


def close_against_submit(drain):
    ran, accepted = [], []
    container = Container(Jobs, pool_size=1, resources={"ran": ran})

    def submit():
        with suppress(RejectedError):
            accepted.append(container.lookup(Jobs).run("job"))

    together(submit, lambda: container.close(drain))
    assert all(future.done() for future in accepted)
    assert len(ran) == len(accepted) and container.counts().workers == 0
    return len(accepted)


def singleton_lock(writers=1):
    seen = []
    with Container(Books) as container:
        books = container.lookup(Books)
        books.balance()
        together(*[books.enter] * writers, lambda: seen.append(books.balance()))
        assert books.balance() == (writers, writers)
    assert seen[0][0] == seen[0][1]
    return seen[0]


def proved(program):
    report = explore(program, time_limit=200)
    assert report.verdict == "safe", report
    return set(report.outcomes)


def test_cancel_against_dispatch():
    assert proved(cancel_against_dispatch) == {True, False}


@pytest.mark.parametrize("drain", [True, False])
def test_close_against_submit(drain):
    assert proved(lambda: close_against_submit(drain)) == {0, 1}


def test_the_singleton_lock():
    assert proved(singleton_lock) == {(0, 0), (1, 1)}


@pytest.mark.slow
def test_the_singleton_lock_with_two_writers():
    assert proved(lambda: singleton_lock(2)) == {(0, 0), (1, 1), (2, 2)}


@pytest.mark.parametrize(
    ("method", "user", "program"),
    [
        (Pool.cancel, reference_impl.container, cancel_against_dispatch),
        (Pool._admit, reference_impl.container, lambda: close_against_submit(True)),
        (ReadWriteLock.acquire, reference_impl.instances, singleton_lock),
    ],
)
def test_a_lock_taken_out_of_a_copy_is_caught(method, user, program, tmp_path, monkeypatch):
    whole, part = inspect.getsource(inspect.getmodule(method)), inspect.getsource(method)
    unlocked = part.replace("with self._lock:", "if True:", 1).replace("with self._guard:", "if True:", 1)
    assert unlocked != part
    path = tmp_path / "unlocked.py"
    path.write_text(whole.replace(part, unlocked), encoding="utf-8")
    name = method.__qualname__.split(".")[0]
    namespace = {"__name__": method.__module__}
    exec(compile(path.read_bytes(), str(path), "exec"), namespace)
    monkeypatch.setattr(user, name, namespace[name])
    assert explore(program, time_limit=200).verdict == "fails"


def test_a_failed_fire_and_forget_call_is_a_failure():
    def program():
        with Container(Jobs, resources={"ran": []}) as container:
            container.lookup(Jobs).crash()

    assert "unheard" in explore(program).failure.message


@stateless
class Shop:
    db: Database = resource()
    orders: Queue = resource("jms/Orders")

    def order(self) -> None:
        self.db.execute("insert into orders values (1)")
        self.orders.send("one")


@message_driven("jms/Orders")
class Packer:
    db: Database = resource()
    seen: list = resource()

    def on_message(self, message: Message) -> None:
        self.seen.append(len(self.db.execute("select * from orders")))


def test_a_message_never_arrives_before_its_senders_commit():
    def program():
        seen = []
        options = {"schema": "create table orders (n)", "resources": {"seen": seen}, "listeners": 1}
        with Container(Shop, Packer, **options) as container:
            container.lookup(Shop).order()
        return tuple(seen)

    assert proved(program) == {(1,)}
