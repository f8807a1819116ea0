"""The bridge between the store and a broker.

No transaction spans both, so each direction is made safe on its own:

- Out. A send commits a row to the outbox. The relay passes it to the broker, and deletes it only after
  the broker's receipt. A crash in between sends it twice, under the same id.
- In. The receiver commits each message to the inbox, with a receipt under its id, so a second copy is
  recognised. The broker is acknowledged only when the message is done with. Until then it is still the
  broker's: if this process dies, the broker gives it to whoever listens next.

At least once on the wire, and a receipt in the store: exactly once in effect.
"""

import itertools
import math
import re
import threading
import time
from contextlib import closing
from sqlite3 import Connection

from stomp.utils import Frame

from reference_impl.messaging import table
from reference_impl.messaging.dispatcher import Dispatcher
from reference_impl.messaging.link import Address, BrokerError, Link, message_id, opened, time_sent
from reference_impl.messaging.messages import MAX_BODY, Envelope, MessagingError, log
from reference_impl.store import Session, Step, StoreError
from reference_impl.threads import Background

_BATCH = 200  # messages to the broker in one transaction
_POLL = 0.25  # seconds between looks for what other processes did, and between attempts to reconnect
_GIVE_UP = 5.0  # seconds for which a closing container waits for a broker that is down
_MOST_DELAYED = 100  # failed messages that may wait out their delay without holding up a listener
_MOST_BROWSED = 10_000
_PRUNE_EVERY = 86_400  # seconds


class _Pump:
    """A thread with a link to the broker, which it makes anew whenever it breaks."""

    def __init__(self, bridge: "Bridge", name: str) -> None:
        self.bridge = bridge
        self.store = bridge.dispatcher.store
        self.link: Link | None = Link(bridge.address)
        self.down_since = math.inf
        self._stopped = threading.Event()
        self._thread = Background(self._run, name, bridge.dispatcher.at_exit)
        bridge.dispatcher.observers.append(self._poke)
        self._thread.start()

    def pump(self, link: Link, last: bool) -> None:
        """Do what there is to do. Unless it is the last time, wait a little for more."""
        raise NotImplementedError

    def forget(self) -> None:
        """The link broke: the broker has taken back whatever it had given us."""

    def stop(self) -> None:
        self._stopped.set()
        self._poke()
        self._thread.join()

    def _poke(self) -> None:
        if link := self.link:
            link.poke()

    def _run(self) -> None:
        last = False
        while not last:
            last = self._stopped.is_set()
            try:
                self.link = self.link or Link(self.bridge.address)
                self.pump(self.link, last)
                self.down_since = math.inf
            except (BrokerError, StoreError) as error:
                if self.down_since == math.inf:
                    log.warning("%s The %s keeps trying.", error, self._thread.name)
                    self.down_since = time.monotonic()
                self._hang_up()
                self._stopped.wait(_POLL)
        self._hang_up()

    def _hang_up(self) -> None:
        link, self.link = self.link, None
        if link:
            link.close()
        self.forget()


class _Exchange(Step):
    """Delete the outbox rows that the broker has stored, and claim the next: one commit for both."""

    def __init__(self, outbox: str, owner: str, sent: list[int]) -> None:
        self.outbox, self.owner, self.sent = outbox, owner, sent
        self.batch: dict[int, tuple[float, Envelope]] = {}

    def apply(self, connection: Connection) -> None:
        for number in self.sent:
            sql = "delete from beanlab_messages where number = ? and owner = ?"
            connection.execute(sql, (number, self.owner))
        self.batch, size = {}, 0
        sql = (
            "select number, available, queue, id, expires, kind, body from beanlab_messages"
            " where place = ? and owner is null order by queue, available limit ?"
        )
        with closing(connection.execute(sql, (self.outbox, _BATCH))) as rows:
            for number, sent, *envelope in rows:
                self.batch[number] = sent, Envelope(*envelope)
                if (size := size + len(envelope[-1])) >= MAX_BODY:
                    break
        claims = [(self.owner, number) for number in self.batch]
        connection.executemany("update beanlab_messages set owner = ? where number = ?", claims)


class _Relay(_Pump):
    def __init__(self, bridge: "Bridge") -> None:
        self._batch: dict[int, tuple[float, Envelope]] = {}  # claimed, and perhaps not yet at the broker
        super().__init__(bridge, "broker-relay")

    def pump(self, link: Link, last: bool) -> None:
        while self._batch or self._outbox_has_rows():
            if self._batch:
                link.send_all(list(self._batch.values()))
            exchange = _Exchange(self.bridge.outbox, self.bridge.dispatcher.owner, list(self._batch))
            self.store.writer.share_commit([exchange])
            self._batch = exchange.batch
            self.down_since = math.inf
        link.receive(0 if last or self._stopped.is_set() else _POLL)

    def is_quiet(self) -> bool:
        waiting = "select 1 from beanlab_messages where place = ? and owner is null"
        claimed = "select 1 from beanlab_messages where place = ? and owner > ''"
        return not self.bridge.ask(f"{waiting} union all {claimed} limit 1", *[self.bridge.outbox] * 2)

    def _outbox_has_rows(self) -> bool:
        sql = "select 1 from beanlab_messages where place = ? and owner is null limit 1"
        return bool(self.bridge.ask(sql, self.bridge.outbox))


