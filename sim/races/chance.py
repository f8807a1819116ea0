"""Clocks and random numbers. A search tries every schedule, not every value that these can give.

So a program may sleep for a random time, or print how long it took, but one that decides anything
on such a value cannot be proved safe.
"""

import datetime
import os
import random
import secrets
from collections.abc import Callable
from typing import Any

from sim.races import memory
from sim.races.sites import Site
from sim.races.tasks import here

CLOCK = "decides something on the time of day or the time that has passed, which a search does not vary"
RANDOM = "decides something on a random number, so it does not repeat itself. Seed it inside the function"
_NUMPY_SOURCES = ("default_rng", "RandomState")
_FIRST_ADDRESS = 1 << 60  # above any real one
_SOURCES = {
    id(function) for function in (os.urandom, secrets.token_bytes, secrets.token_hex, secrets.randbelow)
}


class Unsteady(float):
    """A float that would differ in a real run, and tells the search when the program depends on it."""

    reason = CLOCK

    def like(self, value: Any) -> Any:
        if type(value) is not float:
            if value is not NotImplemented:
                self.decides()
            return value
        result = Unsteady(value)
        result.reason = self.reason
        return result

    def decides(self) -> None:
        task: Any = here.task
        if task is not None and task.scheduler.searching:
            task.scheduler.blind(self.reason)


def _carrying(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: self.like(method(self, *others))


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "divmod")
_OTHERS = ("neg", "pos", "abs", "round", "lt", "le", "gt", "ge", "eq", "ne", "bool", "hash", "int", "trunc")
for _name in (*_ARITHMETIC, *("r" + name for name in _ARITHMETIC), *_OTHERS, "floor", "ceil"):
    setattr(Unsteady, f"__{_name}__", _carrying(getattr(float, f"__{_name}__")))


def _of_numpy(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("numpy.random")


def address(site: Site, value: object) -> int:
    """`id(value)`, by which programs order their locks. Real addresses would differ from run to run."""
    task: Any = here.task
    if task is None or task.scheduler.outlives(value):
        return id(value)
    known = task.scheduler.addresses
    if task.scheduler.observing:
        task.scheduler.access(task, site, memory.read_or_insert, known, id(value))
    number: int = known.setdefault(id(value), (len(known), value))[0]
    return _FIRST_ADDRESS + 64 * number


def watched(task: Any, site: Site, function: Any) -> Callable[..., Any] | None:
    """`function` under watch, if it is a source of chance."""
    run = task.scheduler
    source = getattr(function, "__self__", None) if type(function).__module__ == "builtins" else None
    draws = issubclass(type(source), random.Random) or _of_numpy(type(source))
    makes = function is random.Random or (
        _of_numpy(function) and getattr(function, "__name__", "") in _NUMPY_SOURCES
    )
    if makes or (draws and function.__name__ == "seed"):

        def seed(*arguments: Any, **keywords: Any) -> Any:
            made = function(*arguments, **keywords)
            if any(value is not None for value in (*arguments, *keywords.values())):
                run.seeded.append(source or made)
            return made

        return seed
    if draws:
        if source in run.seeded:
            return None
        reason = RANDOM
    elif id(function) in _SOURCES:
        reason = RANDOM
    elif source in (datetime.datetime, datetime.date) if type(source) is type else False:
        if function.__name__ not in ("now", "utcnow", "today"):
            return None
        reason = CLOCK
    else:
        return None

    def draw(*arguments: Any, **keywords: Any) -> Any:
        task.effects += not site.harmless
        value = function(*arguments, **keywords)
        if site.harmless:
            return value
        origin = Unsteady()
        origin.reason = reason
        return origin.like(value)

    return draw
