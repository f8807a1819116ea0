"""A listener: one thread that delivers one message at a time to a message-driven bean."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, Self

from reference_impl.errors import DeploymentError, summary
from reference_impl.messaging import table
from reference_impl.messaging.messages import Message, decode, log
from reference_impl.records import Outcome
from reference_impl.settings import check_number
from reference_impl.store import Session, StaleReadError
from reference_impl.threads import Background

if TYPE_CHECKING:
    from reference_impl.messaging.dispatcher import Dispatcher

# The container's part: run `on_message` in a transaction on this session, then commit or roll it back.
Deliver = Callable[[Message, Session], None]

MAX_LISTENERS = 10_000
_A_YEAR = 365 * 86_400


@dataclass(frozen=True)
class DeliverySettings:
    listeners: int = 8
    max_deliveries: int = 10
    redelivery_delay: float = 0.5  # seconds

    def __post_init__(self) -> None:
        check_number("listeners", self.listeners, least=1)
        if self.listeners > MAX_LISTENERS:
            raise DeploymentError(
                f"listeners={self.listeners} is too many threads. Give {MAX_LISTENERS} at most."
            )
        check_number("max_deliveries", self.max_deliveries, least=1)
        check_number("redelivery_delay", self.redelivery_delay, least=0, most=_A_YEAR, seconds=True)

    def changed(self, **settings: Any) -> Self:
        """With these settings in place of its own, except where they are None."""
        return replace(self, **{key: value for key, value in settings.items() if value is not None})


@dataclass(frozen=True)
class Subscription:
    """One message-driven bean's interest in one queue."""

    bean: str
    place: str
    queue: str
    deliver: Deliver
    settings: DeliverySettings


class Listener:
    """The dispatcher's lock guards `claim`, `alarm` and `busy`. The thread starts when first needed."""

    def __init__(self, dispatcher: "Dispatcher", subscription: Subscription, number: int) -> None:
        self.dispatcher = dispatcher
        self.subscription = subscription
        self.number = number
        self.woken = threading.Condition(dispatcher.lock)
        self.claim: table.Row | None = None  # handed over, and not yet picked up
        self.alarm: float | None = None  # when to make the dispatcher look again
        self.busy = False
        self.thread: Background | None = None
        self._refused = False

    def start(self) -> bool:
        """Make sure that it has a thread, before it is given anything to do. False if it can have none."""
        if self.thread is None:
            name = f"listener-{self.subscription.bean}-{self.number}"
            thread = Background(self._run, name, self.dispatcher.at_exit)
            try:
                thread.start()
            except RuntimeError as error:  # the system has no more threads, or Python 3.12 is exiting
                if not self._refused:
                    log.warning("%s could not start (%s). Its messages wait for another.", name, error)
                self._refused = True
                return False
            self.thread = thread
        return True

    def _run(self) -> None:
        while row := self.dispatcher.next_message(self):
            error = self._attempt(row)
            if error is not None:
                self.dispatcher.insist(Rejection(self, row, error))

    def _attempt(self, row: table.Row) -> str | None:
        """Deliver once. If that did not commit, say why."""
        envelope = row.envelope
        session = Session(self.dispatcher.store)
        # Losing a race is not the message's fault. With the lock taken first, it cannot lose again.
        session.lock_to_read = (row.error or "").startswith(StaleReadError.__name__)
        session.defer(Acknowledgement(self, row))
        reason = "The transaction was rolled back."
        try:
            body = decode(envelope.kind, envelope.body)
            self.subscription.deliver(Message(body, envelope.id, envelope.queue, row.deliveries), session)
        except BaseException as error:  # SystemExit too: the thread must live to put the message back
            reason = summary(_beans_own(error))[:2000].encode(errors="replace").decode()
        finally:
            session.rollback()
        return None if session.committed else reason


def _beans_own(error: BaseException) -> BaseException:
    """The exception inside the container's wrappers."""
    while error.__cause__ and type(error).__module__.startswith("reference_impl."):
        error = error.__cause__
    return error


class Settlement(table.Wakeup):
    """The end of a delivery. The listener is free from this commit on, and gets its next message in it."""

    may_rest_on_reads = False

    def __init__(self, listener: Listener, row: table.Row) -> None:
        self.listener = listener
        self.row = row
        self.outcome: Outcome | None = None  # none: there will be another delivery


class Acknowledgement(Settlement):
    """Part of the bean's own transaction (M7): its work and the message's removal are one commit."""

    def apply(self, connection: Connection) -> None:
        table.acknowledge(connection, self.row, self.listener.dispatcher.owner)
        self.outcome = "completed"


class Rejection(Settlement):
    def __init__(self, listener: Listener, row: table.Row, error: str) -> None:
        super().__init__(listener, row)
        self.row = row._replace(error=error)
        self.error = error
        self.available = listener.dispatcher.now() + listener.subscription.settings.redelivery_delay

    def apply(self, connection: Connection) -> None:
        ours = table.release(connection, self.row, self.listener.dispatcher.owner, self.available, self.error)
        if ours and self.row.deliveries >= self.listener.subscription.settings.max_deliveries:
            table.bury(connection, self.row.number)
            self.outcome = "failed"


def report_dead_letter(row: table.Row) -> None:
    log.error(
        "Message %s on %s is a dead letter after %d deliveries. The last one: %s",
        row.envelope.id,
        row.envelope.queue,
        row.deliveries,
        row.error,
    )
