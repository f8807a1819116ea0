"""Reads a bean's class into plain data: its business methods, callbacks and references."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from reference_impl.errors import DeploymentError
from reference_impl.marks import Attribute, Injection, Kind, LockType, marks_of, resource

if sys.version_info >= (3, 14):  # annotations are lazy there, and may name what is not defined yet
    from annotationlib import Format

    _ANNOTATIONS: dict[str, Any] = {"format": Format.FORWARDREF}
    _SIGNATURE: dict[str, Any] = {"annotation_format": Format.FORWARDREF}
else:
    _ANNOTATIONS: dict[str, Any] = {}
    _SIGNATURE: dict[str, Any] = {}

Function = Callable[..., Any]
CALLBACKS = ("post_construct", "pre_destroy")


@dataclass
class Method:
    """A business method, with its own marks laid over those of the class that declares it."""

    bean: str
    name: str
    function: Function
    signature: inspect.Signature
    returns: str  # the head of its return annotation: "None", "Future", "int"; "" if it has none
    asynchronous: bool = False
    remote: bool = False
    transaction: Attribute = "REQUIRED"
    lock: LockType | None = None  # None: WRITE, where there is a lock
    access_timeout: float | None = None  # None: the container's
    raises: tuple[type[Exception], ...] = ()
    remove: bool = False

    def __str__(self) -> str:
        return f"{self.bean}.{self.name}"

    @property
    def returns_future(self) -> bool:
        return self.asynchronous and self.returns == "Future"


@dataclass
class Reference:
    """An attribute to inject."""

    attribute: str
    kind: object  # its annotation: a class, the name of one that could not be resolved, or None
    name: str | None  # the logical name, if one was given
    default: object


@dataclass
class BeanDefinition:
    """All that the container knows of a bean. Deployment descriptors may change it before deployment."""

    cls: type
    name: str
    kind: Kind
    options: dict[str, Any]  # the keywords of its decorator
    methods: dict[str, Method] = field(default_factory=dict)
    callbacks: dict[str, list[Method]] = field(default_factory=lambda: {event: [] for event in CALLBACKS})
    references: list[Reference] = field(default_factory=list)
    bindings: dict[str, str] = field(default_factory=dict)  # logical name -> global name
    declared: dict[str, str] = field(default_factory=dict)  # logical name -> "Queue", say, from a descriptor
    steady_pool_size: int = 0  # instances made at deployment
    max_pool_size: int | None = None  # idle instances kept

    def global_name(self, name: str) -> str:
        """What a descriptor binds this logical name to. A name that nothing binds is its own."""
        return self.bindings.get(logical_name(name), logical_name(name))


def logical_name(name: str) -> str:
    return name.removeprefix("java:comp/env/")


def define(cls: type) -> BeanDefinition:
    if not isinstance(cls, type):
        raise DeploymentError(
            f"A container takes bean classes, as in Container(Reports, Audit), not {cls!r}. "
            "It makes the instances itself."
        )
    marks = marks_of(cls)
    if "kind" not in marks:
        raise DeploymentError(
            f"{cls.__name__} is not a bean. Mark the class itself with @stateless, @singleton, @stateful "
            "or @message_driven; the mark is not inherited."
        )
    bean = BeanDefinition(cls, marks["name"], marks["kind"], dict(marks["options"]))
    # Bases come first, so that their callbacks run first and a subclass's member replaces theirs.
    members = {name: (owner, it) for owner in reversed(cls.__mro__[:-1]) for name, it in vars(owner).items()}
    for name, (owner, member) in members.items():
        if isinstance(member, Injection):
            bean.references.append(Reference(name, _annotation(owner, name), member.name, member.default))
        elif member is resource:
            raise DeploymentError(f"{bean.name}.{name} is the function resource. Call it: `= resource()`.")
        elif inspect.isfunction(member):
            _add_function(bean, name, owner, member)
        elif _is_marked(member):
            raise DeploymentError(
                f"{bean.name}.{name} is a {type(member).__name__}, so its marks would have no effect. "
                "Make it an ordinary method that takes self."
            )
    _refuse_forgotten_injections(bean)
    return bean


def signature_of(function: Function) -> inspect.Signature:
    return inspect.signature(function, **_SIGNATURE)


def _refuse_forgotten_injections(bean: BeanDefinition) -> None:
    if bean.callbacks["post_construct"] or inspect.isfunction(inspect.getattr_static(bean.cls, "__init__")):
        return  # it may set them itself
    for owner in bean.cls.__mro__[:-1]:
        for name, annotation in inspect.get_annotations(owner, **_ANNOTATIONS).items():
            if _head(annotation) in ("SessionContext", "Database") and not hasattr(bean.cls, name):
                raise DeploymentError(f"{bean.name}.{name} is only an annotation. Add `= resource()`.")


def _is_marked(member: object) -> bool:
    inner = (getattr(member, "__func__", None), getattr(member, "fget", None))
    return not isinstance(member, type) and any(marks_of(it) for it in (member, *inner))


def _add_function(bean: BeanDefinition, name: str, owner: type, function: Function) -> None:
    own = marks_of(function)
    events = [event for event in CALLBACKS if event in own]
    is_business = name == "on_message" if bean.kind == "message-driven" else not name.startswith("_")
    if events:
        if extra := sorted(own.keys() - {*CALLBACKS, "transaction"}):
            raise DeploymentError(
                f"{bean.name}.{name} is a @{events[0]} callback. Remove @{extra[0]} from it."
            )
        for event in events:
            bean.callbacks[event].append(_method(bean, name, function, own))
    elif is_business:
        bean.methods[name] = _method(bean, name, function, {**marks_of(owner), **own})
    elif own:
        raise DeploymentError(
            f"{bean.name}.{name} is marked @{next(iter(own))}, but only the bean itself can call it, and a "
            "call on self bypasses the container. Make it a public method of a session bean, or remove the "
            "mark."
        )


def _method(bean: BeanDefinition, name: str, function: Function, marks: Mapping[str, Any]) -> Method:
    signature = signature_of(function)
    settings = ("asynchronous", "remote", "transaction", "lock", "access_timeout", "raises", "remove")
    chosen = {setting: marks[setting] for setting in settings if setting in marks}
    for setting in chosen.keys() & {"transaction", "lock"}:
        chosen[setting] = str(chosen[setting]).upper().replace("-", "_")
    return Method(bean.name, name, function, signature, _head(signature.return_annotation), **chosen)


def _head(annotation: object) -> str:
    """The bare name: Future for `Future[int]`, `futures.Future` and the strings that spell them."""
    if annotation is inspect.Signature.empty:
        return ""
    text = _text(annotation) or getattr(annotation, "__name__", None) or str(annotation)
    generic = re.fullmatch(r"(?:\w+\.)*(\w+)(?:\[.*\])?", text.strip(), re.DOTALL)
    return generic[1] if generic else text


def _text(annotation: object) -> str | None:
    """The source of an annotation that has not been evaluated."""
    text = getattr(annotation, "__forward_arg__", annotation)
    return text.strip("'\"") if isinstance(text, str) else None


def _annotation(owner: type, attribute: str) -> object:
    annotation = inspect.get_annotations(owner, **_ANNOTATIONS).get(attribute)
    text = _text(annotation)
    if text is None:
        return annotation
    try:
        return eval(text, getattr(sys.modules.get(owner.__module__), "__dict__", {}))  # as typing does
    except (NameError, AttributeError):
        return _head(text)  # a class local to a function, or imported for the type checker alone
