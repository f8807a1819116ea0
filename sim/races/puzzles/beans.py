"""The beans of `reference_impl.examples` in the real container. Each client is given a bean to use.

The examples' slow work is there to make a race likely on real threads. A search needs no such help.
"""

import threading
from typing import Any

from reference_impl import Container
from reference_impl.examples import cache, deadlock, escaped, leak, misuse, reports, unbounded, work


def render(customer: str, pages: int) -> str:
    return f"{pages}-page report for {customer}"


def finish(*jobs: Any) -> None:
    """A rogue bean returns its thread, and its twin a Future."""
    for job in jobs:
        job.join() if isinstance(job, threading.Thread) else job.get()


def order_a_report(bean: type) -> None:
    with Container(bean, schema=work.SCHEMA, resources={"render": render}) as container:
        finish(container.lookup(bean.__name__).order("ada"))
        assert len(container.execute("select * from reports")) == 1, "the report was not saved"


def refused() -> None:
    order_a_report(reports.RogueReports)


def refused_repaired() -> None:
    order_a_report(reports.AsyncReports)


def order_and_roll_back(bean: type) -> None:
    with Container(bean, schema=escaped.SCHEMA, resources={"render": render}) as container:
        with container.transaction() as transaction:
            thread = container.lookup(bean.__name__).order("bob")
            transaction.rollback_only = True
        finish(*filter(None, [thread]))
        container.wait_until_idle()
        assert not container.execute("select * from reports"), "a report outlived the rollback of its order"


def escaped_write() -> None:
    order_and_roll_back(escaped.RogueOrders)


def escaped_write_repaired() -> None:
    order_and_roll_back(escaped.AsyncOrders)


def order_a_report_twice(bean: type, *helpers: type) -> None:
    built: list[str] = []
    resources = {"cache": {}, "render": lambda customer, pages: built.append(customer)}
    with Container(bean, *helpers, resources=resources) as container:
        service = container.lookup(bean.__name__)
        finish(service.order("ada", 1), service.order("ada", 1))
    assert len(built) == 1, "the report was built twice, in spite of the cache"


def shared_cache() -> None:
    order_a_report_twice(cache.RogueCaching)


def shared_cache_repaired() -> None:
    order_a_report_twice(cache.AsyncCaching, cache.Shelf)


def read_while_publishing(publisher: type, catalogue: type) -> None:
    resources = {"cache": deadlock.GuardedCache(), "render": render}
    with Container(publisher, catalogue, resources=resources) as container:
        job = container.lookup(publisher.__name__).order("ada")
        container.lookup(catalogue.__name__).reports()
        finish(job)


def two_locks() -> None:
    read_while_publishing(deadlock.RoguePublisher, deadlock.RogueCatalogue)


def two_locks_repaired() -> None:
    read_while_publishing(deadlock.AsyncPublisher, deadlock.Catalogue)


def order_two_statements(bean: type) -> None:
    for_ada: list[str] = []
    with Container(bean, resources={"render": render}) as container:
        service = container.lookup(bean.__name__)
        finish(service.order("ada", for_ada), service.order("bob", []))
    assert for_ada == ["statement of ada"], "Ada was sent Bob's statement"


def leaked_field() -> None:
    order_two_statements(leak.RogueStatements)


def leaked_field_repaired() -> None:
    order_two_statements(leak.AsyncStatements)


def order_and_close(bean: type) -> None:
    filed: list[str] = []
    with Container(bean, unbounded.Archive, resources={"filed": filed, "render": render}) as container:
        container.lookup(bean.__name__).order("ada")
    assert len(filed) == 1, "the container closed before the report was filed"


def lost_work() -> None:
    order_and_close(unbounded.RogueFiling)


def lost_work_repaired() -> None:
    order_and_close(unbounded.AsyncFiling)


def order_and_index(shop: type) -> None:
    index: list[str] = []
    resources = {"index": index, "render": render}
    with Container(shop, misuse.Indexer, schema=misuse.ORDERS, resources=resources) as container:
        container.lookup(shop.__name__).order("ada")
    assert index == ["ada"], "the job ran before its caller had committed the order"


def job_before_commit() -> None:
    order_and_index(misuse.HastyShop)


def job_before_commit_repaired() -> None:
    order_and_index(misuse.PatientShop)
