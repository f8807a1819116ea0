"""The container: it deploys beans, hands out references to them, and closes in good order.

Follow a call through the source: `proxies` takes it from the client, `pool` finds it a worker if it is
asynchronous, `beans` wraps it in a transaction, and `instances` gives it an object to run on.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, overload

from reference_impl.admission import Overflow, PoolSettings
from reference_impl.beans import Bean
from reference_impl.calls import Call, Managed, ThreadState
from reference_impl.checks import is_access_timeout
from reference_impl.context import SessionContext
from reference_impl.database import Database
from reference_impl.deployment import Paths, create_tables, definitions_of, listen
from reference_impl.door import Door
from reference_impl.errors import DeploymentError, IllegalStateError, NoSuchBeanError
from reference_impl.history import Counts, History
from reference_impl.marks import FOR_EVER
from reference_impl.messaging import ConnectionFactory, Messaging, Queue
from reference_impl.messaging.listeners import DeliverySettings
from reference_impl.naming import Naming, Provider
from reference_impl.pool import Pool
from reference_impl.records import JobRecord
from reference_impl.settings import check_number, pool_settings
from reference_impl.store import Parameters, Rows, Session, Store
from reference_impl.transactions import Transaction

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


class Container:
    """Runs the given beans until it is closed. Use it in a `with` block. Times are in seconds.

    The pool: `pool_size` workers (16), growing to `max_size` once all `queue` places (unbounded) are
    taken; past that, `overflow` ("reject") decides. `pool` gives a server's settings to start from.

    `store` is the SQLite file (a temporary one), and `schema` SQL to run on it first. `resources` holds
    objects to inject by name. `access_timeout` is for methods that state none (for ever). `history` is
    how many jobs the job table keeps; None keeps them all.

    Each message-driven bean gets `listeners` threads, and a message `max_deliveries` tries that are
    `redelivery_delay` apart. Queues live in the store, unless `broker` gives a STOMP address.
    """

    def __init__(
        self,
        *beans: type,
        pool_size: int | None = None,
        max_size: int | None = None,
        queue: int | Literal["unbounded"] | None = None,
        overflow: Overflow | None = None,
        keep_alive: float | None = None,
        block_timeout: float | None = None,
        pool: PoolSettings | str | None = None,
        store: str | os.PathLike[str] | None = None,
        schema: str = "",
        resources: Mapping[str, object] | None = None,
        access_timeout: float | None = None,
        history: int | None = 10_000,
        descriptors: Paths = (),
        broker: str | Mapping[str, str] | None = None,
        listeners: int = DeliverySettings.listeners,
        max_deliveries: int = DeliverySettings.max_deliveries,
        redelivery_delay: float = DeliverySettings.redelivery_delay,
    ) -> None:
        settings = pool_settings(
            pool,
            size=pool_size,
            max_size=max_size,
            queue=queue,
            overflow=overflow,
            keep_alive=keep_alive,
            block_timeout=block_timeout,
        )
        check_number("history", history, least=0)
        self.access_timeout = FOR_EVER if access_timeout is None else access_timeout
        if not is_access_timeout(self.access_timeout):
            raise DeploymentError(f"access_timeout is {access_timeout!r}. Give seconds, 0 or -1 (for ever).")
        delivery = DeliverySettings().changed(
            listeners=listeners, max_deliveries=max_deliveries, redelivery_delay=redelivery_delay
        )
        if not isinstance(resources, Mapping | None):
            raise DeploymentError(f"resources is {resources!r}. Give a dictionary from names to objects.")
        definitions = definitions_of(beans, descriptors)

        self.here = ThreadState()
        self.door = Door()
        self.store = Store(store)
        self.history = History(history, self.here)
        self.pool = Pool(settings, self.history, self._finish_at_exit)
        self.beans = {definition.name: Bean(definition, self) for definition in definitions}
        self.naming = Naming(self.beans, self._providers(), dict(resources or {}))
        self._closing = threading.Lock()  # held by the one thread that is closing the container
        self._listening = [bean for bean in self.beans.values() if bean.definition.kind == "message-driven"]
        self.closed = False
        try:
            self.messaging = Messaging(self.store, self.history, delivery, broker, self._finish_at_exit)
        except BaseException:
            self.store.close()
            raise
        try:
            for definition in definitions:
                self.naming.check(definition)
            if schema:
                create_tables(self.store, schema)
            for bean in self.beans.values():
                bean.start()
            for bean in self._listening:
                listen(bean, self.messaging)
        except BaseException:
            self.close(drain=False)
            raise

    def __repr__(self) -> str:
        counts = self.counts()
        state = "closed" if self.closed else f"{counts.busy} busy, {counts.queued} queued"
        return f"<Container of {', '.join(self.beans) or 'no beans'}: {state}>"

    def _providers(self) -> dict[type, Provider]:
        context = SessionContext(self)
        database = Database(self.store, self.here)
        within = partial(self.here.within, "A Queue", self.store)
        return {
            SessionContext: lambda name: context,
            Database: lambda name: database,
            Queue: lambda name: self.messaging.queue(name, within),
            ConnectionFactory: lambda name: self.messaging.connection_factory(name, within),
        }

    # For clients

    @overload
    def lookup(self, bean: type[T], *, remote: bool = False) -> T: ...
    @overload
    def lookup(self, bean: str, *, remote: bool = False) -> Any: ...
    def lookup(self, bean: type | str, *, remote: bool = False) -> Any:
        """A reference to a bean, by class or by name. A remote one has only the @remote methods."""
        found = self.naming.bean(bean)
        if remote and not any(method.remote for method in found.definition.methods.values()):
            raise NoSuchBeanError(
                f"{found.definition.name} has no remote view. Mark its methods with @remote."
            )
        return found.proxy(remote=remote)

    def queue(self, name: str) -> Queue:
        """A queue for a client. A send is part of the client's transaction, if it has begun one."""
        return self.messaging.queue(name, self._as_client)

    def resource(self, kind: type[T], name: str | None = None) -> T:
        """What `resource(name)` would inject, for use inside `with container.transaction():`."""
        found: T = self.naming.find(None, kind, name)
        return found

    @contextmanager
    def caller(self, name: str, client: int | None = None) -> Iterator[None]:
        """Make this thread's calls on behalf of `name`. `client` is its number in the job table."""
        here = self.here
        before = here.caller, here.client
        here.caller = name
        if client is not None:
            here.client = client
        try:
            yield
        finally:
            here.caller = before[0]
            if client is not None:
                here.client = before[1]

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """A client's own transaction, which the beans that it calls join. An exception rolls it back."""
        if self.here.call is not None:
            raise IllegalStateError(
                "container.transaction() is for clients, and this thread is already in "
                f"{self.here.call.method or 'one'}. For a second transaction, call a REQUIRES_NEW method."
            )
        transaction = Transaction(self.store)
        try:
            with self.door, Managed(self.here, Call(None, None, None), transaction):
                yield transaction
        except KeyboardInterrupt:
            self.recover()
            raise

    def execute(self, sql: str, parameters: Parameters = ()) -> Rows:
        """Run one statement as a client: in its transaction if it has begun one, else committed at once."""
        return self._as_client(lambda session: session.execute(sql, parameters))

    def recover(self) -> None:
        """Ctrl-C has ended this thread's outermost call, at any point: give up all that it may hold."""
        self.here.call = None
        self.store.give_up()
        self.door.leave()

    def _as_client(self, work: Callable[[Session], T]) -> T:
        if self.here.call is not None:
            return self.here.within("The container", self.store, work)
        try:
            with self.door, Session(self.store) as session:
                return work(session)
        except KeyboardInterrupt:
            self.recover()
            raise

    # Watching

    def counts(self) -> Counts:
        """Busy workers, queue length, bytes waiting and the totals, all from the same moment."""
        return self.pool.counts()

    def jobs(self) -> list[JobRecord]:
        """Copies of the latest `history` job records, oldest first."""
        return self.history.records()

    def job_table(self) -> "pd.DataFrame":
        """The same records as the simulator's job table."""
        return self.history.table()

    def wait_until_idle(self, timeout: float | None = None) -> bool:
        """Wait until no job or message runs or waits. False if `timeout` ran out first."""
        self._refuse_from_inside("wait_until_idle")
        start = time.monotonic()
        while True:  # a job may send a message, and a message may submit a job
            before = self._accepted()
            for wait in (self.pool.wait_until_idle, self.messaging.wait_until_idle):
                if not wait(None if timeout is None else max(0.0, timeout - (time.monotonic() - start))):
                    return False
            if self._accepted() == before and self.pool.wait_until_idle(0):
                return True

    def _accepted(self) -> int:
        counts = self.counts()
        return counts.submitted - counts.rejected

    # Closing

    def close(self, drain: bool = True) -> None:
        """Refuse new clients, and return when all calls have ended and all threads are gone.

        With `drain`, waiting jobs still run, and so do the jobs that they submit. Without it they are
        cancelled, and running ones see `was_cancel_called()`. Closing again is harmless.
        """
        self._refuse_from_inside("close")
        self._shut(drain)  # before the lock, so that a second close can cut a slow drain short
        try:
            with self._closing:
                if not self.closed:
                    self._wind_down(drain)
                    self.closed = True
        except KeyboardInterrupt:
            self._shut(drain=False)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.close(drain=not isinstance(error, KeyboardInterrupt))

    def _shut(self, drain: bool) -> None:
        self.pool.shut(drain)
        if not drain:
            self.messaging.halt()

    def _finish_work(self, drain: bool) -> None:
        """Messages submit jobs and jobs send messages, so neither side stops until both are idle."""
        if self._listening:
            if drain:
                self.messaging.drain(self.wait_until_idle)
            self.messaging.stop_listening()
        self.pool.stop()

    def _finish_at_exit(self) -> None:
        """For a script that ends without closing. Its only clients left are daemons, which may be stuck."""
        if self.pool.cancelling or self.here.call is not None:
            return  # the user has given up on this work
        self.pool.shut(drain=True)
        self.door.shut(wait=False)
        self._finish_work(drain=self.store.temporary)  # a file keeps its messages for the next start
        self.messaging.close(drain=self.store.temporary)
        self.store.close()

    def _wind_down(self, drain: bool) -> None:
        self.door.shut()
        self._finish_work(drain)
        # Singletons outlast the other beans, whose callbacks may need them. Their own callbacks may in
        # turn have made pooled instances, so the others are closed once more.
        singletons = [bean for bean in self.beans.values() if bean.definition.kind == "singleton"]
        others = [bean for bean in self.beans.values() if bean not in singletons]
        for bean in [*others, *reversed(singletons), *others]:
            bean.close()
        self.messaging.close(drain)  # only now has the last message been sent
        self.store.close()

    def _refuse_from_inside(self, action: str) -> None:
        if self.here.call is not None or self.pool.owns_current_thread():
            raise IllegalStateError(
                f"{action}() waits for every call to end, and this thread is in one (or in a Future's "
                "callback, or in container.transaction()). It would wait for itself: call it from the "
                "client, outside."
            )
