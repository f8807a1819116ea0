"""Failure 5: the thread goes on using the bean's fields after its call has returned.

A field is safe for the length of a call, since one thread is in an instance at a time. But when `order`
returns, the instance goes back to the pool and on to the next caller, with the rogue thread still in it.
"""

import threading

from reference_impl import AsyncResult, Container, Future, asynchronous, resource, stateless
from reference_impl.examples import work
from reference_impl.examples.evidence import Design, Evidence, finish, pick, watching


class Statements:
    """The work itself, which is the same for both."""

    render: work.Render = resource(default=work.render)
    customer: str

    def _build(self, inbox: list[str]) -> None:
        self.render("the bank's terms", 1)
        inbox.append(f"statement of {self.customer}")


@stateless
class RogueStatements(Statements):
    def order(self, customer: str, inbox: list[str]) -> threading.Thread:
        self.customer = customer
        thread = threading.Thread(target=self._build, args=(inbox,), name="rogue")
        thread.start()
        return thread


@stateless
class AsyncStatements(Statements):
    @asynchronous
    def order(self, customer: str, inbox: list[str]) -> Future[None]:
        self.customer = customer
        self._build(inbox)
        return AsyncResult(None)


def leaked_field(design: Design = "rogue", render: work.Render = work.render) -> Evidence:
    """Ada orders her statement, and then Bob orders his."""
    bean = pick(design, RogueStatements, AsyncStatements)
    inboxes: dict[str, list[str]] = {"ada": [], "bob": []}
    with watching(), Container(bean, resources={"render": render}) as container:
        service = container.lookup(bean.__name__)
        finish(*[service.order(customer, inbox) for customer, inbox in inboxes.items()])
    holds = all(inbox == [f"statement of {customer}"] for customer, inbox in inboxes.items())
    facts = {f"{customer}_received": inbox for customer, inbox in inboxes.items()}
    return Evidence("each customer receives their own statement", holds, facts)
