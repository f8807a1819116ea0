"""An event at an exact time, with a fixed place among the events of that time.

At equal times, things happen in the order of the ranks below. So a worker that is free at 10 s takes a
job that arrives at 10 s, and a poll answered at 10 s sees a job that ended at 10 s. What a process
triggers with `succeed` comes before all of them.
"""

from heapq import heappush

import simpy

_ROOM = 1 << 26  # a worker's, job's or client's number is added to a rank

END = 1 * _ROOM  # a job ends, by worker
TIMER = 2 * _ROOM  # a crash, a restart or a timeout, in the order in which they were set; then redeliveries
GIVE_UP = 3 * _ROOM  # a client cancels, by job
REPLY = 4 * _ROOM  # a request is answered, in the order of sending
SEND = 5 * _ROOM  # a client sends a request, by client


class At(simpy.Event):
    """Like `env.timeout(time - env.now)`, but exact: `now + (time - now)` is not always `time`."""

    _ok = True
    _value = None

    def __init__(self, env: simpy.Environment, time: float, rank: int) -> None:
        self.env = env
        self.callbacks = []
        # `env.schedule` takes only a delay, so this does what it does with the time itself.
        heappush(env._queue, (time, rank, next(env._eid), self))  # type: ignore[misc]
