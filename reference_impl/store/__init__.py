"""The container's SQLite file, which holds the application's tables and the queues.

`file` opens and checks it, `writer` shares out SQLite's one write lock and commits, `connections`
keeps what is open, and `session` is one transaction's view of it all.
"""

from reference_impl.store.connections import Store
from reference_impl.store.errors import OwnLockError, StaleReadError, StoreError
from reference_impl.store.session import Parameters, Rows, Session
from reference_impl.store.writer import Step

__all__ = ["OwnLockError", "Parameters", "Rows", "Session", "StaleReadError", "Step", "Store", "StoreError"]
