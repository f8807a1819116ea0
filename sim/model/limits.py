"""How much work a scenario is, roughly, so that a run that would not end is refused before it starts."""

from math import inf
from numbers import Integral
from typing import NamedTuple

from sim.errors import InputError
from sim.model.draws import expected_arrivals
from sim.model.run import Tariff
from sim.scenario import Scenario

MOST_REPLICATIONS = 10_000
MOST_COMPUTED_POLLS = 1e18  # they take no time, but their count has to fit into 64 bits
INFORMED_POLLS = 15  # a job, about
BLIND_POLL_SECONDS = 5e-8


class Work(NamedTuple):
    jobs: float
    polls: float  # only those that an engine has to send
    repeats: float = 0.0  # further attempts, each of which costs SimPy as much as a job
    are_blind: bool = False  # the polls, so that SimPy needs no events for them


class Limit(NamedTuple):
    engine: str
    jobs: int  # in one replication, since the job table has to fit into memory
    steps: int  # jobs and polls, over all replications
    job_seconds: float  # on a laptop, roughly. Worked out and not timed, so that every machine plans alike.
    poll_seconds: float

    def seconds(self, work: Work) -> float:
        poll_seconds = min(self.poll_seconds, BLIND_POLL_SECONDS if work.are_blind else inf)
        return 0.001 + self.job_seconds * (work.jobs + work.repeats) + poll_seconds * work.polls

    def check_jobs(self, jobs: float) -> None:
        if jobs > self.jobs:
            raise InputError(
                f"One replication would have {_about(jobs, self.jobs)} jobs and retries, and the limit is "
                f"{self.jobs:,} with {self.engine}. Shorten duration, or lower the load."
            )

    def check_steps(self, steps: float) -> None:
        if steps > self.steps:
            raise InputError(
                f"This run would have {_about(steps, self.steps)} jobs and polls, and the limit is "
                f"{self.steps:,} with {self.engine}. Shorten duration, raise polling.interval, or ask for "
                "fewer replications."
            )

    def check(self, work: Work, replications: int) -> None:
        self.check_jobs(work.jobs + work.repeats)
        self.check_steps((work.jobs + work.polls + work.repeats) * replications)


RECURSION = Limit(
    "the recursion", jobs=20_000_000, steps=3_000_000_000, job_seconds=3e-7, poll_seconds=1.5e-8
)
SIMPY = Limit("SimPy", jobs=3_000_000, steps=200_000_000, job_seconds=3e-5, poll_seconds=1.5e-6)


def _about(count: float, limit: int) -> str:
    if count == inf:
        return "too many"
    rounded = float(f"{count:.2g}")
    return f"about {rounded if rounded > limit else count:,.0f}"


def check_replications(replications: object) -> None:
    if not isinstance(replications, Integral) or not 1 <= int(replications) <= MOST_REPLICATIONS:
        raise InputError(f"replications cannot be {replications!r}. Give from 1 to {MOST_REPLICATIONS:,}.")


def jobs_that_fit(scenario: Scenario) -> float:
    """How many waiting jobs of average size fill the heap."""
    if scenario.memory.heap is None or scenario.design != "async" or scenario.pool.overflow == "spill":
        return inf
    return _per(scenario.memory.heap, scenario.job.payload.moments()[0])


