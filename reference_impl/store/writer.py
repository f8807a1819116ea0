"""SQLite's one writer, shared out among the threads of a process.

Threads wait in a line, first come, first served, each on a Python lock of its own. There are two
kinds of waiter:

- A transaction with SQL of its own needs the connection, and keeps it until it ends.
- A transaction that has only deferred steps (a send, an acknowledgement) needs just a commit. Whoever
  commits next takes all of these along as passengers, so that one flush to disk serves them all.

A passenger returns only once that commit is on disk: sharing costs no durability. Nobody's commit is
ever left waiting for a later transaction's own code, which could take any time.
"""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from reference_impl.interrupts import ctrl_c_postponed
from reference_impl.locks import Signal
from reference_impl.store.errors import OwnLockError, StoreError, explained
from reference_impl.store.file import patiently


class Step:
    """Short work that a transaction puts off until it commits."""

    may_rest_on_reads = True  # like a write, it must not go ahead if what was read has gone stale

    def prepare(self) -> None:
        """Called on the transaction's own thread, as it sets out to commit."""

    def apply(self, connection: sqlite3.Connection) -> None:
        """Called under the write lock, on whichever thread commits. Raising rolls the transaction back."""

    def abandon(self) -> None:
        """Called on the transaction's own thread, if the commit that was prepared has failed."""


# Entered just before each commit, with the steps in it, and left just after: all under the write lock.
CommitHook = Callable[[sqlite3.Connection, Sequence[Step]], AbstractContextManager[None]]


class _Waiter:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.thread = threading.get_ident()
        self.steps = steps  # none: it wants the connection itself
        self.carried = False
        self.error: BaseException | None = None
        self.signal = Signal()


class Writer:
    def __init__(self, connection: sqlite3.Connection, path: Path, hooks: list[CommitHook]) -> None:
        self.connection = connection  # only for the thread that holds the write lock
        self.path = path
        self.publishing = threading.Lock()  # a commit, or the taking of a snapshot: one at a time
        self._hooks = hooks
        self._guard = threading.Lock()  # guards the three fields below
        self._holder: int | None = None  # the thread that has the write lock
        self._line: deque[_Waiter] = deque()
        self._closed = False

    def begin(self) -> None:
        """Take the write lock, which `commit` or `rollback` gives back."""
        self._take_turn(())

    def share_commit(self, steps: Sequence[Step]) -> None:
        """Commit these steps, in another thread's commit if one comes first."""
        if self._take_turn(steps):
            self.commit(steps)

    def commit(self, steps: Sequence[Step]) -> None:
        # Ctrl-C during the flush would leave passengers committed but not told, and they would send again.
        with ctrl_c_postponed():
            self._commit(steps)

    def _commit(self, steps: Sequence[Step]) -> None:
        connection = self.connection
        passengers: list[_Waiter] = []
        try:
            for step in steps:
                step.apply(connection)
            with self._guard:
                passengers = [waiter for waiter in self._line if waiter.steps]
                if passengers:
                    self._line = deque(waiter for waiter in self._line if not waiter.steps)
            applied = list(steps)
            for passenger in passengers:
                applied += self._board(passenger)
            with ExitStack() as around:
                for hook in self._hooks:
                    around.enter_context(hook(connection, applied))
                with self.publishing:
                    connection.execute("commit")
                for passenger in passengers:
                    passenger.carried = True
        except BaseException as error:
            raise explained(error, self.path) from None
        finally:
            with self._guard:
                for passenger in reversed(passengers):
                    if passenger.carried or passenger.error:
                        passenger.signal.wake()
                    else:  # our failure need not be theirs: they try again
                        self._line.appendleft(passenger)
            self.rollback()

    def rollback(self) -> None:
        """Undo whatever is not committed, and pass the write lock on."""
        if self.connection.in_transaction:
            with suppress(sqlite3.Error):  # what was never committed is not in the file
                self.connection.execute("rollback")
        with self._guard:
            if self._line:
                waiter = self._line[0]
                del self._line[0]
                self._holder = waiter.thread
                waiter.signal.wake()
            else:
                self._holder = None
                if self._closed:
                    self.connection.close()

    def give_up(self) -> None:
        """After Ctrl-C, give up what this thread has: the write lock, a place in the line, or nothing."""
        thread = threading.get_ident()
        with self._guard:
            self._line = deque(waiter for waiter in self._line if waiter.thread != thread)
            holds_lock = self._holder == thread
        if holds_lock:
            self.rollback()

    def waiting(self) -> set[int]:
        """The threads that cannot go on until the write lock's holder has finished."""
        with self._guard:
            return {waiter.thread for waiter in self._line}

    def close(self) -> None:
        """Admit no one else. The last thread in line closes the connection."""
        with self._guard:
            self._closed = True
            if self._holder is None:
                self.connection.close()

    def _board(self, passenger: _Waiter) -> Sequence[Step]:
        """Add another transaction's steps to the open one, all of them or none."""
        self.connection.execute("savepoint passenger")
        try:
            for step in passenger.steps:
                step.apply(self.connection)
        except Exception as error:
            passenger.error = explained(error, self.path)
            if not self.connection.in_transaction:  # SQLite gave up the whole transaction
                raise
            self.connection.execute("rollback to passenger")
            return ()
        self.connection.execute("release passenger")
        return passenger.steps

    def _take_turn(self, steps: Sequence[Step]) -> bool:
        """Wait for the lock and begin a transaction. False means that another thread committed our steps."""
        thread = threading.get_ident()
        waiter = None
        with self._guard:
            if self._closed:
                raise closed_error()
            if self._holder == thread:
                raise OwnLockError(
                    "This call must write in a transaction of its own, but its caller's transaction has "
                    "already written and holds the store's one write lock, so it would wait for ever. Make "
                    "the call before the caller's first write, or let it join the caller (REQUIRED)."
                )
            if self._holder is None:
                self._holder = thread
            else:
                waiter = _Waiter(steps)
                self._line.append(waiter)
        if waiter:
            self._wait(waiter)
            if waiter.error:
                raise waiter.error
            if waiter.carried:
                return False
        try:
            patiently(self.connection, "begin immediate", self.path)
        except BaseException as error:
            self.rollback()
            raise explained(error, self.path) from None
        return True

    def _wait(self, waiter: _Waiter) -> None:
        try:
            waiter.signal.wait()
        except KeyboardInterrupt as error:
            waiter.error = error  # so that a commit which has it on board does not put it back in line
            self.give_up()
            raise


def closed_error() -> StoreError:
    return StoreError("The store is closed, because its container is. Open a new Container on it.")
