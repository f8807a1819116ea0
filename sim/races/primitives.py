"""Models of the `threading` primitives.

A model takes the calling task, then the arguments of the method that it replaces. The program keeps
its ordinary objects: a model's state lives in the run's shadow of the object, so a lock made at
import time works like any other. `Barrier` and `Timer` need no model, being built on these.
"""

import _thread
from abc import ABC
from collections.abc import Callable
from typing import Any

from sim.races.tasks import Scheduler, Sync, Task, here


class Mutex(Sync):
    """A lock. Its state is its owner, and a view of the queue that it guards, if any."""

    def __init__(self, subject: Any) -> None:
        super().__init__(subject, (None, None))
        self.reentrant = isinstance(subject, _thread.RLock)
        self.depth = 0
        self.real = subject  # kept alive, so that no other lock gets its address
        self.view: Callable[[], object] | None = None

    def take(
        self,
        task: Task,
        verb: str = "acquires",
        timeout: float | None = None,
        when: Callable[[Any], object] | None = None,
    ) -> bool:
        if self.reentrant and self.state[0] is task:
            self.depth += 1
            return True
        ready = _free if when is None else lambda state: _free(state) and (not state[1] or when(state[1]))
        if not task.scheduler.wait(task, self, verb, ready, timeout):
            return False
        self.state, self.depth = (task, self.state[1]), 1
        task.held.append(self)
        return True

    def give(self, task: Task, verb: str = "releases") -> None:
        if self.reentrant and self.state[0] is task and self.depth > 1:
            self.depth -= 1
            return
        view = self.view() if self.view else None
        task.scheduler.wait(task, self, verb)
        owner = self.state[0]
        if owner is None or (self.reentrant and owner is not task):
            if task.scheduler.over:
                return
            raise RuntimeError(
                "cannot release un-acquired lock" if self.reentrant else "release unlocked lock"
            )
        owner.held.remove(self)
        task.effects += owner is not task
        self.set((None, view))


def _free(state: tuple[Task | None, object]) -> bool:
    return state[0] is None


def mutex_of(scheduler: Scheduler, lock: Any) -> Mutex:
    real = lock.real if type(lock) is Lock else lock
    mutex: Mutex | None = scheduler.shadows.get(id(real))
    if mutex is None:
        mutex = scheduler.shadow(real, Mutex)
        mutex.subject = lock
        if not isinstance(real, _thread.LockType | _thread.RLock):
            scheduler.doubt(f"uses a Condition over a {type(real).__name__}, which is not a standard lock")
        elif real.acquire(False):
            real.release()
        else:
            scheduler.doubt("uses a lock that was already held when it started")
    return mutex


def acquire(task: Task, lock: Any, blocking: bool = True, timeout: float = -1) -> bool:
    timeout = plain(timeout)
    if not blocking and timeout != -1:
        raise ValueError("can't specify a timeout for a non-blocking call")
    if timeout != -1 and timeout < 0:
        raise ValueError("timeout value must be a non-negative number")
    limit = 0 if not blocking else None if timeout == -1 else timeout
    return mutex_of(task.scheduler, lock).take(task, timeout=limit)


def release(task: Task, lock: Any, *_: object) -> None:
    mutex_of(task.scheduler, lock).give(task)


def locked(task: Task, lock: Any) -> bool:
    mutex = mutex_of(task.scheduler, lock)
    task.scheduler.wait(task, mutex, "checks", changes=False)
    return mutex.state[0] is not None


def is_owned(task: Task, lock: Any) -> bool:
    return mutex_of(task.scheduler, lock).state[0] is task


LOCK_METHODS: dict[str, Callable[..., Any]] = {
    "acquire": acquire,
    "__enter__": acquire,
    "release": release,
    "__exit__": release,
    "locked": locked,
    "_is_owned": is_owned,
}


class Lock:
    """What `threading.Lock()` gives a task, since the methods of a real lock cannot be replaced.

    One that outlives its run acts as the real lock that it wraps.
    """

    def __init__(self, real: Any) -> None:
        self.real = real

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        task = here.task
        return bool(
            task.untraced(acquire, self, blocking, timeout) if task else self.real.acquire(blocking, timeout)
        )

    __enter__ = acquire

    def release(self) -> None:
        self.__exit__()

    def __exit__(self, *_: object) -> None:
        if task := here.task:
            task.untraced(release, self)
        else:
            self.real.release()

    def locked(self) -> bool:
        return locked(here.task, self) if here.task else bool(self.real.locked())

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "real"), name)

    def __reduce__(self) -> Any:
        return self.real.__reduce_ex__(2)  # refuses, in the words of a real lock


class LockFactory(ABC):  # noqa: B024
    """Stands in for `threading.Lock`, which other threads may use in `isinstance` meanwhile."""

    def __new__(cls) -> Any:
        return Lock(_thread.allocate_lock()) if here.task else _thread.allocate_lock()


