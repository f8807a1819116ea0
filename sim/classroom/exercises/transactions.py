"""Exercises on rogue threads and transactions. The real container judges them."""

from functools import partial
from typing import Any

from reference_impl import Container
from reference_impl.examples import RogueReports
from reference_impl.examples.escaped import SCHEMA, RogueOrders
from reference_impl.examples.evidence import watching
from reference_impl.examples.reports import AsyncReports
from sim.classroom.exercises.exercise import CUSTOMERS, Dice, Exercise, compare_counts, listed, require
from sim.classroom.exercises.proof import a_class, prove, require_a_worker, require_called


class Rollbacks(Exercise):
    kind, title = "predict", "What is left in the database?"

    def draw(self, dice: Dice) -> None:
        self.customers = dice.several(CUSTOMERS, dice.between(6, 11))
        self.unpaid = dice.several(self.customers, dice.between(2, 4))

    def text(self) -> str:
        return f"""
            {len(self.customers)} customers each order a report, in a transaction of their own. The
            payments of {listed([name.title() for name in self.unpaid])} fail, so their transactions roll
            back. How many reports are in the database in the end, if `order` leaves the job to

            - `injected`: a thread of its own, which uses the bean's `self.db`?
            - `connected`: a thread of its own, which opens its own connection?
            - `asynchronous`: an `@asynchronous` method, which it calls at once?"""

    def _reports_left_by(self, bean: type[Any]) -> int:
        with Container(bean, schema=SCHEMA, resources={"render": lambda *_: "report"}) as container:
            with watching():
                for customer in self.customers:
                    with container.transaction() as transaction:
                        container.lookup(bean).order(customer)
                        transaction.rollback_only = customer in self.unpaid
                container.wait_until_idle()
            return len(container.execute("select * from reports"))

    def judge(self, injected: object, connected: object, asynchronous: object) -> str:
        compare_counts(
            injected=(
                injected,
                self._reports_left_by(RogueReports),
                "What does this container do when a thread that it does not know uses one of its resources?",
            ),
            connected=(
                connected,
                self._reports_left_by(RogueOrders),
                "Which transaction is that connection in, and does the caller's rollback reach it?",
            ),
            asynchronous=(
                asynchronous,
                self._reports_left_by(AsyncReports),
                "The job has a transaction. Is it the caller's?",
            ),
        )
        return "A rollback reaches only its own thread's transaction. Even a managed job has another one."


class NoFreeReports(Exercise):
    kind, title = "repair", "No report without an order"

    def draw(self, dice: Dice) -> None:
        self.paying, self.broke = dice.several(CUSTOMERS, 2)

    def text(self) -> str:
        return f"""
            {self.paying.title()}'s transaction commits, and {self.broke.title()}'s rolls back. The author
            of the bean below knows the danger, and has the job look whether the order is there. Yet now
            and then a paying customer gets no report. Repair it, so that in every schedule there is a
            report for each order and for no other. `render` is slow, and has to stay in the background."""

    def _program(self, bean: type[Any], customer: str) -> None:
        rendered: list[str] = []

        def render(customer: str) -> str:
            require_a_worker(container, "render")
            rendered.append(customer)
            return f"report for {customer}"

        with Container(bean, pool_size=1, schema=SCHEMA, resources={"render": render}) as container:
            with container.transaction() as transaction:  # ends, in a commit or a rollback
                container.lookup(bean).order(customer)
                transaction.rollback_only = customer == self.broke
            container.wait_until_idle()
            orders = container.execute("select customer from orders")
            reports = container.execute("select customer, report from reports")
        if customer == self.broke:
            require(not orders, f"{customer.title()}'s order has outlived its rollback.")
            require(
                not reports, f"{customer.title()} has not paid, and has a report. The job began too soon."
            )
        else:
            require(orders == [(customer,)], "`order` has to save the order, once.")
            require(
                reports, f"{customer.title()} has paid, and has no report. What could the job see, and when?"
            )
            require(reports == [(customer, f"report for {customer}")], "Save what `render` returns, once.")
            require_called(rendered, "render")

    def judge(self, bean: object) -> str:
        bean = a_class("bean", bean)
        return prove(*(partial(self._program, bean, customer) for customer in (self.paying, self.broke)))


EXERCISES = {"1a": Rollbacks, "1b": NoFreeReports}
