"""The server's log, short enough for a lesson."""

import logging
import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from reference_impl.errors import log, summary


def _briefly(error: BaseException) -> str:
    """Without the advice that follows the first sentence, which would give the lesson away."""
    return summary(error).partition(". ")[0]


class _Lines(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        self.lines.append(record.getMessage() + (f": {_briefly(error)}" if error else ""))

    def thread_died(self, failure: threading.ExceptHookArgs) -> None:
        self.lines.append(f"A thread died of {_briefly(failure.exc_value or failure.exc_type())}")


@contextmanager
def server_log(show: bool = True) -> Iterator[list[str]]:
    """Collect what the container logs and what threads die of, a line each in place of a traceback.

    The lines are printed when the block ends, so that they appear under the cell that caused them.
    """
    handler, usual = _Lines(), (threading.excepthook, log.propagate)
    threading.excepthook, log.propagate = handler.thread_died, False
    log.addHandler(handler)
    try:
        yield handler.lines
    finally:
        log.removeHandler(handler)
        threading.excepthook, log.propagate = usual
        for line in handler.lines if show else ():
            print(textwrap.fill(f"[server log] {line}", 92, subsequent_indent="    "))