def estimate(scenario: Scenario) -> Work:
    """Treat the jobs as a fluid. The engines count too, in case this falls short."""
    tariff, service, horizon = Tariff.of(scenario), scenario.mean_service, scenario.horizon
    drain_rate = _per(min(scenario.workers or inf, scenario.cpu.cores or inf), service)
    pool = scenario.pool
    sheds_load = scenario.design == "async" and pool.when_full == "reject"
    room = pool.widest + (pool.queue or 0) if sheds_load else inf

    if scenario.clients is not None:
        count, think = scenario.clients.count, scenario.clients.think.moments()[0]
        rate = _closed_rate(scenario, count, think + tariff.submit_cost, drain_rate, room)
        jobs, backlog = count + rate * horizon, min(room, max(0.0, count - rate * think))
        waiting = backlog * (horizon + backlog / drain_rate / 2)
    else:
        jobs, largest_burst = _open_jobs(scenario)
        backlog = min(room, max(largest_burst, jobs - drain_rate * horizon if drain_rate < inf else 0.0))
        backlog = min(backlog, jobs_that_fit(scenario))
        if scenario.design == "async" and scenario.job.patience is not None and horizon:
            backlog = min(backlog, largest_burst + jobs / horizon * scenario.job.patience.moments()[0])
        overload = horizon if jobs > drain_rate * horizon else 0.0
        waiting = (
            min(jobs, room + drain_rate * horizon) * service + backlog * (overload + backlog / drain_rate) / 2
        )

    polling, retry = scenario.polling, scenario.retry
    if tariff.polls_are_computed and waiting / polling.interval > MOST_COMPUTED_POLLS:
        raise InputError(
            f"The polls would pass the limit of {MOST_COMPUTED_POLLS:g}. Raise polling.interval."
        )
    if not polling.asks_again or tariff.polls_are_computed:
        polls = 0.0
    elif polling.strategy == "informed" or callable(polling.strategy):
        polls = min(INFORMED_POLLS * jobs, jobs + waiting / polling.interval)
    else:
        gap = max(polling.interval, polling.max_interval if polling.strategy == "backoff" else 0.0)
        most = _per(tariff.threads or inf, tariff.poll_cost) * (horizon + backlog / drain_rate + service)
        polls = jobs + min(waiting / (gap + tariff.poll_cost), most)

    last_try = horizon + retry.times * retry.delay
    served = min(jobs, room + drain_rate * last_try) if last_try else jobs  # the others use up their retries
    attempts = scenario.mean_attempts if scenario.arrivals else 1  # those of a client delay its next job
    return Work(jobs, polls, (jobs - served) * retry.times + served * (attempts - 1), tariff.polls_are_blind)


def _per(count: float, seconds: float) -> float:
    return count / seconds if seconds else inf


def _open_jobs(scenario: Scenario) -> tuple[float, float]:
    """All jobs, and those of the largest burst."""
    assert scenario.arrivals is not None
    if scenario.replay is not None:
        return int(scenario.replay.arrivals.searchsorted(scenario.horizon * scenario.arrivals.scale)) + 1, 0.0
    bursts = [burst.jobs * scenario.arrivals.scale for burst in scenario.arrivals.bursts]
    return float(expected_arrivals(scenario)[1][-1]) + sum(bursts), max(bursts, default=0.0)


def _closed_rate(scenario: Scenario, count: int, pause: float, drain_rate: float, room: float) -> float:
    """Jobs a second from clients that spend `pause` seconds between one job and the next."""
    polling, pool, tariff = scenario.polling, scenario.pool, Tariff.of(scenario)
    busy = max(scenario.mean_service, polling.interval if polling.asks_again else 0.0)
    rates = {"jobs take no time": min(_per(count, pause + busy), drain_rate)}
    if polling.strategy == "none":
        rates['polling.strategy is "none", so nothing holds a client back'] = _per(count, pause)
    elif scenario.design == "async" and count > pool.widest:
        retrying = scenario.retry.times * scenario.retry.delay
        if count > room:
            rates["a rejected client submits again at once"] = _per(count - room, pause + retrying)
        blocks = pool.when_full == "block" and count > pool.widest + (pool.queue or 0)
        if blocks and pool.block_timeout is not None:
            rates["a blocked client gives up at once"] = _per(count, pause + retrying + pool.block_timeout)
        if scenario.job.patience is not None:
            rates["a client cancels at once"] = _per(count, pause + scenario.job.patience.moments()[0])
    for cause, rate in rates.items():
        if rate == inf:
            raise InputError(
                f"Time could never advance: {cause}, and there is no pause before its next job. "
                'Give clients.think a value above zero, such as "1s".'
            )
    return min(sum(rates.values()), _per(tariff.threads or inf, tariff.submit_cost))
