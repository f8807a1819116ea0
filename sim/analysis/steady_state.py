"""Whether a scenario settles down at all, and how long that takes."""

from math import inf

import numpy as np

from sim.model.run import Run, Tariff
from sim.scenario import Scenario
from sim.scenario.units import format_number

BATCHES = 200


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
    pool, tariff, is_open = scenario.pool, Tariff.of(scenario), scenario.clients is None
    workers = float(scenario.workers or inf)
    has_limit = False
    if scenario.design == "async":
        has_limit = scenario.job.patience is not None
        if pool.queue is not None:
            times_out = pool.overflow == "block" and pool.block_timeout is not None and not tariff.threads
            holds_callers = pool.overflow in ("block", "caller-runs") and not is_open
            has_limit |= pool.overflow == "reject" or times_out or holds_callers
            workers += (tariff.threads or inf) if pool.overflow == "caller-runs" else 0
    cores = scenario.cpu.cores or inf
    deliveries = scenario.queue.max_deliveries if scenario.design == "queue" else 1
    attempts = sum(scenario.job.failure_rate**k for k in range(deliveries * (scenario.retry.times + 1)))
    needs = {}
    if not has_limit:
        needs["cores" if cores < workers else "workers"] = (
            scenario.mean_service * attempts,
            min(workers, cores),
        )
    if is_open and tariff.threads:
        hold = scenario.mean_service if scenario.polling.strategy == "blocking" else 0.0
        asks = scenario.polling.strategy not in ("push", "none")
        needs["request threads"] = tariff.submit_cost + asks * (tariff.poll_cost + hold), tariff.threads
    for name, (seconds, there) in needs.items():
        if rate * seconds >= there * (1 - 1e-12):
            return (
                f"{format_number(rate)} jobs a second keep {format_number(rate * seconds)} {name} busy, and "
                f"there are only {there:,.0f}: it takes at least {int(rate * seconds + 1e-9) + 1:,}"
            )
    return None


def warmup(scenario: Scenario, run: Run) -> float:
    """The time to leave out at the start, while the system fills up from empty."""
    if scenario.warmup is not None:
        return scenario.warmup
    if scenario.load_varies or scenario.crashes.at or overload(scenario):
        return 0.0
    at_least = max(run.horizon / 10, 5 * scenario.mean_service)
    return min(max(at_least, _end_of_transient(run)), run.horizon / 2)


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
