"""Ctrl-C at any moment leaves a container that works, and that closes."""

import _thread
import itertools
import signal
import sys
import threading
from concurrent.futures import wait
from contextlib import suppress
from functools import partial

import pytest

from reference_impl import (
    AsyncResult,
    Database,
    Future,
    NoSuchBeanError,
    RejectedError,
    asynchronous,
    futures,
    interrupts,
    message_driven,
    resource,
    singleton,
    stateful,
    stateless,
)

needs_signals = pytest.mark.skipif(
    threading.current_thread() is not threading.main_thread(), reason="only the main thread gets Ctrl-C"
)


@pytest.mark.parametrize(
    "situation", ["new worker", "idle worker", "queue", "spill", "caller-runs", "block", "synchronous"]
)
def test_ctrl_c_at_any_point_of_a_call_leaves_a_container_that_closes(deploy, situation):
    """Python looks for signals as a function begins and as a built-in returns. Interrupt at each in turn."""

    @stateless
    class Bean:
        @asynchronous
        def job(self, release=None) -> Future[None]:
            return AsyncResult(release and release.wait(60))

        def synchronous(self): ...

    for moment in itertools.count():
        is_overflow = situation in ("spill", "caller-runs", "block")
        settings = {"queue": 0, "overflow": situation, "block_timeout": 0} if is_overflow else {}
        container = deploy(Bean, pool_size=1, schema="", **settings)
        bean, release, events = container.lookup(Bean), threading.Event(), itertools.count()
        if situation == "idle worker":
            bean.job().get()
        elif situation == "queue" or is_overflow:
            bean.job(release)

        def interrupt(frame, event, argument, events=events, moment=moment):
            is_ours = frame.f_globals["__name__"].startswith("reference_impl")
            if getattr(argument, "__name__", "") == "__enter__":
                return  # but not between taking a lock and entering its `with` block
            if is_ours and event in ("call", "c_return") and next(events) == moment:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt, RejectedError):
            sys.setprofile(interrupt)
            bean.synchronous() if situation == "synchronous" else bean.job()
        sys.setprofile(None)
        release.set()
        assert container.wait_until_idle(timeout=60), moment
        assert bean.job().get() is None
        container.close()
        if next(events) <= moment:
            break
    assert moment > 10


@singleton
class Counter:
    db: Database = resource()

    def add(self):
        self.db.execute("insert into notes values ('added')")


@stateful
class Basket:
    def look(self): ...


@stateless
class Front:
    counter: Counter = resource()

    def add(self):
        self.counter.add()

    @asynchronous
    def add_later(self, release=None) -> Future[None]:
        if release:
            release.wait(60)
        return AsyncResult(self.counter.add())


@message_driven("line", listeners=1)
class Sink:
    def on_message(self, message): ...


def press_ctrl_c_at(moment, action):
    """Send the real signal at one of the points where Python looks for it. False if there were too few."""
    events = itertools.count()

    def interrupt(frame, event, argument):
        module, is_taking_a_lock = (
            frame.f_globals["__name__"],
            getattr(argument, "__name__", "") == "__enter__",
        )
        is_ours = module.startswith("reference_impl") and not is_taking_a_lock
        is_a_futures_lock = module == "threading" and frame.f_code.co_name in ("__enter__", "__exit__")
        if (is_ours or is_a_futures_lock) and event in ("call", "c_return") and next(events) == moment:
            signal.raise_signal(signal.SIGINT)

    with suppress(KeyboardInterrupt):
        sys.setprofile(interrupt)
        action()
    sys.setprofile(None)
    return next(events) > moment


@needs_signals
@pytest.mark.parametrize(
    "action",
    ["execute", "transaction", "send", "nested call", "stateful call", "poll", "timed get", "cancel"],
)
def test_ctrl_c_at_any_point_leaves_no_lock_taken_and_no_future_pending(deploy, threads, action):
    container = deploy(Counter, Basket, Front, Sink, pool_size=1)
    front, line = container.lookup(Front), container.queue("line")
    line.send("starts the listener")

    def transact():
        with container.transaction():
            front.add()

    def get():
        with suppress(TimeoutError):
            running.get(0)

    def use_everything():
        with suppress(NoSuchBeanError):  # Ctrl-C in its method ends a session
            basket.look()
        front.add()
        running.get(60)
        assert not wait([waiting], 60).not_done
        assert container.wait_until_idle(60)

    for moment in itertools.count():
        release, basket = threading.Event(), container.lookup(Basket)
        running, waiting = front.add_later(release), front.add_later()
        pressed = press_ctrl_c_at(
            moment,
            {
                "execute": lambda: container.execute("insert into notes values ('client')"),
                "transaction": transact,
                "send": lambda: line.send("text"),
                "nested call": front.add,
                "stateful call": basket.look,
                "poll": running.is_done,
                "timed get": get,
                "cancel": waiting.cancel,
            }[action],
        )
        release.set()
        threads.submit(use_everything).result(60)
        assert container.here.call is None
        if not pressed:
            break
    threads.submit(container.close).result(60)
    assert moment > 3


@needs_signals
def test_ctrl_c_at_any_point_of_cancelling_all_leaves_no_future_pending(deploy, threads):
    for moment in itertools.count():
        container, release = deploy(Counter, Front, pool_size=1), threading.Event()
        jobs = [container.lookup(Front).add_later(release) for _ in range(3)]
        pressed = press_ctrl_c_at(moment, partial(container.pool.shut, drain=False))
        release.set()
        threads.submit(container.close).result(60)
        assert not wait(jobs, 0).not_done
        if not pressed:
            break
    assert moment > 10


@needs_signals
@pytest.mark.parametrize("action", ["get", "wait_until_idle", "close"])
def test_ctrl_c_ends_a_wait_where_locks_ignore_it(held, monkeypatch, action):
    """`interrupt_main` leaves a sleeping lock asleep on every system, as Ctrl-C does on Windows."""
    for module in (interrupts, futures):
        monkeypatch.setattr(module, "LOCKS_IGNORE_CTRL_C", True)
    container, bean = held()
    future = bean.job("held")
    press = threading.Timer(0.05, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        press.start()
        getattr(future if action == "get" else container, action)()
    press.join()
    assert not future.done()
