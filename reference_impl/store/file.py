"""The format of the store's file, and opening it without harming one that we cannot use."""

import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from reference_impl.store.errors import StoreError, damaged, result_code

FORMAT = 1

# The version has a table of its own because PRAGMA user_version belongs to the application.
_SCHEMA = {
    "beanlab_store": "table beanlab_store (format integer not null)",
    "beanlab_messages": """table beanlab_messages (
        number integer primary key,
        place text not null,
        queue text not null,
        id text not null,
        available real not null,
        expires real,
        deliveries integer not null default 0,
        owner text,
        error text,
        kind text not null,
        body blob not null)""",
    "beanlab_waiting": """index beanlab_waiting
        on beanlab_messages (place, queue, available) where owner is null""",
    "beanlab_claimed": "index beanlab_claimed on beanlab_messages (owner) where owner is not null",
    "beanlab_dead_letters": """table beanlab_dead_letters (
        queue text not null,
        id text not null,
        died real not null,
        deliveries integer not null,
        error text not null,
        kind text not null,
        body blob not null)""",
    "beanlab_dead": "index beanlab_dead on beanlab_dead_letters (queue, id)",
    "beanlab_receipts": """table beanlab_receipts (
        queue text not null,
        id text not null,
        number integer not null,
        received real not null,
        primary key (queue, id)) without rowid""",
}
_PATIENCE = 5.0  # seconds of waiting for another program before we say so

log = logging.getLogger("reference_impl.store")


def connect(path: Path, mode: str = "rwc") -> sqlite3.Connection:
    """A connection that begins no transaction by itself and never waits inside SQLite."""
    uri = f"{path.as_uri()}?mode={mode}"
    if not uri.startswith("file:///"):  # a Windows share: SQLite wants its host as part of the path
        uri = uri.replace("file://", "file:////", 1)
    return sqlite3.connect(uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False)


def patiently(connection: sqlite3.Connection, sql: str, path: Path) -> sqlite3.Cursor:
    """Run a statement, waiting for as long as another process has the file locked."""
    pause, waited = 0.0005, 0.0
    while True:
        try:
            return connection.execute(sql)
        except sqlite3.OperationalError as error:
            if result_code(error) != sqlite3.SQLITE_BUSY:
                raise
        if waited < _PATIENCE <= waited + pause:
            log.warning("Still waiting for %s: another process or connection holds its write lock.", path)
        time.sleep(pause)
        waited += pause
        pause = min(1.5 * pause, 0.005)


def check(path: Path) -> None:
    """Refuse a file that is damaged or newer, before anything is written to it."""
    if not path.is_file():
        return
    if path.stat().st_size == 1:  # SQLite takes that for an empty file, and would overwrite it
        raise damaged(path, "one byte is not an SQLite file")
    # Closing a writable connection would fold a log that a crash left behind into the file.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    with closing(connect(path, mode)) as connection:
        names = _our_names(connection, path)
        if "beanlab_store" in names:
            found = patiently(connection, "select max(format) from beanlab_store", path).fetchone()[0]
            if not isinstance(found, int):
                raise damaged(path, "it has lost its format version")
            if found > FORMAT:
                raise StoreError(
                    f"The store {path} has format {found}, and this release reads formats up to {FORMAT}. "
                    "Upgrade beanlab, or name another file."
                )
        if names and (missing := sorted(_SCHEMA.keys() - names)):
            raise damaged(path, f"it has lost {', '.join(missing)}")
        finding = patiently(connection, "pragma quick_check(1)", path).fetchone()[0]
        if finding != "ok":
            raise damaged(path, finding.splitlines()[-1])


def open_writer(path: Path, durable: bool) -> sqlite3.Connection:
    """The connection that writes. It adds our tables to a file that does not have them yet."""
    connection = connect(path)
    try:
        patiently(connection, f"pragma synchronous = {'full' if durable else 'off'}", path)
        connection.execute(f"pragma fullfsync = {durable}")  # on macOS, a plain fsync stops at the cache
        connection.execute("pragma foreign_keys = on")  # no bean could: it must be set outside a transaction
        if patiently(connection, "pragma journal_mode = wal", path).fetchall() != [("wal",)]:
            raise StoreError(f"The store {path} cannot keep a write-ahead log there. Put it on a local disk.")
        if not _our_names(connection, path):
            patiently(connection, "begin immediate", path)
            if not _our_names(connection, path):  # another process may have come first
                for definition in _SCHEMA.values():
                    connection.execute(f"create {definition}")
                connection.execute("insert into beanlab_store values (?)", (FORMAT,))
            connection.execute("commit")
    except BaseException:
        connection.close()
        raise
    return connection


def _our_names(connection: sqlite3.Connection, path: Path) -> set[str]:
    return {name for (name,) in patiently(connection, "select name from sqlite_master", path)} & set(_SCHEMA)