LockFactory.register(Lock)
LockFactory.register(_thread.LockType)


def make_rlock(task: Task) -> Lock:
    return Lock(_thread.RLock())


class Waiters(Sync):
    """The threads that wait on a Condition, each with a `Sync` that is set when it is notified."""

    def __init__(self, subject: object) -> None:
        super().__init__(subject)
        self.line: list[Sync] = []
        self.on_notify: Callable[[Task], None] | None = None


def condition_enter(task: Task, condition: Any) -> bool:
    return acquire(task, condition._lock)


def condition_exit(task: Task, condition: Any, *_: object) -> None:
    release(task, condition._lock)


def _owned(task: Task, condition: Any, action: str) -> Mutex:
    mutex = mutex_of(task.scheduler, condition._lock)
    owner = mutex.state[0]
    if owner is None or (mutex.reentrant and owner is not task):
        raise RuntimeError(f"cannot {action} on un-acquired lock")
    if owner is not task:
        task.scheduler.doubt(f"calls {action}() while another thread holds the condition's lock")
    return mutex


def condition_wait(task: Task, condition: Any, timeout: float | None = None) -> bool:
    mutex = _owned(task, condition, "wait")
    line = task.scheduler.shadow(condition, Waiters).line
    signal = Sync(condition, False)
    line.append(signal)
    depth, mutex.depth = mutex.depth, 1
    mutex.give(task, "waits on")
    notified = task.scheduler.wait(task, signal, "is woken by", bool, timeout, changes=False)
    mutex.take(task, "takes back")
    mutex.depth = depth
    if signal in line:  # until now, as in CPython, it could still swallow a notify
        line.remove(signal)
    task.effects += signal.state
    return notified


def condition_wait_for(task: Task, condition: Any, predicate: Any, timeout: float | None = None) -> Any:
    scheduler = task.scheduler
    deadline = None if timeout is None else scheduler.elapsed(task) + plain(timeout)
    while not (result := scheduler.visible(predicate)()):
        if not scheduler.visible(condition.wait)(timeout):
            return scheduler.visible(predicate)()
        timeout = None if deadline is None else deadline - scheduler.elapsed(task)
    return result


def condition_notify(task: Task, condition: Any, n: int = 1) -> None:
    _owned(task, condition, "notify")
    waiters = task.scheduler.shadow(condition, Waiters)
    task.effects += 1
    if waiters.on_notify:
        waiters.on_notify(task)
    elif not waiters.line:
        task.scheduler.wait(task, waiters, "notifies nobody on", changes=False)
    for _ in range(min(n, len(waiters.line))):
        signal = waiters.line.pop(0)
        task.scheduler.wait(task, signal, "notifies")
        signal.set(True)


def condition_notify_all(task: Task, condition: Any) -> None:
    condition_notify(task, condition, len(task.scheduler.tasks))


def plain(seconds: float) -> float:
    """A length of time as an ordinary float, even if it was worked out from the clock."""
    return float.__float__(seconds) if isinstance(seconds, float) else 0.0 + seconds


def _flag(task: Task, event: Any) -> Sync:
    return task.scheduler.shadow(event, Sync, event._flag)


def event_set(task: Task, event: Any, value: bool = True) -> None:
    flag = _flag(task, event)
    task.scheduler.wait(task, flag, "sets" if value else "clears")
    task.effects += 1
    event._flag = value
    flag.set(value)


def event_clear(task: Task, event: Any) -> None:
    event_set(task, event, False)


def event_is_set(task: Task, event: Any) -> bool:
    flag = _flag(task, event)
    task.scheduler.wait(task, flag, "checks", changes=False)
    return bool(flag.state)


def event_wait(task: Task, event: Any, timeout: float | None = None) -> bool:
    return task.scheduler.wait(task, _flag(task, event), "waits for", bool, timeout, changes=False)


def _permits(task: Task, semaphore: Any) -> Sync:
    task.effects += 1
    return task.scheduler.shadow(semaphore, Sync, semaphore._value)


def semaphore_acquire(
    task: Task, semaphore: Any, blocking: bool = True, timeout: float | None = None
) -> bool:
    if not blocking and timeout is not None:
        raise ValueError("can't specify timeout for non-blocking acquire")
    permits = _permits(task, semaphore)
    if not task.scheduler.wait(task, permits, "acquires", bool, timeout if blocking else 0):
        task.effects -= 1
        return False
    semaphore._value = permits.state = permits.state - 1
    return True


def semaphore_release(task: Task, semaphore: Any, n: int = 1) -> None:
    if n < 1:
        raise ValueError("n must be one or more")
    permits = _permits(task, semaphore)
    task.scheduler.wait(task, permits, "releases")
    if permits.state + n > getattr(semaphore, "_initial_value", permits.state + n):
        raise ValueError("Semaphore released too many times")
    semaphore._value = permits.state + n
    permits.set(semaphore._value)
