"""The server's log, short enough for a lesson."""

import logging
import sys
import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

from reference_impl.errors import log, summary


@contextmanager
def server_log(show: bool = True) -> Iterator[None]:
    """Collect what the container logs and what threads die of, a line each in place of a traceback.

    The lines are printed when the block ends, so that they appear under the cell that caused them.
    """
    handler, usual = BufferingHandler(sys.maxsize), (threading.excepthook, log.propagate)
    threading.excepthook, log.propagate = _thread_died, False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        threading.excepthook, log.propagate = usual
        for record in handler.buffer if show else ():
            print(textwrap.fill(f"[server log] {_briefly(record)}", 92, subsequent_indent="    "))


def _thread_died(failure: threading.ExceptHookArgs) -> None:
    log.error("A thread died", exc_info=failure.exc_value)


def _briefly(record: logging.LogRecord) -> str:
    """Without the advice that follows an error's first sentence, which would give the lesson away."""
    error = record.exc_info[1] if record.exc_info else None
    return record.getMessage() + (f": {summary(error).partition('. ')[0]}" if error else "")
