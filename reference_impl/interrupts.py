"""Ctrl-C, which a notebook's user presses to stop one cell, expecting the container to work in the next.

It raises KeyboardInterrupt in the main thread between any two calls, so also between taking a lock and the
`try` that would give it back. The container has two answers:

- Short bookkeeping that must not stop half way runs with `ctrl_c_postponed()`.
- A call, which may take any time, can be interrupted anywhere. Its thread then goes back over all that it
  might hold, and gives that up: see `Container.recover`.

For the same reason a thread is taken out of a line with `del line[0]` and woken in the next statement:
Ctrl-C strikes as a call returns, so after `line.popleft()` it could leave that thread asleep for ever.
"""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

LOCKS_IGNORE_CTRL_C = sys.platform == "win32"
_LISTEN_EVERY = 0.1  # seconds

# Looked up once: under the race explorer, main_thread() is the program's first thread, which gets none.
_GETS_SIGNALS = threading.main_thread()

Wait = Callable[[float | None], bool]  # takes a timeout, and gives False if that ran out


def ctrl_c_postponed() -> AbstractContextManager[None]:
    return _postponed() if threading.current_thread() is _GETS_SIGNALS else nullcontext()


def wait_interruptibly(wait: Wait, timeout: float | None = None) -> bool:
    """`wait(timeout)`, such that Ctrl-C ends it on Windows too, and no timeout is too long for a lock."""
    if LOCKS_IGNORE_CTRL_C and threading.current_thread() is _GETS_SIGNALS:
        return any(wait(seconds) for seconds in slices(timeout, _LISTEN_EVERY))
    return wait(None if timeout is None or timeout >= threading.TIMEOUT_MAX else timeout)


def slices(timeout: float | None, longest: float) -> Iterator[float]:
    """Short timeouts, one after another, until the whole one has run out."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while True:
        yield max(0.0, min(longest, deadline - time.monotonic()))
        if time.monotonic() >= deadline:
            return


@contextmanager
def _postponed() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):
        yield
        return
    presses = []
    signal.signal(signal.SIGINT, lambda *press: presses.append(press))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            handler(*presses[0])
