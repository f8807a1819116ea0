"""A run as the data of its animation. The browser draws any moment from it, and simulates nothing."""

import math
from collections.abc import Sequence
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from reference_impl.records import NO_WORKER, OUTCOMES
from sim.analysis.occupancy import Occupancy
from sim.analysis.spans import Spans
from sim.classroom.charts import Curve, chart
from sim.errors import InputError
from sim.model.run import Columns, Run
from sim.plots.overview import levels
from sim.plots.timeline import pack_lanes
from sim.result import Result
from sim.scenario import Scenario
from sim.scenario.distributions import Floats
from sim.scenario.table import plain
from sim.scenario.units import format_size, format_time, parse_time, size_unit
from sim.simulation import simulate
from sim.studies.compare import DESIGNS

USUAL_JOBS = 3_000  # shown if no end is given
MOST_JOBS = 20_000
JOB_ON_SCREEN, LONGEST_SHOWING = 1.5, 120.0  # real seconds, which set the speed if none is given
SPEEDS = (0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600)
HEADINGS = {"rogue": "Rogue threads", "queue": "Message queue", "async": "Asynchronous method"}

Source = Scenario | Result | str | PathLike[str]


def results_of(source: Source, designs: str | Sequence[str] | None) -> list[Result]:
    """One replication for each design. Job number k is the same job in all of them."""
    if isinstance(source, Result):
        if designs is None:
            return [source]
        if source.scenario is None:
            raise InputError("An observed run has one design only. Leave out designs, or give a scenario.")
        source = source.scenario
    scenario = scenario_of(source)
    if designs is None:
        return [simulate(scenario, 1)]
    asked = designs.replace(",", " ").split() if isinstance(designs, str) else designs
    names = [plain(name) for name in asked] if isinstance(asked, Sequence) else []
    names = list(DESIGNS) if names == ["all"] else names
    if not names or any(name not in DESIGNS for name in names):
        raise InputError(f'designs cannot be {designs!r}. Give "all", or some of {", ".join(DESIGNS)}.')
    return [simulate(scenario.replace({"design": name}), 1) for name in dict.fromkeys(names)]


def scenario_of(source: Scenario | str | PathLike[str]) -> Scenario:
    if not isinstance(source, Scenario | str | PathLike):
        raise InputError(
            f'Give a Scenario, a file or a name such as "polling-200", not {type(source).__name__}.'
        )
    return source if isinstance(source, Scenario) else Scenario.load(source)


def film(
    results: Sequence[Result],
    start: float | str = 0,
    end: float | str | None = None,
    speed: float | None = None,
) -> dict[str, Any]:
    if speed is not None and not (isinstance(speed, Real) and 0 < speed < math.inf):
        raise InputError(
            f"speed cannot be {speed!r}. Give the simulated seconds for each real one, such as 30."
        )
    occupancies = [Occupancy(result.run) for result in results]
    attempts = [_attempts(result.run) for result in results]
    since, until = _window(occupancies, attempts, start, end)
    peak = max(occupancy.all_bytes.peak() for occupancy in occupancies)
    heap, scenario = results[0].run.heap, results[0].scenario
    unit, length = size_unit(peak / 10)
    speed = float(speed or _usual_speed(results[0].run, until - since))
    lines = []
    for each in occupancies:
        times, heights = levels([each.waiting, each.running], until)
        shown = slice(np.searchsorted(times, since, "right") - 1, None)
        lines.append(Curve(each.run.design, times[shown], np.sum(heights, axis=0)[shown]))
    crashes = sorted({crash for result in results for crash in result.crashes}, key=lambda crash: crash.time)
    return {
        "title": (scenario.title or scenario.name) if scenario else "Observed run",
        "since": since,
        "until": until,
        "speed": speed,
        "speeds": sorted({speed, *(each for each in SPEEDS if speed / 31 < each < speed * 13)}),
        "clients": scenario.clients.count if scenario and scenario.clients else None,
        "memory": {
            "unit": unit,
            "length": length,
            "full": heap or 1.25 * peak,
            "heap": heap and format_size(heap),
        },
        "chart": chart(since, until, lines=lines, crashes=crashes),
        "reels": [
            _reel(result.scenario, occupancy, jobs, since, until)
            for result, occupancy, jobs in zip(results, occupancies, attempts, strict=True)
        ],
    }


def _attempts(run: Run) -> Columns:
    """Every attempt at every job, in the order in which they reached the server."""
    jobs = {name: np.concatenate([run.jobs[name], run.earlier[name]]) for name in run.jobs}
    order = np.lexsort((jobs["job"], jobs["admitted"]))
    return {name: column[order] for name, column in jobs.items()}


