"""The decorators that a bean's author writes.

None of them wraps anything: each leaves a note on the class or function and returns it unchanged. All
behaviour comes from the container, which reads the notes at deployment. That is why a call on `self`,
which bypasses the container, is an ordinary call whatever its marks say.
"""

import inspect
from collections.abc import Callable
from typing import Any, Literal, TypeVar, overload

from reference_impl.errors import DeploymentError, IllegalStateError

C = TypeVar("C", bound=type)
T = TypeVar("T", bound=Callable[..., Any])  # a method, or a class for all the methods it declares

Kind = Literal["stateless", "singleton", "stateful", "message-driven"]
Attribute = Literal["REQUIRED", "REQUIRES_NEW", "SUPPORTS", "NOT_SUPPORTED", "MANDATORY", "NEVER"]
LockType = Literal["READ", "WRITE"]
FOR_EVER = -1
NO_DEFAULT: Any = object()


def marks_of(target: object) -> dict[str, Any]:
    """The notes on this very class or function; a class does not inherit those of its bases."""
    marks: dict[str, Any] = getattr(target, "__dict__", {}).get("__marks__", {})
    return marks


def _mark(target: T, **marks: object) -> T:
    if not callable(target) and not isinstance(target, classmethod):
        raise DeploymentError(
            f"@{next(iter(marks))} goes on a method or a class, not on {target!r}. "
            "Write it without arguments, directly above a plain `def` or `class`."
        )
    if inspect.isclass(target) and marks.keys() & {"post_construct", "pre_destroy", "remove"}:
        raise DeploymentError(f"@{next(iter(marks))} goes on one method, not on all of {target.__name__}.")
    setattr(target, "__marks__", {**marks_of(target), **marks})  # noqa: B010
    return target


def _bean(cls: C | None, kind: Kind, name: str | None, **options: object) -> C | Callable[[C], C]:
    def declare(cls: C) -> C:
        if not inspect.isclass(cls):
            raise DeploymentError(f"@{kind} goes on a class, not on {cls!r}. A bean's name is name='...'.")
        if "kind" in marks_of(cls):
            raise DeploymentError(f"{cls.__name__} is both {kind} and {marks_of(cls)['kind']}. Choose one.")
        return _mark(cls, kind=kind, name=name or cls.__name__, options=options)

    return declare if cls is None else declare(cls)


def _with_value(decorator: str, example: str, value: object) -> Callable[[T], T]:
    if callable(value):
        raise DeploymentError(
            f"{getattr(value, '__qualname__', value)}: @{decorator} needs a value, as in "
            f"@{decorator}({example})."
        )
    return lambda target: _mark(target, **{decorator: value})


@overload
def stateless(cls: C, /) -> C: ...
@overload
def stateless(*, name: str | None = None) -> Callable[[C], C]: ...
def stateless(cls: C | None = None, /, *, name: str | None = None) -> C | Callable[[C], C]:
    """A pooled bean: each call borrows an instance that no other thread is in."""
    return _bean(cls, "stateless", name)


@overload
def stateful(cls: C, /) -> C: ...
@overload
def stateful(*, name: str | None = None) -> Callable[[C], C]: ...
def stateful(cls: C | None = None, /, *, name: str | None = None) -> C | Callable[[C], C]:
    """A bean with an instance for each look-up. Calls on one instance take turns."""
    return _bean(cls, "stateful", name)


@overload
def singleton(cls: C, /) -> C: ...
@overload
def singleton(
    *, name: str | None = None, startup: bool = False, bean_managed: bool = False
) -> Callable[[C], C]: ...
def singleton(
    cls: C | None = None, /, *, name: str | None = None, startup: bool = False, bean_managed: bool = False
) -> C | Callable[[C], C]:
    """A bean with one instance, behind a read-write lock unless it is `bean_managed`.

    It is made at the first call, or with `startup=True` at deployment.
    """
    return _bean(cls, "singleton", name, startup=startup, bean_managed=bean_managed)


@overload
def message_driven(destination: C, /) -> C: ...
@overload
def message_driven(
    destination: str | None = None,
    *,
    name: str | None = None,
    factory: str | None = None,
    listeners: int | None = None,
    max_deliveries: int | None = None,
    redelivery_delay: float | None = None,
) -> Callable[[C], C]: ...
def message_driven(
    destination: C | str | None = None,
    *,
    name: str | None = None,
    factory: str | None = None,
    listeners: int | None = None,
    max_deliveries: int | None = None,
    redelivery_delay: float | None = None,
) -> C | Callable[[C], C]:
    """A pooled bean whose `on_message` gets each message of a queue. None means the container's value."""
    cls, queue = (None, destination) if isinstance(destination, str) else (destination, None)
    limits = {"listeners": listeners, "max_deliveries": max_deliveries, "redelivery_delay": redelivery_delay}
    return _bean(cls, "message-driven", name, destination=queue, factory=factory, **limits)


def asynchronous(target: T) -> T:
    """Run on the container's pool. The method returns `Future[...]`, or `None` for fire and forget."""
    return _mark(target, asynchronous=True)


def remote(target: T) -> T:
    """Offer this to remote clients too, who pass copies of arguments and get copies of results."""
    return _mark(target, remote=True)


def transaction(attribute: Attribute) -> Callable[[T], T]:
    """Say which transaction a method runs in. Without this mark it is "REQUIRED"."""
    return _with_value("transaction", '"REQUIRES_NEW"', attribute)


def lock(kind: LockType) -> Callable[[T], T]:
    """Say which lock a singleton's method takes. Without this mark it is "WRITE"."""
    return _with_value("lock", '"READ"', kind)


def access_timeout(seconds: float) -> Callable[[T], T]:
    """Limit the wait for a busy singleton or stateful bean: 0 does not wait, -1 waits for ever."""
    return _with_value("access_timeout", "5", seconds)


def raises(*exceptions: type[Exception]) -> Callable[[T], T]:
    """Declare a method's application exceptions, as Java's `throws` does."""
    for exception in exceptions:
        if not (isinstance(exception, type) and issubclass(exception, Exception)):
            raise DeploymentError(
                f"@raises takes exception classes, as in @raises(KeyError), not {exception!r}."
            )
    return lambda target: _mark(target, raises=marks_of(target).get("raises", ()) + exceptions)


def post_construct(method: T) -> T:
    """Call this on each new instance, once its resources are injected."""
    return _mark(method, post_construct=True)


def pre_destroy(method: T) -> T:
    """Call this before an instance is let go, unless a system exception ended it."""
    return _mark(method, pre_destroy=True)


def remove(method: T) -> T:
    """End a stateful bean's session once this method has run."""
    return _mark(method, remove=True)


class Injection:
    """Stands in the class for a resource. The container hides it by setting the instance's attribute."""

    def __init__(self, name: str | None, default: object) -> None:
        self.name = name
        self.default = default

    def __get__(self, instance: object, owner: type) -> "Injection":
        if instance is None:
            return self
        raise IllegalStateError(
            f"This {owner.__name__} has no resources yet: the container injects them after __init__, and "
            "only into its own instances. Use them from @post_construct on, and call "
            f"container.lookup({owner.__name__})."
        )


def resource(name: str | None = None, *, default: object = NO_DEFAULT) -> Any:
    """Ask for injection. The annotation says what: SessionContext, Database, Queue, another bean...

    Anything else is taken by name from `Container(resources={...})`, or failing that is `default`.
    """
    if not isinstance(name, str | None):
        raise DeploymentError(f"resource() takes a name, not {name!r}. The type goes in the annotation.")
    return Injection(name, default)
