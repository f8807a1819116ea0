"""One transaction's use of the store.

A session passes through up to three stages, and pays only for those that it reaches:

    untouched --first read--> reading a snapshot --first write--> holding the write lock

So jobs that compute for long and then write run side by side. The price is that a snapshot may be out
of date by the first write. The session therefore asks each of its queries again once it has the lock.
If all answers are the same, it is as if the whole transaction ran now; if not, it fails.
"""

import hashlib
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any, Self

from reference_impl.store.connections import Store
from reference_impl.store.errors import StaleReadError, StoreError, explained, result_code
from reference_impl.store.writer import Step

Parameters = Sequence[Any] | Mapping[str, Any]

_FIRST_WORD = re.compile(r"(?:[\s;]|--[^\n]*|/\*.*?\*/)*+(\w*)", re.DOTALL)
_MAY_ONLY_READ = {"select", "with", "values", "explain", "pragma"}
_MAY_NAME_A_TABLE = re.compile(r"\b(?:from|in|pragma)\b", re.IGNORECASE)  # unlike SELECT datetime('now')
_ENDS_TRANSACTIONS = {"begin", "commit", "end", "rollback", "savepoint", "release"}


class Rows(list[Any]):
    """All the rows that a statement gave, as tuples. It also answers as a DB-API cursor would."""

    def __init__(self, cursor: sqlite3.Cursor) -> None:
        super().__init__(cursor.fetchall())
        self.rowcount = cursor.rowcount
        self.lastrowid = cursor.lastrowid
        self.description = cursor.description
        self._fetched = 0

    def fetchone(self) -> Any:
        self._fetched += 1
        return self[self._fetched - 1] if self._fetched <= len(self) else None

    def fetchall(self) -> list[Any]:
        rest, self._fetched = self[self._fetched :], len(self)
        return rest


class Session:
    """Used by one thread. As a context manager it commits, or rolls back on an exception."""

    __slots__ = (
        "_ended",
        "_reads",
        "_snapshot",
        "_steps",
        "committed",
        "holds_lock",
        "lock_to_read",
        "store",
    )

    def __init__(self, store: Store) -> None:
        self.store = store
        self.committed = False
        self.holds_lock = False
        self.lock_to_read = False  # take the lock at the first statement of any kind
        self._snapshot: sqlite3.Connection | None = None
        self._reads: dict[bytes, tuple[str, Parameters]] = {}  # the queries, by digest of query and answer
        self._steps: list[Step] = []
        self._ended: BaseException | bool = False  # an exception: the one that rolled it back

    def execute(self, sql: str, parameters: Parameters = ()) -> Rows:
        if self._verb(sql) in _MAY_ONLY_READ and not (self.holds_lock or self.lock_to_read):
            try:
                return self._read(sql, parameters)
            except sqlite3.Error as error:
                if result_code(error) != sqlite3.SQLITE_READONLY:  # as in WITH ... INSERT
                    raise explained(error, self.store.path) from None
        self.lock()
        try:
            return Rows(self.store.writer.connection.execute(sql, parameters))
        except sqlite3.Error as error:
            raise self._write_failed(error) from None

    def executemany(self, sql: str, rows: Iterable[Parameters]) -> Rows:
        self._verb(sql)
        rows = list(rows)  # a generator is the bean's code: let it run before the lock is taken
        self.lock()
        try:
            return Rows(self.store.writer.connection.executemany(sql, rows))
        except sqlite3.Error as error:
            raise self._write_failed(error) from None

    def lock(self) -> None:
        """Take the write lock now. What is read from here on cannot go stale."""
        self._require_open()
        if self.holds_lock:
            return
        try:
            self.store.writer.begin()
            self.holds_lock = True
            if self._snapshot is not None and self.store.has_changed_since(self._snapshot):
                self._check_reads()
            self._drop_snapshot()
        except BaseException as error:
            self._fail(error)
            raise

    def defer(self, step: Step) -> None:
        """Have a step done as part of the commit. It needs no lock until then."""
        self._require_open()
        self._steps.append(step)

    def commit(self) -> None:
        self._require_open()
        steps = self._steps
        try:
            for step in steps:
                step.prepare()
            if self.holds_lock or (self._reads and any(step.may_rest_on_reads for step in steps)):
                self.lock()
                self.holds_lock = False
                self.store.writer.commit(steps)
            elif steps:
                self.store.writer.share_commit(steps)
        except Exception:
            for step in steps:
                step.abandon()
            raise
        else:
            self.committed = True
        finally:
            self.rollback()

    def rollback(self) -> None:
        self._ended = self._ended or True
        self._steps = []
        self._drop_snapshot()
        if self.holds_lock:
            self.holds_lock = False
            self.store.writer.rollback()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:
            self.commit()
        else:
            self.rollback()

    def _verb(self, sql: str) -> str:
        self._require_open()
        match = _FIRST_WORD.match(sql)
        verb = match[1].lower() if match else ""
        if verb in _ENDS_TRANSACTIONS:
            raise StoreError(
                f"{verb.upper()} is not for beans: the container begins and ends each transaction. "
                "To undo the work, raise an exception or call context.set_rollback_only()."
            )
        return verb

    def _read(self, sql: str, parameters: Parameters) -> Rows:
        if self._snapshot is None:
            self._snapshot = self.store.take_snapshot()
        rows = Rows(self._snapshot.execute(sql, parameters))
        if _MAY_NAME_A_TABLE.search(sql):
            kept = dict(parameters) if isinstance(parameters, Mapping) else tuple(parameters)
            self._reads[_digest(sql, kept, rows)] = (sql, kept)
        return rows

    def _check_reads(self) -> None:
        for digest, (sql, parameters) in self._reads.items():
            try:
                rows = self.store.writer.connection.execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                raise explained(error, self.store.path) from None
            if _digest(sql, parameters, rows) != digest:
                raise StaleReadError(
                    f"This transaction ran {sql!r}, and the answer has changed since. Going on could lose an "
                    "update, so it was rolled back. Call it again, or call db.lock() before the read."
                )

    def _write_failed(self, error: sqlite3.Error) -> BaseException:
        reported = explained(error, self.store.path)
        if reported is not error or not self.store.writer.connection.in_transaction:
            self._fail(reported)  # a bean that catches this must not go on to commit half of its work
        return reported

    def _fail(self, error: BaseException) -> None:
        self._ended = error
        self.rollback()

    def _drop_snapshot(self) -> None:
        if self._snapshot is not None:
            snapshot, self._snapshot = self._snapshot, None
            self.store.drop_snapshot(snapshot)

    def _require_open(self) -> None:
        if isinstance(self._ended, Exception):
            raise self._ended
        if self._ended:
            raise StoreError("This transaction has ended. Do the work inside the bean's method.")


def _digest(sql: str, parameters: Parameters, rows: list[Any]) -> bytes:
    return hashlib.blake2b(repr((sql, parameters, rows)).encode(), digest_size=16).digest()
