"""Failure 2: refused by the container, the thread opens a connection of its own.

Now it works, which is worse: its write is in no transaction of the caller's, and outlives a rollback.
@asynchronous alone would not help, as the caller's transaction does not enter a job either. The twin
starts its job only once the caller has committed; a message queue does that by itself.
"""

import sqlite3
import threading
from contextlib import closing

from reference_impl import Container, Database, SessionContext, asynchronous, resource, stateless
from reference_impl.examples import work
from reference_impl.examples.evidence import Design, Evidence, pick, watching

SCHEMA = work.SCHEMA + "; create table if not exists orders (customer text)"


@stateless
class RogueOrders:
    db: Database = resource()
    render: work.Render = resource(default=work.render)

    def order(self, customer: str) -> threading.Thread:
        self.db.execute("insert into orders values (?)", (customer,))
        thread = threading.Thread(target=self._build, args=(customer,), name="rogue")
        thread.start()
        return thread

    def _build(self, customer: str) -> None:
        report = self.render(customer, 1)
        with closing(sqlite3.connect(self.db.path)) as connection, connection:
            connection.execute("insert into reports values (?, ?)", (customer, report))


@stateless
class AsyncOrders:
    db: Database = resource()
    render: work.Render = resource(default=work.render)
    context: SessionContext = resource()

    def order(self, customer: str) -> None:
        self.db.execute("insert into orders values (?)", (customer,))
        self.context.after_commit(self.context.business_object(AsyncOrders).build, customer)

    @asynchronous
    def build(self, customer: str) -> None:
        report = self.render(customer, 1)
        self.db.execute("insert into reports values (?, ?)", (customer, report))


def escaped_write(design: Design = "rogue", render: work.Render = work.render) -> Evidence:
    """Ada's order commits. Bob's is rolled back, say because his payment fails."""
    bean = pick(design, RogueOrders, AsyncOrders)
    with Container(bean, schema=SCHEMA, resources={"render": render}) as container:
        with watching() as errors:
            for customer, paid in [("ada", True), ("bob", False)]:
                with container.transaction() as transaction:
                    container.lookup(bean.__name__).order(customer)
                    transaction.rollback_only = not paid
            container.wait_until_idle()
        orders, reports = (
            sorted(customer for (customer,) in container.execute(f"select customer from {table}"))
            for table in ("orders", "reports")
        )
    facts = {"orders": orders, "reports": reports, "errors": errors}
    return Evidence("there is a report for each order, and for no other", reports == orders, facts)
