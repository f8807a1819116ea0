"""Container-managed transactions: one unit of work, and the rule for which one a call runs in."""

from collections.abc import Callable

from reference_impl.definitions import Method
from reference_impl.errors import BeanError, TransactionRequiredError, log, summary
from reference_impl.store import Session, Store


class Transaction:
    """Belongs to one thread. Until it touches the store it is only these four fields."""

    __slots__ = ("_after_commit", "_session", "_store", "rollback_only")

    def __init__(self, store: Store, session: Session | None = None) -> None:
        self._store = store
        self._session = session
        self._after_commit: tuple[Callable[[], object], ...] = ()
        self.rollback_only = False

    @property
    def session(self) -> Session:
        if self._session is None:
            self._session = Session(self._store)
        return self._session

    @property
    def holds_lock(self) -> bool:
        return self._session is not None and self._session.holds_lock

    def after_commit(self, action: Callable[[], object]) -> None:
        """Run `action` once the work is visible to others, and never if it is rolled back."""
        self._after_commit += (action,)

    def complete(self) -> None:
        """Commit, unless someone has asked for a rollback."""
        if self.rollback_only:
            self.rollback()
            return
        if self._session is not None:
            try:
                self._session.commit()
            except Exception as error:
                raise BeanError(
                    f"The transaction could not commit, and was rolled back: {summary(error)}"
                ) from error
        for action in self._after_commit:
            try:
                action()
            except Exception:  # the commit stands, so its caller must not be told that the call failed
                log.exception("%r failed after its transaction had committed", action)

    def rollback(self) -> None:
        if self._session is not None:
            self._session.rollback()


def choose(method: Method, callers: Transaction | None, store: Store) -> Transaction | None:
    """The transaction that a call runs in: its caller's, a new one, or none."""
    match method.transaction:
        case "REQUIRED":
            return callers or Transaction(store)
        case "REQUIRES_NEW":
            return Transaction(store)
        case "SUPPORTS":
            return callers
        case "MANDATORY" if callers is None:
            raise TransactionRequiredError(
                f"{method} is MANDATORY, and its caller has no transaction. "
                "Call it from a bean that has one, or inside `with container.transaction():`."
            )
        case "MANDATORY":
            return callers
        case "NEVER" if callers is not None:
            raise BeanError(f"{method} is NEVER, and its caller has a transaction. Call it from outside one.")
        case _:
            return None
