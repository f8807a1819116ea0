"""The container's Future among Python's own tools."""

import asyncio
import sys
import threading
from concurrent import futures

import pytest

from reference_impl import BeanError, ExecutionError, Future, asynchronous, stateless


def test_wait_and_as_completed_see_results_and_cancellations(held, gate):
    _, bean = held(pool_size=2)
    slow, quick, cancelled = (bean.job(name) for name in ("slow", "quick", "cancelled"))
    assert isinstance(slow, futures.Future)
    completed = futures.as_completed([slow, quick, cancelled])
    cancelled.cancel()
    assert next(completed) is cancelled
    gate.allow("quick")
    assert next(completed) is quick
    assert futures.wait([slow, quick, cancelled], timeout=0).not_done == {slow}
    gate.open()
    assert list(completed) == [slow]


def test_await_gives_the_value_and_a_cancelled_task_cancels_the_job(held, gate):
    _, bean = held(pool_size=1)

    async def client():
        first, second = bean.job("first"), bean.job("second")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(second, 0.001)
        gate.open()
        return await asyncio.gather(first, bean.job("third")), second.is_cancelled()

    assert asyncio.run(client()) == (["first", "third"], True)


def test_result_and_await_raise_the_cause_that_get_wraps(deploy):
    @stateless
    class Bean:
        @asynchronous
        def run(self) -> Future[int]:
            return 7

    async def client():
        await future

    future = deploy(Bean).lookup(Bean).run()
    for kind, ask in [
        (ExecutionError, future.get),
        (BeanError, future.result),
        (BeanError, lambda: asyncio.run(client())),
    ]:
        with pytest.raises(kind, match=r"returned int\. Return AsyncResult\(value\)"):
            ask()


def test_a_callback_may_submit_and_cannot_kill_its_worker(held, gate):
    container, bean = held(pool_size=1)
    first, follow_up = bean.job("first"), futures.Future()
    first.add_done_callback(lambda _: follow_up.set_result(bean.job("second")))
    first.add_done_callback(lambda _: sys.exit())
    gate.open()
    assert follow_up.result().get() == "second"
    assert container.counts().workers == 1


def test_the_repr_shows_the_state(held, gate):
    container, bean = held(pool_size=1)
    running, waiting = bean.job("a"), bean.job("b")
    assert repr(running) == "<Future of Held.job, job 0: running>"
    assert repr(waiting) == "<Future of Held.job, job 1: waiting>"
    assert repr(container) == "<Container of Held: 1 busy, 1 queued>"
    waiting.cancel()
    assert repr(waiting) == "<Future of Held.job, job 1: cancelled>"


@pytest.mark.parametrize("timeout", [float("inf"), 1e30])
def test_a_timeout_too_long_for_a_lock_is_for_ever(held, gate, timeout):
    _, bean = held()
    future = bean.job("slow")
    opener = threading.Timer(0.01, gate.open)
    opener.start()
    assert future.get(timeout) == "slow"
    opener.join()
