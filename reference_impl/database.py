"""The application's tables, as a bean sees them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from reference_impl.calls import ThreadState
from reference_impl.errors import IllegalStateError
from reference_impl.store import Parameters, Rows, Session, Store


class Database:
    """Runs SQL in the transaction of whichever call uses it. With none, each statement commits itself.

    It holds no connection, so handing it to another thread does not hand over the transaction.
    """

    def __init__(self, store: Store, here: ThreadState) -> None:
        self._store = store
        self._here = here

    def execute(self, sql: str, parameters: Parameters = ()) -> Rows:
        with self._session("Database.execute") as session:
            return session.execute(sql, parameters)

    def executemany(self, sql: str, rows: Iterable[Parameters]) -> Rows:
        with self._session("Database.executemany") as session:
            return session.executemany(sql, rows)

    def lock(self) -> None:
        """Take the write lock now, so that what is read from here on cannot go stale before the write."""
        session = self._here.session("Database.lock")
        if session is None:
            raise IllegalStateError(
                "Database.lock() holds the write lock until the transaction ends, and this call has no "
                "transaction. Make the method REQUIRED."
            )
        session.lock()

    @property
    def path(self) -> str:
        """The SQLite file. A connection of your own to it is outside every container transaction."""
        return str(self._store.path)

    @contextmanager
    def _session(self, service: str) -> Iterator[Session]:
        session = self._here.session(service)
        if session is not None:
            yield session
        else:
            with Session(self._store) as session:
                yield session
