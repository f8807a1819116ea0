"""Kill each design in mid-work, start it again, and count what it lost.

A process of its own takes the orders, and is killed outright when half of the reports have been
rendered. A new container then opens the same store and finishes whatever it finds there.
"""

import itertools
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

from reference_impl import Container, Database, resource, stateless
from reference_impl.examples import work
from reference_impl.examples.evidence import Evidence
from reference_impl.examples.queued import DESCRIPTORS, QueuedReports, ReportWorker
from reference_impl.examples.reports import AsyncReports
from reference_impl.examples.unbounded import MOST_ORDERS, POOL_SIZE

_KILLED = "killed"


@stateless
class SelfReliantReports:
    """The rogue with a connection of its own. `RogueReports` would save nothing even without a crash."""

    db: Database = resource()
    render: work.Render = resource()

    def order(self, customer: str) -> None:
        threading.Thread(target=self._build, args=(customer,), name="rogue").start()

    def _build(self, customer: str) -> None:
        report = self.render(customer, 1)
        with closing(sqlite3.connect(self.db.path, timeout=60)) as connection, connection:
            connection.execute("insert into reports values (?, ?)", (customer, report))


BEANS: dict[str, list[type]] = {
    "rogue": [SelfReliantReports],
    "async": [AsyncReports],
    "queue": [QueuedReports, ReportWorker],
}


def _deploy(design: str, store: str | Path, render: work.Render) -> Container:
    return Container(
        *BEANS[design],
        store=store,
        schema=work.SCHEMA,
        pool_size=POOL_SIZE,
        listeners=POOL_SIZE,
        resources={"render": render},
        descriptors=DESCRIPTORS if design == "queue" else (),
    )


def work_until_killed(design: str, store: str, orders: int) -> None:
    """The doomed process. Work begins once all orders are in, so that each design has promised as much."""
    all_accepted, rendered = threading.Event(), itertools.count(1)

    def render(customer: str, pages: int) -> str:
        all_accepted.wait()
        report = work.render(customer, pages)
        if next(rendered) == orders // 2:
            print(_KILLED, flush=True)
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))  # on Windows, as abrupt
        return report

    container = _deploy(design, store, render)
    for number in range(orders):
        container.lookup(BEANS[design][0].__name__).order(f"customer {number}")
    all_accepted.set()
    threading.Event().wait()


def crash(design: str = "queue", orders: int = 24) -> Evidence:
    """Crash one design: "rogue", "async" or "queue"."""
    if design not in BEANS:
        raise ValueError(f"design is {design!r}. Use one of {', '.join(BEANS)}.")
    if not isinstance(orders, int) or not 2 <= orders <= MOST_ORDERS:
        raise ValueError(f"orders is {orders!r}. Give 2 to {MOST_ORDERS}: each may become a real thread.")
    with tempfile.TemporaryDirectory(prefix="beanlab-") as folder:
        store = Path(folder, "reports.db")
        code = f"import {__name__} as it; it.work_until_killed({design!r}, {str(store)!r}, {orders})"
        doomed = subprocess.run(
            [sys.executable, "-c", code], cwd=Path(__file__).parents[2], capture_output=True, timeout=600
        )
        if _KILLED.encode() not in doomed.stdout:
            raise RuntimeError(f"The process failed by itself:\n{doomed.stderr.decode(errors='replace')}")
        with Container(store=store) as inspector:
            [(before,)] = inspector.execute("select count(*) from reports")
        with _deploy(design, store, work.render) as restarted:
            restarted.wait_until_idle()
            [(saved, distinct)] = restarted.execute("select count(*), count(distinct customer) from reports")
            redelivered = sum(job.attempts > 1 for job in restarted.jobs())
    facts = {
        "accepted": orders,
        "done_before": before,
        "done_after": saved - before,
        "redelivered": redelivered,
        "done_twice": saved - distinct,
        "lost": orders - distinct,
    }
    return Evidence(
        "every accepted order survives a crash, and is done once", saved == distinct == orders, facts
    )


class Crashes(dict[str, Evidence]):
    """The evidence for each design. It prints as one table."""

    def __repr__(self) -> str:
        facts = next(iter(self.values())).facts
        rows = [["design", *facts], *([design, *it.facts.values()] for design, it in self.items())]
        return "\n".join(f"{first:<6}" + "".join(f"{cell:>13}" for cell in rest) for first, *rest in rows)


def crash_all(orders: int = 24) -> Crashes:
    """Crash all three designs on the same orders."""
    return Crashes({design: crash(design, orders) for design in BEANS})
