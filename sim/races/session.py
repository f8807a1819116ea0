"""Runs of one program, and what they have taught: which code to rewrite, and which sites race."""

import gc
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from sim.errors import InputError
from sim.races import databases
from sim.races.execution import UNSTOPPABLE, Execution
from sim.races.instrumentation import Instrumentation
from sim.races.leftovers import Leftovers
from sim.races.order import Order
from sim.races.patches import patched
from sim.races.sites import Site
from sim.races.spins import reads_tally, watches_lock
from sim.races.strategies import Exhaustive, Strategy
from sim.races.tasks import Carrier

MAX_STEPS = 100_000
_POLLS = "looks at how often a loop has polled, which has no bound"
_TRIES = "keeps trying a lock that a waiting loop takes in each of its rounds, which have no bound"
_TRUNCATIONS = 3  # runs cut off at `max_steps`, after which more are a waste of time


@dataclass
class Findings:
    """What one search came to."""

    schedules: int = 0
    outcomes: Counter[Any] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    failing: Execution | None = None  # the failing run with the fewest preemptions
    gaps: list[str] = field(default_factory=list)  # why it proves nothing
    doubts: list[str] = field(default_factory=list)  # why its failure cannot be believed either
    finished: bool = False
    threads: int = 1
    spins: bool = False  # some loop was held, so its idle rounds were left out
    counts_polls: bool = False

    def add(self, run: Execution) -> None:
        self.threads = max(self.threads, len(run.tasks))
        self.gaps += [gap for gap in run.blind_spots if gap not in self.gaps]
        self.spins |= any(step.round for step in run.unfinished)
        self.counts_polls = self.counts_polls or reads_tally(run)
        if self.spins and self.counts_polls and _POLLS not in self.gaps:
            self.gaps.append(_POLLS)
        if _TRIES not in self.gaps and watches_lock(run):
            self.gaps.append(_TRIES)
        fault = run.fault
        if fault and (
            self.failing is None or run.preemptions_before_fault() < self.failing.preemptions_before_fault()
        ):
            self.failing = run
        if run.complete:
            self.schedules += 1
            if fault:
                self.failures[fault.kind] += 1
            else:
                try:
                    self.outcomes[run.result] += 1
                except TypeError:
                    self.outcomes[repr(run.result)] += 1


