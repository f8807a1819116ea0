"""Mistakes in a bean's definition, caught at deployment instead of at some later call."""

import inspect
from collections.abc import Iterator
from typing import get_args

from reference_impl.definitions import BeanDefinition, Method, signature_of
from reference_impl.errors import DeploymentError
from reference_impl.marks import FOR_EVER, Attribute, LockType

ATTRIBUTES = get_args(Attribute)
WITHOUT_A_CALLER = ("REQUIRED", "REQUIRES_NEW", "NOT_SUPPORTED")  # no caller's transaction can reach these


def check(bean: BeanDefinition) -> None:
    """Raise one error that lists all of this bean's mistakes."""
    mistakes = [f"{bean.name} {mistake}" for mistake in _of_class(bean)]
    for method in bean.methods.values():
        found = [*_of_function(method), *_of_locking(bean, method), *_of_business_method(bean, method)]
        mistakes += [f"{method} {mistake}" for mistake in found]
    for callbacks in bean.callbacks.values():
        for method in callbacks:
            mistakes += [f"{method} {mistake}" for mistake in [*_of_function(method), *_of_callback(method)]]
    if mistakes:
        raise DeploymentError("\n".join(mistakes))


def is_access_timeout(value: object) -> bool:
    return isinstance(value, int | float) and (value >= 0 or value == FOR_EVER)


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True


def _of_class(bean: BeanDefinition) -> Iterator[str]:
    constructor = inspect.getattr_static(bean.cls, "__init__")
    if inspect.isfunction(constructor) and not _accepts(signature_of(constructor), 1):
        yield "needs arguments for __init__, but the container passes none. Inject them with resource()."
    if bean.references and not bean.cls.__dictoffset__:
        yield "has __slots__, which leave no room for injected resources. Remove them."
    if inspect.isabstract(bean.cls):
        yield "is abstract, so the container cannot make an instance. Implement its abstract methods."
    if bean.kind == "message-driven" and not bean.options["destination"]:
        yield 'has no queue to listen to. Write @message_driven("jms/Name"), or name one in a descriptor.'
    if bean.kind == "message-driven" and "on_message" not in bean.methods:
        yield "has nothing to deliver messages to. Add `def on_message(self, message: Message) -> None`."


def _of_function(method: Method) -> Iterator[str]:
    function = method.function
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        yield "is `async def`, so its body would run outside the container. Use `def` with @asynchronous."
    if inspect.isgeneratorfunction(function):
        yield "is a generator, so its body would run after its transaction has ended. Return a list."
    if not method.signature.parameters:
        yield "takes no self. Add it."
    if method.transaction not in ATTRIBUTES:
        yield f"has the transaction attribute {method.transaction!r}. Use one of {', '.join(ATTRIBUTES)}."


def _of_callback(method: Method) -> Iterator[str]:
    if method.signature.parameters and not _accepts(method.signature, 1):
        yield "is a lifecycle callback, which gets no arguments. Let it take only self."
    yield from _of_callerless(method, "a lifecycle callback")


def _of_callerless(method: Method, what: str) -> Iterator[str]:
    if method.transaction in ATTRIBUTES and method.transaction not in WITHOUT_A_CALLER:
        yield (
            f"is {method.transaction}, but no caller's transaction ever enters {what}. "
            f"Use one of {', '.join(WITHOUT_A_CALLER)}."
        )


def _of_locking(bean: BeanDefinition, method: Method) -> Iterator[str]:
    has_read_write_lock = bean.kind == "singleton" and not bean.options["bean_managed"]
    what = "bean-managed" if bean.options.get("bean_managed") else bean.kind
    if method.lock is not None:
        if not has_read_write_lock:
            yield f"has @lock, but the bean is {what}. Remove it, or make the bean a plain @singleton."
        elif method.lock not in get_args(LockType):
            yield f"has the lock {method.lock!r}. Use READ or WRITE."
    if method.access_timeout is not None:
        if not has_read_write_lock and bean.kind != "stateful":
            yield f"has @access_timeout, but the bean is {what}, so no call waits for it. Remove the mark."
        elif not is_access_timeout(method.access_timeout):
            yield (
                f"has the access timeout {method.access_timeout!r}. Give seconds, 0 (no wait) or -1 (for "
                "ever)."
            )


def _of_business_method(bean: BeanDefinition, method: Method) -> Iterator[str]:
    if method.remove and bean.kind != "stateful":
        yield f"has @remove, but a {bean.kind} bean has no session to end. Remove the mark, or use @stateful."
    if bean.kind == "message-driven":
        if not _accepts(method.signature, 2):
            yield "must take the message. Write `def on_message(self, message: Message) -> None`."
        if method.transaction not in ("REQUIRED", "NOT_SUPPORTED"):
            yield f"is {method.transaction}, but a listener has no caller. Use REQUIRED or NOT_SUPPORTED."
        if method.asynchronous or method.remote:
            yield "is called by its listener alone. Remove @asynchronous and @remote."
    elif method.asynchronous:
        if method.returns not in ("None", "Future"):
            found = f"returns {method.returns}" if method.returns else "has no return type"
            yield (
                f"is asynchronous and {found}. Write `-> Future[...]` and return AsyncResult(value), "
                "or `-> None` for fire and forget."
            )
        if method.returns == "None" and method.raises:
            yield (
                "is fire and forget, so nobody could catch what it @raises. Return a Future, or remove "
                "@raises."
            )
        yield from _of_callerless(method, "an asynchronous method")
