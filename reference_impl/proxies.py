"""What `lookup` returns. A client never holds an instance, only this stand-in with the same methods."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from reference_impl.definitions import Method
from reference_impl.errors import BeanError, summary
from reference_impl.futures import Future
from reference_impl.instances import Instances
from reference_impl.jobs import Job, Shared


class Proxy(Shared):
    def __init__(self, instances: Instances, remote: bool) -> None:
        definition = instances.bean.definition
        methods = [method for method in definition.methods.values() if method.remote or not remote]
        vars(self)["_title"] = f"{'remote' if remote else 'local'} view of {definition.name}"
        for method in methods:
            vars(self)[method.name] = _entry(instances, method, remote)

    def __repr__(self) -> str:
        return f"<{self._title}>"

    def __getattr__(self, name: str) -> NoReturn:
        offered = ", ".join(name for name in vars(self) if name != "_title") or "none"
        raise AttributeError(
            f"The {self._title} has no {name!r}. Clients reach a bean only through its public methods "
            f"(remote clients, through those marked @remote): {offered}."
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(
            f"The {self._title} has no fields to set. Give the bean a method that sets {name!r}."
        )


def _entry(instances: Instances, method: Method, remote: bool) -> Callable[..., Any]:
    """The function that a client calls in place of one method."""
    bean = instances.bean
    here, pool, door = bean.container.here, bean.container.pool, bean.container.door
    counts = _positional_counts(method.signature)
    returns_future = method.returns_future

    def run(job: Job) -> Any:
        here.caller, here.client = job.caller, job.record.client
        returned = bean.invoke(instances, method, job.args, job.kwargs, job)
        if not returns_future:
            return None
        value = returned.result()  # the bean's Future only carries the value to the client's
        return _copy(value, method) if remote else value

    @functools.wraps(method.function)
    def enter(*args: Any, **kwargs: Any) -> Any:
        outer = here.call
        if kwargs or len(args) not in counts:
            _check_arguments(method, args, kwargs)
        if outer is not None and outer.instance is not None:
            _refuse_self(outer.instance, method, args, kwargs)
        if remote:
            args, kwargs = _copy((args, kwargs), method)
        try:
            if method.asynchronous:
                job = Job(run, method, args, kwargs, here.caller)
                future: Future[Any] | None = Future(job, pool) if returns_future else None
                job.future = future
                pool.submit(job, outer is not None)
                return future
            if outer is not None:
                result = bean.invoke(instances, method, args, kwargs)
            else:
                with door:
                    result = bean.invoke(instances, method, args, kwargs)
        except KeyboardInterrupt:
            instances.give_up(outer)
            if outer is None:
                bean.container.recover()
            raise
        return _copy(result, method) if remote else result

    parameters = list(method.signature.parameters.values())[1:]
    vars(enter)["__signature__"] = method.signature.replace(parameters=parameters)  # for help(): no self
    return enter


def _positional_counts(signature: inspect.Signature) -> range:
    """How many plain arguments are surely right. This spares most calls the slow `Signature.bind`."""
    least = most = 0
    for parameter in list(signature.parameters.values())[1:]:
        required = parameter.default is parameter.empty
        if parameter.kind is parameter.VAR_POSITIONAL:
            most = sys.maxsize
        elif parameter.kind is parameter.KEYWORD_ONLY and required:
            return range(0)
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            least, most = least + required, most + 1
    return range(least, most + 1)


def _check_arguments(method: Method, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """A wrong call is the caller's mistake: tell it now, not through a Future or a log."""
    try:
        method.signature.bind(None, *args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{method}(): {error}") from None


def _refuse_self(instance: object, method: Method, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if any(argument is instance for argument in (*args, *kwargs.values())):
        raise TypeError(
            f"{type(instance).__name__} passed self to {method}, which would let it in past the container. "
            "Pass context.business_object() instead."
        )


def _copy(value: Any, method: Method) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception as error:
        raise BeanError(
            f"A remote call of {method} copies its arguments and its result, and that failed with "
            f"{summary(error)}. Pass plain data, or use the local view."
        ) from error