class Session:
    def __init__(self, program: Callable[[], object], max_steps: int = MAX_STEPS) -> None:
        _check(program)
        self.program, self.max_steps = program, max_steps
        self.instrumentation = Instrumentation()
        self.racy: set[Site] = set()
        self._spare: list[Carrier] = []
        self.any_worker = False
        self.doubts: list[str] = []  # of its very first run
        self.once: set[Site] | None = None  # where that run went and no later one has
        self.restoring = False  # whether each run is followed by putting its leftovers back
        self.disturbed: list[str] = []  # the names of those leftovers
        self.final_state: Any = None  # of the leftovers, if it is not to be the first

    @contextmanager
    def opened(self) -> Iterator[None]:
        self.leftovers = Leftovers(self.program)
        with patched(), self.instrumentation.applied():
            try:
                for function in self.leftovers.implicit:  # so that even the first run is seen whole
                    self.instrumentation.reveal(function)
                yield
            finally:
                while self._spare:
                    self._spare.pop().dismiss()
                self.leftovers.restore(self.final_state)

    def execute(
        self, chooser: Any, deadline: float, racy: Container[Site] | None = None, on_end: Any = None
    ) -> Execution:
        """One run. With `racy` given it keeps a journal."""
        sites = self.racy if racy is None else racy
        run = Execution(
            chooser.choose, self.instrumentation, sites, self.max_steps, deadline, racy is not None
        )
        run.wakes_spinners, run.on_end = getattr(chooser, "wakes_spinners", True), on_end
        run.spare, run.reuses = self._spare, not self.leftovers.thread_local
        run.any_worker, run.outlives = self.any_worker, self.leftovers.holds
        for name in self.leftovers.live_threads:
            run.doubt(
                f"shares objects with the thread {name!r}, which is running already. "
                "Create them inside the function"
            )
            return run
        collecting = gc.isenabled()
        gc.disable()  # or finalizers would run at random points, in whichever task holds the baton
        try:
            run.run(self.program)
        finally:
            sys.stdout, sys.stderr = run.consoles  # threads that redirect them may restore them out of order
            if collecting:
                gc.enable()
            if run.unfinished or not run.complete:
                databases.close(run.connections)
            self.disturbed = self.disturbed or self.leftovers.changed()
            if self.restoring:
                self.leftovers.restore()
        if self.once is None or self.once:
            sites = {site for _, _, site, _, _ in run.log if site.user}
            self.once = sites if self.once is None else self.once - sites
        return run

    def record(self, chooser: Any, racy: Container[Site], deadline: float, on_end: Any = None) -> Execution:
        """One run with a journal, in which no code went unobserved."""
        while True:
            chooser.restart()
            run = self.execute(chooser, deadline, racy, on_end)
            if not run.missed or monotonic() > deadline:
                return run
            self.instrumentation.catch_up(run.missed)

    def search(
        self,
        strategy: Strategy,
        deadline: float,
        stop_at_first: bool = True,
        max_runs: float = float("inf"),
        watch: Callable[[Execution], None] | None = None,
    ) -> Findings:
        findings, runs, truncations = Findings(), 0, 0
        strategy.restart()
        while True:
            run = self.execute(strategy, deadline)
            if run.late or (run.missed and monotonic() > deadline):
                return findings
            if run.missed or run.tells_workers_apart > self.any_worker:
                self.any_worker |= run.tells_workers_apart
                self.instrumentation.catch_up(run.missed)
                findings = Findings()
                strategy.restart()
                continue
            if run.doubts:
                findings.doubts = run.doubts
                return findings
            order = Order(run, strategy.new_from)
            learned = order.unordered_sites() - self.racy
            self.racy |= learned
            if UNSTOPPABLE in self.racy:
                run.blind_spots.append(
                    "has a race at a `yield`, `import`, `except` or `case`, where no thread can be stopped"
                )
            if learned and strategy.systematic and not (run.fault and stop_at_first):
                findings, runs = Findings(), 0
                strategy.restart()
                continue
            findings.add(run)
            if watch:
                watch(run)
            runs, truncations = runs + 1, truncations + run.truncated
            if run.fault and stop_at_first:
                return findings
            if not strategy.advance(run, order):
                findings.finished = True
                return findings
            if runs >= max_runs or truncations >= _TRUNCATIONS or monotonic() > deadline:
                return findings

    def repeats(self, deadline: float) -> bool:
        """Whether two runs of one schedule go the same way, which a search of one schedule never tests."""
        seen: list[Any] = []
        for _ in range(2):
            first = self.search(
                Exhaustive(), deadline, max_runs=1, watch=lambda run: seen.append(_signature(run))
            )
            if first.doubts or first.gaps:  # there will be no proof anyway, and such runs can be slow
                self.doubts = first.doubts
                break
        return len(seen) < 2 or seen[0] == seen[1]


def _signature(run: Execution) -> object:
    """The standard library's accesses are left out, since it fills caches of its own in a first run."""
    sites = [site for _, _, site, _, _ in run.log if site.user or "-packages" in site.file]
    return (
        [(step.task.number, step.verb) for step in run.steps if not step.site],
        sites,
        run.fault and run.fault.kind,
    )


def _check(program: Any) -> None:
    if not callable(program):
        raise InputError(
            f"The program must be a function, not {type(program).__name__}. Write explore(program), without "
            "brackets after its name."
        )
    if isinstance(program, type):
        raise InputError(
            f"{program.__name__} is a class, and making an instance tests nothing. Write a function that "
            "makes one, uses it from several threads and asserts the result."
        )
    if any(
        test(program)
        for test in (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    ):
        raise InputError(
            "The program is a generator or a coroutine, so calling it runs nothing. Give a plain function."
        )
    try:
        inspect.signature(program).bind()
    except TypeError as error:
        raise InputError(
            f"The program must take no arguments: {error}. Wrap it, as in lambda: program(3)."
        ) from None
    except ValueError:  # a built-in with no signature
        pass
