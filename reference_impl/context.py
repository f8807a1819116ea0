"""A bean's line to its container."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from reference_impl.calls import Call
from reference_impl.errors import IllegalStateError
from reference_impl.transactions import Transaction

if TYPE_CHECKING:
    from reference_impl.container import Container
    from reference_impl.instances import Instances

P = ParamSpec("P")
T = TypeVar("T")


class SessionContext:
    """Answers for the call that the asking thread is in, so one object serves every bean."""

    def __init__(self, container: "Container") -> None:
        self._container = container
        self._here = container.here

    @property
    def caller(self) -> str:
        """Who made the call: the name given to `container.caller(...)`, or "anonymous"."""
        self._here.require("SessionContext.caller")
        return self._here.caller

    def was_cancel_called(self) -> bool:
        """Whether `cancel(may_interrupt=True)` or `close(drain=False)` asks this call to stop."""
        call = self._here.require("SessionContext.was_cancel_called")
        if call.job is None or call.job.future is None:
            raise IllegalStateError(
                f"was_cancel_called() was asked in {call.method or 'a client'}, which nobody can cancel. It "
                "works in an @asynchronous method that returns a Future and was called through the "
                "container."
            )
        return call.job.cancel_called or self._container.pool.cancelling

    def set_rollback_only(self) -> None:
        """Undo this transaction when it ends. The method goes on, and its caller gets no error."""
        self._guaranteed_transaction("set_rollback_only").rollback_only = True

    def get_rollback_only(self) -> bool:
        return self._guaranteed_transaction("get_rollback_only").rollback_only

    def after_commit(self, action: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Make this call once the transaction has committed: the time to start a job that reads its rows.

        If the transaction is the caller's, this instance may serve someone else by then. So pass another
        bean's method and plain values, not a closure over `self`.
        """
        transaction = self._guaranteed_transaction("after_commit")
        if not callable(action):
            raise TypeError(
                f"after_commit got {action!r}, so the call has been made already. "
                "Write after_commit(bean.method, argument), not after_commit(bean.method(argument))."
            )
        transaction.after_commit(partial(action, *args, **kwargs))

    @overload
    def lookup(self, what: type[T], name: str | None = None) -> T: ...
    @overload
    def lookup(self, what: str) -> Any: ...
    def lookup(self, what: type | str, name: str | None = None) -> Any:
        """Find a resource or a bean: by class, by name, or as in `lookup(Queue, "jms/Reports")`."""
        bean = self._instances("lookup").bean.definition
        if isinstance(what, str):
            return self._container.naming.find(bean, None, what)
        return self._container.naming.find(bean, what, name)

    @overload
    def business_object(self) -> Any: ...
    @overload
    def business_object(self, cls: type[T]) -> T: ...
    def business_object(self, cls: type | None = None) -> Any:
        """This bean as clients see it. Unlike a call on `self`, a call on it goes through the container."""
        instances = self._instances("business_object")
        if cls is not None and not issubclass(instances.bean.definition.cls, cls):
            raise IllegalStateError(
                f"business_object({cls.__name__}) was asked in {instances.bean.definition.name}. "
                f"For another bean use lookup({cls.__name__})."
            )
        return instances.bean.proxy(instances)

    def _instances(self, service: str) -> "Instances":
        instances = self._here.require(f"SessionContext.{service}").instances
        if instances is None:
            raise IllegalStateError(f"SessionContext.{service} is for beans. A client uses container.lookup.")
        return instances

    def _guaranteed_transaction(self, service: str) -> Transaction:
        call: Call = self._here.require(f"SessionContext.{service}")
        # SUPPORTS is refused even when it has joined one: the method must work for every caller.
        if call.transaction is None or (call.method is not None and call.method.transaction == "SUPPORTS"):
            raise IllegalStateError(
                f"{service}() needs a transaction that is sure to be there, and {call.method or 'this call'} "
                "has none. Use it in a method that is REQUIRED, REQUIRES_NEW or MANDATORY."
            )
        return call.transaction
