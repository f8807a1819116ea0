"""The application's tables, as a bean sees them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from reference_impl.calls import ThreadState
from reference_impl.errors import IllegalStateError
from reference_impl.store import Parameters, Rows, Store


class Database:
    """Runs SQL in the transaction of whichever call uses it. With none, each statement commits itself.

    It holds no connection, so handing it to another thread does not hand over the transaction.
    """

    def __init__(self, store: Store, here: ThreadState) -> None:
        self._store = store
        self._here = here

    def execute(self, sql: str, parameters: Parameters = ()) -> Rows:
        return self._here.within("Database.execute", self._store, lambda it: it.execute(sql, parameters))

    def executemany(self, sql: str, rows: Iterable[Parameters]) -> Rows:
        return self._here.within("Database.executemany", self._store, lambda it: it.executemany(sql, rows))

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

    if not TYPE_CHECKING:  # a type checker should go on refusing these

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(
                f"Database has no {name!r}: use execute, executemany and lock. The container commits when "
                "the method returns; to undo its work, raise or call context.set_rollback_only()."
            )
