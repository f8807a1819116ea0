"""How much of a scenario fits into a live run, and what the simulator predicts for that part.

A live run is too short to reach a steady state, so it is not held to long-run means. It is held to one
simulation of the same stretch of time, on the very same draws.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, floor, inf, log10

import numpy as np

from sim.analysis.metrics import measure
from sim.analysis.occupancy import Occupancy
from sim.errors import InputError
from sim.model.run import BINS, LOST, Columns, Run
from sim.scenario import Scenario
from sim.scenario.distributions import ZERO
from sim.scenario.units import format_time
from sim.simulation import simulate

LONGEST_RUN = 3600.0  # real seconds
FEWEST_JOBS = 20  # seen through to their end; below that, one job more or less is past the tolerance
MOST_HELD_REQUESTS = 900  # each takes a socket, and perhaps a thread

# What a laptop keeps up with, in real time. The run measures whether this one did.
REQUESTS_A_SECOND = 800
SHORTEST_MEAN_JOB = 0.25
SHORTEST_POLL_GAP = 0.1
PAYLOAD_BYTES_HELD = 1e9
PAYLOAD_BYTES_A_SECOND = 2e8


class NoTrialError(Exception):
    """There can be no live run that would prove anything. The message says why."""


@dataclass(frozen=True)
class Plan:
    scenario: Scenario  # cut off where the run ends
    speed: float
    shrink: int  # real payloads are this many times smaller than the scenario's
    predicted: Run
    stops_for_crash: bool

    @property
    def end(self) -> float:
        return self.scenario.duration


def make_plan(scenario: Scenario, seconds: float, speed: float | None) -> Plan:
    if not 1 <= seconds <= LONGEST_RUN:
        raise InputError(f"seconds cannot be {seconds:g}. Give from 1 to {LONGEST_RUN:,.0f}.")
    if speed is not None and not 0.001 <= speed <= 10_000:
        raise InputError(f"speed cannot be {speed:g}. Give from 0.001 to 10,000; 1 is real time.")
    if scenario.design != "async":
        raise NoTrialError(
            f"The {scenario.design} design has no Future to ask about over HTTP. Set design to async."
        )
    if scenario.cpu.cores:
        raise NoTrialError("Live jobs sleep, so they cannot share cpu.cores. Remove that key.")

    chosen = speed or _speed_for_times(scenario)
    while True:  # the rate of requests depends on how far the run gets, and so on the speed
        cut, predicted, stops_for_crash = _predict(scenario, seconds * chosen)
        requests_a_second, bytes_a_second = _busiest_rates(predicted, cut)
        bearable = REQUESTS_A_SECOND / max(requests_a_second, 1e-9)
        if speed or chosen <= max(bearable, 0.001):
            break
        chosen = _round_down(max(bearable, chosen / 4, 0.001))
    if not speed and cut.duration < seconds * chosen:  # time to spare: less haste gives less noise
        chosen = min(chosen, max(1.0, ceil(cut.duration / seconds)))

    ended = len(seen_through(predicted, cut.duration)["job"])
    if ended < FEWEST_JOBS:
        fix = "Raise --seconds or --speed." if cut.duration == seconds * chosen else "Give it more jobs."
        raise NoTrialError(
            f"Only {ended} jobs would end in the {format_time(cut.duration)} "
            f"{'before the first crash' if stops_for_crash else 'that the run covers'}, and a verdict needs "
            f"{FEWEST_JOBS}. {'Remove the crash, or raise memory.heap.' if stops_for_crash else fix}"
        )
    occupancy = Occupancy(predicted)
    if holds_requests(cut) and occupancy.waiting.peak() + occupancy.running.peak() > MOST_HELD_REQUESTS:
        raise NoTrialError(
            f"More than {MOST_HELD_REQUESTS} requests would be open at once, each with a socket of its own. "
            "Lower the load, or --seconds."
        )
    excess = max(
        occupancy.all_bytes.peak() / PAYLOAD_BYTES_HELD, bytes_a_second * chosen / PAYLOAD_BYTES_A_SECOND, 1
    )
    return Plan(cut, chosen, 10 ** ceil(log10(excess)), predicted, stops_for_crash)


def submits_can_wait(scenario: Scenario) -> bool:
    return scenario.pool.queue is not None and scenario.pool.overflow in ("block", "caller-runs")


def holds_requests(scenario: Scenario) -> bool:
    return submits_can_wait(scenario) or scenario.polling.strategy in ("blocking", "push")


def _speed_for_times(scenario: Scenario) -> float:
    gap = scenario.polling.interval if scenario.polling.asks_again else inf
    if scenario.polling.strategy == "informed":  # it hardly ever asks at its shortest interval
        gap = max(gap, scenario.mean_service / 10)
    fastest = min(scenario.mean_service / SHORTEST_MEAN_JOB, gap / SHORTEST_POLL_GAP)
    return _round_down(min(max(fastest, 0.001), 10_000))


def _round_down(value: float) -> float:
    """To one significant digit."""
    unit = 10.0 ** floor(log10(value))
    return float(f"{floor(value / unit + 1e-9) * unit:.1g}")


def _predict(scenario: Scenario, until: float) -> tuple[Scenario, Run, bool]:
    """Simulate up to `until`, the end of the load or the first crash, whichever comes first."""
    if not scenario.load_varies:
        until = min(until, scenario.horizon)
    job = scenario.job.model_copy(update={"result": ZERO})
    cut = scenario.model_copy(update={"duration": min(until, scenario.horizon) or until, "warmup": 0.0})
    run = simulate(cut, replications=1, progress=False).run
    end = min(until, max(Occupancy(run).end, run.horizon))  # a log or a burst is followed to its last job
    crash = min((crash.time for crash in run.crashes), default=inf)
    if crash <= end:
        end = 0.99 * crash
    if end <= 0:
        raise NoTrialError("The scenario is over, or its server crashes, at its very start.")
    return cut.model_copy(update={"duration": end, "job": job}), as_it_stands(run, end), end == 0.99 * crash


def _busiest_rates(run: Run, scenario: Scenario) -> tuple[float, float]:
    """Requests and payload bytes a second at their highest, since a burst has to be taken in briskly too."""
    requests = Occupancy(run).requests
    assert requests is not None
    width = float(np.clip(scenario.mean_service / 4, run.horizon / BINS, run.horizon / 10))
    edges = np.arange(0, run.horizon + width, width)
    most_requests = max(requests.between(requests.polls + requests.submits, *it) for it in pairwise(edges))
    most_bytes = np.histogram(run.jobs["submitted"], edges, weights=run.jobs["payload"])[0].max()
    return most_requests / width, float(most_bytes) / width


def as_it_stands(run: Run, end: float) -> Run:
    """What has happened by `end`, as a server would see it: a row for each submission, retries included.

    Jobs that still wait or run are marked as lost, a moment after the end. Results take no memory.
    """
    jobs = {name: np.concatenate([run.earlier[name], column]) for name, column in run.jobs.items()}
    jobs = _rows(jobs, np.lexsort((jobs["tries"], jobs["job"])))
    jobs["polls"][1:] -= np.where(jobs["tries"][1:] > 1, jobs["polls"][:-1], 0)
    order = np.argsort(jobs["admitted"], kind="stable")
    jobs = _rows(jobs, order[jobs["admitted"][order] <= end])
    jobs["submitted"] = jobs["admitted"]
    for name in ("started", "noticed"):
        jobs[name][jobs[name] > end] = np.nan
    unfinished = ~(jobs["finished"] <= end)
    jobs["finished"][unfinished], jobs["outcome"][unfinished] = np.nextafter(end, inf), LOST
    jobs["result"][:] = 0
    return replace(run, jobs=jobs, earlier=_rows(jobs, np.arange(0)), horizon=end, crashes=())


def seen_through(run: Run, end: float) -> Columns:
    """The jobs that have ended, and, if clients ask at all, whose clients know it."""
    jobs = run.jobs
    asks = jobs["polls"].any()
    return _rows(jobs, np.flatnonzero((jobs["noticed"] if asks else jobs["finished"]) <= end))


def figures(run: Run) -> dict[str, float]:
    """The simulator's own metrics, of a run as it stands. Polls are counted for the jobs seen through."""
    values = measure(Occupancy(run), 0.0, run.horizon)
    ended = replace(run, jobs=seen_through(run, run.horizon))
    return values | {"polls_per_job": measure(Occupancy(ended), 0.0, run.horizon)["polls_per_job"]}


def _rows(jobs: Columns, which: np.typing.NDArray[np.intp]) -> Columns:
    return {name: column[which] for name, column in jobs.items()}
