"""`simulate`: scenario -> random draws -> engine -> job table -> metrics."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from math import nan
from os import PathLike
from typing import Literal

import numpy as np
import simpy
from simpy.core import EmptySchedule

from reference_impl.records import JobRecord
from sim.analysis.metrics import METRICS, measure
from sim.analysis.occupancy import Occupancy
from sim.analysis.steady_state import drift, overload, warmup
from sim.errors import InputError
from sim.model import Design, Model, Server
from sim.model.draws import Draws
from sim.model.earliest_free import POLLS
from sim.model.limits import RECURSION, SIMPY, Work, check_replications, estimate
from sim.model.recursion import may_apply, run_recursion
from sim.model.run import COLUMNS, Run, job_columns
from sim.progress import progress_bar
from sim.result import Result
from sim.scenario import Scenario

Engine = Literal["auto", "simpy"]
EVENTS_BETWEEN_CHECKS = 10_000


def simulate(
    scenario: Scenario | str | PathLike[str],
    replications: int = 10,
    engine: Engine = "auto",
    *,
    design: Callable[[Server], Design] | None = None,
    progress: bool | Callable[[float], None] | None = None,
) -> Result:
    """Run a scenario, a file or a bundled name several times, each time on other random numbers.

    `engine="auto"` takes the recursion wherever it gives the same job table as SimPy. `design` is a
    `sim.model.Design` of your own. A progress bar appears on long work, unless `progress` is False, or
    a function to call instead with the number of replications done.
    """
    scenario = Scenario.of(scenario)
    if engine not in ("auto", "simpy"):
        raise InputError(f'engine cannot be {engine!r}. Choose "auto" or "simpy".')
    check_replications(replications)
    if scenario.warmup and scenario.warmup >= scenario.horizon:
        raise InputError("warmup leaves nothing of the log to measure. Make it shorter.")
    work = estimate(scenario)
    needs_simpy = engine == "simpy" or design is not None or not may_apply(scenario)
    is_exact = design is None and not Draws(scenario).is_random  # then one run stands for all
    runs = 1 if is_exact else replications
    (SIMPY if needs_simpy else RECURSION).check(work, runs)

    def watch(model: Model) -> None:
        """The estimate may have fallen short, so count too."""
        jobs = len(model.jobs) + len(model.server.earlier_attempts)
        SIMPY.check(Work(jobs, model.clients.threads.counts[POLLS].sum()), runs)
        settled = len(model.jobs) - len(model.server.unsettled)
        report(len(samples) + min(1.0, settled / max(work.jobs, 1.0)))

    samples: list[dict[str, float]] = []
    drifts, used, unsteady = [], "recursion", overload(scenario)
    with progress_bar(scenario.name, runs, progress is not False) as bar:
        report = progress if callable(progress) else bar
        for number in range(runs):
            draws = Draws(scenario, number)
            occupancy = None if needs_simpy else _by_recursion(draws)
            if occupancy is None:
                SIMPY.check(work, runs)
                occupancy, used = _by_simpy(draws, design, watch), "simpy"
            if number == 0:
                first, since = occupancy.run, warmup(scenario, occupancy.run)
            until = max(occupancy.end, scenario.horizon) if scenario.load_varies else scenario.horizon
            samples.append(measure(occupancy, since, until))
            drifts.append(drift(occupancy.run, since))
            report(number + 1)
    if is_exact:
        samples, drifts = samples * replications, drifts * replications
    if unsteady:
        blanks = {name: nan for name, metric in METRICS.items() if metric.needs_steady_state}
        samples = [sample | blanks for sample in samples]
    return Result(first, samples, scenario, used, since, unsteady, drifts, design is not None, is_exact)


def expected_seconds(scenario: Scenario, engine: str | None = None) -> float:
    """For one replication, roughly. Give the `engine` of an earlier result, which knows better."""
    by_simpy = engine == "simpy" or not may_apply(scenario)
    try:
        return (SIMPY if by_simpy else RECURSION).seconds(estimate(scenario))
    except InputError:
        return 0.0  # it will be refused at once


def _by_recursion(draws: Draws) -> Occupancy | None:
    """None if the run needs events after all, as it does if the heap may overflow."""
    if (run := run_recursion(draws)) is None:
        return None
    occupancy, heap = Occupancy(run), draws.scenario.memory.heap
    if heap is None or occupancy.all_bytes.peak(touching=True) <= heap:
        return occupancy
    return None


def _by_simpy(
    draws: Draws, design: Callable[[Server], Design] | None, watch: Callable[[Model], None]
) -> Occupancy:
    env = simpy.Environment()
    model = Model(env, draws.scenario, design, draws)
    step = env.step
    with suppress(EmptySchedule):  # as env.run(), with a look at the limits and the progress now and then
        while True:
            for _ in range(EVENTS_BETWEEN_CHECKS):
                step()
            watch(model)
    return Occupancy(model.record())


def observe(record: Model | Iterable[JobRecord], workers: int | None = None, design: str = "async") -> Result:
    """The same metrics and figures for a real container's jobs, or for a `Model` that you ran yourself.

    For a container, `workers` is its pool size. Time counts from the first job that is given, and jobs
    that still wait or run are left out.
    """
    if isinstance(record, Model):
        run = record.record()
    else:
        settled = sorted((job for job in record if job.outcome is not None), key=lambda job: job.submitted)
        jobs = job_columns(settled, JobRecord.__slots__)
        for name in ("submitted", "started", "finished", "noticed"):
            jobs[name] -= settled[0].submitted if settled else 0.0
        jobs["admitted"], jobs["service"] = jobs["submitted"], jobs["finished"] - jobs["started"]
        jobs["result"], jobs["tries"] = np.zeros(len(settled)), np.ones(len(settled), COLUMNS["tries"])
        run = Run(jobs, float(jobs["submitted"].max(initial=0.0)), design, workers)
    occupancy = Occupancy(run)
    return Result(run, [measure(occupancy, 0.0, max(run.horizon, occupancy.end))])
