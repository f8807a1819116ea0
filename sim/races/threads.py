"""Models of threads, and of what hands work between them: queues and futures."""

import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from sim.races.primitives import Mutex, Waiters, make_rlock, mutex_of, plain
from sim.races.tasks import ENDED, NEW, RUNNING, Sync, Task

_thread_init = threading.Thread.__init__
_future_init, _future_result, _future_exception = Future.__init__, Future.result, Future.exception
_future_done, _future_cancel = Future.done, Future.cancel


def stable_hash(self: object) -> int:
    """Sets of threads or futures must iterate alike in every run, so addresses will not do."""
    return vars(self).get("_serial") or object.__hash__(self)


def thread_init(task: Task, thread: threading.Thread, *arguments: Any, **keywords: Any) -> None:
    vars(thread)["_serial"] = task.next_serial()
    task.outside(_thread_init, thread, *arguments, **keywords)


def thread_start(task: Task, thread: Any) -> None:
    scheduler = task.scheduler
    if not thread._initialized:
        raise RuntimeError("thread.__init__() not called")
    life = _life(task, thread)
    scheduler.wait(task, life, "starts")
    if life.state != NEW:
        raise RuntimeError("threads can only be started once")
    spawn(task, thread)


def spawn(task: Task, thread: Any) -> None:
    scheduler = task.scheduler
    if scheduler.over:
        scheduler.halt(task)

    task.effects += 1
    scheduler.starters.add(task)
    if scheduler.counts_threads:
        _check_count(task)
    child = scheduler.launch(thread, lambda: scheduler.visible(thread.run)())
    child.serial, child.clock = hash((task.next_serial(), 2)), task.clock
    scheduler.admit(child)


def thread_run(task: Task, thread: Any) -> None:
    if thread._target is not None:
        visible = task.scheduler.visible
        arguments = thread._args if type(thread._args) is tuple else visible(tuple)(thread._args)
        keywords = thread._kwargs and visible(dict)(thread._kwargs)
        visible(thread._target)(*arguments, **keywords)


def _life(task: Task, thread: Any) -> Sync:
    if id(thread) not in task.scheduler.shadows and thread._started._flag:
        task.scheduler.doubt(f"uses the thread {thread._name!r}, which was started outside it")
        return task.scheduler.shadow(thread, Sync, ENDED)
    return task.scheduler.shadow(thread, Sync, NEW)


def thread_join(task: Task, thread: threading.Thread, timeout: float | None = None) -> None:
    if thread is task.thread:
        raise RuntimeError("cannot join current thread")
    life = _life(task, thread)
    task.scheduler.wait(task, life, "joins", RUNNING.__ne__, timeout, changes=False)
    if life.state == NEW:
        raise RuntimeError("cannot join thread before it is started")


def thread_is_alive(task: Task, thread: threading.Thread) -> bool:
    life = _life(task, thread)
    task.scheduler.wait(task, life, "checks", changes=False)
    return bool(life.state == RUNNING)


def living(task: Task) -> list[threading.Thread]:
    """`threading.enumerate()`: the program's own threads. Jupyter's are none of its business."""
    scheduler = task.scheduler
    scheduler.counts_threads = True
    scheduler.starters.add(task)
    _check_count(task)
    before, alive = None, [other.thread for other in scheduler.tasks]
    while alive != before:  # two looks that agree are as good as one that takes no time
        before, alive = alive, [t for t in alive if t is task.thread or thread_is_alive(task, t)]
    return alive


def _check_count(task: Task) -> None:
    """A count is ordered against the starts of threads only if one thread does both."""
    if len(task.scheduler.starters) > 1:
        task.scheduler.doubt(
            "calls threading.enumerate or threading.active_count, which the explorer follows only where "
            "the main thread does so and starts every thread itself"
        )


def main_thread(task: Task) -> threading.Thread:
    return task.scheduler.tasks[0].thread


def _guard(task: Task, line: Any) -> Mutex:
    """A queue's own lock. To wait for it and for an item at once spares the search the waiting."""
    mutex = mutex_of(task.scheduler, line.mutex)
    if mutex.view is None:
        size = task.scheduler.visible(line._qsize)
        mutex.view = lambda: (size(), line.unfinished_tasks)
        mutex.state = (mutex.state[0], task.outside(mutex.view))
        mutex.subject = line
    return mutex


def guarded(name: str) -> Callable[..., Any]:
    """A method of Queue that needs no model, but whose effect the view must follow from the start."""
    real = getattr(queue.Queue, name)

    def model(task: Task, line: Any) -> Any:
        _guard(task, line)
        return task.scheduler.visible(real)(line)

    return model


def _limit(block: bool, timeout: float | None) -> float | None:
    if block and timeout is not None and plain(timeout) < 0:
        raise ValueError("'timeout' must be a non-negative number")
    return timeout if block else 0


def _use(task: Task, line: Any, verb: str, limit: float | None, when: Callable[[Any], object]) -> bool:
    """Take the queue's lock with `when` true of its view, or give up with `when` false."""
    mutex = _guard(task, line)
    if limit is None:
        return mutex.take(task, verb, when=when)
    if plain(limit) and mutex.take(task, verb, limit, when):
        return True
    mutex.take(task, verb)  # a last look, since a busy lock is no reason to give up
    if when(mutex.state[1]):
        return True
    mutex.give(task, "leaves")
    return False


