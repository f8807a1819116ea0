"""The lock in front of a singleton or a stateful instance, and the signal that all waiting is built on."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from reference_impl.interrupts import wait_interruptibly


class Signal:
    """Lets one thread sleep until another wakes it. A wake-up that comes first is not lost."""

    __slots__ = ("_asleep", "wake")

    def __init__(self) -> None:
        self._asleep = threading.Lock()
        self._asleep.acquire()
        self.wake = self._asleep.release

    def wait(self, timeout: float | None = None) -> bool:
        return wait_interruptibly(self._sleep, timeout)

    def _sleep(self, timeout: float | None) -> bool:
        return self._asleep.acquire() if timeout is None else self._asleep.acquire(timeout=timeout)


class ReadWriteLock:
    """Readers share it and a writer has it alone. Threads get it in order of arrival, so none starves.

    Whoever releases it passes it on to the next in line, so a newcomer cannot slip in between.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()  # guards the two fields below
        self._holders: dict[int, bool] = {}  # thread -> whether it writes
        self._line: OrderedDict[int, tuple[bool, Signal]] = OrderedDict()  # thread -> the same, and its alarm

    def acquire(self, write: bool, wait: Callable[[Signal], bool] = Signal.wait) -> bool:
        """`wait` does the waiting, if any is needed, and may give up by returning False or by raising."""
        thread = threading.get_ident()
        with self._guard:
            if not self._line and self._admits(write):
                self._holders[thread] = write
                return True
            self._line[thread] = write, (signal := Signal())
        acquired = False
        try:
            acquired = wait(signal)
            return acquired
        finally:
            if not acquired:
                self.release()

    def release(self) -> None:
        """Give up what this thread has: the lock, a place in the line, or nothing."""
        leaving = threading.get_ident()
        with self._guard:
            self._holders.pop(leaving, None)
            self._line.pop(leaving, None)  # readers may have been waiting only because of this writer
            while self._line:
                thread, (write, signal) = next(iter(self._line.items()))
                if not self._admits(write):
                    break
                del self._line[thread]
                self._holders[thread] = write
                signal.wake()

    def is_kept_by(self, threads: set[int]) -> bool:
        """Whether one of these threads keeps the asking one out."""
        with self._guard:
            return threading.get_ident() not in self._holders and not threads.isdisjoint(self._holders)

    def _admits(self, write: bool) -> bool:
        return not (self._holders and (write or any(self._holders.values())))
