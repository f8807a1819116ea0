"""Exercises on asynchronous methods. The real container judges them."""

from functools import partial
from typing import Any

from reference_impl import (
    AsyncResult,
    Container,
    Future,
    SessionContext,
    asynchronous,
    resource,
    stateless,
)
from reference_impl.examples.evidence import watching
from sim.classroom.exercises.exercise import CUSTOMERS, Dice, Exercise, compare_counts, listed, require, whole
from sim.classroom.exercises.proof import a_class, prove, require_a_worker, require_called
from sim.races import run_in_virtual_time, sleep_until


@stateless
class Sleeper:
    context: SessionContext = resource()

    @asynchronous
    def job(self) -> Future[bool]:
        sleep_until(60)
        return AsyncResult(self.context.was_cancel_called())

    @asynchronous
    def chain(self, length: int) -> Future[None]:
        """Hands the rest of the chain to the pool, and waits for it."""
        if length == 2:  # the worst timing: no chain asks for its last worker before all have got this far
            sleep_until(60)
        if length > 1:
            self.context.business_object().chain(length - 1).get()
        return AsyncResult(None)


class Cancelling(Exercise):
    kind, title = "predict", "What does cancel do?"

    def draw(self, dice: Dice) -> None:
        self.workers = dice.between(5, 7)
        self.jobs = self.workers + dice.between(6, 9)
        running = dice.several(range(1, self.workers + 1), 4)
        waiting = dice.several(range(self.workers + 1, self.jobs + 1), dice.between(4, 5))
        cut = dice.between(1, 3)
        self.firmly, self.gently = sorted(running[:cut] + waiting[:2]), sorted(running[cut:] + waiting[2:])

    def text(self) -> str:
        return f"""
            A client submits long jobs 1 to {self.jobs} to an idle pool of {self.workers}. Before any has
            ended, it calls `cancel(may_interrupt=True)` on jobs {listed(self.firmly)}, and
            `cancel(may_interrupt=False)` on jobs {listed(self.gently)}.

            - `succeed`: how many of those calls return `True`?
            - `run`: how many of the {self.jobs} jobs run?
            - `flagged`: how many running jobs find `was_cancel_called()` true?"""

    def _run(self) -> tuple[list[bool], list[bool]]:
        with Container(Sleeper, pool_size=self.workers) as container:
            futures = [container.lookup(Sleeper).job() for _ in range(self.jobs)]
            sleep_until(1)
            cancels = [futures[job - 1].cancel(job in self.firmly) for job in self.firmly + self.gently]
            return cancels, [future.get() for future in futures if not future.is_cancelled()]

    def judge(self, succeed: object, run: object, flagged: object) -> str:
        cancels, flags = run_in_virtual_time(self._run)
        compare_counts(
            succeed=(succeed, sum(cancels), "What counts is whether a job has started, not `may_interrupt`."),
            run=(run, len(flags), "Only a successful cancel keeps a job from running."),
            flagged=(
                flagged,
                sum(flags),
                "The flag takes a job that is running, and one of the two kinds of cancel.",
            ),
        )
        return "A waiting job can be cancelled. A running one can only be asked."


class Starvation(Exercise):
    kind, title = "break", "Bring the pool to a halt"

    def draw(self, dice: Dice) -> None:
        self.workers, self.length = dice.between(10, 32), dice.between(3, 5)

    def text(self) -> str:
        chain = ["book", "chapter", "section", "page", "figure"][: self.length]
        return f"""
            A pool has {self.workers} workers. Making a book is a chain of {self.length} jobs:
            {listed(chain)}. Each submits the next to the same pool, and waits in `get()` for it. What is
            the fewest `books` that, with the worst timing, stop the pool for ever?"""

    def _halts(self, books: int) -> bool:
        with watching(), Container(Sleeper, pool_size=self.workers) as container:
            futures = [container.lookup(Sleeper).chain(self.length) for _ in range(books)]
            sleep_until(3600)  # virtual time passes only when no thread can move
            halted = not any(future.done() for future in futures)
            container.close(drain=False)
        return halted

    def judge(self, books: object) -> str:
        count = whole("books", books, 1, 100)
        require(
            run_in_virtual_time(partial(self._halts, count)),
            f"With {count}, a worker is left for the last job of some chain, and then all of them finish.",
        )
        require(
            not run_in_virtual_time(partial(self._halts, count - 1)) or count == 1,
            f"{count} do stop it, and so do fewer. "
            "How many workers can one book hold while it waits for another?",
        )
        return f"{count} books hold all {self.workers} workers, and each waits for one more."


class StopWhenAsked(Exercise):
    kind, title = "repair", "Stop when asked"

    def draw(self, dice: Dice) -> None:
        self.pages = dice.between(3, 5)

    def text(self) -> str:
        return f"""
            A client orders {self.pages} pages, and may call `cancel(may_interrupt=True)` at any moment.
            Repair the bean below, so that at most one more page is begun after that. Its Future gives the
            number of pages that were printed, whether or not it was cut short."""

    def _program(self, bean: type[Any], cancels: bool) -> None:
        printed: list[int] = []

        def print_page(page: int) -> None:
            require_a_worker(container, "print_page")
            printed.append(page)

        with Container(bean, pool_size=1, resources={"print_page": print_page}) as container:
            future = container.lookup(bean).print_all(self.pages)
            require(isinstance(future, Future), "`print_all` has to be asynchronous, and return a Future.")
            if cancels and future.cancel(may_interrupt=True):
                return  # it had not started
            so_far = len(printed)
            result = future.get()
        late = len(printed) - so_far
        if cancels:
            require(
                late <= 1, f"{late} pages were begun after the cancel. The container stops nothing: ask it."
            )
        else:
            require(printed == list(range(self.pages)), "Nobody cancelled, so every page is due, in order.")
        require(
            result == len(printed), f"The Future gives {result!r}, and {len(printed)} pages were printed."
        )

    def judge(self, bean: object) -> str:
        bean = a_class("bean", bean)
        return prove(*(partial(self._program, bean, cancels) for cancels in (False, True)))


class NoWaitingForYourOwnPool(Exercise):
    kind, title = "repair", "A book at any pool size"

    def draw(self, dice: Dice) -> None:
        self.titles = [f"the life of {name}" for name in dice.several(CUSTOMERS, 2)]

    def text(self) -> str:
        return f"""
            The bean below passes its tests on a pool of 16, and hangs when the pool is busy. Repair it,
            so that `book("{self.titles[0]}")` and `book("{self.titles[1]}")` both finish even on one
            worker. `book` stays asynchronous, and the bean starts no thread."""

    def _program(self, bean: type[Any]) -> None:
        written: list[str] = []

        def write(title: str) -> str:
            require_a_worker(container, "write")
            written.append(title)
            return f"a chapter on {title}"

        with Container(bean, pool_size=1, resources={"write": write}) as container:
            books = [container.lookup(bean).book(title) for title in self.titles]
            for title, book in zip(self.titles, books, strict=True):
                require(isinstance(book, Future), "`book` has to be asynchronous, and return a Future.")
                require(book.get() == f"cover, a chapter on {title}", "The book has to stay as it was.")
        require_called(written, "write", len(self.titles))

    def judge(self, bean: object) -> str:
        return prove(
            partial(self._program, a_class("bean", bean)),
            if_stuck="The only worker waits for a job that needs a worker. Who else could write the chapter?",
        )


EXERCISES = {"4a": Cancelling, "4b": Starvation, "4c": StopWhenAsked, "4d": NoWaitingForYourOwnPool}
