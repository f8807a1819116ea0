"""The lock in front of a singleton or a stateful instance, and the signal that all waiting is built on."""

import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple


class Signal:
    """Lets one thread sleep until another wakes it. A wake-up that comes first is not lost."""

    __slots__ = ("_asleep", "wake")

    def __init__(self) -> None:
        self._asleep = threading.Lock()
        self._asleep.acquire()
        self.wake = self._asleep.release

    def wait(self, timeout: float | None = None) -> bool:
        if timeout is None or timeout >= threading.TIMEOUT_MAX:
            return self._asleep.acquire()
        return self._asleep.acquire(timeout=timeout)


class _Place(NamedTuple):
    thread: int
    write: bool
    signal: Signal


class ReadWriteLock:
    """Readers share it and a writer has it alone. Threads get it in order of arrival, so none starves.

    Whoever releases it passes it on to the next in line, so a newcomer cannot slip in between.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()  # guards the three fields below
        self._holders: list[int] = []  # threads
        self._exclusive = False  # whether the holder, if there is one, is a writer
        self._line: deque[_Place] = deque()

    def acquire(self, write: bool, wait: Callable[[Signal], bool] = Signal.wait) -> bool:
        """`wait` does the waiting, if any is needed, and may give up by returning False or by raising."""
        thread = threading.get_ident()
        with self._guard:
            if not self._line and self._take(thread, write):
                return True
            place = _Place(thread, write, Signal())
            self._line.append(place)
        try:
            return wait(place.signal) or not self._leave(place)
        except BaseException:
            if not self._leave(place):
                self.release()
            raise

    def release(self) -> None:
        with self._guard:
            self._holders.remove(threading.get_ident())
            self._pass_on()

    def is_kept_by(self, threads: set[int]) -> bool:
        """Whether one of these threads keeps the asking one out."""
        with self._guard:
            return threading.get_ident() not in self._holders and not threads.isdisjoint(self._holders)

    def _leave(self, place: _Place) -> bool:
        """Give up waiting. False means that the lock came at the last moment, and is now held."""
        with self._guard:
            if place not in self._line:
                return False
            self._line.remove(place)
            self._pass_on()  # readers may have been waiting only because this writer was ahead of them
            return True

    def _take(self, thread: int, write: bool) -> bool:
        if self._holders and (write or self._exclusive):
            return False
        self._holders.append(thread)
        self._exclusive = write
        return True

    def _pass_on(self) -> None:
        while self._line and self._take(self._line[0].thread, self._line[0].write):
            self._line.popleft().signal.wake()
