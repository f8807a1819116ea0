"""The report service a third way: `order` sends a message, and a message-driven bean builds the report.

The beans know only logical names. With `descriptors=DESCRIPTORS` those are bound to
jms/OpossumQueueConnectionFactory and jms/OpossumQueue; without, each is its own global name.
"""

from pathlib import Path

from reference_impl import ConnectionFactory, Database, Message, Queue, message_driven, resource, stateless
from reference_impl.examples.work import Render, render

DESCRIPTORS = tuple(
    Path(__file__).with_name("META-INF") / name for name in ("ejb-jar.xml", "sun-ejb-jar.xml")
)


@stateless
class QueuedReports:
    factory: ConnectionFactory = resource("jms/AsynchSupportConnectionFactory")
    jobs: Queue = resource("jms/AsynchSupportQueue")

    def order(self, customer: str, pages: int = 1) -> str:
        return self.factory.send(self.jobs, {"customer": customer, "pages": pages})  # leaves on commit


@message_driven("jms/AsynchSupportQueue")
class ReportWorker:
    db: Database = resource()
    render: Render = resource(default=render)

    def on_message(self, message: Message) -> None:
        self._build(**message.body)

    def _build(self, customer: str, pages: int) -> str:
        report = self.render(customer, pages)
        self.db.execute("insert into reports values (?, ?)", (customer, report))
        return report
