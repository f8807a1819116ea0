"""Run cells on a Dask cluster. Its workers need beanlab, but neither the scenario's file nor the log."""

import time
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import Any

from sim.errors import InputError
from sim.studies.sweep.cells import Cell, release, run_cell
from sim.studies.sweep.local import Finished

PATIENCE = 30.0  # seconds to wait for a scheduler, or for a cluster without workers to get one
RESUME = "The same sweep resumes where this one stopped."


def run_on_cluster(cells: Mapping[int, Cell], scheduler: Any) -> Finished:
    """Each cell's number and row, as it finishes. `scheduler` is an address or a `distributed.Client`."""
    with ExitStack() as stack:
        client = stack.enter_context(_connect(scheduler)) if isinstance(scheduler, str) else scheduler
        try:
            _check_workers(client)
            yield from _gather(client, _submit(client, cells))
        except OSError as error:
            raise InputError(f"The Dask scheduler no longer answers ({error}). {RESUME}") from None


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs Dask. Install it: pip install "beanlab[cluster]"') from None
    if not address.strip():
        raise InputError("The scheduler's address is empty. Give one such as tcp://127.0.0.1:8786.")
    try:
        return Client(address, timeout=PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the one that `dask scheduler` prints."
        ) from None


def _check_workers(client: Any) -> None:
    """Results must not depend on which worker got the cell."""
    for worker, found in client.run(version, "beanlab", on_error="return").items():
        if found != release() and not isinstance(found, OSError):
            has = f"beanlab {found}" if isinstance(found, str) else "no beanlab"
            raise InputError(f"The Dask worker {worker} has {has}. Install beanlab {release()} there.")


def _submit(client: Any, cells: Mapping[int, Cell]) -> dict[Any, int]:
    # A log travels once, as a task of its own. Scattered data would be gone with the worker that held it.
    replays = {cell.replay for cell in cells.values()} - {None}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shipped = {replay: client.submit(_unchanged, replay, pure=False) for replay in replays}
    return {
        client.submit(
            run_cell, cell.scenario, cell.replications, shipped.get(cell.replay), pure=False
        ): number
        for number, cell in cells.items()
    }


def _unchanged(value: object) -> object:
    return value


def _gather(client: Any, futures: dict[Any, int]) -> Finished:
    """Dask gives the cells of a lost worker to another. One that kills worker after worker is an error."""
    done: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    last_sign_of_life = time.monotonic()
    try:
        while futures:
            try:
                future = done.get(timeout=0.5)  # short, so that Ctrl-C is felt on Windows
            except Empty:
                if client.status == "running" and client.nthreads():
                    last_sign_of_life = time.monotonic()
                elif time.monotonic() - last_sign_of_life > PATIENCE:
                    raise InputError(f"The Dask cluster has no workers. Start some. {RESUME}") from None
                continue
            if future.cancelled():
                raise ConnectionError("it cancelled the work")
            error = future.exception()
            row = {"error": f"{type(error).__name__}: {error}"} if error else future.result()
            yield futures.pop(future), row
            future.release()
    finally:
        for future in futures:
            future.release()
