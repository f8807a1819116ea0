"""SQLite under a search. All databases count as one cell, together with all files."""

import sqlite3
from contextlib import suppress
from typing import Any

from sim.races.memory import CHANGE, FILES, SCAN, Touches, reach
from sim.races.spins import Round

REAL_CONNECT = sqlite3.connect
TYPES = (sqlite3.Connection, sqlite3.Cursor)


def footprint(method: str) -> Any:
    def touches(receiver: Any, arguments: tuple[Any, ...]) -> Touches:
        query = method == "execute" and arguments and str(arguments[0]).lstrip()[:6].lower() == "select"
        reads = query or method.startswith("fetch") or method == "cursor"
        own = (getattr(receiver, "connection", receiver), None, CHANGE)
        return ((FILES, None, SCAN if reads else CHANGE), own, *reach(arguments, SCAN, deep=True))

    return touches


def connector(task: Any) -> Any:
    """`sqlite3.connect`, but a connection that would wait for a lock inside SQLite waits in `patiently`."""

    def connect(database: Any, timeout: float = 5.0, **keywords: Any) -> Any:
        connection = REAL_CONNECT(database, timeout=0, **keywords)
        task.scheduler.connections.append(connection)
        if timeout > 0:
            task.scheduler.patient.append(connection)
        return connection

    return connect


def connect(task: Any, *arguments: Any, **keywords: Any) -> Any:
    return task.scheduler.visible(REAL_CONNECT)(*arguments, **keywords)


def close(connections: list[sqlite3.Connection]) -> None:
    """Close what a run that was cut off could not."""
    for connection in connections:
        with suppress(sqlite3.ProgrammingError):  # it belongs to its own thread
            connection.close()


def patiently(task: Any, receiver: Any, method: Any) -> Any:
    """`method`, tried again whenever the database has changed since it was found locked."""
    run = task.scheduler
    if getattr(receiver, "connection", receiver) not in run.patient:
        return method

    def attempt(*arguments: Any, **keywords: Any) -> Any:
        while True:
            try:
                return method(*arguments, **keywords)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not run.observing:
                    raise
            _, step, site, _, stopped = run.log.pop()
            run.log.append((task, step, site, ((FILES, None, SCAN),), stopped))  # it has changed nothing
            run.spin(task, Round(run, task, len(run.log) - 1, len(run.steps)))

    return attempt
