"""A small EJB-style container on ordinary threads. Start reading at `container`."""

from concurrent.futures import CancelledError

from reference_impl.admission import SERVERS, PoolSettings
from reference_impl.container import Container
from reference_impl.context import SessionContext
from reference_impl.database import Database
from reference_impl.errors import (
    BeanError,
    ConcurrentAccessError,
    ConcurrentAccessTimeoutError,
    DeadlockError,
    DeploymentError,
    ExecutionError,
    IllegalLoopbackError,
    IllegalStateError,
    NameNotFoundError,
    NoSuchBeanError,
    RejectedError,
    TransactionRequiredError,
    TransactionRolledBackError,
    UnmanagedThreadError,
    application_exception,
)
from reference_impl.futures import AsyncResult, Future
from reference_impl.history import Counts
from reference_impl.marks import (
    access_timeout,
    asynchronous,
    lock,
    message_driven,
    post_construct,
    pre_destroy,
    raises,
    remote,
    remove,
    resource,
    singleton,
    stateful,
    stateless,
    transaction,
)
from reference_impl.messaging import ConnectionFactory, DeadLetter, Message, MessagingError, Queue
from reference_impl.records import JobRecord
from reference_impl.store import OwnLockError, StaleReadError, StoreError

__all__ = [
    "SERVERS",
    "AsyncResult",
    "BeanError",
    "CancelledError",
    "ConcurrentAccessError",
    "ConcurrentAccessTimeoutError",
    "ConnectionFactory",
    "Container",
    "Counts",
    "Database",
    "DeadLetter",
    "DeadlockError",
    "DeploymentError",
    "ExecutionError",
    "Future",
    "IllegalLoopbackError",
    "IllegalStateError",
    "JobRecord",
    "Message",
    "MessagingError",
    "NameNotFoundError",
    "NoSuchBeanError",
    "OwnLockError",
    "PoolSettings",
    "Queue",
    "RejectedError",
    "SessionContext",
    "StaleReadError",
    "StoreError",
    "TransactionRequiredError",
    "TransactionRolledBackError",
    "UnmanagedThreadError",
    "access_timeout",
    "application_exception",
    "asynchronous",
    "lock",
    "message_driven",
    "post_construct",
    "pre_destroy",
    "raises",
    "remote",
    "remove",
    "resource",
    "singleton",
    "stateful",
    "stateless",
    "transaction",
]
