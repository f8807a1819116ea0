"""Lets a closing container turn new clients away, and wait for those that are in a synchronous call."""

import threading

from reference_impl.errors import RejectedError
from reference_impl.locks import Signal


class Door:
    def __init__(self) -> None:
        self._lock = threading.Lock()  # guards the fields below
        self._inside: set[threading.Thread] = set()  # not a count, which Ctrl-C could leave one too high
        self._shut = False
        self._empty: Signal | None = None

    def __enter__(self) -> None:
        with self._lock:
            if self._shut:
                raise RejectedError("The call was rejected: the container is closed. Make a new Container.")
            self._inside.add(threading.current_thread())

    def __exit__(self, *exception: object) -> None:
        self.leave()

    def leave(self) -> None:
        with self._lock:
            self._inside.discard(threading.current_thread())
            if not self._inside and self._empty is not None:
                empty, self._empty = self._empty, None
                empty.wake()

    def shut(self, wait: bool = True) -> None:
        """Let no one else in, and wait until the last client has left. One thread at a time may wait."""
        with self._lock:
            self._shut = True
            if not (wait and self._inside):
                return
            self._empty = empty = Signal()
        empty.wait()
