"""What can go wrong with the store, as opposed to the application's own SQL."""

import sqlite3
from pathlib import Path


class StoreError(Exception):
    """The store cannot do what was asked. Nothing of the transaction was kept."""


class StaleReadError(StoreError):
    """Another transaction changed what this one had read, so its write could have lost an update."""


class OwnLockError(StoreError):
    """A transaction needs the write lock, which a suspended transaction of the same thread holds."""


_DAMAGED = "is damaged ({}). Restore it from a backup, or name a new file."
_TROUBLE = {
    sqlite3.SQLITE_FULL: "cannot grow ({}). Free some space on its disk: what was committed is intact.",
    sqlite3.SQLITE_IOERR: "cannot be read or written ({}). Is its disk full or gone?",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: "is damaged, or is not an SQLite file ({}). Restore it, or name a new file.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened ({}). Name a file in a folder that exists and is writable.",
    sqlite3.SQLITE_READONLY: "is read-only ({}). Make the file and its folder writable.",
}


def result_code(error: BaseException) -> int:
    """SQLite's primary result code, or 0 for an error that SQLite itself did not report."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def damaged(path: Path, finding: str) -> StoreError:
    return StoreError(f"The store {path} {_DAMAGED.format(finding)}")


def explained(error: BaseException, path: Path) -> BaseException:
    """Turn trouble with the file into a StoreError, and leave any other error as it is."""
    trouble = _TROUBLE.get(result_code(error))
    return StoreError(f"The store {path} {trouble.format(error)}") if trouble else error
