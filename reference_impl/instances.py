"""Where a call gets its instance. This is the whole difference between the kinds of bean.

stateless, message-driven   InstancePool       any idle instance, or a new one
singleton                   SingletonInstance  the one instance, behind a read-write lock
stateful                    SessionInstance    this client's instance, one call at a time
"""

import threading
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from reference_impl.calls import Call
from reference_impl.deadlocks import wait_watchfully
from reference_impl.definitions import Method
from reference_impl.errors import (
    BeanError,
    ConcurrentAccessError,
    ConcurrentAccessTimeoutError,
    IllegalLoopbackError,
    NoSuchBeanError,
)
from reference_impl.locks import ReadWriteLock, Signal
from reference_impl.marks import FOR_EVER

if TYPE_CHECKING:
    from reference_impl.beans import Bean


class Instances(ABC):
    def __init__(self, bean: "Bean") -> None:
        self.bean = bean

    @abstractmethod
    def acquire(self, call: Call, method: Method) -> object:
        """Wait until the call may run, and give the instance to run it on."""

    @abstractmethod
    def release(self, call: Call, method: Method, broken: bool) -> None:
        """The call and its transaction have ended; `broken` says with a system exception."""

    @abstractmethod
    def close(self) -> None:
        """Destroy what is left. No call is running, and none will come."""

    def give_up(self, outer: Call | None) -> None:  # noqa: B027
        """Ctrl-C has ended a call made from `outer`, perhaps between `acquire` and `release`."""


class InstancePool(Instances):
    """Needs no lock: `pop` and `append` are atomic, and an instance in use is in no list at all."""

    def __init__(self, bean: "Bean") -> None:
        super().__init__(bean)
        self._idle: list[object] = []

    def fill(self) -> None:
        self._idle += [self.bean.create(self) for _ in range(self.bean.definition.steady_pool_size)]

    def acquire(self, call: Call, method: Method) -> object:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return self.bean.create(self)

    def release(self, call: Call, method: Method, broken: bool) -> None:
        if broken:
            return  # its fields may be half updated, so it gets no more calls, not even @pre_destroy
        limit = self.bean.definition.max_pool_size
        if limit is None or len(self._idle) < limit:
            self._idle.append(call.instance)
        else:
            self.bean.destroy(self, call.instance)

    def close(self) -> None:
        # Not `while self._idle`: a callback that calls its own bean would refill the pool for ever.
        idle, self._idle = self._idle, []
        for instance in idle:
            self.bean.destroy(self, instance)


class OneInstance(Instances):
    """An instance that is made when first needed, guarded by a lock, and may come to an end."""

    def __init__(self, bean: "Bean") -> None:
        super().__init__(bean)
        self._lock = ReadWriteLock()
        self._starting = threading.Lock()  # held while the instance is made: other calls wait for it
        self._instance: object = None
        self._ended: str | None = None  # why there will be no instance any more
        self._cause: BaseException | None = None

    def instance(self) -> object:
        if self._instance is None:
            with self._starting:
                if self._instance is None and self._ended is None:
                    try:
                        self._instance = self.bean.create(self)
                    except BeanError as error:
                        self._ended, self._cause = f"could not start ({error})", error.__cause__
                if self._ended is not None:
                    raise NoSuchBeanError(f"{self.bean.definition.name} {self._ended}.") from self._cause
        return self._instance

    def close(self) -> None:
        self._end("has been closed with its container", destroy=True)

    def give_up(self, outer: Call | None) -> None:
        if self._reentered(Call(outer, None, self)) is None:
            self._lock.release()

    def _end(self, reason: str, destroy: bool) -> None:
        instance = self._instance
        self._ended, self._instance = reason, None
        if destroy and instance is not None:
            self.bean.destroy(self, instance)

    def _reentered(self, call: Call) -> Call | None:
        """The outermost call by which this thread is in the instance already."""
        found = None
        for outer in call.enclosing():
            if outer.instances is self:
                found = outer
        return found

    def _enter(self, call: Call, method: Method) -> object:
        timeout = self.bean.access_timeout if method.access_timeout is None else method.access_timeout

        def wait(signal: Signal) -> bool:
            seconds = None if timeout == FOR_EVER else timeout
            return wait_watchfully(call, signal.wait, seconds, method, self._lock.is_kept_by)

        if not self._lock.acquire(method.lock != "READ", wait):
            if timeout == 0:
                raise ConcurrentAccessError(
                    f"{method} is busy with another call, and its access timeout is 0."
                )
            raise ConcurrentAccessTimeoutError(
                f"{method} waited {timeout:g} s for the bean's lock, and another call still holds it. "
                "Keep slow work out of locked methods, or raise @access_timeout."
            )
        try:
            return self.instance()
        except BaseException:
            self._lock.release()
            raise


class SingletonInstance(OneInstance):
    def acquire(self, call: Call, method: Method) -> object:
        holder = self._reentered(call)
        if holder is None:
            return (
                self.instance() if self.bean.definition.options["bean_managed"] else self._enter(call, method)
            )
        if self._instance is None:
            raise IllegalLoopbackError(
                f"{method} was called from {holder.method}, while the singleton is starting or stopping. "
                "Call it on self instead."
            )
        if holder.method is not None and holder.method.lock == "READ" and method.lock != "READ":
            raise IllegalLoopbackError(
                f"{method} needs the WRITE lock, but its thread holds the READ lock in {holder.method} and "
                f"would wait for itself. Make {holder.method} a WRITE method."
            )
        return self._instance

    def release(self, call: Call, method: Method, broken: bool) -> None:
        # A broken singleton lives on: there is no other instance to take its place.
        if self._reentered(call) is None and not self.bean.definition.options["bean_managed"]:
            self._lock.release()


class SessionInstance(OneInstance):
    def acquire(self, call: Call, method: Method) -> object:
        if (holder := self._reentered(call)) is not None:
            raise IllegalLoopbackError(
                f"{method} was called while its thread is in {holder.method} on the same stateful instance, "
                "and would wait for itself. Call it on self instead."
            )
        return self._enter(call, method)

    def release(self, call: Call, method: Method, broken: bool) -> None:
        try:
            if broken or method.remove:
                why = f"a system exception in {method}" if broken else str(method)
                self.bean.sessions.pop(self, None)
                self._end(f"has lost this session to {why}. Look the bean up again", destroy=not broken)
        finally:
            self._lock.release()
