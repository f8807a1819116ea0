"""The random numbers of one replication.

Each purpose has a stream of its own, and job number k takes the k-th value of each. So a change of pool,
design or polling meets the very same jobs, and the difference in the results is due to the change.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, repeat
from zlib import crc32

import numpy as np

from sim.errors import InputError
from sim.scenario import Distribution, Scenario
from sim.scenario.distributions import ZERO, Constant, Exponential, Floats, Uniform

FIRST_BLOCK, LARGEST_BLOCK = 1024, 65536
UNIT = Uniform(low=0.0, high=1.0)


class Stream:
    """Values for job 0, 1, 2 and so on, drawn in blocks or read from a log. It always starts anew."""

    def __init__(self, source: Distribution | Floats, seed: list[int], whole: bool = False) -> None:
        self.source, self.seed, self.whole = source, seed, whole

    def take(self, count: int) -> Floats:
        if isinstance(self.source, Constant):  # one number, however many jobs
            return np.broadcast_to(self._finish(np.array(self.source.value)), count)
        values, filled = np.empty(count), 0
        for block in self.blocks():
            part = block[: count - filled]
            values[filled : filled + len(part)] = part
            if (filled := filled + len(part)) == count:
                break
        return values

    def __iter__(self) -> Iterator[float]:
        if isinstance(self.source, Constant):
            return repeat(float(self.take(1)[0]))
        return chain.from_iterable(block.tolist() for block in self.blocks())

    def blocks(self) -> Iterator[Floats]:
        if not isinstance(self.source, Distribution):
            yield self._finish(self.source)
            return
        random, size = np.random.default_rng(self.seed), FIRST_BLOCK
        while True:
            block = np.asarray(self.source.sample(random, size), dtype=np.float64)
            if block.shape != (size,) or not 0 <= block.min() <= block.max() < np.inf:
                name = type(self.source).__name__
                raise InputError(f"{name}.sample must give `count` finite values, none of them negative.")
            yield self._finish(block)
            size = min(2 * size, LARGEST_BLOCK)

    def _finish(self, values: Floats) -> Floats:
        return np.rint(values) if self.whole else values  # sums of whole bytes are exact


class Draws:
    def __init__(self, scenario: Scenario, replication: int = 0) -> None:
        self.scenario, self.replication = scenario, replication
        is_poisson = scenario.arrivals is not None and any(step.rate for step in scenario.arrivals.rate)
        # If it stays False, every replication is the same. A strategy of one's own may do anything.
        self.is_random = is_poisson or callable(scenario.polling.strategy)
        job, replay = scenario.job, scenario.replay
        payload = job.payload if replay is None or replay.payload is None else replay.payload
        self.service = self._stream("service", scenario.service)
        self.payload = self._stream("payload", payload, whole=True)
        self.result = self._stream("result", job.result, whole=True)
        self.patience = self._stream("patience", job.patience or ZERO)
        self.luck = self._stream("luck", UNIT if job.failure_rate else ZERO)
        self.think = self._stream("think", scenario.clients.think if scenario.clients else ZERO)
        has_jitter = scenario.polling.strategy == "backoff" and scenario.polling.jitter > 0
        self.jitter = self._stream("jitter", UNIT if has_jitter else ZERO)

    def _stream(self, purpose: str, source: Distribution | Floats, whole: bool = False) -> Stream:
        self.is_random |= isinstance(source, Distribution) and not isinstance(source, Constant)
        return Stream(source, [crc32(purpose.encode()), self.replication, self.scenario.seed], whole)

    @cached_property
    def first_submits(self) -> Floats:
        """Closed load: the clock starts with the first client, and think times spread out the others."""
        if (clients := self.scenario.clients) is None:
            return np.empty(0)
        thinks = self._stream("first", clients.think).take(clients.count)
        return thinks - float(thinks.min())

    @cached_property
    def arrivals(self) -> Floats:
        """Open load: when each job is submitted, in order."""
        scenario, load = self.scenario, self.scenario.arrivals
        if load is None:
            return np.empty(0)
        if scenario.replay is not None:
            times = scenario.replay.arrivals / load.scale
            return times[: np.searchsorted(times, scenario.horizon, side="right")]
        times = self._poisson()
        if load.bursts:
            counts = (round(burst.jobs * load.scale) for burst in load.bursts)
            bursts = (
                b.at + b.over * np.arange(n) / max(n, 1) for b, n in zip(load.bursts, counts, strict=True)
            )
            times = np.sort(np.concatenate([times, *bursts]), kind="stable")
        return times[: np.searchsorted(times, scenario.duration)]

    def _poisson(self) -> Floats:
        """Draw arrivals at one a second, and stretch the time axis to fit the rate."""
        times, expected = expected_arrivals(self.scenario)
        if expected[-1] == 0:
            return np.empty(0)
        enough = int(expected[-1] + 10 * np.sqrt(expected[-1]) + 50)  # ten standard deviations to spare
        unit = self._stream("arrivals", Exponential(mean=1.0)).take(enough)
        np.cumsum(unit, out=unit)
        cuts = np.searchsorted(unit, expected)
        for step in np.flatnonzero(np.diff(cuts)):
            part = unit[cuts[step] : cuts[step + 1]]
            part -= expected[step]
            part *= (times[step + 1] - times[step]) / (expected[step + 1] - expected[step])
            part += times[step]
        return unit[: cuts[-1]]


def expected_arrivals(scenario: Scenario) -> tuple[Floats, Floats]:
    """The times at which the rate changes or ends, and how many Poisson arrivals to expect by each."""
    assert scenario.arrivals is not None
    steps = [step for step in scenario.arrivals.rate if step.at < scenario.duration]
    times = np.array([step.at for step in steps] + [scenario.duration])
    rates = np.array([step.rate for step in steps]) * scenario.arrivals.scale
    return times, np.concatenate([[0.0], np.cumsum(rates * np.diff(times))])
