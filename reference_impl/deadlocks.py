"""The one deadlock that the container brings about itself, and so has to end itself.

A transaction that has written holds the store's only write lock. If it then waits for a singleton's lock,
a Future or a place in the pool, and the thread on the other side wants to write too, neither can move. No
bean shows this lock in its code, so the container does what a database would: it fails one of the two.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from reference_impl.errors import DeadlockError
from reference_impl.interrupts import Wait, slices, wait_interruptibly

if TYPE_CHECKING:
    from reference_impl.calls import Call

LOOK_EVERY = 0.01  # seconds; every other writer is held up meanwhile


def wait_watchfully(
    call: "Call | None",
    wait: Wait,
    timeout: float | None,
    awaited: object,
    depends_on: Callable[[set[int]], bool],
) -> bool:
    """Do `wait(timeout)` for the thread that is in `call`. `depends_on`: do these threads hold it up?"""
    session = None if call is None else call.writing_session()
    if session is None:
        return wait_interruptibly(wait, timeout)
    for seconds in slices(timeout, LOOK_EVERY):
        if wait(seconds):
            return True
        stuck = session.store.writer.waiting()  # asked first: they stay stuck while this thread has the lock
        if stuck and depends_on(stuck):
            raise DeadlockError(
                "This transaction has written, so it holds the store's write lock, and now waits for "
                f"{awaited}, where another thread waits for that lock. Do the waiting before the first "
                "write, or make the call with context.after_commit."
            )
    return False
