"""Failure 1: the container refuses a thread that it does not know.

Transaction and caller are kept for each thread, and a thread that a bean starts has neither. Real
servers refuse the look-up too, but may let a captured resource work silently, outside the transaction.
"""

from reference_impl import Container, Database, SessionContext, resource, stateless
from reference_impl.examples import work
from reference_impl.examples.evidence import Design, Evidence, finish, pick, watching
from reference_impl.examples.reports import AsyncReports, RogueReports


class LooksUp:
    """Asks for the database when it needs it, instead of using the one that was injected."""

    context: SessionContext = resource()

    def _build(self, customer: str, pages: int) -> str:
        report = f"cover sheet for {customer}"
        self.context.lookup(Database).execute("insert into reports values (?, ?)", (customer, report))
        return report


@stateless
class RogueLookUp(LooksUp, RogueReports):
    pass


@stateless
class AsyncLookUp(LooksUp, AsyncReports):
    pass


def refused_resource(design: Design = "rogue", render: work.Render = work.render) -> Evidence:
    """Order one report from a bean that uses an injected resource, and one from a bean that looks it up."""
    beans = pick(design, (RogueReports, RogueLookUp), (AsyncReports, AsyncLookUp))
    with (
        watching() as errors,
        Container(*beans, schema=work.SCHEMA, resources={"render": render}) as container,
    ):
        for bean in beans:
            finish(container.lookup(bean.__name__).order("ada"))
        saved = len(container.execute("select * from reports"))
    return Evidence(
        "every ordered report is saved", saved == 2, {"ordered": 2, "saved": saved, "errors": errors}
    )
