"""What the container knows about each thread: the call it is in, and on whose behalf.

This is all that "managed" means. The container sets these thread-local values around every call, and
each of its services reads them. A thread that a bean starts begins with none of them.
"""

import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from reference_impl.definitions import Method
from reference_impl.errors import UnmanagedThreadError
from reference_impl.store import Session, Store
from reference_impl.transactions import Transaction

if TYPE_CHECKING:
    from reference_impl.instances import Instances
    from reference_impl.jobs import Job

T = TypeVar("T")


class Call:
    """A business method, a lifecycle callback, or (with no method) a client's own transaction."""

    __slots__ = ("instance", "instances", "job", "method", "outer", "transaction")

    def __init__(
        self,
        outer: "Call | None",
        method: Method | None,
        instances: "Instances | None",
        job: "Job | None" = None,
    ) -> None:
        self.outer = outer  # the call that this thread was in before
        self.method = method
        self.instances = instances  # where its instance comes from
        self.job = job  # set if the call is asynchronous
        self.instance: object = None
        self.transaction: Transaction | None = None

    def enclosing(self) -> Iterator["Call"]:
        call = self.outer
        while call is not None:
            yield call
            call = call.outer

    def writing_session(self) -> Session | None:
        """The session by which this thread holds the store's write lock, if it does."""
        for call in (self, *self.enclosing()):
            if call.transaction is not None and call.transaction.holds_lock:
                return call.transaction.session
        return None


class ThreadState(threading.local):
    """One for each container. Every thread sees values of its own, starting from these."""

    call: Call | None = None
    caller = "anonymous"
    client: int | None = None  # its number in the job table, once it has one

    def require(self, service: str) -> Call:
        """The current call, without which `service` cannot work."""
        call = self.call
        if call is None:
            raise UnmanagedThreadError(
                f"{service} was used on thread {threading.current_thread().name!r}, which is not in a call "
                "that the container manages, so it has no transaction, no caller and no bean to act for. A "
                "bean should not start threads: move the work to an @asynchronous method or a "
                "@message_driven bean. A client can use `with container.transaction():`."
            )
        return call

    def session(self, service: str) -> Session | None:
        """The current transaction's session, or None if the call runs without a transaction."""
        transaction = self.require(service).transaction
        return None if transaction is None else transaction.session

    def within(self, service: str, store: Store, work: Callable[[Session], T]) -> T:
        """Do `work` in the current transaction or, if the call has none, commit it by itself."""
        session = self.session(service)
        if session is not None:
            return work(session)
        with Session(store) as own:
            return work(own)


class Managed:
    """Manages this thread for a block that is no business method. Any exception rolls it back."""

    def __init__(self, here: ThreadState, call: Call, transaction: Transaction | None) -> None:
        self._here, self._call = here, call
        call.transaction = transaction

    def __enter__(self) -> None:
        self._here.call = self._call

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        transaction, self._call.transaction = self._call.transaction, None
        try:
            if transaction is not None:
                transaction.rollback_only |= error is not None
                transaction.complete()
        finally:
            self._here.call = self._call.outer
