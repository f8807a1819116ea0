"""The methods that a remote client may call, and how the JSON of a request becomes their arguments."""

import inspect
from codecs import BOM_UTF8
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import from_json
from starlette.exceptions import HTTPException

from reference_impl.container import Container
from reference_impl.definitions import Method
from reference_impl.errors import DeploymentError, application_mark, summary


class Endpoint:
    def __init__(self, method: Method, function: Callable[..., Any]) -> None:
        self.method, self.function = method, function
        self.path = f"/{method.bean}/{method.name}"
        self.signature = inspect.signature(function)
        self._checks = {name: _check(method, it) for name, it in self.signature.parameters.items()}

    def describe(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "parameters": list(self.signature.parameters),
            "asynchronous": self.method.asynchronous,
        }

    def call(self, body: bytes) -> Any:
        """An object gives the arguments by name, an array by position, and an empty body none."""
        try:
            given = from_json(body.removeprefix(BOM_UTF8), allow_inf_nan=False) if body.strip() else {}
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON: {error}. {self._usage}") from None
        if not isinstance(given, dict | list):
            raise HTTPException(400, f"The body is a single value. {self._usage}")
        try:
            bound = self.signature.bind(**given) if isinstance(given, dict) else self.signature.bind(*given)
        except TypeError as error:
            raise HTTPException(400, f"{self.method}: {str(error)[:200]}. {self._usage}") from None
        for name, value in bound.arguments.items():
            try:
                bound.arguments[name] = self._checks[name].validate_python(value)
            except ValidationError as error:
                first = error.errors()[0]
                where = ".".join(map(str, [name, *first["loc"]]))[:200]
                raise HTTPException(400, f"{self.method}: {where}: {first['msg']}.") from None
        return self.function(*bound.args, **bound.kwargs)

    def is_declared(self, error: BaseException) -> bool:
        """Only an application exception is meant for the client. Any other may hold the server's secrets."""
        return application_mark(error, self.method.raises) is not None

    @property
    def _usage(self) -> str:
        example = ", ".join(f'"{name}": ...' for name in self.signature.parameters)
        return f"Send the arguments as {{{example}}}."


def endpoints_of(container: Container) -> dict[str, Endpoint]:
    """By path. Nothing else can be reached, so a client's text never picks an attribute."""
    endpoints = []
    for name, bean in container.beans.items():
        methods = [method for method in bean.definition.methods.values() if method.remote]
        if methods and bean.definition.kind == "stateful":
            raise DeploymentError(
                f"{name} is stateful, and the HTTP view has no sessions. Make it stateless or a singleton, "
                "or remove @remote."
            )
        endpoints += [Endpoint(it, getattr(container.lookup(name, remote=True), it.name)) for it in methods]
    if not endpoints:
        raise DeploymentError("There is nothing to serve. Mark a bean or one of its methods with @remote.")
    return {endpoint.path: endpoint for endpoint in endpoints}


def _check(method: Method, parameter: inspect.Parameter) -> TypeAdapter[Any]:
    """What holds a value to the parameter's annotation."""
    kind: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    try:
        alone = SimpleNamespace(__annotations__={"it": kind})  # the return annotation need not resolve
        kind = get_type_hints(alone, inspect.unwrap(method.function).__globals__, include_extras=True)["it"]
        if parameter.kind is parameter.VAR_POSITIONAL:
            kind = tuple[kind, ...]
        elif parameter.kind is parameter.VAR_KEYWORD:
            kind = dict[str, kind]
        return TypeAdapter(kind)
    except (NameError, PydanticUserError) as error:
        raise DeploymentError(
            f"{method} is @remote, but JSON cannot give its parameter {parameter.name} "
            f"({summary(error).split('. ')[0]}). Annotate it with a plain type or a dataclass."
        ) from None
