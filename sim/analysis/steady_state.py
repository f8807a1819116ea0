"""Whether a scenario settles down at all, and how long that takes."""

from math import inf, pi, sqrt

import numpy as np

from sim.model.run import Run, Tariff
from sim.scenario import Distribution, Scenario
from sim.scenario.units import format_number, format_time

BATCHES = 200
SETTLED, AMPLE = 20, 50  # settling times: the least that a run should last, and what to ask for


def offered_rate(scenario: Scenario) -> float | None:
    """Jobs a second, where that is constant and nothing holds the clients back."""
    if scenario.arrivals is not None:
        return scenario.arrivals.constant_rate
    if scenario.clients is None or scenario.polling.strategy != "none":
        return None
    tariff = Tariff.of(scenario)
    rate = scenario.clients.count / (scenario.clients.think.moments()[0] + tariff.submit_cost)
    return min(rate, tariff.threads / tariff.submit_cost) if tariff.threads and tariff.submit_cost else rate


def overload(scenario: Scenario) -> str | None:
    """Why the backlog grows without end, or None if it does not."""
    if not (rate := offered_rate(scenario)):
        return None
    tariff, cores = Tariff.of(scenario), scenario.cpu.cores or inf
    workers = float(scenario.workers or inf)
    if scenario.design == "async" and scenario.pool.when_full == "caller-runs":
        workers += tariff.threads or inf
    needs = {}
    if not _backlog_is_bounded(scenario, rate):
        work = scenario.mean_service * scenario.mean_attempts
        needs["cores" if cores < workers else "workers"] = work, min(workers, cores)
    if scenario.arrivals is not None and tariff.threads:
        # One poll a job is all that counts, and no holding: a get that waits for long finds its job done.
        asks = scenario.polling.strategy not in ("push", "none")
        needs["request threads"] = tariff.submit_cost + asks * tariff.poll_cost, tariff.threads
    for name, (seconds, there) in needs.items():
        if rate * seconds >= there * (1 - 1e-12):
            return (
                f"{format_number(rate)} jobs a second keep {format_number(rate * seconds)} {name} busy, and "
                f"there are only {there:,.0f}: it takes at least {int(rate * seconds + 1e-9) + 1:,}"
            )
    return None


def _backlog_is_bounded(scenario: Scenario, rate: float) -> bool:
    """Whether surplus jobs are turned away, or their clients held back."""
    pool, tariff = scenario.pool, Tariff.of(scenario)
    if scenario.design != "async":
        return False
    if scenario.job.patience is not None or pool.when_full == "reject":
        return True
    if scenario.clients is not None:
        return pool.when_full in ("block", "caller-runs")
    if pool.when_full == "block" and pool.block_timeout is not None:  # if all that wait for it have a thread
        submits = rate * (1 + scenario.retry.times)
        return submits * (pool.block_timeout + tariff.submit_cost) < (tariff.threads or inf)
    return False


def outrun(scenario: Scenario, completed: float) -> str | None:
    """A changing load has no steady state to miss, but it too may be more than the pool can do."""
    if not (scenario.load_varies and scenario.horizon and scenario.workers):
        return None
    if (busy := completed * scenario.mean_service / scenario.horizon) <= scenario.workers:
        return None
    return (
        f"This load keeps {format_number(busy)} workers busy while it lasts. The pool catches up only "
        f"because it ends after {format_time(scenario.horizon)}."
    )


def results_pile_up(scenario: Scenario) -> bool:
    """Whether memory grows with every job, since no result is ever claimed or dropped."""
    stay = scenario.polling.strategy == "none" and scenario.memory.result_expiry is None
    return stay and scenario.design != "queue" and scenario.job.result.moments()[0] > 0


def settling_time(scenario: Scenario) -> float:
    """About how long the system takes to forget that it began empty. 0 where that is not the question.

    The workers need one service time. A queue that is filled at the rate a and drained at the rate d
    forgets at the rate (sqrt(a) - sqrt(d))**2, which vanishes as the pool nears its limit. It forgets
    sooner if it has few places or its jobs give up, and later if their service times vary much.
    """
    service, pool = scenario.service, scenario.pool
    if not (scenario.should_settle and isinstance(service, Distribution)) or overload(scenario):
        return 0.0
    mean, variance = service.moments()
    servers = min(scenario.workers or inf, scenario.cpu.cores or inf)
    if not (mean and (rate := offered_rate(scenario)) and servers < inf):
        return mean
    drain = servers / (mean * scenario.mean_attempts)
    forgets = (sqrt(rate) - sqrt(drain)) ** 2
    if scenario.design == "async":
        if pool.queue is not None and pool.overflow != "spill" and _backlog_is_bounded(scenario, rate):
            forgets += sqrt(rate * drain) * (pi / (pool.queue + 1)) ** 2
        if scenario.job.patience is not None:
            forgets += 1 / (scenario.job.patience.moments()[0] or mean)
    spread = (1 + min(variance / mean**2, 100)) / 2  # a Pareto's variance may be endless
    return max(mean, spread / forgets) if forgets else mean


def warmup(scenario: Scenario, run: Run) -> float:
    """The time to leave out at the start, while the system fills up from empty."""
    if scenario.warmup is not None:
        return scenario.warmup
    if not scenario.should_settle or overload(scenario):
        return 0.0
    at_least = max(run.horizon / 10, 5 * scenario.mean_service)
    since = min(max(at_least, _end_of_transient(run)), run.horizon / 2)
    return since if any(run.jobs["submitted"][-1:] >= since) else 0.0  # or no job would be left


def _end_of_transient(run: Run) -> float:
    """White's MSER rule: cut where the standard error of the mean of the rest is smallest."""
    submitted = run.jobs["submitted"]
    if (size := len(submitted) // BATCHES) == 0:
        return 0.0
    totals = [
        run.jobs[name][: size * BATCHES].reshape(BATCHES, size).sum(1) for name in ("finished", "submitted")
    ]
    backwards = (totals[0] - totals[1])[::-1]
    kept = np.arange(1, BATCHES + 1)
    squares = np.cumsum(backwards**2) - np.cumsum(backwards) ** 2 / kept
    errors = np.maximum(squares / kept**2, 0.0)[::-1][: BATCHES // 2]
    return float(submitted[size * np.argmax(errors <= 1.1 * errors.min())])  # the earliest that is as good


def drift(run: Run, since: float) -> float:
    """How much longer the later half of the measured jobs took than the earlier half, as a share."""
    submitted, finished = run.jobs["submitted"], run.jobs["finished"]
    first = int(np.searchsorted(submitted, since))
    half = (len(submitted) - first) // 2
    early, late = (
        float(finished[start : start + half].sum() - submitted[start : start + half].sum())
        for start in (first, first + half)
    )
    return 2 * (late - early) / (late + early) if late + early > 0 else 0.0
