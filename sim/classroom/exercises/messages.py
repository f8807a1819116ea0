"""Exercises on message queues. The real container judges them."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from reference_impl import (
    Container,
    Database,
    DeploymentError,
    Message,
    Queue,
    message_driven,
    resource,
    stateful,
    stateless,
)
from reference_impl.descriptors import DescriptorError
from sim.classroom.exercises.exercise import (
    CUSTOMERS,
    Dice,
    Exercise,
    WrongAnswerError,
    compare_counts,
    require,
)
from sim.classroom.exercises.proof import a_class, prove
from sim.classroom.log import server_log

ACCOUNTS = "create table charges (customer text, amount integer); create table handled (invoice integer)"


@message_driven("jms/Orders")
class Flaky:
    db: Database = resource()
    emails: list[int] = resource()

    def on_message(self, message: Message) -> None:
        self.emails.append(1)
        self.db.execute("insert into reports values (1)")
        if message.delivery_count <= message.body["failures"]:
            raise OSError("the printer is jammed")


class Redelivery(Exercise):
    kind, title = "predict", "At least once"

    def draw(self, dice: Dice) -> None:
        self.sound, self.shaky, self.poisoned = dice.between(5, 12), dice.between(2, 4), dice.between(1, 3)
        self.failures, self.deliveries = dice.between(1, 2), dice.between(4, 6)

    def text(self) -> str:
        return f"""
            A listener sends an e-mail, saves a row, and then prints. A message is delivered at most
            {self.deliveries} times. For {self.sound} messages printing works at once. For {self.shaky} it
            raises an exception {("once", "twice")[self.failures - 1]} and then works. For {self.poisoned}
            it always raises. How many `rows`, `emails` and `dead_letters` are there in the end?"""

    def judge(self, rows: object, emails: object, dead_letters: object) -> str:
        sent: list[int] = []
        with (
            server_log(show=False),
            Container(
                Flaky,
                schema="create table reports (report)",
                resources={"emails": sent},
                max_deliveries=self.deliveries,
                redelivery_delay=0,
            ) as container,
        ):
            orders = container.queue("jms/Orders")
            for failures in (
                [0] * self.sound + [self.failures] * self.shaky + [self.deliveries] * self.poisoned
            ):
                orders.send({"failures": failures})
            container.wait_until_idle()
            saved, dead = container.execute("select * from reports"), orders.dead_letters()
        compare_counts(
            rows=(rows, len(saved), "A delivery that raises is rolled back, and its row with it."),
            emails=(
                emails,
                len(sent),
                "No rollback calls an e-mail back. Count every delivery, the first included.",
            ),
            dead_letters=(
                dead_letters,
                len(dead),
                "A message is given up only when all its deliveries have failed.",
            ),
        )
        return "What is in the transaction happens once. What is outside it happens once for each delivery."


@stateless
class Shop:
    jobs: Queue = resource("jms/Jobs")

    def order(self) -> None:
        self.jobs.send("an order")


@message_driven
class Workshop:
    def on_message(self, message: Message) -> None:
        pass


class Binding(Exercise):
    kind, title = "bind", "The orders that never arrive"

    def draw(self, dice: Dice) -> None:
        self.queue = (
            f"jms/{dice.pick(['Otter', 'Heron', 'Lynx', 'Marten', 'Ibis'])}Queue{dice.between(2, 99)}"
        )

    def text(self) -> str:
        return f"""
            The bean `Shop` sends to what it calls `jms/Jobs`, and the message-driven bean `Workshop`
            names no queue. On your server the queue is called `{self.queue}`. With the descriptor below,
            both deploy and nothing is ever built. Change it, so that orders travel from the one to the
            other through that queue."""

    def judge(self, descriptor: object) -> str:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "sun-ejb-jar.xml")).write_text(str(descriptor).strip(), encoding="utf-8")
            try:
                container = Container(Shop, Workshop, descriptors=[path])
            except (DescriptorError, DeploymentError) as error:
                raise WrongAnswerError(str(error).replace(str(path), path.name)) from None
        with server_log(show=False), container:
            container.lookup(Shop).order()
            container.wait_until_idle()
            waiting, arrived = container.queue(self.queue).depth(), len(container.jobs())
            container.queue(self.queue).send("a probe")
            container.wait_until_idle()
            is_heard = len(container.jobs()) > arrived
        require(
            not waiting, f"The order lies in {self.queue}, and nobody listens. What is Workshop's jndi-name?"
        )
        require(is_heard, f"Neither bean is bound to {self.queue}. Each has a jndi-name to set.")
        require(arrived, f"Workshop listens on {self.queue}, but Shop's jms/Jobs is bound to something else.")
        return "Both ends name the same queue, and no line of either bean has changed."


class ChargeOnce(Exercise):
    kind, title = "repair", "Charge once"

    def draw(self, dice: Dice) -> None:
        customer, amount = dice.pick(CUSTOMERS), dice.between(20, 95, 5)
        self.body = {"invoice": dice.between(1000, 9999), "customer": customer, "amount": amount}

    def text(self) -> str:
        return f"""
            A client that hears no reply sends again, so `{self.body}` may be in the queue twice. Each
            delivery may go to another instance of the bean, and any of them may be rolled back and come
            again. Repair the bean below, so that each invoice is charged exactly once. There is an empty
            table `handled (invoice)` that you may use."""

    def _program(self, bean: type[Any]) -> None:
        def deliver(body: dict[str, object]) -> None:
            container.lookup(bean).on_message(Message(dict(body)))

        def expect(due: int, if_too_few: str) -> None:
            charges = container.execute("select customer, amount from charges")
            require(
                len(charges) <= due,
                "It was charged twice. Note the invoice in the same transaction as the charge.",
            )
            require(len(charges) == due, if_too_few)
            require(
                set(charges) == {(self.body["customer"], self.body["amount"])},
                "Charge what the message says.",
            )

        for _ in range(2):  # with a new database each time, which notes in memory would outlive
            with Container(bean, schema=ACCOUNTS) as container:
                with container.transaction() as transaction:
                    deliver(self.body)
                    transaction.rollback_only = True
                deliver(self.body)
                expect(
                    1,
                    "It was never charged. Are your notes in the database? A rollback undoes rows, not sets.",
                )
                deliver(self.body)
                deliver(self.body | {"invoice": 1})
                expect(2, "A second invoice for the same amount was not charged. Go by the number.")

    def judge(self, bean: object) -> str:
        # The program plays the listener. As a stateful bean, it has a new instance for each look-up.
        prove(partial(self._program, stateful(type("Billing", (a_class("bean", bean),), {}))))
        return "The note and the charge commit together, or not at all."


EXERCISES = {"3a": Redelivery, "3b": Binding, "3c": ChargeOnce}
