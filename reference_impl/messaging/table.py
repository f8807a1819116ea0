"""The message table, and the steps that change it.

A row's `place` says who may take it: any listener on this store (EMBEDDED), the relay to one broker
(an outbox), or the listeners of the one container that a broker gave it to (an inbox). Its `owner` is
the container that is working on it now, and empty while it waits.
"""

import time
from sqlite3 import Connection
from typing import NamedTuple

from reference_impl.messaging.messages import Envelope, MessagingError
from reference_impl.store import Step

EMBEDDED = ""
CRASHED = "The process ended during the delivery."
RECEIPTS_KEPT = 100_000  # for each queue, however old they are
RECEIPTS_LAST = 30 * 86_400  # seconds, however many there are


class Row(NamedTuple):
    number: int
    available: float
    deliveries: int
    error: str | None
    envelope: Envelope


class Wakeup(Step):
    """A step after which a listener may have something to do. On its own, it makes the dispatcher look."""


class Pruning(Step):
    """Forget receipts that are old by both measures, so that no pause and no burst lets a repeat through."""

    def __init__(self, queue: str) -> None:
        self.queue = queue

    def apply(self, connection: Connection) -> None:
        connection.execute(
            "delete from beanlab_receipts where queue = :queue and received < :long_ago and received <"
            " (select received from beanlab_receipts where queue = :queue"
            "  order by received desc limit 1 offset :kept - 1)",
            {"queue": self.queue, "long_ago": time.time() - RECEIPTS_LAST, "kept": RECEIPTS_KEPT},
        )


def insert(connection: Connection, place: str, available: float, envelope: Envelope) -> int | None:
    return connection.execute(
        "insert into beanlab_messages (place, available, queue, id, expires, kind, body)"
        " values (?, ?, ?, ?, ?, ?, ?)",
        (place, available, *envelope),
    ).lastrowid


def first_waiting(
    connection: Connection, place: str, queue: str, count: int, cutoff: float, sender: str
) -> list[Row]:
    """The head of a queue, without what others than `sender` have sent since `cutoff`.

    The index gives these rows directly, so the length of the backlog does not matter.
    """
    rows = connection.execute(
        "select number, available, deliveries, error, queue, id, expires, kind, body from beanlab_messages"
        " where place = ? and queue = ? and owner is null"
        " and (available <= ? or deliveries or place != '' or instr(id, ?) = 1)"
        " order by available, number limit ?",
        (place, queue, cutoff, sender, count),
    ).fetchall()
    return [Row(*row[:4], Envelope(*row[4:])) for row in rows]  # type: ignore[call-arg]


def claim(connection: Connection, row: Row, owner: str) -> Row:
    """Count the delivery before it begins, so that a crash is counted too."""
    connection.execute(
        "update beanlab_messages set owner = ?, deliveries = deliveries + 1 where number = ?",
        (owner, row.number),
    )
    return row._replace(deliveries=row.deliveries + 1)


# Should a claim ever be taken from a live listener, this condition stops it from committing as well.
_STILL_OURS = "where number = ? and id = ? and deliveries = ? and owner = ?"


def _claim_key(row: Row, owner: str) -> tuple[int, str, int, str]:
    return row.number, row.envelope.id, row.deliveries, owner


def acknowledge(connection: Connection, row: Row, owner: str) -> None:
    if not connection.execute(f"delete from beanlab_messages {_STILL_OURS}", _claim_key(row, owner)).rowcount:
        raise MessagingError(
            f"Message {row.envelope.id} was taken from this listener, so its work is rolled back. "
            "Were the store's -owner- files deleted while it ran?"
        )


def release(connection: Connection, row: Row, owner: str, available: float, error: str) -> bool:
    """Put a claimed message back. False if it was no longer ours."""
    sql = f"update beanlab_messages set owner = null, available = ?, error = ? {_STILL_OURS}"
    return connection.execute(sql, (available, error, *_claim_key(row, owner))).rowcount > 0


def release_all(connection: Connection, owner: str) -> None:
    connection.execute(
        "update beanlab_messages set owner = null, error = ? where owner = ?", (CRASHED, owner)
    )


def delete(connection: Connection, number: int) -> None:
    connection.execute("delete from beanlab_messages where number = ?", (number,))


def bury(connection: Connection, number: int) -> None:
    """Move a message to the dead letters."""
    connection.execute(
        "insert into beanlab_dead_letters select queue, id, ?, deliveries, coalesce(error, ''), kind, body"
        " from beanlab_messages where number = ?",
        (time.time(), number),
    )
    delete(connection, number)
