"""What a demonstration returns, and the instruments that it observes with."""

import logging
import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from reference_impl.errors import log, summary
from reference_impl.examples.work import Render

Design = Literal["rogue", "async"]
Handle = threading.Thread | futures.Future[Any]
T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, repr=False)
class Evidence:
    """`holds` says whether the promise was kept in this run; `evidence["name"]` gives one of the facts."""

    promise: str
    holds: bool
    facts: dict[str, Any]

    def __getitem__(self, fact: str) -> Any:
        return self.facts[fact]

    def __repr__(self) -> str:
        lines = [f"{'HOLDS' if self.holds else 'BROKEN'}: {self.promise}"]
        for name, value in self.facts.items():
            if value and isinstance(value, list) and isinstance(value[0], BaseException):
                more = f" (and {len(value) - 1} more)" if len(value) > 1 else ""
                value = summary(value[0]) + more
            lines.append(f"  {name}: {value}")
        return "\n".join(lines)


def pick(design: Design, rogue: T, managed: U) -> T | U:
    if design not in ("rogue", "async"):
        raise ValueError(f'design is {design!r}. Use "rogue", or "async" for its managed twin.')
    return rogue if design == "rogue" else managed


def finish(*handles: Handle) -> None:
    """Wait for each job, whether a rogue thread or the container runs it."""
    for handle in handles:
        if isinstance(handle, threading.Thread):
            handle.join()
        else:
            handle.result()


@contextmanager
def watching() -> Iterator[list[BaseException]]:
    """Collect what rogue threads die of and what the container logs, and leave no rogue thread behind."""
    errors: list[BaseException] = []
    usual_hook = threading.excepthook
    earlier = set(threading.enumerate())

    def is_rogue(thread: threading.Thread | None) -> bool:
        return thread is not None and thread.name == "rogue" and thread not in earlier

    def hook(failure: threading.ExceptHookArgs) -> None:
        if is_rogue(failure.thread) and failure.exc_value is not None:
            errors.append(failure.exc_value)
        else:
            usual_hook(failure)

    def divert(record: logging.LogRecord) -> bool:
        if threading.current_thread() in earlier or not record.exc_info or record.exc_info[1] is None:
            return True  # not this demonstration's
        errors.append(record.exc_info[1])
        return False

    threading.excepthook = hook
    log.addFilter(divert)
    try:
        yield errors
    finally:
        try:
            finish(*filter(is_rogue, threading.enumerate()))
        finally:
            log.removeFilter(divert)
            threading.excepthook = usual_hook


class Meter:
    """Wraps the slow work, to count how often it ran and how many threads were in it at once."""

    def __init__(self, render: Render) -> None:
        self._render = render
        self._lock = threading.Lock()  # guards the counts, and is not held during the work
        self._running = self.calls = self.peak = 0

    def __call__(self, customer: str, pages: int) -> str:
        with self._lock:
            self.calls += 1
            self._running += 1
            self.peak = max(self.peak, self._running)
        try:
            return self._render(customer, pages)
        finally:
            with self._lock:
                self._running -= 1
