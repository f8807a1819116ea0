"""Puts the models in place of the standard library's primitives for as long as runs are made.

Each replacement first asks whether the calling thread is a task, and if not calls the original.
Methods are replaced on their classes, so subclasses and `from threading import Event` are covered.
"""

import _thread
import functools
import logging
import queue
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, _base
from contextlib import contextmanager
from typing import Any

from sim.errors import InputError
from sim.races import databases, executors, primitives, threads
from sim.races.tasks import Abort, Task, here

EPOCH = 1_700_000_000.0  # what `time.time()` says when a run begins
_exclusive = _thread.allocate_lock()  # one exploration at a time in a process
_MISSING = object()


def _sleep(task: Task, seconds: float) -> None:
    if primitives.plain(seconds) < 0:
        raise ValueError("sleep length must be non-negative")
    task.scheduler.sleep(task, primitives.plain(seconds))


def _clock(origin: float, nanoseconds: bool) -> Callable[[Task], float]:
    def read(task: Task) -> float:
        seconds = task.scheduler.read_clock(task, origin, sys._getframe(2))
        return int(seconds * 1e9) if nanoseconds else seconds

    return read


_MODELS: dict[Any, dict[str, Callable[..., Any]]] = {
    time: {"sleep": _sleep}
    | {
        name + suffix: _clock(origin, bool(suffix))
        for name, origin in {"monotonic": 0.0, "perf_counter": 0.0, "time": EPOCH}.items()
        for suffix in ("", "_ns")
    },
    threading: {
        "RLock": primitives.make_rlock,
        "main_thread": threads.main_thread,
        "enumerate": threads.living,
        "active_count": lambda task: len(threads.living(task)),
    },
    sqlite3: {"connect": databases.connect},
    threading.Condition: {
        "__enter__": primitives.condition_enter,
        "__exit__": primitives.condition_exit,
        "wait": primitives.condition_wait,
        "wait_for": primitives.condition_wait_for,
        "notify": primitives.condition_notify,
        "notify_all": primitives.condition_notify_all,
    },
    threading.Event: {
        "set": primitives.event_set,
        "clear": primitives.event_clear,
        "is_set": primitives.event_is_set,
        "wait": primitives.event_wait,
    },
    threading.Semaphore: {
        "acquire": primitives.semaphore_acquire,
        "__enter__": primitives.semaphore_acquire,
        "release": primitives.semaphore_release,
    },
    threading.BoundedSemaphore: {"release": primitives.semaphore_release},
    threading.Thread: {
        "__init__": threads.thread_init,
        "start": threads.thread_start,
        "run": threads.thread_run,
        "join": threads.thread_join,
        "is_alive": threads.thread_is_alive,
    },
    queue.Queue: {
        "put": threads.queue_put,
        "get": threads.queue_get,
        "join": threads.queue_join,
        **{name: threads.guarded(name) for name in ("qsize", "empty", "full", "task_done")},
        **({"shutdown": threads.queue_shutdown} if hasattr(queue.Queue, "shutdown") else {}),
    },
    Future: {
        "__init__": threads.future_init,
        "result": threads.future_result,
        "exception": threads.future_exception,
        "cancel": threads.future_cancel,
        "done": threads.future_done,
        "cancelled": threads.future_cancelled,
    },
    vars(_base)["_AcquireFutures"]: {"__init__": threads.order_futures},
    ThreadPoolExecutor: {"submit": executors.submit, "shutdown": executors.shutdown},
}

# The replacement for each original by its id, for a program that bound one early: `from time import sleep`.
REPLACED: dict[int, Any] = {}


def _replacement(real: Any, model: Callable[..., Any]) -> Callable[..., Any]:
    plain = model in (threads.thread_init, threads.thread_start, threads.thread_join)

    @functools.wraps(real)
    def replacement(*arguments: Any, **keywords: Any) -> Any:
        task = here.task
        if task is None:
            if here.away and model is threads.thread_start:
                here.away.scheduler.doubt("starts a thread from inside a library that runs uncontrolled")
            return real(*arguments, **keywords)
        if sys._getframe(1).f_globals.get("__package__") == "ipykernel":  # a print, waking Jupyter's thread
            return task.outside(real, *arguments, **keywords)
        return task.untraced(model, *arguments, **keywords) if plain else model(task, *arguments, **keywords)

    return replacement


def _searching() -> Task | None:
    task = here.task or here.away
    return task if task and task.scheduler.searching else None


def _hushed(emit: Any) -> Callable[..., None]:
    def replacement(handler: Any, record: logging.LogRecord) -> None:
        if not (_searching() and handler.stream in (sys.stdout, sys.stderr)):  # else once for each schedule
            emit(handler, record)

    return replacement


def _listening(call_handlers: Any) -> Callable[..., None]:
    """The container can only log the failure of a fire-and-forget call. To a search it is a failure still."""

    def replacement(logger: logging.Logger, record: logging.LogRecord) -> None:
        task = here.task or here.away
        if task and task.scheduler.over:  # it would be about our `Abort`
            return
        if task and str(record.msg).startswith("Fire-and-forget") and record.exc_info and record.exc_info[1]:
            task.scheduler.job_failed(task, None, record.exc_info[1])
        call_handlers(logger, record)

    return replacement


def _ignoring_aborts(hook: Any) -> Callable[[Any], None]:
    """A task may be unwound while it is in a finalizer, which Python would report."""
    return lambda unraisable: None if unraisable.exc_type is Abort else hook(unraisable)


@contextmanager
def patched() -> Iterator[None]:
    if here.task or here.away:
        raise InputError(
            "A program under the explorer cannot start another exploration. Call it from outside."
        )
    with _exclusive:
        changes = [
            (owner, name, _replacement(getattr(owner, name), model))
            for owner, models in _MODELS.items()
            for name, model in models.items()
        ]
        changes += [
            (threading, "Lock", primitives.LockFactory),
            (threading.Thread, "__hash__", threads.stable_hash),
            (Future, "__hash__", threads.stable_hash),
            (logging.StreamHandler, "emit", _hushed(logging.StreamHandler.emit)),
            (sys, "unraisablehook", _ignoring_aborts(sys.unraisablehook)),
            (logging.Logger, "callHandlers", _listening(logging.Logger.callHandlers)),
        ]
        originals = [(owner, name, vars(owner).get(name, _MISSING)) for owner, name, _ in changes]
        try:
            for owner, name, replacement in changes:
                if owner in (time, threading):
                    REPLACED[id(getattr(owner, name))] = replacement
                setattr(owner, name, replacement)
            yield
        finally:
            REPLACED.clear()
            for owner, name, original in originals:
                if original is not _MISSING:
                    setattr(owner, name, original)
                elif name in vars(owner):
                    delattr(owner, name)
