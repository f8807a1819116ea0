import pytest
from hypothesis import strategies as st

import sim


class Listed(sim.Distribution):
    """Job k takes the k-th value, so that a timeline can be worked out on paper."""

    values: tuple[float, ...]

    def sample(self, random, count):
        return [self.values[k % len(self.values)] for k in range(count)]


@pytest.fixture(scope="session")
def timeline():
    """Simulate jobs given as (arrival, service) pairs."""

    def run(jobs, settings, engine="auto"):
        keys = {
            "arrivals.bursts": [{"at": arrival, "jobs": 1} for arrival, _ in jobs],
            "job.service": Listed(values=[service for _, service in jobs]),
            "duration": 100,
        }
        return sim.simulate(sim.Scenario.from_dict(keys | settings), 1, engine)

    return run


@pytest.fixture(scope="session")
def scenarios():
    """Random scenarios, half of them in whole seconds so that ties are everywhere."""

    @st.composite
    def build(draw, with_events):
        def pick(*options):
            return draw(st.sampled_from(options))

        whole = draw(st.booleans())

        def times(smallest):
            if whole:
                values = st.lists(st.integers(smallest, 9), min_size=1, max_size=4).filter(any)
                return {"dist": "empirical", "values": draw(values)}
            return {"dist": "gamma", "mean": draw(st.floats(0.5, 6)), "cv": pick(0.3, 1, 2)}

        keys = {
            "duration": 60,
            "seed": draw(st.integers(0, 1000)),
            "design": pick("async", "async", "async", "queue", "rogue"),
            "job.service": times(0),
            "job.payload": pick(0, 1000, {"dist": "uniform", "low": 1, "high": 2000}),
            "job.result": pick(0, 500),
            "memory.result_expiry": pick("never", 2),
            "pool.size": draw(st.integers(1, 4)),
            "pool.queue": pick("unbounded", 0, 1, 3),
            "polling.strategy": pick("fixed", "fixed", "backoff", "informed", "push", "none"),
            "polling.interval": pick(1, 2, 3) if whole else pick(0.1, 0.7, 1.3),
            "polling.jitter": 0 if whole else 0.5,
            "rogue.stack": 100,
            "queue.send_cost": 0,
        }
        if pick(True, False):
            keys |= {"clients.count": draw(st.integers(1, 9)), "clients.think": times(0)}
        elif whole:
            burst = st.fixed_dictionaries({"at": st.integers(0, 20), "jobs": st.integers(1, 5)})
            keys["arrivals.bursts"] = draw(st.lists(burst, min_size=1, max_size=12))
        else:
            keys["arrivals.rate"] = draw(st.floats(0.1, 1.5))
        if pick(True, False):
            keys |= {
                "requests.threads": draw(st.integers(1, 3)),
                "requests.cost": pick(0, 1 if whole else 0.07),
            }
        if keys["design"] != "queue" or with_events:
            keys["job.failure_rate"] = pick(0, 0, 0.3)
        if keys["polling.strategy"] != "informed" or with_events:
            keys["queue.send_cost"] = pick(0, 1)
        if with_events:
            keys |= {
                "polling.strategy": pick(keys["polling.strategy"], "blocking"),
                "pool.overflow": pick("reject", "block", "caller-runs", "spill"),
                "pool.max_size": pick(None, 6),
                "pool.grow_first": pick(False, True),
                "pool.keep_alive": pick(0, 3),
                "pool.block_timeout": pick(None, 0, 2),
                "pool.spill_delay": pick(0, 1),
                "job.patience": pick(None, times(0)),
                "memory.heap": pick(None, 4000),
                "cpu.cores": pick(None, None, 2),
                "crashes.at": pick([], [7], [3, 4, 30]),
                "crashes.restart": pick(1, 5),
                "retry.times": pick(0, 2),
                "queue.max_deliveries": pick(1, 3),
                "queue.redelivery_delay": pick(0, 2),
            }
        return sim.Scenario.from_dict(keys)

    return build
