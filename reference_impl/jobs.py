"""One asynchronous call, from submission to its outcome."""

import threading
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from reference_impl.errors import BeanError, log, summary
from reference_impl.records import JobRecord

if TYPE_CHECKING:
    from reference_impl.futures import Future
    from reference_impl.spill import Spilled


class Shared:
    """A handle on something in the container. Remote calls and spilling pass it on, and never copy it."""

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __copy__(self) -> Self:
        return self


class Job:
    __slots__ = (
        "args",
        "caller",
        "cancel_called",
        "error",
        "future",
        "kwargs",
        "name",
        "record",
        "spilled",
        "task",
        "thread",
        "value",
        "with_caller",
    )
    record: JobRecord  # set when the job reaches the pool

    def __init__(
        self,
        task: Callable[["Job"], Any],
        name: object,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        caller: str,
    ) -> None:
        self.task = task
        self.name = name
        self.args = args
        self.kwargs = kwargs
        self.caller = caller
        self.future: Future[Any] | None = None  # None: fire and forget
        self.spilled: Spilled | None = None  # where the arguments are, while they are on disk
        self.with_caller = False  # counted by the pool, but not yet in its queue or with a worker
        self.cancel_called = False
        self.thread: int | None = None  # the one that runs it
        self.value: Any = None
        self.error: BaseException | None = None

    def run(self) -> None:
        """Never raises: whatever happens is kept for `announce`."""
        try:
            self.thread = threading.get_ident()
            if self.spilled is not None:
                self.args, self.kwargs = self.spilled.load()
            self.value = self.task(self)
        except BaseException as error:
            self.error = error
            _clear_frames(error)
        self.drop_arguments()

    def drop_arguments(self) -> None:
        self.args, self.kwargs = (), {}
        if self.spilled is not None:
            self.spilled.delete()
            self.spilled = None

    def announce(self) -> None:
        """Tell the client. This runs the Future's callbacks, so no lock may be held."""
        future, error = self.future, self.error
        self.future = None  # it points here, and a cycle would keep the result until the next collection
        if error is not None and not isinstance(error, Exception):  # such as SystemExit: not for the client
            cause, error = error, BeanError(f"{self.name} failed with {summary(error)}")
            error.__cause__ = cause
        if future is None:
            if error is not None:
                log.error("Fire-and-forget call of %s failed", self.name, exc_info=error)
        elif error is None:
            future.set_result(self.value)
        else:
            future.set_exception(error)

    def announce_cancelled(self) -> None:
        future, self.future = self.future, None
        self.drop_arguments()
        if future is not None:
            future.announce_cancelled()


def _clear_frames(error: BaseException) -> None:
    """A traceback keeps the local variables of every frame in it, and with them the job's arguments."""
    pending: list[BaseException | None] = [error]
    seen = set()
    while pending:
        link = pending.pop()
        if link is not None and id(link) not in seen:
            seen.add(id(link))
            traceback.clear_frames(link.__traceback__)
            pending += [link.__cause__, link.__context__]
            if isinstance(link, BaseExceptionGroup):
                pending += link.exceptions
