"""State that outlives a run: the globals, closures and class attributes that a program can reach.

A program that leaves these changed starts its second run from somewhere else than its first. We
keep a shallow copy of each, to notice that and to put things back.
"""

import array
import copy
import functools
import operator
import sys
import threading
from collections import OrderedDict, deque
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from sim.races.memory import BOUND, NOTHING, PLAIN, same_value
from sim.races.sites import is_users

_STATEFUL = {"threading", "queue", "concurrent", "collections", "types", "reference_impl"}
_CACHED = type(functools.cache(print))


class Leftovers:
    def __init__(self, program: object) -> None:
        self.live_threads: list[str] = []  # of its own, which were running before the program was
        self.implicit: list[FunctionType] = []  # properties and special methods, which no call names
        self.thread_local = False  # whether it can reach a `threading.local`
        self._slots: list[tuple[str, Callable[[], list[Any]], Callable[[list[Any]], object], list[Any]]] = []
        self._names: list[tuple[Any, str, Any]] = []  # most slots are of these two kinds, quick to check
        self._empty: list[dict[Any, Any]] = []
        self._others = self._slots[:]
        self._seen: dict[object, object] = {}
        self._todo: list[tuple[str, Any]] = [("the program", program)]
        while self._todo:
            name, value = self._todo.pop()
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                self._visit(name, value)

    def changed(self) -> list[str]:
        if all(holder.get(key, NOTHING) is value for holder, key, value in self._names) and not any(
            self._empty
        ):
            return [name for name, read, _, saved in self._others if not _same(read(), saved)]
        return [name for name, read, _, saved in self._slots if not _same(read(), saved)]

    def holds(self, value: object) -> bool:
        return id(value) in self._seen

    def now(self) -> list[list[Any]]:
        return [read() for _, read, _, _ in self._slots]

    def restore(self, state: list[list[Any]] | None = None) -> None:
        """Go back to `state`, which `now` gave, or else to the beginning."""
        for (_, read, write, _), saved in zip(self._slots, state or [s[3] for s in self._slots], strict=True):
            if not _same(read(), saved):
                write(saved)

    def _keep(
        self,
        name: str,
        read: Callable[[], list[Any]],
        write: Callable[[list[Any]], object],
        quick: bool = False,
    ) -> None:
        saved = read()
        self._slots.append((name, read, write, saved))
        self._others += [] if quick else self._slots[-1:]
        self._follow(name, saved)

    def _follow(self, name: str, values: Any) -> None:
        self._todo += [(name, value) for value in values if type(value) not in PLAIN]

    def _keep_name(self, name: str, holder: Any, key: str) -> None:
        """`holder` is a module's dictionary or a class."""
        if (id(holder), key) in self._seen:
            return
        self._seen[id(holder), key] = holder
        is_class = isinstance(holder, type)

        def write(saved: list[Any]) -> None:
            if saved[0] is NOTHING:
                (delattr if is_class else operator.delitem)(holder, key)
            else:
                (setattr if is_class else operator.setitem)(holder, key, saved[0])

        names = vars(holder) if is_class else holder
        self._names.append((names, key, names.get(key, NOTHING)))
        self._keep(name, lambda: [names.get(key, NOTHING)], write, quick=True)

    def _keep_new_names(self, holder: Any) -> None:
        """A run may give a class or a module an attribute that it did not have."""

        def write(saved: list[Any]) -> None:
            for key in set(_public(holder)).difference(saved):
                delattr(holder, key)

        self._keep(holder.__name__, lambda: _public(holder), write)

    def _keep_attribute(self, name: str, holder: Any, descriptor: Any) -> None:
        """A slot, or the contents of a closure's cell."""

        def read() -> list[Any]:
            try:
                return [descriptor.__get__(holder)]
            except (AttributeError, ValueError):
                return [NOTHING]

        self._keep(
            name,
            read,
            lambda s: descriptor.__delete__(holder) if s[0] is NOTHING else descriptor.__set__(holder, s[0]),
        )

    def _keep_array(self, name: str, numbers: Any) -> None:
        """One of `array` or of NumPy."""
        copies: dict[bytes, Any] = {}

        def read() -> list[Any]:
            if (content := numbers.tobytes()) not in copies:
                copies[content] = copy.copy(numbers)
            return [content]

        whole = slice(None) if type(numbers) is array.array else ...
        self._keep(name, read, lambda saved: operator.setitem(numbers, whole, copies[saved[0]]))

    def _visit(self, name: str, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            if is_users(value.__code__.co_filename):
                self._visit_function(value)
            self._follow(name, [vars(value).get("__wrapped__")])
        elif kind is MethodType:
            self._follow(name, (value.__self__, value.__func__))
        elif kind in BOUND:
            self._follow(name, [value.__self__])
        elif kind is functools.partial:
            self._follow(name, (value.func, *value.args, *value.keywords.values()))
        elif kind in (staticmethod, classmethod, property):
            self._follow(name, (value.fget, value.fset) if kind is property else (value.__func__,))
        elif kind is _CACHED:
            self._follow(name, [value.__wrapped__])
            self._keep(name, lambda: [value.cache_info().currsize], lambda _: value.cache_clear())
        elif issubclass(kind, ModuleType):
            if _is_users_module(value):
                self._keep_new_names(value)
                for key in _public(value):
                    self._keep_name(key, vars(value), key)
        elif issubclass(kind, type):
            if _is_users_module(sys.modules.get(value.__module__)):
                self._follow(name, (kind, *value.__bases__))
                self._keep_new_names(value)
                for key in list(vars(value)):
                    self._keep_name(f"{value.__name__}.{key}", value, key)
                self.implicit += _implicit(value)
        else:
            self._visit_data(name, value)

    def _visit_function(self, function: FunctionType) -> None:
        for key in _names(function.__code__):
            self._keep_name(key, function.__globals__, key)
            if (module := sys.modules.get(key)) and key != "__main__":  # it may be imported on the spot
                self._follow(key, [module])
        for key, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self._keep_attribute(key, cell, vars(CellType)["cell_contents"])
        self._follow(function.__name__, (function.__defaults__, function.__kwdefaults__, vars(function)))

    def _visit_data(self, name: str, value: Any) -> None:
        kind = type(value)
        base: Any = next(
            (b for b in (OrderedDict, dict, list, set, deque, bytearray) if issubclass(kind, b)), None
        )
        if base:
            empty = kind is dict and not value
            self._empty += [value] * empty
            self._keep(name, lambda: _contents(base, value), lambda saved: _refill(base, value, saved), empty)
        elif issubclass(kind, tuple | frozenset):
            self._follow(name, value)
        elif kind is array.array or kind.__name__ == "ndarray":
            self._keep_array(name, value)
        self.thread_local |= issubclass(kind, threading.local)
        if issubclass(kind, threading.Thread) and value.is_alive():
            self.live_threads.append(value.name)
        elif kind.__module__.partition(".")[0] in _STATEFUL or _is_users_module(
            sys.modules.get(kind.__module__)
        ):
            self._follow(name, (kind, getattr(value, "__dict__", None) if kind.__dictoffset__ else None))
            for slot in (
                slot for cls in kind.__mro__ if "__slots__" in vars(cls) for slot in vars(cls).values()
            ):
                if type(slot) is MemberDescriptorType:
                    self._keep_attribute(name, value, slot)


def _is_users_module(module: ModuleType | None) -> bool:
    """A module that was run without being imported, as a notebook's or a test's may be, is not listed."""
    if module is None or module.__name__ == "__main__":
        return True
    file = vars(module).get("__file__")
    return is_users(file) if file else vars(module).get("__spec__") is None


def _implicit(cls: type) -> list[FunctionType]:
    found = [member for key, member in vars(cls).items() if key.endswith("__")]
    for member in vars(cls).values():
        found += (member.fget, member.fset) if type(member) is property else ()
    return [function for function in found if type(function) is FunctionType]


def _public(holder: Any) -> list[str]:
    return [key for key in vars(holder) if not key.endswith("__")]


def _names(code: CodeType) -> set[str]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)


def _contents(base: Any, container: Any) -> list[Any]:
    return (
        [*base.keys(container), *base.values(container)]
        if issubclass(base, dict)
        else list(base.__iter__(container))
    )


def _refill(base: Any, container: Any, saved: list[Any]) -> None:
    base.clear(container)
    if issubclass(base, dict):
        base.update(container, zip(saved[: len(saved) // 2], saved[len(saved) // 2 :], strict=True))
    else:
        (base.update if base is set else base.extend)(container, saved)


def _same(now: list[Any], saved: list[Any]) -> bool:
    return len(now) == len(saved) and (all(map(operator.is_, now, saved)) or all(map(same_value, now, saved)))