def _window(
    occupancies: Sequence[Occupancy], attempts: Sequence[Columns], start: float | str, end: float | str | None
) -> tuple[float, float]:
    try:
        since, until = parse_time(start), None if end is None else parse_time(end)
    except ValueError as error:
        raise InputError(f"animate: {error}") from None
    if not all(len(jobs["job"]) for jobs in attempts):
        raise InputError("There is no job to show. Raise the duration or the load.")
    last = max(max(each.end, each.run.horizon) for each in occupancies)
    if since >= last:
        raise InputError(f"animate: start ({start}) is not before the end of the run ({format_time(last)}).")
    if until is None:
        later = [jobs["admitted"][jobs["admitted"] > since] for jobs in attempts]
        until = min(float(times[USUAL_JOBS]) if len(times) > USUAL_JOBS else last for times in later)
    if until <= since:
        raise InputError(f"animate: its end ({end}) must come after its start ({start}).")
    return since, min(until, last)


def _usual_speed(run: Run, length: float) -> float:
    services = run.jobs["service"][~np.isnan(run.jobs["service"])]
    wanted = max(services.mean() / JOB_ON_SCREEN if len(services) else 0.0, length / LONGEST_SHOWING)
    return min(SPEEDS, key=lambda speed: abs(math.log(speed / wanted)))


def _reel(
    scenario: Scenario | None, occupancy: Occupancy, jobs: Columns, since: float, until: float
) -> dict[str, Any]:
    """One design's part: its attempts, and its levels at every moment at which one of them changes."""
    run = occupancy.run
    shown = (jobs["admitted"] <= until) & (jobs["finished"] >= since)
    if (count := np.count_nonzero(shown)) > MOST_JOBS:
        raise InputError(
            f"From {format_time(since)} to {format_time(until)} there are {count:,} jobs to show, past the "
            f"limit of {MOST_JOBS:,} for an animation. Bring start and end closer, or lower the load."
        )
    jobs = {name: column[shown] for name, column in jobs.items()}
    spans = {
        "waiting": occupancy.waiting,
        "running": occupancy.running,
        "running_bytes": occupancy.running_bytes,
        "waiting_bytes": occupancy.waiting_bytes,
        "result_bytes": occupancy.result_bytes,
    }
    tallies = {"submitted": run.jobs["submitted"]}
    for code, outcome in enumerate(OUTCOMES):
        tallies[outcome] = run.jobs["finished"][run.jobs["outcome"] == code]
    for name, moments in tallies.items():
        spans[name] = Spans.of(moments, np.full(len(moments), np.inf))  # a tally never falls
    edges = np.concatenate([[since, until], *(np.append(each.starts, each.ends) for each in spans.values())])
    times = np.unique(edges[(edges >= since) & (edges <= until)])
    digits = 7 - math.ceil(math.log10(until - since))

    def rounded(values: Floats) -> list[float | None]:
        return [None if math.isnan(value) else value for value in np.round(values, digits).tolist()]

    work, begun = _work(occupancy, scenario.cpu.cores if scenario else None, times, jobs["started"])
    is_bounded = scenario is not None and run.design == "async"
    requests = occupancy.requests
    return {
        "design": run.design,
        "heading": HEADINGS[run.design],
        "workers": run.workers,
        "places": scenario.pool.queue if scenario and is_bounded else None,
        "times": rounded(times),
        "work": rounded(work),
        "levels": {name: np.rint(each.at(times)).astype(np.int64).tolist() for name, each in spans.items()},
        "jobs": {
            **{name: rounded(jobs[name]) for name in ("admitted", "started", "finished", "service")},
            **{name: jobs[name].tolist() for name in ("job", "client", "spilled")},
            "outcome": [OUTCOMES[code] for code in jobs["outcome"]],
            "begun": rounded(begun),
            "seat": _seats(jobs, run.workers).tolist(),
        },
        "polls": requests
        and {
            "times": rounded(requests.edges),
            "sums": np.append(0, requests.polls.cumsum()).round(2).tolist(),
        },
        "crashes": [crash._asdict() for crash in run.crashes],
    }


def _work(occupancy: Occupancy, cores: int | None, *moments: Floats) -> list[Floats]:
    """The seconds of work done by these moments on a job that ran from time 0: jobs share the cores."""
    if cores is None:
        return list(moments)
    running = occupancy.running
    times = np.unique(np.concatenate([[0.0], running.starts, running.ends]))
    pace = cores / np.maximum(running.at(times[:-1]), cores)
    done = np.append(0.0, np.cumsum(pace * np.diff(times)))
    return [np.interp(each, times, done) for each in moments]


def _seats(jobs: Columns, workers: int | None) -> np.typing.NDArray[np.int32]:
    """Where each attempt is drawn while it runs. Jobs that their callers run sit behind the workers."""
    seats = np.zeros(len(jobs["job"]), np.int32)
    order = np.argsort(jobs["started"], kind="stable")[: np.count_nonzero(~np.isnan(jobs["started"]))]
    by_caller = (jobs["worker"][order] == NO_WORKER) & (workers is not None)
    for first, chosen in ((0, order[~by_caller]), (workers or 0, order[by_caller])):
        seats[chosen] = first + pack_lanes(jobs["started"][chosen], jobs["finished"][chosen])
    return seats
