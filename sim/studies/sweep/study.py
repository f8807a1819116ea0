"""A sweep, from its values to its table.

Every configuration keeps the scenario's seed, so all of them meet the same jobs, and a row depends on
nothing but its own configuration: not on its neighbours, the number of workers or an interruption.
"""

import math
import sys
from collections.abc import Mapping
from contextlib import closing
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from sim.errors import InputError
from sim.model.limits import check_replications
from sim.progress import progress_bar
from sim.scenario import Scenario
from sim.scenario.logs import Replay
from sim.scenario.table import plain_key
from sim.studies.sweep.cells import Cell, Row
from sim.studies.sweep.cluster import run_on_cluster
from sim.studies.sweep.journal import Journal
from sim.studies.sweep.local import run_here
from sim.studies.sweep.table import Sweep, check_suffix, tabulate
from sim.studies.sweep.values import MOST_CONFIGURATIONS, values_of


def sweep(
    scenario: Scenario | str | PathLike[str],
    vary: Mapping[str, Any],
    replications: int = 10,
    *,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> Sweep:
    """A DataFrame with a row for each combination of the values in `vary`.

    Each dotted key takes a list, or text such as "8..64:8" or "1s,2s,5s". `out` is a CSV or Parquet file.
    All cores are used, unless `workers` says how many or `scheduler` is the address or client of a Dask
    cluster. After an interruption the same call resumes. A configuration that cannot be run gets a row
    with the reason under `error`.
    """
    grid = _grid(vary)
    scenario = Scenario.of(scenario, any_size="pool.size" in grid)
    path = None if out is None else Path(out)
    _check_options(path, workers, scheduler)
    check_replications(replications)
    cells, rows = _configure(scenario, grid, int(replications))
    count = len(cells) + len(rows)
    if path:
        for each in (scenario, *(cell.scenario for cell in cells.values())):
            each.spare_the_log(path)

    journal = Journal(path)
    fingerprints = {number: cell.fingerprint for number, cell in cells.items()}
    resumed = {number: journal.rows[mark] for number, mark in fingerprints.items() if mark in journal.rows}
    if resumed:
        print(f"Resuming: {len(resumed):,} of {count:,} configurations are done.", file=sys.stderr)
    rows |= resumed
    if left := {number: cell for number, cell in cells.items() if number not in rows}:
        finished = run_here(left, workers) if scheduler is None else run_on_cluster(left, scheduler)
        with closing(finished), progress_bar(scenario.name, count, progress is not False) as report:
            for number, row in finished:
                rows[number] = row
                if (mark := fingerprints[number]) and "error" not in row:
                    journal.add(mark, row)
                report(len(rows))

    errors = [rows[number]["error"] for number in range(count) if "error" in rows[number]]
    if len(errors) == count:
        raise InputError(errors[0])
    table = tabulate(scenario.name, grid, [rows[number] for number in range(count)])
    if path:
        table.save(path)
    if errors:
        print(f"{len(errors):,} of {count:,} configurations failed. The first: {errors[0]}", file=sys.stderr)
    if not (errors and path):  # otherwise the mended sweep need not repeat the good cells
        journal.discard()
    return table


def _check_options(path: Path | None, workers: int | None, scheduler: Any) -> None:
    if path:
        check_suffix(path)
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
    if workers is not None and scheduler is not None:
        raise InputError("A cluster has its own workers. Give either workers or a scheduler.")
    if workers is not None and not (isinstance(workers, int) and workers >= 1):
        raise InputError(f"workers cannot be {workers!r}. Give 1 or more, or leave it out to use all cores.")


def _grid(vary: Mapping[str, Any]) -> dict[str, list[Any]]:
    if not isinstance(vary, Mapping) or not vary:
        raise InputError('Say what to vary, as in {"pool.size": [8, 16, 32]}.')
    grid = {".".join(map(plain_key, key.split("."))): values_of(key, given) for key, given in vary.items()}
    if len(grid) < len(vary):
        raise InputError("A key is varied twice. Put all of its values into one list.")
    if (count := math.prod(map(len, grid.values()))) > MOST_CONFIGURATIONS:
        raise InputError(
            f"These values make {count:,} configurations, and the limit is {MOST_CONFIGURATIONS:,}. "
            "Take wider steps or fewer keys."
        )
    return grid


def _configure(
    scenario: Scenario, grid: dict[str, list[Any]], replications: int
) -> tuple[dict[int, Cell], dict[int, Row]]:
    """The cells that can be run, and the rows of those that cannot."""
    cells, refused = {}, {}
    replays: dict[str, Replay] = {}
    if log := scenario.arrivals and scenario.arrivals.log:
        scenario = scenario.replace({"arrivals.log.path": str(log.path)})  # as text, it travels anywhere
    for number, values in enumerate(product(*grid.values())):
        try:
            changed, replay = scenario.replace(dict(zip(grid, values, strict=True))), None
            if log := changed.arrivals and changed.arrivals.log:
                settings = log.model_dump_json()
                replay = replays[settings] = replays.get(settings) or log.read()
                log.pin(replay)
            cells[number] = Cell(changed, replications, replay)
        except InputError as error:
            refused[number] = {"error": str(error)}
    return cells, refused
