"""The open store: one connection that writes, and as many that read as there are readers."""

import os
import shutil
import sqlite3
import tempfile
import threading
import weakref
from pathlib import Path

from reference_impl.store import file
from reference_impl.store.errors import StoreError, explained
from reference_impl.store.writer import CommitHook, Writer, closed_error

_SPARE_READERS = 16


class Store:
    """A named file is opened at once. Without a name, a temporary one is made when first needed."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.temporary = path is None
        self.hooks: list[CommitHook] = []
        self._guard = threading.Lock()  # guards the fields below
        self._writer: Writer | None = None
        self._readers: list[sqlite3.Connection] = []  # those not in use
        self._remove_folder: weakref.finalize[..., Store] | None = None
        self._closed = False
        if path is not None:
            if os.fspath(path) in ("", ":memory:"):
                raise StoreError(f"store={path!r} names no file. Leave `store` out for a temporary one.")
            self._writer = self._open(Path(os.path.expanduser(path)).resolve())

    def __repr__(self) -> str:
        where = self._writer.path if self._writer else "temporary, not yet made"
        return f"<Store {where}{', closed' if self._closed else ''}>"

    @property
    def path(self) -> Path:
        return self.writer.path

    @property
    def writer(self) -> Writer:
        if self._writer is None:
            with self._guard:
                if self._closed:
                    raise closed_error()
                if self._writer is None:
                    folder = tempfile.mkdtemp(prefix="beanlab-")
                    self._remove_folder = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
                    self._writer = self._open(Path(folder, "store.db").resolve())
        return self._writer

    def take_snapshot(self) -> sqlite3.Connection:
        """A connection that sees the store as it is now, whatever is committed later."""
        writer = self.writer
        with self._guard:
            if self._closed:
                raise closed_error()
            reader = self._readers.pop() if self._readers else None
        try:
            if reader is None:
                reader = file.connect(writer.path, "rw")
                reader.execute("pragma query_only = on")
            reader.execute("begin")
            with writer.publishing:
                file.patiently(reader, "pragma schema_version", writer.path).fetchall()  # the first read
        except BaseException as error:
            if reader is not None:
                reader.close()
            raise explained(error, writer.path) from None
        return reader

    def has_changed_since(self, snapshot: sqlite3.Connection) -> bool:
        """Whether anyone has committed since it was taken. This ends the snapshot."""
        try:
            then = snapshot.execute("pragma data_version").fetchall()
            snapshot.rollback()
            return then != file.patiently(snapshot, "pragma data_version", self.path).fetchall()
        except sqlite3.Error as error:
            raise explained(error, self.path) from None

    def drop_snapshot(self, reader: sqlite3.Connection) -> None:
        reader.rollback()
        with self._guard:
            if not self._closed and len(self._readers) < _SPARE_READERS:
                self._readers.append(reader)
                return
        reader.close()

    def give_up(self) -> None:
        if self._writer:
            self._writer.give_up()

    def close(self) -> None:
        with self._guard:
            self._closed = True
            readers, self._readers = self._readers, []
        for reader in readers:
            reader.close()
        if self._writer:
            self._writer.close()
        if self._remove_folder:
            self._remove_folder()

    def _open(self, path: Path) -> Writer:
        try:
            file.check(path)
            # A temporary store cannot be found again after a crash, so flushing it would buy nothing.
            return Writer(file.open_writer(path, durable=not self.temporary), path, self.hooks)
        except sqlite3.Error as error:
            raise explained(error, path) from None
