"""Sees to it that no Python code runs unobserved.

Functions are rewritten in place, as they are called, and put back afterwards. A call that no hook
announces (a property, an operator, a callback from C) is caught by a trace function, which sees
every frame begin. That run is then thrown away, and made again with the function rewritten.
"""

import gc
import inspect
import sys
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType
from typing import Any

from sim.races.memory import SCAN, reach
from sim.races.sites import ORIGINS, Origin, origin_of
from sim.races.source import UnseenError, rewritten
from sim.races.tasks import here

_FORMATTING = {"__repr__", "__str__", "__format__", "__hash__", "__eq__"}
_GENERATOR = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_OWN, _USER, _LIBRARY = Origin.OWN, Origin.USER, Origin.LIBRARY

# Library functions that an exploration had to catch up with. Later ones spare themselves that run.
_called_unannounced: weakref.WeakSet[FunctionType] = weakref.WeakSet()


class Instrumentation:
    """The functions that one exploration has rewritten."""

    def __init__(self) -> None:
        self.eager = False  # rewrite libraries even before there is a second thread
        self.unseen: dict[int, str] = {}  # why the code with this id stays as it is
        self._originals: weakref.WeakKeyDictionary[FunctionType, CodeType] = weakref.WeakKeyDictionary()
        self._misses: Counter[int] = Counter()

    def reveal(self, function: FunctionType) -> None:
        code = function.__code__
        if origin_of(code, function.__globals__) in (_USER, _LIBRARY) and id(code) not in self.unseen:
            try:
                new = rewritten(code, function.__globals__)
            except UnseenError as error:
                self.unseen[id(code)] = f"runs {code.co_qualname}, whose source {error}"
            else:
                self._originals[function] = code
                function.__code__ = new

    def catch_up(self, missed: dict[int, tuple[CodeType, dict[str, Any]]]) -> None:
        """Rewrite the functions whose code ran unobserved. Each comes with its module's dictionary."""
        self._misses.update(missed.keys())
        elusive = []
        for key, (code, module) in missed.items():
            # A nested function may be made anew in each run, so we rewrite the one that makes it.
            outer, nested, _ = code.co_qualname.partition(".<locals>.")
            named = _named(outer, module)
            _called_unannounced.update(named if origin_of(code, module) is _LIBRARY else ())
            for function in named:
                self.reveal(function)
            if self._misses[key] > 1 or not named or (nested and origin_of(code, module) is _USER):
                elusive.append(code)
            self.eager |= self._misses[key] > 2
            if self._misses[key] > 6 and key not in self.unseen:
                self.unseen[key] = f"runs {code.co_qualname} in {code.co_filename}, which cannot be rewritten"
        for function in gc.get_referrers(*elusive) if elusive else ():  # slow: it looks at every object
            if type(function) is FunctionType and id(function.__code__) in missed:
                self.reveal(function)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Functions that were rewritten last time are so again from the start."""
        try:
            for function in [*self._originals, *_called_unannounced]:
                self.reveal(function)
            yield
        finally:
            for function, code in list(self._originals.items()):
                function.__code__ = code


def _named(qualname: str, module: dict[str, Any]) -> list[FunctionType]:
    """The functions that stand under a name such as `Account.balance`."""
    first, *rest = qualname.split(".")
    found = module.get(first)
    for name in rest:
        found = vars(found).get(name) if issubclass(type(found), type) else None
    if type(found) is FunctionType:
        parts = [found, vars(found).get("__wrapped__")]
    else:
        parts = gc.get_referents(found) if type(found) in (property, classmethod, staticmethod) else []
    return [part for part in parts if type(part) is FunctionType]


def perform(
    task: Any, site: Any, footprint: Any, first: Any, second: Any, action: Any, /, *a: Any, **k: Any
) -> Any:
    """Report an access, and make it: `action` is C code, which touches `footprint(first, second)`."""
    entry = task.scheduler.access(task, site, footprint, first, second)
    if entry is None:
        return action(*a, **k)
    entry.describe_call(action, a)
    result = action(*a, **k)
    entry.describe_call(action, a, result)
    return result


_PERFORM = perform.__code__


def tracer(frame: FrameType, event: str, argument: Any) -> Any:
    return None if ORIGINS.get(id(frame.f_code)) is _OWN else _entered(frame)


def _entered(frame: FrameType) -> Any:
    task: Any = here.task
    code = frame.f_code
    if task is None and here.away is None:
        return None
    origin = ORIGINS.get(id(code)) or _classify(frame)
    if task is None:
        run: Any = here.away and here.away.scheduler
        ours = origin in (_USER, Origin.SEEN_USER) or "reference_impl" in code.co_filename
        if ours and run.observing and code.co_name not in _FORMATTING:
            run.check_callback(frame)
        return None
    run = task.scheduler
    if origin is Origin.OPAQUE:
        here.task, here.away = None, task
        frame.f_trace_lines = False
        return _come_back
    if origin is Origin.FOREIGN and not run.over:
        run.refuse(task, f"uses {frame.f_globals['__name__'].partition('.')[0]}")
    audit(run, frame, origin)
    if run.observing and origin is not _OWN and frame.f_back and frame.f_back.f_code is _PERFORM:
        # C code calls back into Python, so other threads may run before it goes on.
        frame.f_trace_lines = False
        return _callback(task, frame.f_back.f_locals, bool(code.co_flags & _GENERATOR))
    return None


def _classify(frame: FrameType) -> Origin:
    task, here.task = here.task, None
    try:
        return origin_of(frame.f_code, frame.f_globals)
    finally:
        here.task = task


def audit(run: Any, frame: FrameType, origin: Origin) -> None:
    """Take note if `frame` runs code that should have been rewritten."""
    if origin is _USER or (origin is _LIBRARY and (run.observing or run.instrumentation.eager)):
        code = frame.f_code
        if reason := run.instrumentation.unseen.get(id(code)):
            run.blind(reason)
        elif code.co_name not in ("<module>", "__create_fn__") and code.co_filename != "<string>":
            run.missed[id(code)] = (code, frame.f_globals)
        elif run.observing:  # before that it is harmless, and it is how dataclasses are made
            run.blind("runs code from a string, as exec and eval do, and its source cannot be found")


def audit_stack(run: Any) -> None:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if (origin := ORIGINS.get(id(frame.f_code)) or _classify(frame)) in (_USER, _LIBRARY):
            audit(run, frame, origin)
        frame = frame.f_back


def _come_back(frame: FrameType, event: str, argument: Any) -> Any:
    if event == "return":
        here.task, here.away = here.away, None
    return _come_back


def _callback(task: Any, call: dict[str, Any], generator: bool) -> Any:
    """Report the access of the C code again as its callback begins, and once more as that ends."""
    run, site, footprint, subjects = (
        task.scheduler,
        call["site"],
        call["footprint"],
        (call["first"], call["second"]),
    )
    keeps = call["action"] in (next, list, tuple)  # it does not look into what it is given
    run.access(task, site, footprint, *subjects)
    step = task.step

    def returns(frame: FrameType, event: str, value: Any) -> Any:
        if event == "return" and run.observing:
            given = () if keeps else reach((value,), SCAN, deep=True)
            if not generator:
                run.access(task, site, lambda *parts: footprint(*parts) + given, *subjects)
            else:  # Python marks it as suspended already, and would crash if another thread resumed it now
                run.note(task, (footprint(*subjects) if task.step != step else ()) + given)
        return returns

    return returns
