"""Failure 4: the cache gets a lock of its own, and now there are two locks.

    rogue thread:  takes the cache's lock, then calls the singleton, which needs the container's lock
    client:        calls the singleton and gets the container's lock, then needs the cache's lock

The author wrote one `with` statement and cannot see the other lock. Only an access timeout ends this.
"""

import threading
import time
from dataclasses import dataclass, field

from reference_impl import AsyncResult, Container, Future, asynchronous, resource, singleton, stateless
from reference_impl.examples import work
from reference_impl.examples.evidence import Design, Evidence, pick, watching


@dataclass
class GuardedCache:
    reports: dict[str, str] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=lambda: threading.Lock())


@singleton
class RogueCatalogue:
    cache: GuardedCache = resource()

    def __init__(self) -> None:
        self.customers: list[str] = []

    def add(self, customer: str) -> None:
        self.customers.append(customer)

    def reports(self) -> list[str]:
        with self.cache.lock:
            return [self.cache.reports[customer] for customer in self.customers]


@stateless
class RoguePublisher:
    catalogue: RogueCatalogue = resource()
    cache: GuardedCache = resource()
    render: work.Render = resource(default=work.render)

    def order(self, customer: str) -> threading.Thread:
        thread = threading.Thread(target=self._build, args=(customer,), name="rogue")
        thread.start()
        return thread

    def _build(self, customer: str) -> None:
        with self.cache.lock:
            self.cache.reports[customer] = self.render(customer, 1)
            self.catalogue.add(customer)


@singleton
class Catalogue:
    """The cache is the singleton's own state, so the container's lock is the only one."""

    def __init__(self) -> None:
        self.cache: dict[str, str] = {}

    def add(self, customer: str, report: str) -> None:
        self.cache[customer] = report

    def reports(self) -> list[str]:
        return list(self.cache.values())


@stateless
class AsyncPublisher:
    catalogue: Catalogue = resource()
    render: work.Render = resource(default=work.render)

    @asynchronous
    def order(self, customer: str) -> Future[None]:
        self.catalogue.add(customer, self.render(customer, 1))
        return AsyncResult(None)


def lock_deadlock(
    design: Design = "rogue", render: work.Render = work.render, patience: float = 1.0
) -> Evidence:
    """A client orders a report and keeps reading the catalogue. `patience` is the access timeout."""
    if not 0 < patience < float("inf"):
        raise ValueError(f"patience is {patience!r}. Give seconds above 0: nothing else ends the deadlock.")
    beans = pick(design, (RoguePublisher, RogueCatalogue), (AsyncPublisher, Catalogue))
    resources = {"cache": GuardedCache(), "render": render}
    longest = 0.0
    with watching() as errors, Container(*beans, resources=resources, access_timeout=patience) as container:
        publisher, catalogue = (container.lookup(bean.__name__) for bean in beans)
        job = publisher.order("ada")
        while job.is_alive() if isinstance(job, threading.Thread) else not job.is_done():
            asked = time.monotonic()
            catalogue.reports()
            longest = max(longest, time.monotonic() - asked)
        listed = catalogue.reports()
    facts = {"listed": listed, "longest_read_seconds": round(longest, 3), "errors": errors}
    return Evidence("the report gets into the catalogue while a client reads it", len(listed) == 1, facts)
