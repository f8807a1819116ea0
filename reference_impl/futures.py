"""The client's handle on an asynchronous call, and the carrier in which a bean returns its value.

    waiting --- a worker takes it ---> running ---> done, with a value or an exception
       |                                  |
     cancel(): True, it never runs      cancel(): False; with may_interrupt, the bean can see the wish

The pool's lock decides a race between cancel and dispatch. The Future only reports who won.
"""

from collections.abc import Generator
from concurrent import futures
from contextlib import suppress
from math import isnan
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from reference_impl.deadlocks import wait_watchfully
from reference_impl.errors import ExecutionError, IllegalStateError, summary
from reference_impl.interrupts import LOCKS_IGNORE_CTRL_C, ctrl_c_postponed
from reference_impl.jobs import Job, Shared
from reference_impl.records import JobRecord

if TYPE_CHECKING:
    from reference_impl.pool import Pool

T = TypeVar("T")


class Future(futures.Future[T], Shared):
    """Java's `get`, `is_done` and `is_cancelled`, beside all that Python's own Future can do."""

    def __init__(self, job: Job, pool: "Pool") -> None:
        super().__init__()
        self._job = job
        self._pool = pool

    def __repr__(self) -> str:
        state = self.record.outcome or ("running" if self.running() else "waiting")
        return f"<Future of {self._job.name}, job {self.record.job}: {state}>"

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        return asyncio.wrap_future(self).__await__()

    @property
    def record(self) -> JobRecord:
        """This call's row in the job table."""
        return self._job.record

    def get(self, timeout: float | None = None) -> T:
        """Wait for the value. Raises ExecutionError from a failure, CancelledError or TimeoutError."""
        error = self.exception(timeout)
        if error is not None:
            raise ExecutionError(summary(error)) from error
        value: T = self._job.value
        return value

    def is_done(self) -> bool:
        """Ask without waiting. The job table counts each of these as a poll."""
        self.record.polls += 1
        done = self.done()
        if done:
            self._notice()
        return done

    def is_cancelled(self) -> bool:
        return self.cancelled()

    def cancel(self, may_interrupt: bool = False) -> bool:
        """Stop the call if it is still waiting. If it runs, `may_interrupt` sets `was_cancel_called()`."""
        if may_interrupt:
            self._job.cancel_called = True
        with ctrl_c_postponed():
            if not self._pool.cancel(self._job):
                return False
            self._notice()
            return super().cancel()  # so that it is cancelled by now even if another thread's cancel won

    def done(self) -> bool:
        try:
            return super().done()
        except KeyboardInterrupt:
            self._unlock()
            raise

    def running(self) -> bool:
        return self.record.attempts > 0 and not self.done()

    def result(self, timeout: float | None = None) -> T:
        """Like `get`, but in Python's manner: a failure is raised as it is, with no ExecutionError."""
        self.exception(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        call = self._pool.history.here.call
        is_plain_wait = call is None and timeout is None and not LOCKS_IGNORE_CTRL_C
        try:
            if not (
                is_plain_wait or wait_watchfully(call, self._wait, timeout, self._job.name, self._depends_on)
            ):
                raise TimeoutError(
                    f"{self._job.name} is not done after {timeout:g} s. It goes on: ask again."
                )
            error = super().exception()
        except KeyboardInterrupt:
            self._unlock()
            raise
        except futures.CancelledError:
            self._notice()
            raise futures.CancelledError(f"{self._job.name} was cancelled before it began.") from None
        self._notice()
        return error

    def announce_cancelled(self) -> None:
        """For the pool, which calls it once: wake `get`, and also `wait` and `as_completed`."""
        super().cancel()
        self.set_running_or_notify_cancel()

    def _wait(self, timeout: float | None) -> bool:
        try:
            with suppress(futures.CancelledError):
                super().exception(timeout)
        except TimeoutError:
            return False
        return True

    def _unlock(self) -> None:
        """Ctrl-C inside Python's own Future can leave its lock taken, and the worker would wait for ever."""
        with suppress(RuntimeError):  # this thread does not hold it
            self._condition.release()

    def _depends_on(self, threads: set[int]) -> bool:
        held_up = self._job.thread in threads or self._pool.is_held_up(self._job, threads)
        return held_up and not self.done()

    def _notice(self) -> None:
        record = self._job.record
        if isnan(record.noticed):
            record.noticed = self._pool.history.now()


class AsyncResult(Future[T]):
    """`return AsyncResult(value)` ends an asynchronous method. The client never sees this object."""

    def __init__(self, value: T) -> None:  # it has none of a Future's state, and so costs next to nothing
        self._value = value

    def __repr__(self) -> str:
        return f"AsyncResult({self._value!r})"

    def result(self, timeout: float | None = None) -> T:
        if timeout is not None:
            self._refuse()
        return self._value

    get = result

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise IllegalStateError(
            "An AsyncResult only carries a value, for a plain get(). If you expected a real Future, the "
            "method was called on self and has already run: call it on context.business_object() instead."
        )

    cancel = cancelled = is_cancelled = done = is_done = running = _refuse
    exception = add_done_callback = __await__ = _refuse
