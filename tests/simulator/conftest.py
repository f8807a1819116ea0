import pytest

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