def queue_put(task: Task, line: Any, item: Any, block: bool = True, timeout: float | None = None) -> None:
    limit = _limit(block, timeout) if line.maxsize > 0 else None
    if not _use(task, line, "puts into", limit, lambda view: not 0 < line.maxsize <= view[0]):
        raise queue.Full
    try:
        task.scheduler.visible(line._put)(item)
        task.scheduler.visible(setattr)(line, "unfinished_tasks", line.unfinished_tasks + 1)
    finally:
        _guard(task, line).give(task, "leaves")


def queue_get(task: Task, line: Any, block: bool = True, timeout: float | None = None) -> Any:
    if not _use(task, line, "gets from", _limit(block, timeout), lambda view: view[0]):
        raise queue.Empty
    try:
        return task.scheduler.visible(line._get)()
    finally:
        _guard(task, line).give(task, "leaves")


def queue_join(task: Task, line: Any) -> None:
    _use(task, line, "joins", None, lambda view: not view[1])
    _guard(task, line).give(task, "leaves")


def queue_shutdown(task: Task, line: Any, immediate: bool = False) -> None:
    task.scheduler.doubt("calls Queue.shutdown, which the explorer does not control")
    task.scheduler.halt(task)


def _simple(task: Task, line: Any) -> Sync:
    """A SimpleQueue is C code; its shadow holds the items, as a tuple."""
    if id(line) not in task.scheduler.shadows and not line.empty():
        task.scheduler.doubt("uses a SimpleQueue that was filled before it started")
    return task.scheduler.shadow(line, Sync, ())


def simple_put(task: Task, line: Any, item: Any, block: bool = True, timeout: float | None = None) -> None:
    items = _simple(task, line)
    task.scheduler.wait(task, items, "puts into")
    task.effects += 1
    items.set((*items.state, item))


def simple_get(task: Task, line: Any, block: bool = True, timeout: float | None = None) -> Any:
    items = _simple(task, line)
    if not task.scheduler.wait(task, items, "gets from", bool, _limit(block, timeout)):
        raise queue.Empty
    task.effects += 1
    first, items.state = items.state[0], items.state[1:]
    return first


def simple_size(task: Task, line: Any) -> int:
    items = _simple(task, line)
    task.scheduler.wait(task, items, "checks", changes=False)
    return len(items.state)


SIMPLE_QUEUE_METHODS: dict[str, Callable[..., Any]] = {
    "put": simple_put,
    "put_nowait": simple_put,
    "get": simple_get,
    "get_nowait": lambda task, line: simple_get(task, line, False),
    "qsize": simple_size,
    "empty": lambda task, line: not simple_size(task, line),
}


class Settled(Sync):
    """Whether a future is done. Asking this, not its lock, keeps askers independent of each other."""

    fetched = False


def future_init(task: Task, future: Any) -> None:
    future._serial = task.next_serial()
    task.outside(_future_init, future)
    future._condition = task.outside(threading.Condition, make_rlock(task))
    settled = task.scheduler.shadow(future, Settled, False)

    def on_notify(task: Task) -> None:
        if future._state not in ("PENDING", "RUNNING") and not settled.state:
            task.scheduler.wait(task, settled, "completes")
            settled.set(True)
            if future._exception is not None:
                task.scheduler.job_failed(task, settled, future._exception)

    task.scheduler.shadow(future._condition, Waiters).on_notify = on_notify


def _await(task: Task, future: Any, timeout: float | None) -> bool:
    """Wait until `future` is done. False if it was made elsewhere, and must look after itself."""
    settled = task.scheduler.shadows.get(id(future))
    if settled is None:
        return False
    if not task.scheduler.wait(task, settled, "waits for", bool, timeout, changes=False):
        raise TimeoutError
    if future._state != "FINISHED":
        raise CancelledError
    settled.fetched = True
    return True


def future_result(task: Task, future: Any, timeout: float | None = None) -> Any:
    if not _await(task, future, timeout):
        return task.scheduler.visible(_future_result)(future, timeout)
    if future._exception is not None:
        raise future._exception
    return future._result


def future_exception(task: Task, future: Any, timeout: float | None = None) -> Any:
    if not _await(task, future, timeout):
        return task.scheduler.visible(_future_exception)(future, timeout)
    return future._exception


def future_done(task: Task, future: Any) -> bool:
    settled = task.scheduler.shadows.get(id(future))
    if settled is None:
        return bool(task.scheduler.visible(_future_done)(future))
    task.scheduler.wait(task, settled, "checks", changes=False)
    return bool(settled.state)


def future_cancel(task: Task, future: Any) -> bool:
    """`Executor.map` cancels the rest once it has raised one job's exception. Theirs are not lost, then."""
    settled = task.scheduler.shadows.get(id(future))
    if settled and sys._getframe(2).f_code.co_name in ("result_iterator", "_result_or_cancel"):
        settled.fetched = True
    return bool(task.scheduler.visible(_future_cancel)(future))


def future_cancelled(task: Task, future: Any) -> bool:
    return future_done(task, future) and future._state != "FINISHED"


def order_futures(task: Task, holder: Any, futures: Any) -> None:
    """`concurrent.futures.wait` locks its futures in the order of their addresses, which varies."""
    holder.futures = sorted(futures, key=stable_hash)
