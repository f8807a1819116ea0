"""What rewritten code calls. Each hook reports an access to the run, then does what Python would.

In a thread that is no task, and before the program has a second thread, it only does the latter.
"""

import operator
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from types import CellType, FunctionType, GeneratorType, ModuleType
from typing import Any

from sim.races import memory
from sim.races.calls import call, manage
from sim.races.instrumentation import perform
from sim.races.memory import CHANGE, CONSTANT, CONTAINERS, SCAN, Touches
from sim.races.sites import Site
from sim.races.spins import Loop
from sim.races.tasks import here

__all__ = ["Loop", "call", "manage"]

_ARITHMETIC = {
    **{"Add": "add", "Sub": "sub", "Mult": "mul", "MatMult": "matmul", "Div": "truediv", "Mod": "mod"},
    **{"FloorDiv": "floordiv", "Pow": "pow", "LShift": "lshift", "RShift": "rshift"},
    **{"BitOr": "or", "BitXor": "xor", "BitAnd": "and"},
}
_COMPARISONS = {"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    prefix + node: getattr(operator, f"__{prefix}{name}__")
    for node, name in _ARITHMETIC.items()
    for prefix in ("", "i")
} | {node: getattr(operator, name) for node, name in _COMPARISONS.items()}
variables = locals  # called by the rewritten code itself, so it gives that code's own
_MODELLED = (threading.Semaphore, threading.Event, threading.Condition, ThreadPoolExecutor)
_INSIDES = {"_value", "_flag", "_waiters", "_work_queue", "_threads", "_shutdown"}
_UNSET: Any = object()


def _observed() -> Any:
    task = here.task
    return task if task is not None and task.scheduler.observing else None


def _report(site: Site, footprint: Any, first: Any, second: Any, value: Any = _UNSET) -> Any:
    """Report an access that the caller makes next, with nothing in between."""
    task: Any = here.task
    if task is not None and task.scheduler.observing:
        entry = task.scheduler.access(task, site, footprint, first, second)
        if entry is not None:
            entry.describe() if value is _UNSET else entry.describe(value)
            return entry
    return None


def global_read(site: Site, name: str) -> None:
    _report(site, memory.read_variable, sys._getframe(1).f_globals, name)


def closure_read(site: Site, finder: Any) -> None:
    _report(site, memory.read_variable, finder.__closure__[0], None)


def global_variable(site: Site, name: str) -> "Variable":
    return Variable(site, sys._getframe(1).f_globals, name)


def closure_variable(site: Site, finder: Any) -> "Variable":
    return Variable(site, finder.__closure__[0], None)


class Variable:
    """A global or a closure's variable, as the target of an assignment: `variable[None] = value`."""

    __slots__ = ("name", "owner", "site")

    def __init__(self, site: Site, owner: Any, name: Any) -> None:
        self.site, self.owner, self.name = site, owner, name

    def __getitem__(self, _: None) -> Any:
        _report(self.site, memory.read_variable, self.owner, self.name)
        return self._value()

    def _value(self) -> Any:
        try:
            return self.owner.cell_contents if type(self.owner) is CellType else self.owner[self.name]
        except (KeyError, ValueError):
            raise NameError(f"name {self.name or self.site.label!r} is not defined") from None

    def __setitem__(self, _: None, value: Any) -> None:
        self.announce(value)
        if type(self.owner) is CellType:
            self.owner.cell_contents = value
        else:
            self.owner[self.name] = value

    def __delitem__(self, _: None) -> None:
        self.announce(None)
        self._value()
        if type(self.owner) is CellType:
            del self.owner.cell_contents
        else:
            del self.owner[self.name]

    def announce(self, value: Any) -> Any:
        _report(self.site, memory.write_variable, self.owner, self.name, value)
        return value

    def rebound(self) -> None:
        """An import, `except` or `case` has bound it already, so no thread can be let in before."""
        if task := _observed():
            task.scheduler.note(task, memory.write_variable(self.owner, self.name))


def attribute(site: Site, subject: Any, name: str) -> Any:
    task: Any = here.task
    if task is None or not task.scheduler.observing or type(subject) in memory.SEALED:
        return getattr(subject, name)
    if not site.user and (
        type(subject) is ModuleType or type(getattr(type(subject), name, None)) is FunctionType
    ):
        return getattr(subject, name)  # a library does not expect its functions to be swapped as it runs
    if site.user and name in _INSIDES and isinstance(subject, _MODELLED):
        task.scheduler.blind(
            f"reads {name} of a {type(subject).__name__}, which the explorer does not follow"
        )
    entry = task.scheduler.access(task, site, memory.read_attribute, subject, name)
    value = getattr(subject, name)
    if entry is not None:
        entry.describe(value)
    return value


class Attributes:
    """The attributes of `subject`, as targets of assignments."""

    __slots__ = ("site", "subject")

    def __init__(self, site: Site, subject: Any) -> None:
        self.site, self.subject = site, subject

    def __getitem__(self, name: str) -> Any:
        return attribute(self.site, self.subject, name)

    def __setitem__(self, name: str, value: Any) -> None:
        _report(self.site, memory.write_attribute, self.subject, name, value)
        setattr(self.subject, name, value)

    def __delitem__(self, name: str) -> None:
        _report(self.site, memory.write_attribute, self.subject, name, None)
        delattr(self.subject, name)


