"""The tables of a scenario, key by key. docs/scenarios.md says the same at length."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from reference_impl.admission import SERVERS, Overflow, PoolSettings
from reference_impl.messaging.listeners import DeliverySettings
from sim.scenario.distributions import ZERO, Sizes, Times
from sim.scenario.logs import Log
from sim.scenario.table import Choice, Count, Table, plain, plain_key
from sim.scenario.units import Bytes, PositiveSeconds, Rate, Seconds, Share, parse_rate

MOST_THREADS = 1_000_000
NO_LIMIT = ("unbounded", "unlimited", "never")
Threads = Annotated[Count, Field(ge=1, le=MOST_THREADS)]


def _no_limit(value: Any) -> Any:
    return None if plain(value) in NO_LIMIT else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


NoLimit = BeforeValidator(_no_limit)
OneOrMore = BeforeValidator(_as_list)


class Clients(Table):
    """Closed load: each client submits, waits for the result, thinks, and repeats."""

    count: Threads
    think: Times = ZERO


class RateStep(Table):
    at: Seconds
    rate: Rate


class Burst(Table):
    at: Seconds
    jobs: Annotated[Count, Field(ge=1)]
    over: Seconds = 0.0  # the jobs are spread evenly over this time


class Arrivals(Table):
    """Open load: jobs come whether or not earlier ones are done."""

    rate: tuple[RateStep, ...] = ()  # each holds until the next
    bursts: Annotated[tuple[Burst, ...], OneOrMore] = ()
    log: Log | None = None
    scale: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0  # multiplies the load

    @field_validator("rate", mode="before")
    @classmethod
    def _one_rate_is_one_step(cls, rate: Any) -> Any:
        return rate if isinstance(rate, list | tuple) else [{"at": 0, "rate": parse_rate(rate)}]

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.log is not None and (self.rate or self.bursts):
            raise ValueError("a log brings its own arrivals. Remove the rate and the bursts, or the log.")
        if self.log is None and not self.bursts and not any(step.rate for step in self.rate):
            raise ValueError('no job ever arrives. Give a rate such as "2/s", bursts or a log.')
        starts = [step.at for step in self.rate]
        if starts != sorted(set(starts)):
            raise ValueError("each step of the rate must start later than the one before. Sort them by at.")
        return self

    @property
    def constant_rate(self) -> float | None:
        """Jobs a second, bursts aside, if that never changes."""
        if len(self.rate) == 1 and self.rate[0].at == 0:
            return self.rate[0].rate * self.scale
        return None


class Job(Table):
    service: Times | None = None
    payload: Sizes = ZERO
    result: Sizes = ZERO  # in memory from the job's end until its client has it
    patience: Times | None = None  # its client cancels it after waiting this long
    failure_rate: Share = 0.0  # of each attempt


class Pool(Table):
    size: Threads
    max_size: Threads | None = None
    queue: Annotated[Annotated[Count, Field(ge=0, le=10**12)] | None, NoLimit] = None
    overflow: Annotated[Overflow, Choice] = "reject"
    keep_alive: Seconds = PoolSettings.keep_alive
    block_timeout: Annotated[Seconds | None, NoLimit] = None
    grow_first: bool = False
    spill_delay: Seconds = 0.02  # a worker needs this long to read a spilled job back
    server: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _start_from_the_server(cls, data: Any) -> Any:
        table = {plain_key(key): value for key, value in data.items()} if isinstance(data, dict) else {}
        if "server" not in table:
            return data
        name = str(plain(table["server"]))
        if name not in SERVERS:
            raise ValueError(f"server cannot be {name!r}. Choose one of {', '.join(SERVERS)}.")
        defaults = asdict(SERVERS[name])
        if defaults["max_size"] == defaults["size"]:  # a pool of one width keeps one width when resized
            defaults["max_size"] = None
        return defaults | table | {"server": name}

    @model_validator(mode="after")
    def _max_is_the_larger(self) -> Self:
        is_the_servers = self.server is not None and self.max_size == SERVERS[self.server].max_size
        if (self.max_size or self.size) < self.size and not is_the_servers:
            raise ValueError(f"max_size ({self.max_size}) is below size ({self.size}). Raise or remove it.")
        return self

    @property
    def settings(self) -> PoolSettings:
        """The same pool, as the container takes it."""
        keys = self.model_dump(exclude={"spill_delay", "server"})
        keys["max_size"] = max(self.size, self.max_size or 0)
        return PoolSettings(**keys)

    @property
    def when_full(self) -> Overflow | None:
        """What becomes of a job that finds no place. None if the queue is unbounded."""
        return None if self.queue is None else self.overflow

    @property
    def widest(self) -> int:
        """The most workers that it can ever have: with an unbounded queue, the JDK's pool never grows."""
        can_grow = self.queue is not None or self.grow_first
        return max(self.size, self.max_size or 0) if can_grow else self.size


class Memory(Table):
    heap: Annotated[Annotated[Bytes, Field(gt=0)] | None, NoLimit] = None
    result_expiry: Annotated[PositiveSeconds | None, NoLimit] = None


class Status(NamedTuple):
    """What a client knows after a reply. A polling strategy of your own turns it into seconds to wait."""

    polls: int  # made for this job so far
    waited: float  # seconds since the job was submitted
    ahead: int | None  # jobs before it in the queue; None once it runs
    running_for: float  # seconds; 0 while it waits


Strategy = Literal["fixed", "backoff", "informed", "blocking", "push", "none"]


def _strategy(value: Any) -> Any:
    if callable(value) or (value := plain(value)) in get_args(Strategy):
        return value
    raise ValueError(f"it cannot be {value!r}. Choose one of {', '.join(get_args(Strategy))}.")


class Polling(Table):
    strategy: Annotated[Strategy | Callable[[Status], float], PlainValidator(_strategy)] = "fixed"
    interval: PositiveSeconds = 1.0  # fixed: every gap; backoff: the first; informed: the shortest
    factor: Annotated[float, Field(ge=1.01, le=100)] = 2.0  # backoff: each gap over the one before
    max_interval: PositiveSeconds = 30.0  # backoff: the longest gap
    jitter: Share = 0.5  # backoff: up to this share of each gap is left out at random

    @property
    def asks_again(self) -> bool:
        return self.strategy not in ("blocking", "push", "none")


class Requests(Table):
    threads: Threads
    cost: Seconds


class Queue(Table):
    """The `queue` design."""

    listeners: Threads | None = None  # as many as pool.size
    send_cost: Seconds = 0.001  # the commit that puts a message on disk
    max_deliveries: Annotated[Count, Field(ge=1, le=1000)] = DeliverySettings.max_deliveries
    redelivery_delay: Seconds = DeliverySettings.redelivery_delay


class Rogue(Table):
    """The `rogue` design."""

    stack: Bytes = 1e6


class Cpu(Table):
    cores: Annotated[Threads | None, NoLimit] = None  # shared equally by the running jobs


class Crashes(Table):
    at: Annotated[tuple[Seconds, ...], OneOrMore] = ()
    restart: PositiveSeconds = 30.0  # after any crash, that of a full heap too


class Retry(Table):
    """A client that learns of a rejected, lost or failed job submits it again."""

    times: Annotated[Count, Field(ge=0, le=1000)] = 0
    delay: PositiveSeconds = 1.0
