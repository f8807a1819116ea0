"""Failure 6: nothing limits rogue threads, and nothing waits for them.

A thread for each order ignores the pool's size. And as the container has never heard of these threads,
it closes while they work: when they come to hand in their reports, there is nobody to take them.
"""

import threading

from reference_impl import Container, asynchronous, resource, singleton, stateless
from reference_impl.examples import work
from reference_impl.examples.evidence import Design, Evidence, Meter, pick, watching

POOL_SIZE = 4
MOST_ORDERS = 500


@singleton
class Archive:
    filed: list[str] = resource()

    def file(self, report: str) -> None:
        self.filed.append(report)


class Filing:
    """The work itself, which is the same for both."""

    archive: Archive = resource()
    render: work.Render = resource(default=work.render)

    def _build(self, customer: str) -> None:
        self.archive.file(self.render(customer, 2))


@stateless
class RogueFiling(Filing):
    def order(self, customer: str) -> threading.Thread:
        thread = threading.Thread(target=self._build, args=(customer,), name="rogue")
        thread.start()
        return thread


@stateless
class AsyncFiling(Filing):
    @asynchronous
    def order(self, customer: str) -> None:
        self._build(customer)


def lost_work(design: Design = "rogue", render: work.Render = work.render, orders: int = 16) -> Evidence:
    """A burst of orders reaches a container with four workers, which is then closed in the usual way."""
    if not 1 <= orders <= MOST_ORDERS:
        raise ValueError(f"orders is {orders!r}. Give 1 to {MOST_ORDERS}: each may become a real thread.")
    bean = pick(design, RogueFiling, AsyncFiling)
    filed: list[str] = []
    meter = Meter(render)
    resources = {"filed": filed, "render": meter}
    with (
        watching() as errors,
        Container(bean, Archive, pool_size=POOL_SIZE, resources=resources) as container,
    ):
        for number in range(orders):
            container.lookup(bean.__name__).order(f"customer {number}")
    facts = {"ordered": orders, "filed": len(filed), "lost": orders - len(filed)}
    return Evidence(
        "no more jobs run at once than the pool allows, and closing loses none",
        meter.peak <= POOL_SIZE and len(filed) == orders,
        {**facts, "pool_size": POOL_SIZE, "most_at_once": meter.peak, "errors": errors},
    )
