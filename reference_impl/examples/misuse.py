"""Three ways to get @asynchronous wrong without starting a single thread, each beside its repair."""

from concurrent.futures import wait

from reference_impl import (
    AsyncResult,
    Container,
    Database,
    Future,
    SessionContext,
    asynchronous,
    resource,
    singleton,
    stateless,
)
from reference_impl.examples import work
from reference_impl.examples.evidence import Evidence, Meter, finish, watching

ORDERS = "create table if not exists orders (customer text)"


@stateless
class Indexer:
    db: Database = resource()
    index: list[str] = resource()

    @asynchronous
    def refresh(self) -> None:
        self.index[:] = [customer for (customer,) in self.db.execute("select customer from orders")]


@stateless
class HastyShop:
    db: Database = resource()
    indexer: Indexer = resource()
    render: work.Render = resource(default=work.render)

    def order(self, customer: str) -> str:
        self.db.execute("insert into orders values (?)", (customer,))
        self._announce()
        return self.render(customer, 1)  # the receipt; the commit comes only after it

    def _announce(self) -> None:
        self.indexer.refresh()


@stateless
class PatientShop(HastyShop):
    context: SessionContext = resource()

    def _announce(self) -> None:
        self.context.after_commit(self.indexer.refresh)


def job_before_commit(repaired: bool = False, render: work.Render = work.render) -> Evidence:
    """A job has a transaction of its own, so it cannot see what its caller has yet to commit."""
    shop = PatientShop if repaired else HastyShop
    index: list[str] = []
    with Container(shop, Indexer, schema=ORDERS, resources={"index": index, "render": render}) as container:
        container.lookup(shop).order("ada")
        container.wait_until_idle()
        orders = [customer for (customer,) in container.execute("select customer from orders")]
    return Evidence("the index lists every order", index == orders, {"orders": orders, "index": index})


class Printing:
    render: work.Render = resource(default=work.render)

    @asynchronous
    def order(self, customer: str) -> Future[str]:
        return AsyncResult(self.render(customer, 2))


@singleton
class SingletonPrinter(Printing):
    pass


@stateless
class StatelessPrinter(Printing):
    pass


def serial_singleton(repaired: bool = False, render: work.Render = work.render) -> Evidence:
    """Each singleton method takes the WRITE lock, so four jobs fill four workers and run one at a time."""
    printer = StatelessPrinter if repaired else SingletonPrinter
    meter = Meter(render)
    with Container(printer, pool_size=4, resources={"render": meter}) as container:
        service: Printing = container.lookup(printer.__name__)
        finish(*[service.order(f"customer {number}") for number in range(4)])
        workers = len({job.worker for job in container.jobs()})
    facts = {"workers_taken": workers, "most_at_once": meter.peak}
    return Evidence("jobs on different workers run side by side", meter.peak > 1, facts)


@stateless
class StarvingBinder:
    context: SessionContext = resource()
    render: work.Render = resource(default=work.render)

    @asynchronous
    def book(self, customer: str) -> Future[str]:
        cover = self.render(customer, 1)
        return AsyncResult(f"{cover}; {self._chapter(customer)}")

    @asynchronous
    def chapter(self, customer: str) -> Future[str]:
        return AsyncResult(self.render(customer, 1))

    def _chapter(self, customer: str) -> str:
        return self.context.business_object(StarvingBinder).chapter(customer).get()  # needs a second worker


@stateless
class SelfReliantBinder(StarvingBinder):
    def _chapter(self, customer: str) -> str:
        return self.chapter(customer).get()  # on self, so this worker does it


def pool_starvation(repaired: bool = False, render: work.Render = work.render) -> Evidence:
    """Two books take both workers, and each waits for a chapter that waits for a worker."""
    binder = SelfReliantBinder if repaired else StarvingBinder
    with watching(), Container(binder, pool_size=2, resources={"render": render}) as container:
        books = [container.lookup(binder).book(customer) for customer in ("ada", "bob")]
        while wait(books, timeout=0.01).not_done:
            if container.counts().queued == len(books) and all(book.running() for book in books):
                break  # no guess from a timeout: in this state nothing can ever move again
        counts = container.counts()
        done = sum(book.done() for book in books)
        container.close(drain=False)  # cancelling the chapters frees the workers
    facts = {"books_done": done, "busy_workers": counts.busy, "queued_chapters": counts.queued}
    return Evidence("every book gets done", done == len(books), facts)