class _Arrival(table.Wakeup):
    def __init__(self, inbox: str, envelope: Envelope) -> None:
        self.inbox = inbox
        self.envelope = envelope
        self.number: int | None = None

    def apply(self, connection: Connection) -> None:
        key, now = (self.envelope.queue, self.envelope.id), time.time()
        receipt = connection.execute("select number from beanlab_receipts where queue = ? and id = ?", key)
        if known := receipt.fetchall():
            # A second copy. If the first is unfinished, it is now ours to finish, with its count so far.
            self.number = known[0][0]
            connection.execute(
                "update beanlab_messages set place = ? where number = ? and id = ? and place like 'inbox %'",
                (self.inbox, self.number, self.envelope.id),
            )
        else:
            self.number = table.insert(connection, self.inbox, now, self.envelope)
            connection.execute("insert into beanlab_receipts values (?, ?, ?, ?)", (*key, self.number, now))


class _Receiver(_Pump):
    """Keeps one subscription for each listener, and each holds one message at a time."""

    def __init__(self, bridge: "Bridge", queue: str, listeners: int) -> None:
        self.queue = queue
        self._listeners = listeners
        self._names = map(str, itertools.count())
        self._slots: dict[str, tuple[Frame, _Arrival] | None] = {}  # by subscription
        self._pruned = -math.inf
        super().__init__(bridge, f"broker-receiver-{queue}")

    def forget(self) -> None:
        self._slots = {}

    def pump(self, link: Link, last: bool) -> None:
        if time.monotonic() > self._pruned + _PRUNE_EVERY:
            self.store.writer.share_commit([table.Pruning(self.queue)])
            self._pruned = time.monotonic()
        finished, delayed = self._survey()
        wanted = 0 if last else self._listeners + min(delayed, _MOST_DELAYED)
        for subscription, frame, dead in finished:
            link.acknowledge(frame, dead)
            self._slots[subscription] = None
            if len(self._slots) > wanted:
                link.unsubscribe(subscription)
                del self._slots[subscription]
        while len(self._slots) < wanted:
            subscription = next(self._names)
            self._slots[subscription] = None
            link.subscribe(self.queue, subscription)
        if last:
            return
        arrivals = []
        for frame in link.receive(_POLL):
            if frame.headers["subscription"] in self._slots and self.bridge.is_wanted(frame.headers):
                arrivals.append(_Arrival(self.bridge.inbox, opened(frame, self.queue)))
                self._slots[frame.headers["subscription"]] = frame, arrivals[-1]
        if arrivals:
            self.store.writer.share_commit(arrivals)

    def _survey(self) -> tuple[list[tuple[str, Frame, bool]], int]:
        """Which of the messages that we hold are done with, and how many have failed so far."""
        finished, delayed = [], 0
        with Session(self.store) as session:
            for subscription, held in self._slots.items():
                if held is None:
                    continue
                frame, arrival = held
                key = (self.queue, arrival.envelope.id)
                unfinished = session.execute(
                    "select error is not null from beanlab_messages"
                    " where number = ? and queue = ? and id = ? and place like 'inbox %'",
                    (arrival.number, *key),
                )
                if unfinished:
                    delayed += unfinished[0][0]
                else:  # a dead letter must outlast a temporary store, so the broker keeps one too
                    sql = "select 1 from beanlab_dead_letters where queue = ? and id = ?"
                    finished.append(
                        (subscription, frame, self.store.temporary and bool(session.execute(sql, key)))
                    )
        return finished, delayed


class Bridge:
    def __init__(self, factory: str, address: Address, dispatcher: Dispatcher) -> None:
        self.address = address
        self.dispatcher = dispatcher
        self.outbox = f"outbox {factory}"  # by name, so that it follows a broker that has moved
        self.inbox = f"inbox {factory} {dispatcher.owner}"
        self._receivers: list[_Receiver] = []
        try:
            self._relay = _Relay(self)
        except BrokerError as error:
            raise BrokerError(f"{error} Is it running, with a STOMP connector on that port?") from None

    def check_name(self, queue: str) -> None:
        if found := re.search(r"[,*>?\x00-\x1f]|^\s|\s$", queue):
            raise MessagingError(
                f"The queue {queue!r} cannot be on a broker, which would read {found[0]!r} as more than "
                "part of a name. Rename the queue."
            )

    def subscribe(self, queue: str, listeners: int) -> None:
        self._receivers.append(_Receiver(self, queue, listeners))

    def ask(self, sql: str, *parameters: str) -> list[object]:
        with Session(self.dispatcher.store) as session:
            return session.execute(sql, parameters)

    def depth(self, queue: str) -> int:
        return len(self._browse(queue, _MOST_BROWSED))

    def is_wanted(self, headers: dict[str, str]) -> bool:
        """A closing container takes nothing that others sent after it began to close."""
        ours = message_id(headers).startswith(self.dispatcher.owner)
        return ours or time_sent(headers) <= self.dispatcher.cutoff

    def is_quiet(self) -> bool:
        """Whether the outbox is empty, and the broker has nothing more for our listeners."""
        if self.dispatcher.cutoff < math.inf and time.monotonic() > self._relay.down_since + _GIVE_UP:
            return True
        try:
            return self._relay.is_quiet() and not any(
                self.is_wanted(headers)
                for receiver in self._receivers
                for headers in self._browse(receiver.queue, 1)
            )
        except BrokerError:
            return False

    def _browse(self, queue: str, most: int) -> list[dict[str, str]]:
        with closing(Link(self.address)) as link:
            return link.browse(queue, most)

    def stop(self) -> None:
        for pump in (*self._receivers, self._relay):
            pump.stop()
