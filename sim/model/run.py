"""What an engine produces: the job table, the requests in each interval, and the crashes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from reference_impl.records import OUTCOMES, JobRecord
from sim.scenario import Scenario
from sim.scenario.distributions import Floats

Columns = dict[str, NDArray[Any]]
COMPLETED, FAILED, REJECTED, CANCELLED, LOST = range(len(OUTCOMES))  # how the outcome column holds them
COLUMNS = {
    "job": np.int32,
    "client": np.int32,
    "submitted": np.float64,
    "started": np.float64,
    "finished": np.float64,
    "noticed": np.float64,
    "polls": np.int64,
    "payload": np.float64,
    "outcome": np.int8,
    "worker": np.int32,
    "attempts": np.int32,
    "spilled": np.bool_,
    "admitted": np.float64,
    "service": np.float64,
    "result": np.float64,
    "tries": np.int32,
}

BINS = 360  # requests are counted in this many intervals while the load lasts,
LAST_BIN = 20 * BINS  # and in more while the run drains; the last takes whatever comes later


def job_columns(records: Sequence[JobRecord], names: Sequence[str] = tuple(COLUMNS)) -> Columns:
    columns: Columns = {}
    for name in names:
        values = map(attrgetter(name), records)
        codes = map(OUTCOMES.index, values) if name == "outcome" else values
        columns[name] = np.fromiter(codes, COLUMNS[name], len(records))
    return columns


class Crash(NamedTuple):
    time: float
    back: float
    heap_in_use: float | None  # None: the scenario asked for it


class Tariff(NamedTuple):
    """What requests cost in a scenario, and so how much of an engine they need."""

    threads: int  # 0: as many as it takes
    poll_cost: float
    submit_cost: float
    threads_are_held: bool  # some requests last until a job ends or finds a place
    polls_are_computed: bool
    polls_are_blind: bool  # they cost something, but when the next one comes does not depend on the answer
    interval: float
    bin_width: float

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        threads, cost = (scenario.requests.threads, scenario.requests.cost) if scenario.requests else (0, 0.0)
        send = scenario.queue.send_cost if scenario.design == "queue" else 0.0
        pool, strategy = scenario.pool, scenario.polling.strategy
        submit_holds = scenario.design == "async" and pool.when_full in ("block", "caller-runs")
        held = threads > 0 and (submit_holds or strategy == "blocking")
        computed = strategy == "fixed" and not (threads and (cost or send or held))
        blind = strategy in ("fixed", "backoff") and not (computed or held)
        width = (scenario.horizon or scenario.mean_service or 1.0) / BINS
        return cls(threads, cost, cost + send, held, computed, blind, scenario.polling.interval, width)


@dataclass(frozen=True)
class Traffic:
    """Requests by the interval in which a thread took them up."""

    tariff: Tariff
    polls: Floats
    submits: Floats
    latency: Floats  # summed: from sending until the request's cost is spent
    held: Sequence[Floats] | Floats  # starts and ends of the times for which a thread was held past that
    computed_polls: Sequence[Floats] | Floats  # starts and ends of stretches of polling, not in `polls`


@dataclass(frozen=True)
class Run:
    """One replication, or the record of a real container."""

    jobs: Columns
    horizon: float  # when the load ended
    design: str
    workers: int | None  # None: no bound
    traffic: Traffic | None = None
    earlier: Columns = field(default_factory=lambda: job_columns([]))  # attempts before each job's last
    crashes: Sequence[Crash] = ()
    heap: float | None = None
    stack: float = 0.0  # bytes that each running job takes up beside its payload
    result_expiry: float | None = None

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        jobs: Columns,
        traffic: Traffic,
        earlier: Columns | None = None,
        crashes: Sequence[Crash] = (),
    ) -> Self:
        return cls(
            jobs,
            scenario.horizon,
            scenario.design,
            scenario.workers,
            traffic,
            earlier or job_columns([]),
            crashes,
            scenario.memory.heap,
            scenario.rogue.stack if scenario.design == "rogue" else 0.0,
            scenario.memory.result_expiry,
        )
