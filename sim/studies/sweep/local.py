"""Run cells on this machine's cores.

joblib starts fresh processes and sends them pickles, so this works in a notebook, on Windows, and in a
script without a `__main__` guard.
"""

import signal
import warnings
from collections.abc import Generator, Mapping
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from time import monotonic

from sim.simulation import expected_seconds
from sim.studies.sweep.cells import Cell, Row, run_cell

WORTH_PROCESSES = 3.0  # seconds of work; for less, starting them costs more than it saves
SLOW_CELL = 0.5  # seconds; a shorter time is mostly noise

Finished = Generator[tuple[int, Row], None, None]


def run_here(cells: Mapping[int, Cell], workers: int | None) -> Finished:
    """Each cell's number and row, as it finishes."""
    left = dict(cells)
    if workers is None:
        yield from _while_it_is_quick(left)
    if workers is None and left:
        from joblib import cpu_count

        workers = cpu_count()
    if (workers := min(workers or 1, len(left))) > 1:
        yield from _surviving_deaths(left, workers)
    else:
        for number, cell in left.items():
            yield _numbered(number, cell)


def _while_it_is_quick(left: dict[int, Cell]) -> Finished:
    """Run cells in this process, and take them out of `left`, as long as the rest seems to be little work.

    Only a run can tell that a scenario needs SimPy after all. So from the second cell on, which has
    nothing to load or compile, the clock corrects the estimate.
    """
    expected = {number: expected_seconds(cell.scenario) * cell.replications for number, cell in left.items()}
    rest, slowdown = sum(expected.values()), 1.0
    for done, (number, seconds) in enumerate(expected.items()):
        if rest * slowdown > WORTH_PROCESSES:
            return
        began = monotonic()
        finished = _numbered(number, left.pop(number))
        rest -= seconds
        if done and (took := monotonic() - began) > SLOW_CELL:
            slowdown = took / (seconds or took)
        yield finished


def _surviving_deaths(left: dict[int, Cell], workers: int) -> Finished:
    """A process that dies takes its pool down. The cells that it may have held are then tried one by one."""
    while left:
        try:
            for number, row in _in_processes(dict(left), workers):
                del left[number]
                yield number, row
        except BrokenProcessPool:
            for number in list(islice(left, 2 * workers)):
                try:
                    yield from _in_processes({number: left.pop(number)}, workers)
                except BrokenProcessPool:
                    yield number, {"error": "Its process died, perhaps out of memory. Try fewer workers."}


def _in_processes(cells: Mapping[int, Cell], workers: int) -> Finished:
    from joblib import Parallel, delayed

    parallel = Parallel(
        workers,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        initializer=signal.signal,  # Ctrl-C is for the caller, which then stops the workers
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    finished = parallel(delayed(_numbered)(number, cell) for number, cell in cells.items())
    try:
        for entry in finished:  # noqa: UP028, since `yield from` would close it outside the filter below
            yield entry
    finally:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that tasks were cancelled
            finished.close()


def _numbered(number: int, cell: Cell) -> tuple[int, Row]:
    return number, run_cell(cell.scenario, cell.replications, cell.replay)
