"""One container's messaging: what it sends with, what it listens to, and how that ends."""

import time
import uuid
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from reference_impl.history import History
from reference_impl.messaging import table
from reference_impl.messaging.dispatcher import Dispatcher
from reference_impl.messaging.ledger import Ledger
from reference_impl.messaging.listeners import Deliver, DeliverySettings, Subscription
from reference_impl.messaging.messages import MessagingError, log
from reference_impl.messaging.owners import Watcher
from reference_impl.messaging.queues import ConnectionFactory, Post, Queue, Within, check_name
from reference_impl.store import Session, Store, StoreError
from reference_impl.threads import AtExit

if TYPE_CHECKING:
    from reference_impl.messaging.bridge import Bridge

DEFAULT_FACTORY = "default"
_ASK_BROKER_EVERY = 0.05  # seconds, while waiting for its queues to empty


class Messaging:
    """`broker` is one URL for everything, or a URL (or "embedded") for each connection factory's name."""

    def __init__(
        self,
        store: Store,
        history: History,
        settings: DeliverySettings,
        broker: str | Mapping[str, str] | None,
        at_exit: AtExit,
    ) -> None:
        self.settings = settings
        self._store = store
        self._ledger = Ledger(history)
        # What nobody else can see needs neither the time of day nor a name that is unique in the world.
        private = store.temporary and not broker
        now = history.now if private else time.time
        owner = "message" if private else uuid.uuid4().hex
        self._post = Post(store, self._ledger, now, owner, served=set())
        self._dispatcher = Dispatcher(store, owner, self._ledger, now, at_exit)
        self._watcher: Watcher | None = None
        self._routes: dict[str, Bridge | None] = {}  # by connection factory; None: embedded
        self._bridges: list[Bridge] = []
        self._halted = self._closed = False
        if broker:
            try:
                self._connect(broker if isinstance(broker, Mapping) else {DEFAULT_FACTORY: broker})
            except BaseException:
                self.close(drain=False)
                raise

    def queue(self, name: str, within: Within) -> Queue:
        return Queue(name, self._post, self._route(None), within)

    def connection_factory(self, name: str, within: Within) -> ConnectionFactory:
        return ConnectionFactory(name, self._post, self._route(name), within)

    def listen(
        self,
        queue: str,
        deliver: Deliver,
        name: str,
        factory: str | None = None,
        **settings: float | None,
    ) -> None:
        """Deliver a queue's messages from now on. `settings` override the container's, unless None."""
        chosen = self.settings.changed(**settings)
        bridge = self._route(factory)
        check_name(queue, bridge)
        self._watch()
        self._post.served.add(queue)
        place = bridge.inbox if bridge else table.EMBEDDED
        self._dispatcher.subscribe(Subscription(name, place, queue, deliver, chosen))
        if bridge:
            bridge.subscribe(queue, chosen.listeners)
        if self._watcher:
            self._look_around(self._watcher)
        elif self._post.sends:
            self._store.writer.share_commit([table.Wakeup()])

    def wait_until_idle(self, timeout: float | None = None) -> bool:
        """Wait until the queues that this container listens to are empty, and its sends have left."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while not self._halted:
            sends = self._post.sends
            if self._watcher:
                self._look_around(self._watcher)
            left = None if deadline is None else max(deadline - time.monotonic(), 0.0)
            if not self._dispatcher.wait_until_idle(left):
                return False
            if not self._bridges:
                break
            if all(bridge.is_quiet() for bridge in self._bridges) and sends == self._post.sends:
                return self._dispatcher.wait_until_idle(left)
            if left == 0:
                return False
            time.sleep(_ASK_BROKER_EVERY)
        return True

    def halt(self) -> None:
        """Begin no more deliveries. Another thread's drain then ends with those under way."""
        self._halted = True
        self._dispatcher.halt()

    def drain(self, wait_until_idle: Callable[[], object]) -> None:
        """Deliver what waits, but not what other processes send from now on."""
        if self._watcher or self._bridges:
            self._dispatcher.cutoff = min(self._dispatcher.cutoff, self._post.now())
        try:
            wait_until_idle()
        except StoreError as error:
            log.error("Closing with messages undelivered. %s", error)

    def stop_listening(self) -> None:
        """Return when the deliveries under way have ended. Sends are still taken."""
        self.halt()
        self._dispatcher.join()

    def close(self, drain: bool = True) -> None:
        """With `drain=False`, what waits is left for the next container on this store."""
        if self._closed:
            return
        if drain:
            self.drain(self.wait_until_idle)
        self.stop_listening()
        for bridge in self._bridges:
            bridge.stop()
        if self._watcher:
            self._watcher.stop()
        self._closed = True
        if self._store.temporary and self._post.sends:
            self._report_losses()

    def _route(self, factory: str | None) -> "Bridge | None":
        return self._routes.get(factory if factory in self._routes else DEFAULT_FACTORY)

    def _watch(self) -> None:
        if self._watcher is None and not self._store.temporary:
            self._watcher = Watcher(self._dispatcher)

    @staticmethod
    def _look_around(watcher: Watcher) -> None:
        watcher.call_the_roll()
        watcher.look_for_messages()

    def _connect(self, urls: Mapping[str, str]) -> None:
        try:
            from reference_impl.messaging.bridge import Bridge
            from reference_impl.messaging.link import Address
        except ModuleNotFoundError as error:
            raise MessagingError('A broker needs stomp.py. Run: pip install "beanlab[broker]"') from error
        addresses = {name: None if url == "embedded" else Address.parse(url) for name, url in urls.items()}
        self._watch()
        bridges: dict[Address, Bridge] = {}
        for name, address in sorted(addresses.items()):
            if address and address not in bridges:
                bridges[address] = Bridge(name, address, self._dispatcher)
                self._bridges.append(bridges[address])
            self._routes[name] = bridges[address] if address else None

    def _report_losses(self) -> None:
        with Session(self._store) as session:
            left = session.execute(
                "select count(*), queue from beanlab_messages where place not like 'inbox %' group by queue"
            )
        for count, queue in left:
            log.warning(
                "%d message(s) for %s are lost with the temporary store. Give store= a file to keep them.",
                count,
                queue,
            )
        if not self._bridges:
            self._ledger.lose_all()