class Items:
    """The items of `subject`."""

    __slots__ = ("site", "subject")

    def __init__(self, site: Site, subject: Any) -> None:
        self.site, self.subject = site, subject

    def _apply(self, method: str, footprint: Any, action: Any, key: Any, *value: Any) -> Any:
        subject, task = self.subject, _observed()
        kind = type(subject)
        if task is None or kind is tuple or kind in CONSTANT:
            return action(subject, key, *value)
        if type(own := getattr(kind, method, None)) is FunctionType:
            return call(self.site, own)(subject, key, *value)
        return perform(task, self.site, footprint, subject, key, action, subject, key, *value)

    def __getitem__(self, key: Any) -> Any:
        return self._apply("__getitem__", memory.read_item, operator.getitem, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        def copying(subject: Any, key: Any) -> Touches:
            return memory.write_item(subject, key) + memory.reach((value,), SCAN, deep=True)

        keeps = type(key) is not slice and issubclass(type(self.subject), CONTAINERS)
        self._apply("__setitem__", memory.write_item if keeps else copying, operator.setitem, key, value)

    def __delitem__(self, key: Any) -> None:
        self._apply("__delitem__", memory.delete_item, operator.delitem, key)


class Updating:
    """The target of `x += y` and its like, which become `Updating(...)[key] += ("iAdd", y)`."""

    __slots__ = ("old", "site", "target")

    def __init__(self, site: Site, target: Any) -> None:
        self.site, self.target = site, target

    def __getitem__(self, key: Any) -> "Updating":
        self.old = self.target[key]
        return self

    def __iadd__(self, operand: tuple[str, Any]) -> Any:
        return operate(self.site, operand[0], self.old, operand[1])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.target[key] = value


def _in_place(left: Any, right: Any) -> Touches:
    return memory.reach((left,), CHANGE) + memory.reach((right,), SCAN)


def operate(site: Site, name: str, left: Any, right: Any) -> Any:
    if name in ("In", "NotIn"):
        task = type(right) not in CONSTANT and _observed()
        if not task:
            return (left in right) is (name == "In")
        found = perform(task, site, memory.membership, right, left, operator.contains, right, left)
        return found is (name == "In")
    action = _OPERATORS[name]
    if (type(left) in CONSTANT and type(right) in CONSTANT) or not (task := _observed()):
        return action(left, right)
    if name[0] == "i":
        return perform(task, site, _in_place, left, right, action, left, right)
    return perform(
        task, site, memory.scan, (left, right), name in _COMPARISONS or name == "Mod", action, left, right
    )


class Link:
    """An operand of a chain of comparisons, such as `0 <= i < len(items)`."""

    __slots__ = ("site", "value")

    def __init__(self, site: Site, value: Any) -> None:
        self.site, self.value = site, value

    def __contains__(self, other: "Link") -> Any:
        return operate(self.site, "In", other.value, self.value)


def _comparison(node: str) -> Callable[[Link, Link], Any]:
    return lambda left, right: operate(left.site, node, left.value, right.value)


for _node, _name in _COMPARISONS.items():
    setattr(Link, f"__{_name}__", _comparison(_node))


def tested(site: Site, value: Any) -> Any:
    if type(value) not in CONSTANT and _observed():
        _report(site, memory.size, value, None, value)
    return value


def scanned(site: Site, value: Any, deep: bool = False) -> Any:
    if type(value) not in CONSTANT and (deep or type(value) is not tuple):
        _report(site, memory.scan, (value,), deep, value)
    return value


def _everything(value: Any, _: None) -> Touches:
    return memory.reach((value,), SCAN, deep=True, objects=True)


def matched(site: Site, value: Any) -> Any:
    if type(value) not in CONSTANT:
        _report(site, _everything, value, None, value)
    return value


def spread(site: Site, value: Any, keywords: bool = False) -> Any:
    """`*value` or `**value`, copied at once, since Python may evaluate other arguments first."""
    if type(value) is tuple or not (task := _observed()):
        return value
    if keywords:
        return dict(scanned(site, value)) if type(value) is dict else scanned(site, value)
    return perform(task, site, memory.scan, (value,), False, tuple, value)


def iterate(site: Site, source: Any, unpacks: int = 0) -> Any:
    """`unpacks` is 1 if the loop takes each item apart, and 2 if it takes the parts apart too."""
    if here.task is None or type(source) in CONSTANT or (type(source) is tuple and not unpacks):
        return source
    if type(own := getattr(type(source), "__iter__", None)) is FunctionType:
        call(site, own)
    elif issubclass(type(source), (dict, *CONTAINERS[2:])) or type(source) in memory.VIEWS:
        _report(site, memory.size, source, None, source)  # its iterator remembers the size
    iterator = iter(source)
    return _items(
        site, iterator, site.private or (iterator is not source and type(own) is not FunctionType), unpacks
    )


def _advance(iterator: Any, private: bool) -> Touches:
    touches = memory.reach((iterator,), SCAN)
    return tuple(touch for touch in touches if touch[0] is not iterator) if private else touches


def _items(site: Site, iterator: Any, private: bool, unpacks: int) -> Iterator[Any]:
    while True:
        if task := _observed():
            item = perform(task, site, _advance, iterator, private, next, iterator, memory.NOTHING)
        else:
            item = next(iterator, memory.NOTHING)
        if item is memory.NOTHING:
            return
        yield scanned(site, item, unpacks > 1) if unpacks else item


def delegate(site: Site, source: Any) -> Any:
    """`yield from source`, which passes `send` and `throw` on to a generator."""
    return source if type(source) is GeneratorType or hasattr(type(source), "send") else iterate(site, source)


def failed(site: Site, *message: Any) -> AssertionError:
    """A failed `assert` counts even if something swallows the exception, as a future or a container may."""
    error = AssertionError(*message)
    if site.user and (task := here.task):
        task.scheduler.assertion_failed(task, site, error)
    return error


def forgive(site: Site) -> None:
    """The program catches AssertionError by name, so it expects one."""
    if task := here.task:
        task.scheduler.forgive(sys.exception())
