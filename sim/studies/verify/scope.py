"""How much of a scenario can be compared. What the container cannot do is taken out of both sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, inf, log10
from typing import Any

import numpy as np

from sim.model.limits import estimate
from sim.model.run import Columns, Tariff
from sim.result import Result
from sim.scenario import Scenario
from sim.scenario.distributions import Floats
from sim.scenario.units import format_time
from sim.simulation import simulate

# Work is counted in turns: one thread wakes, and runs until it sleeps again.
USUAL_TURNS = 400_000  # a longer scenario is ended early
MOST_TURNS = 10 * USUAL_TURNS  # for one whose first wave of jobs is already longer than that
TURNS_A_CALL, TURNS_A_MESSAGE = 20, 40
MOST_THREADS = 2_000  # macOS may allow a process as few as 2,048
WHOLE = "--whole (in Python, whole=True)"


class NoTwinError(Exception):
    """Nothing of this scenario can be compared. The message says why."""


@dataclass(frozen=True)
class Scope:
    predicted: Result  # one replication of `scenario`
    scenario: Scenario  # as both sides run it
    removed: dict[str, str]  # what would have changed the job table, and why it had to go
    not_compared: dict[str, str]  # those, and all else that an agreement does not vouch for


def scope_of(asked: Scenario, whole: bool) -> Scope:
    if asked.design == "rogue":
        raise NoTwinError(
            "The container knows nothing of a thread that a bean starts, so it keeps no job table for the "
            'rogue design. Set design to "async" or "queue".'
        )
    removed = {}
    scenario = asked.replace({"warmup": None})
    if asked.crashes.at:
        removed["crashes"] = "A crash ends the container's process, and its job table with it."
        scenario = scenario.replace({"crashes.at": None})
    if asked.cores_can_run_short:
        removed["shared cores"] = "Under the virtual clock computing takes no time, so no job slows another."
        scenario = scenario.replace({"cpu": None})
    scenario, predicted = _predict(scenario, whole)
    if predicted.crashes:
        when = format_time(predicted.crashes[0].time)
        removed["the full heap"] = f"It crashes the simulated server at {when}. The container has no limit."
        scenario, predicted = _predict(scenario.replace({"memory.heap": None}), whole)
    if not len(predicted.run.jobs["job"]):
        raise NoTwinError(f"No job arrives in {format_time(scenario.horizon)}. Raise duration or the load.")
    return Scope(predicted, scenario, removed, removed | dict(_not_vouched_for(asked, scenario)))


def _not_vouched_for(asked: Scenario, scenario: Scenario) -> Iterator[tuple[str, str]]:
    if scenario.horizon < asked.horizon:
        end, full = format_time(scenario.horizon), format_time(asked.horizon)
        yield "later jobs", f"To be quick, the load ends after {end} of {full}. Use {WHOLE} to run it all."
    if scenario.requests is not None:
        yield "request threads", "The container has none, so the check puts its own in front of it."
    if scenario.polling.asks_again and scenario.polling.strategy != "fixed":
        yield "the polling rule", "Both sides use one function for the gaps, each with its own inputs."
    if scenario.memory.heap is not None or scenario.job.result.moments()[0]:
        yield "memory", "Only each payload's size is compared, not the heap in use or the results on it."
    if scenario.design == "queue":
        yield "payloads", "A message carries only its job's number."
        if scenario.queue.send_cost:
            yield "queue.send_cost", "A commit takes no virtual time, so the sender sleeps for that long."
    elif scenario.pool.overflow == "spill" and scenario.pool.queue is not None and scenario.pool.spill_delay:
        yield "pool.spill_delay", "A file takes no virtual time, so a job read from one sleeps for that long."


def _predict(scenario: Scenario, whole: bool) -> tuple[Scenario, Result]:
    """Simulate the scenario, or as much of it as the container can follow in some seconds."""
    if whole:
        return scenario, simulate(scenario, 1, progress=False)
    scenario = _roughly_shortened(scenario)
    predicted = simulate(scenario, 1, progress=False)
    if (end := _affordable_until(scenario, predicted.run.jobs)) < scenario.horizon:
        scenario = _ending_at(scenario, end)
        predicted = simulate(scenario, 1, progress=False)
    jobs = predicted.run.jobs
    way_out = f"Lower the load, or try all the same with {WHOLE}."
    if (threads := threads_at_each_submit(scenario, jobs).max(initial=0)) > MOST_THREADS:
        raise NoTwinError(
            f"Even its first jobs need {threads:,.0f} threads at once, and the limit is {MOST_THREADS:,}. "
            f"{way_out}"
        )
    if turns_of_each_job(scenario, jobs).sum() > MOST_TURNS:
        raise NoTwinError(
            f"Even its first {len(jobs['job']):,} jobs, with {jobs['polls'].sum():,} polls, would take "
            f"minutes. {way_out}"
        )
    return scenario, predicted


def _roughly_shortened(scenario: Scenario) -> Scenario:
    """Spare the simulator a long run of which the container could follow only the start."""
    shortened, work = scenario, estimate(scenario)
    while work.jobs > 2 * USUAL_TURNS / TURNS_A_CALL or work.polls > MOST_TURNS:
        half = _ending_at(shortened, shortened.horizon / 2) if shortened.horizon > 1e-6 else None
        if half is None or not sum(work) / 1000 < sum(less := estimate(half)) < 0.99 * sum(work):
            break  # the work is in one wave, which halving would miss or leave as it is
        shortened, work = half, less
    return shortened


def _affordable_until(scenario: Scenario, jobs: Columns) -> float:
    """A round time before the first job that would be too much, but after the very first ones."""
    too_long = np.cumsum(turns_of_each_job(scenario, jobs)) > USUAL_TURNS
    too_much = too_long | (threads_at_each_submit(scenario, jobs) > MOST_THREADS)
    if not too_much.any():
        return inf
    times = jobs["submitted"]
    later = times[times > times[0]]
    if not len(later):
        return inf
    end = float(max(times[too_much.argmax()], later[0]))
    step = 60.0 if end > 300 else 10.0 ** (floor(log10(end)) - 1)
    return rounded if (rounded := end // step * step) > times[0] else float(times[0] + end) / 2


def _ending_at(scenario: Scenario, end: float) -> Scenario:
    changes: dict[str, Any] = {"duration": end}
    if (load := scenario.arrivals) and load.bursts:
        changes["arrivals.bursts"] = [burst.model_dump() for burst in load.bursts if burst.at < end]
        if not changes["arrivals.bursts"] and not any(step.rate for step in load.rate):
            return scenario
    return scenario.replace(changes)


def turns_of_each_job(scenario: Scenario, jobs: Columns) -> Floats:
    each = TURNS_A_MESSAGE if scenario.design == "queue" else TURNS_A_CALL
    a_poll = 2.0 if Tariff.of(scenario).poll_cost else 1.0
    turns: Floats = each * np.maximum(jobs["tries"], jobs["attempts"]) + a_poll * jobs["polls"]
    return turns


def threads_at_each_submit(scenario: Scenario, jobs: Columns) -> Floats:
    """At most: the clients, their helpers, and the workers."""
    sent = jobs["submitted"]
    so_far = np.arange(1.0, len(sent) + 1)
    under_way = so_far - np.searchsorted(np.sort(np.fmax(jobs["finished"], jobs["noticed"])), sent)
    clients = scenario.clients.count if scenario.clients else under_way
    helpers = 0 if scenario.job.patience is None else 2 * under_way
    threads: Floats = clients + helpers + np.maximum.accumulate(jobs["worker"] + 1.0)
    return threads
