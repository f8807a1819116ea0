"""Memory accesses in words, taken down as they happen in a run that is to be shown."""

import itertools
import operator
import sys
from collections import deque
from types import CellType, FunctionType
from typing import Any

from sim.races.memory import ASSIGN, CONSTANT, FILES, GET, NOTHING, PLAIN, Touches, writes
from sim.races.sites import Place, Site, place
from sim.races.tasks import Task

_ITEMS = 6  # of a container, at most


def brief(value: Any, depth: int = 2) -> str:
    """A short repr that runs none of the program's code, and holds no address."""
    kind = type(value)
    if kind in PLAIN or kind is range:
        text = "a huge number" if kind is int and value.bit_length() > 200 else repr(value)
        return text if len(text) <= 40 else text[:37] + "..."
    if issubclass(kind, float):
        return f"{value:g}"
    if kind is slice:
        return ":".join("" if end is None else brief(end) for end in (value.start, value.stop))
    if kind is FunctionType or issubclass(kind, type):
        return str(value.__name__)
    for base, brackets in ((dict, "{}"), (list, "[]"), (deque, "[]"), (set, "{}"), (tuple, "()")):
        if issubclass(kind, base):
            builtin: Any = base
            if not depth:
                return "...".join(brackets)
            items = list(
                itertools.islice(dict.items(value) if base is dict else builtin.__iter__(value), _ITEMS)
            )
            parts = [
                ": ".join(brief(part, depth - 1) for part in (item if base is dict else (item,)))
                for item in items
            ]
            parts += ["..."] * (builtin.__len__(value) > _ITEMS)
            return "set()" if base is set and not parts else ", ".join(parts).join(brackets)
    return f"<{kind.__name__}>"


def current_value(touches: Touches) -> Any:
    """What the variable or attribute that `touches` name holds now, or NOTHING."""
    for owner, key, _ in touches:
        if type(owner) is CellType:
            try:
                return owner.cell_contents
            except ValueError:
                return NOTHING
        holder = (
            owner if issubclass(type(owner), dict) else vars(owner) if issubclass(type(owner), type) else {}
        )
        if key in holder:
            return holder[key]
        if type(slot := getattr(type(owner), str(key), None)).__name__ == "member_descriptor" and slot:
            return getattr(owner, key, NOTHING)
    return NOTHING


class Entry:
    """One access."""

    def __init__(self, run: Any, task: Task, site: Site, touches: Touches) -> None:
        self.names = run.names
        self.task, self.site, self.touches = task, site, touches
        self.at: int = run.count - 1
        self.step = task.step
        self.writes = writes(touches)
        self.place = Place(site.file, site.line, True) if site.user else place(sys._getframe())
        self.subject = site.label if site.user or site.span else ""  # what the program calls it
        self.whole = touches[0][2] not in (GET, ASSIGN)  # it concerns a container, not a variable
        self.value = ""
        self.text = ""

    def describe(self, value: Any = NOTHING) -> None:
        value = current_value(self.touches) if value is NOTHING else value
        self.value = "nothing" if value is NOTHING else brief(value)
        self.text = (
            f"writes {self.subject} = {self.value}" if self.writes else f"reads {self.subject} → {self.value}"
        )
        if self.site.user and type(value) not in CONSTANT:
            self.names.setdefault(id(value), (self.subject, value))

    def describe_call(self, action: Any, arguments: tuple[Any, ...], result: Any = NOTHING) -> None:
        """Called before C code runs, in case it raises, and again with its result."""
        label, self.whole = self.site.label, True
        self.value = "" if result is NOTHING or (result is None and self.writes) else brief(result)
        outcome = self.value and f" → {self.value}"
        if action in (operator.getitem, operator.setitem, operator.delitem):
            self.subject = f"{label}[{brief(arguments[1])}]"
            if self.site.user and type(result) not in CONSTANT:
                self.names[id(result)] = (self.subject, result)
            if action is operator.setitem:
                self.value = brief(arguments[2])
                self.text = f"writes {self.subject} = {self.value}"
            else:
                self.text = f"{'reads' if action is operator.getitem else 'deletes'} {self.subject}{outcome}"
        elif action is operator.contains:
            self.subject = f"{brief(arguments[1])} in {label}"
            self.text = f"reads {self.subject}{outcome}"
        elif action is next and arguments[1:] and arguments[1] is NOTHING:
            self.text = f"takes from {label}{outcome or ' → no more'}"
        elif getattr(action, "__module__", "") == "_operator" or (action is tuple and label != "tuple"):
            self.text = f"{'changes' if self.writes else 'reads'} {label}{outcome}"
        else:
            if self.touches[0][0] is FILES and not label.endswith(("execute", "executemany")):
                arguments = ()  # paths, which may differ from run to run
            if result is NOTHING:
                named = (self.names[id(a)][0] if id(a) in self.names else brief(a) for a in arguments)
                self.subject = f"{label}({', '.join(named)})"
            self.text = self.subject + ("" if self.value.startswith("<") else outcome)

    def holder(self) -> tuple[str, Any] | None:
        """The name and the present value of what it touched, for a table of shared values."""
        owner = self.touches[0][0]
        if not self.whole:
            value = current_value(self.touches)
            return None if value is NOTHING else (self.subject, value)
        if not issubclass(type(owner), dict | list | set | deque):
            return None
        if id(owner) in self.names:
            return self.names[id(owner)][0], owner
        return self.site.label.rpartition(".")[0] or self.site.label, owner
