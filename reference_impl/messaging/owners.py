"""Several processes on one store: noticing their sends, and their deaths.

A lease must guess how long is too long, and a job that outlasts the guess is done twice. We ask the
operating system instead. Each container locks a small file of its own beside the store, and the system
drops that lock when the process ends, however it ends. A claim holds exactly as long as its owner lives.

The locks are SQLite's, since those work alike on Windows, macOS and Linux.
"""

import glob
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

from reference_impl.messaging import table
from reference_impl.messaging.dispatcher import Dispatcher
from reference_impl.messaging.messages import log
from reference_impl.store import Session, Store, StoreError
from reference_impl.store.errors import explained, result_code
from reference_impl.store.file import connect

_POLL = 0.1  # seconds between looks for what other processes sent
_POLLS_A_ROLL_CALL = 5


def _lock_file(store: Store, owner: str) -> Path:
    return Path(f"{store.path}-owner-{owner}")


def _is_alive(store: Store, owner: str) -> bool:
    path = _lock_file(store, owner)
    try:
        with closing(connect(path, "ro")) as probe:
            probe.execute("pragma schema_version")
    except sqlite3.Error as error:
        # A file that is there, but that we may not open, proves no death.
        return result_code(error) == sqlite3.SQLITE_BUSY or path.exists()
    return False


class _Recovery(table.Wakeup):
    def __init__(self, owner: str) -> None:
        self.owner = owner

    def apply(self, connection: sqlite3.Connection) -> None:
        table.release_all(connection, self.owner)


class Watcher:
    """Holds this container's lock file, and runs the one thread that polls the store."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._store = store = dispatcher.store
        self._stopped = threading.Event()
        with Session(store) as session:
            session.lock()  # or another process could sweep our file away between its making and its locking
            prefix = _lock_file(store, "")
            for path in prefix.parent.glob(f"{glob.escape(prefix.name)}*"):
                if not _is_alive(store, path.name.removeprefix(prefix.name)):
                    _remove(path)
            try:
                self._presence = connect(_lock_file(store, dispatcher.owner))
                self._presence.execute("pragma journal_mode = off")
                self._presence.execute("begin exclusive")
            except sqlite3.Error as error:
                raise explained(error, store.path) from None
        self._thread = threading.Thread(target=self._run, name="store-watcher", daemon=True)
        self._thread.start()

    def call_the_roll(self) -> None:
        """Put back the messages that dead processes had claimed."""
        with Session(self._store) as session:
            owners = session.execute("select distinct owner from beanlab_messages where owner > ''")
        for (owner,) in owners:
            if owner != self._dispatcher.owner and not _is_alive(self._store, owner):
                self._store.writer.share_commit([_Recovery(owner)])
                _remove(_lock_file(self._store, owner))

    def look_for_messages(self) -> None:
        """Make the dispatcher look, if the head of a queue is not what it saw last."""
        with Session(self._store) as session:
            news = any(
                session.execute(
                    "select min(available) from beanlab_messages"
                    " where place = ? and queue = ? and owner is null",
                    lane,
                )[0][0]
                != expected
                for lane, expected in self._dispatcher.idle_lanes().items()
            )
        if news:
            self._store.writer.share_commit([table.Wakeup()])

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        self._presence.close()
        _remove(_lock_file(self._store, self._dispatcher.owner))

    def _run(self) -> None:
        polls, reported = 0, False
        while not self._stopped.wait(_POLL):
            polls += 1
            try:
                if polls % _POLLS_A_ROLL_CALL == 0:
                    self.call_the_roll()
                self.look_for_messages()
                reported = False
            except StoreError as error:
                if not reported:
                    log.error("Messages cannot be delivered for now. %s", error)
                reported = True


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses while another process probes it; a later sweep will do
        path.unlink()
