"""One report service, built wrong and built right. `order` returns at once in both."""

import threading

from reference_impl import (
    AsyncResult,
    Database,
    Future,
    SessionContext,
    asynchronous,
    raises,
    remote,
    resource,
    stateless,
)
from reference_impl.examples.work import Render, render


@stateless
class RogueReports:
    db: Database = resource()
    render: Render = resource(default=render)

    def order(self, customer: str, pages: int = 1) -> threading.Thread:
        thread = threading.Thread(target=self._build, args=(customer, pages), name="rogue")
        thread.start()  # nothing stops this
        return thread

    def _build(self, customer: str, pages: int) -> str:
        report = self.render(customer, pages)
        self.db.execute("insert into reports values (?, ?)", (customer, report))
        return report


@stateless
class AsyncReports:
    db: Database = resource()
    render: Render = resource(default=render)

    @remote
    @asynchronous
    @raises(ValueError)
    def order(self, customer: str, pages: int = 1) -> Future[str]:
        return AsyncResult(self._build(customer, pages))

    def _build(self, customer: str, pages: int) -> str:
        report = self.render(customer, pages)
        self.db.execute("insert into reports values (?, ?)", (customer, report))
        return report


@stateless
class BatchReports:
    """A job long enough to be worth cancelling. Nothing interrupts a worker, so the bean has to look."""

    db: Database = resource()
    context: SessionContext = resource()
    render: Render = resource(default=render)

    @remote
    @asynchronous
    @raises(ValueError)
    def order(self, customer: str, reports: int = 100) -> Future[str]:
        done: list[tuple[str, str]] = []
        while len(done) < reports and not self.context.was_cancel_called():
            done.append((customer, self.render(customer, 1)))
        self.db.executemany("insert into reports values (?, ?)", done)  # last: a write holds the lock
        return AsyncResult(f"{len(done)} of {reports} reports for {customer}")
