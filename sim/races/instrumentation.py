"""Sees to it that no Python code runs unobserved.

Functions are rewritten in place, as they are called, and put back afterwards. A call that no hook
announces (a property, an operator, a callback from C) is caught by a trace function, which sees
every frame begin. That run is then thrown away, and made again with the function rewritten.
"""

import gc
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
_OWN, _USER, _LIBRARY = Origin.OWN, Origin.USER, Origin.LIBRARY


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

    def catch_up(self, missed: dict[int, CodeType]) -> None:
        """Rewrite the functions whose code ran unobserved."""
        for function in gc.get_referrers(*missed.values()):
            if type(function) is FunctionType and id(function.__code__) in missed:
                self.reveal(function)
        self._misses.update(missed.keys())
        for key, code in missed.items():
            self.eager |= self._misses[key] > 1  # a library makes this function anew in each run
            if self._misses[key] > 6 and key not in self.unseen:
                self.unseen[key] = f"runs {code.co_qualname} in {code.co_filename}, which cannot be rewritten"

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Functions that were rewritten last time are so again from the start."""
        try:
            for function in list(self._originals):
                self.reveal(function)
            yield
        finally:
            for function, code in list(self._originals.items()):
                function.__code__ = code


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
        _resume(frame, "return", None)
        return _resume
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
            run.missed[id(code)] = code
        elif run.observing:  # before that it is harmless, and it is how dataclasses are made
            run.blind("runs code from a string, as exec and eval do, and its source cannot be found")


def audit_stack(run: Any) -> None:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        audit(run, frame, _classify(frame))
        frame = frame.f_back


def _come_back(frame: FrameType, event: str, argument: Any) -> Any:
    if event == "return":
        here.task, here.away = here.away, None
    return _come_back


def _resume(frame: FrameType, event: str, value: Any) -> Any:
    """The C code that called `frame` goes on, and may look into the value that it was given."""
    if event == "return" and frame.f_back:
        call = frame.f_back.f_locals
        run, footprint = call["task"].scheduler, call["footprint"]
        given = () if call["action"] in (next, list, tuple) else (value,)

        def touches(first: Any, second: Any) -> Any:
            return footprint(first, second) + reach(given, SCAN, deep=True)

        if run.observing:
            run.access(call["task"], call["site"], touches, call["first"], call["second"])
    return _resume
