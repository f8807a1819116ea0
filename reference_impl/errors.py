"""What the container raises, and how it tells a bean's expected exceptions from its faults.

An *application exception* is part of a method's contract ("no such account"): it reaches the caller as
it is, and the transaction commits. Every other exception is a *system exception*: it is logged, the
transaction is rolled back, the instance is thrown away, and the caller gets a `BeanError` from it.
"""

import logging
from collections.abc import Callable
from typing import NamedTuple, TypeVar, overload

log = logging.getLogger("reference_impl")

E = TypeVar("E", bound=type[Exception])


class DeploymentError(ValueError):
    """A bean's definition or a container's setting is wrong."""


class BeanError(Exception):
    """A call failed in the bean or in the container (Java's EJBException). See `__cause__`."""


class RejectedError(BeanError):
    """The container did not take the call, so the method never ran."""


class NoSuchBeanError(BeanError):
    """The bean is not deployed, could not start, or its session has ended."""


class TransactionRequiredError(BeanError):
    """A MANDATORY method was called without a transaction."""


class TransactionRolledBackError(BeanError):
    """The bean failed inside its caller's transaction, which can now only roll back."""


class ConcurrentAccessError(BeanError):
    """The instance is busy, and the method does not wait."""


class ConcurrentAccessTimeoutError(ConcurrentAccessError):
    """The instance stayed busy for the whole access timeout."""


class IllegalLoopbackError(ConcurrentAccessError):
    """A call came back to an instance that its own thread holds, and would wait for itself."""


class DeadlockError(ConcurrentAccessError):
    """The holder of the store's write lock waited for a thread that was waiting for that lock."""


class ExecutionError(Exception):
    """From `Future.get`: the asynchronous method failed. `__cause__` is what it failed with."""


class IllegalStateError(RuntimeError):
    """The operation makes no sense at this point, such as a rollback with no transaction."""


class UnmanagedThreadError(RuntimeError):
    """A thread that the container does not manage asked for one of its services."""


class NameNotFoundError(LookupError):
    """A look-up found no resource and no bean."""


class ApplicationMark(NamedTuple):
    rollback: bool
    inherited: bool


@overload
def application_exception(cls: E, /) -> E: ...
@overload
def application_exception(*, rollback: bool = False, inherited: bool = True) -> Callable[[E], E]: ...
def application_exception(
    cls: E | None = None, /, *, rollback: bool = False, inherited: bool = True
) -> E | Callable[[E], E]:
    """Make an exception class part of every bean's contract. `rollback=True` also undoes the work."""

    def mark(cls: E) -> E:
        if not (isinstance(cls, type) and issubclass(cls, Exception)):
            raise DeploymentError(
                f"@application_exception marks an exception class, not {cls!r}. "
                "To declare what one method raises, use @raises(SomeError)."
            )
        setattr(cls, "__application__", ApplicationMark(rollback, inherited))  # noqa: B010
        return cls

    return mark if cls is None else mark(cls)


def application_mark(error: BaseException, declared: tuple[type[Exception], ...]) -> ApplicationMark | None:
    """How to treat an application exception, or None for a system exception. The nearest mark decides."""
    for cls in type(error).__mro__:
        mark: ApplicationMark | None = vars(cls).get("__application__")
        if mark is not None:
            if mark.inherited or cls is type(error):
                return mark
            break
    return ApplicationMark(rollback=False, inherited=True) if isinstance(error, declared) else None


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
