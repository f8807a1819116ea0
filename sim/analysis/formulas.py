"""Queueing formulas, under the names of the metrics that they predict.

`rate` is in jobs a second, `service` is the mean service time, and `workers` is the pool size.
"""

from math import ceil, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from sim.analysis.steady_state import offered_rate, overload
from sim.model.run import Tariff
from sim.scenario import Distribution, Scenario
from sim.scenario.distributions import Exponential, Floats

MOST_STATES = 2_000_000
Prediction = dict[str, float]


def erlang_b(rate: float, service: float, workers: int) -> Prediction:
    """No queue: a job that finds all workers busy is rejected. It holds for any service distribution."""
    return mmck(rate, service, workers, places=0)


def erlang_c(rate: float, service: float, workers: int) -> Prediction:
    """M/M/c: an unbounded queue, and less work than the pool can do."""
    blocked, utilization = erlang_b(rate, service, workers)["rejected_share"], rate * service / workers
    waited = blocked / (1 - utilization * (1 - blocked))
    wait_if_any = service / (workers * (1 - utilization))  # and exponential, which gives the percentiles
    tails = {"wait_p50": 0.5, "wait_p95": 0.05, "wait_p99": 0.01}
    percentiles = {name: wait_if_any * log(max(1.0, waited / tail)) for name, tail in tails.items()}
    return (
        _by_little(rate, service, workers, rate * waited * wait_if_any)
        | {"waited_share": waited}
        | percentiles
    )


def mg1(rate: float, service: float, variance: float) -> Prediction:
    """Pollaczek and Khinchine: one worker, any service distribution."""
    queue = rate**2 * (variance + service**2) / (2 * (1 - rate * service))
    return _by_little(rate, service, 1, queue) | {"waited_share": rate * service}


def mmck(rate: float, service: float, workers: int, places: int) -> Prediction:
    """M/M/c/K with K = workers + places: a job that finds the queue full is rejected."""
    arrivals = np.full(workers + places, rate)
    prediction, chances = _birth_and_death(arrivals, service, workers)
    return prediction | {"rejected_share": float(chances[-1])}


def finite_population(clients: int, think: float, service: float, workers: int) -> Prediction:
    """The machine repair model. It holds for any think distribution."""
    return _birth_and_death(np.arange(clients, 0, -1) / think, service, workers)[0]


def erlang_a(rate: float, service: float, workers: int, patience: float) -> Prediction:
    """M/M/c, where a waiting job is cancelled after an exponential time."""
    reach = rate * patience + rate * service
    arrivals = np.full(workers + ceil(reach + 12 * sqrt(reach) + 50), rate)
    full = _birth_and_death(arrivals, service, workers, patience)[0]
    cancelled = full["queue_mean"] / patience / rate
    return {
        "throughput": rate * (1 - cancelled),
        "utilization": rate * (1 - cancelled) * service / workers,
        "queue_mean": full["queue_mean"],
        "waited_share": full["waited_share"],
        "cancelled_share": cancelled,
    }


def _birth_and_death(
    arrivals: Floats, service: float, workers: int, patience: float = inf
) -> tuple[Prediction, Floats]:
    """Given the rate of accepted jobs with 0, 1, 2, ... present. Also gives the chance of each number."""
    present = np.arange(len(arrivals) + 1)
    waiting = np.maximum(present - workers, 0)
    departures = (present - waiting) / service + waiting / patience
    logs = np.concatenate([[0.0], np.cumsum(np.log(arrivals / departures[1:]))])
    chances = np.exp(logs - logs.max())
    chances /= chances.sum()
    accepted = chances[:-1] * arrivals
    prediction = _by_little(float(accepted.sum()), service, workers, float(chances @ waiting))
    return prediction | {"waited_share": float(accepted[workers:].sum() / accepted.sum())}, chances


def _by_little(throughput: float, service: float, workers: int, queue: float) -> Prediction:
    return {
        "throughput": throughput,
        "utilization": throughput * service / workers,
        "queue_mean": queue,
        "wait_mean": queue / throughput,
        "response_mean": queue / throughput + service,
    }


class Formula(NamedTuple):
    name: str
    values: Prediction


def formula_for(scenario: Scenario) -> Formula | None:
    """The formula that is exact for this scenario, if there is one."""
    pool, job, tariff = scenario.pool, scenario.job, Tariff.of(scenario)
    workers, service = pool.size, scenario.service
    complications = (
        scenario.design != "async" or pool.widest > workers or scenario.cores_can_run_short,
        scenario.load_varies or scenario.crashes.at or scenario.retry.times or job.failure_rate,
        tariff.submit_cost or tariff.threads_are_held or scenario.mean_service == 0,
        pool.queue is not None and (pool.overflow != "reject" or pool.queue > MOST_STATES),
    )
    if any(complications) or not isinstance(service, Distribution) or overload(scenario):
        return None
    mean, variance = service.moments()
    is_markov = isinstance(service, Exponential)

    if (clients := scenario.clients) is not None:
        think = clients.think.moments()[0]
        all_fit = pool.queue is None or workers + pool.queue >= clients.count
        told_at_once = scenario.polling.strategy in ("push", "blocking")
        if is_markov and think and all_fit and told_at_once and job.patience is None:
            return Formula("finite population", finite_population(clients.count, think, mean, workers))
        return None

    rate = offered_rate(scenario) or 0.0
    if pool.queue == 0:
        return Formula("Erlang B", erlang_b(rate, mean, workers))
    if (patience := job.patience) is not None:
        if is_markov and pool.queue is None and isinstance(patience, Exponential):
            fits = 0 < rate * patience.mean < MOST_STATES
            return Formula("Erlang A", erlang_a(rate, mean, workers, patience.mean)) if fits else None
    elif is_markov and pool.queue is None:
        return Formula("Erlang C", erlang_c(rate, mean, workers))
    elif is_markov and pool.queue is not None:
        return Formula("M/M/c/K", mmck(rate, mean, workers, pool.queue))
    elif workers == 1 and pool.queue is None and variance < inf:
        return Formula("M/G/1", mg1(rate, mean, variance))
    return None
