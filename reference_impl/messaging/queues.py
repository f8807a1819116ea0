"""The two resources that a bean sends with."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from reference_impl.messaging import table
from reference_impl.messaging.ledger import Ledger
from reference_impl.messaging.messages import DeadLetter, Envelope, MessagingError, decode, encode
from reference_impl.store import Rows, Session, Store

if TYPE_CHECKING:
    from reference_impl.messaging.bridge import Bridge

# Does some work in the calling thread's transaction, or in a new one. It refuses a thread that may not.
Within = Callable[[Callable[[Session], Any]], Any]


@dataclass
class Post:
    """What all the queues of one container share."""

    store: Store
    ledger: Ledger
    now: Callable[[], float]
    sender: str  # begins the id of each message sent from here
    served: set[str]  # the queues that this container listens to: their messages are its jobs
    sends: int = 0  # changes with every send

    def __post_init__(self) -> None:
        self._serials = itertools.count(1)

    def new_id(self) -> str:
        return f"{self.sender}-{next(self._serials)}"


class _Send(table.Wakeup):
    def __init__(self, post: Post, place: str, envelope: Envelope) -> None:
        self.post = post
        self.place = place
        self.envelope = envelope

    def prepare(self) -> None:
        if self.envelope.queue in self.post.served:
            self.post.ledger.sent(self.envelope)

    def apply(self, connection: Connection) -> None:
        table.insert(connection, self.place, self.post.now(), self.envelope)
        self.post.sends += 1

    def abandon(self) -> None:
        self.post.ledger.settle(self.envelope.id, "rejected")


def check_name(queue: str, bridge: "Bridge | None") -> None:
    if not isinstance(queue, str) or not queue.strip():
        raise MessagingError(f'{queue!r} is not the name of a queue. Give one such as "jms/Reports".')
    if bridge:
        bridge.check_name(queue)


class Queue:
    """A queue, by its global name. A bean gets one with `jobs: Queue = resource("jms/Reports")`."""

    def __init__(self, name: str, post: Post, bridge: "Bridge | None", within: Within) -> None:
        check_name(name, bridge)
        self.name = name
        self._post = post
        self._bridge = bridge
        self._place = bridge.outbox if bridge else table.EMBEDDED
        self._within = within

    def __repr__(self) -> str:
        return f"<Queue {self.name}, {f'on {self._bridge.address}' if self._bridge else 'embedded'}>"

    def send(self, body: object, *, time_to_live: float | None = None) -> str:
        """Send text, bytes or JSON data, and give the message's id.

        The message leaves when the transaction commits (M1), or at once if there is none (M3). It is
        dropped if no listener has begun on it `time_to_live` seconds after this call (M12).
        """
        expires = None
        if time_to_live is not None:
            if not isinstance(time_to_live, int | float) or not 0 < time_to_live < math.inf:
                raise MessagingError(f"time_to_live={time_to_live!r}: give seconds above 0, or leave it out.")
            expires = self._post.now() + time_to_live
        envelope = Envelope(self.name, self._post.new_id(), expires, *encode(body))
        step = _Send(self._post, self._place, envelope)
        self._within(lambda session: session.defer(step))
        return envelope.id

    def depth(self) -> int:
        """How many committed messages wait or are being worked on."""
        count = "select count(*) from beanlab_messages where place = ? and queue = ? and owner"
        both = f"select ({count} is null) + ({count} > '')"  # each part has an index of its own
        here: int = self._committed(both, self._place, self.name, self._place, self.name)[0][0]
        return here + (self._bridge.depth(self.name) if self._bridge else 0)

    def dead_letters(self) -> list[DeadLetter]:
        """The messages of this queue that were given up, oldest first."""
        rows = self._committed(
            "select kind, body, id, queue, deliveries, error from beanlab_dead_letters"
            " where queue = ? order by rowid",
            self.name,
        )
        return [DeadLetter(decode(kind, body), *rest) for kind, body, *rest in rows]

    def resend(self, letter: DeadLetter | str | None = None) -> int:
        """Send one dead letter again, or all of them, with the count reset. Gives how many were sent."""
        message_id = letter.id if isinstance(letter, DeadLetter) else letter
        which = "from beanlab_dead_letters where queue = ?" + ("" if letter is None else " and id = ?")
        key = (self.name,) if letter is None else (self.name, message_id)
        sent: list[Envelope] = []

        def move(session: Session) -> None:
            session.lock()
            rows = session.execute(f"select queue, id, null, kind, body {which} order by rowid", key)
            sent.extend(Envelope(*row) for row in rows)
            if letter is not None and not sent:
                raise MessagingError(f"{self.name} has no dead letter {message_id!r}. See dead_letters().")
            session.execute(f"delete {which}", key)
            # With its receipt still there, the message would come back from a broker as a duplicate.
            receipts = [(envelope.queue, envelope.id) for envelope in sent]
            session.executemany("delete from beanlab_receipts where queue = ? and id = ?", receipts)
            for envelope in sent:
                session.defer(_Send(self._post, self._place, envelope))

        self._within(move)
        return len(sent)

    def _committed(self, query: str, *parameters: str) -> Rows:
        """Ask outside the caller's transaction, which a changed answer should not make stale."""

        def ask(_: Session) -> Rows:
            with Session(self._post.store) as session:
                return session.execute(query, parameters)

        rows: Rows = self._within(ask)
        return rows


class ConnectionFactory:
    """A way to a message system. Its global name decides which: the embedded queue, or a broker."""

    def __init__(self, name: str, post: Post, bridge: "Bridge | None", within: Within) -> None:
        self.name = name
        self._post = post
        self._bridge = bridge
        self._within = within

    def __repr__(self) -> str:
        return f"<ConnectionFactory {self.name}, {self._bridge.address if self._bridge else 'embedded'}>"

    def queue(self, queue: Queue | str) -> Queue:
        """That queue, on this factory's message system."""
        return Queue(
            queue.name if isinstance(queue, Queue) else queue, self._post, self._bridge, self._within
        )

    def send(self, queue: Queue | str, body: object, *, time_to_live: float | None = None) -> str:
        return self.queue(queue).send(body, time_to_live=time_to_live)
