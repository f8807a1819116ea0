"""Request threads for the container, which has none. Unlike the simulator's, they are really waited for."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

from reference_impl.locks import Signal
from sim.model.clock import REPLY
from sim.model.run import Tariff
from sim.races import sleep_until


class RequestThreads:
    """First come, first served. It needs no lock: under the virtual clock, one thread runs at a time."""

    def __init__(self, tariff: Tariff) -> None:
        self._free = tariff.threads or inf
        self._held = tariff.threads_are_held
        self._line: deque[Signal] = deque()

    @contextmanager
    def request(self, cost: float) -> Iterator[None]:
        """Wait for a thread, spend the cost, and keep the thread for the block."""
        if waits := not self._free:
            self._line.append(turn := Signal())
            turn.wait()
        else:
            self._free -= 1
        if cost or (waits and not self._held):
            sleep_until(time.monotonic() + cost, REPLY)
        yield
        if self._line:
            self._line.popleft().wake()
        else:
            self._free += 1
