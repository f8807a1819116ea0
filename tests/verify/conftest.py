import pytest

import sim


class Listed(sim.Distribution):
    """Job k takes the k-th value, so that a timeline can be worked out on paper."""

    values: tuple[float, ...]

    def sample(self, random, count):
        return [self.values[k % len(self.values)] for k in range(count)]


@pytest.fixture(scope="session")
def on_paper():
    """Verify jobs given as (arrival, service) pairs, on one worker unless the settings say otherwise."""

    def run(jobs, settings, **options):
        keys = {
            "arrivals.bursts": [{"at": arrival, "jobs": 1} for arrival, _ in jobs],
            "job.service": Listed(values=[service for _, service in jobs]),
            "duration": 100,
            "pool.size": 1,
            "queue.send_cost": 0,
        }
        return sim.verify(sim.Scenario.from_dict(keys | settings), **options)

    return run


@pytest.fixture(scope="session")
def busy():
    """Three minutes of the bundled overflow scenario, in which the queue fills."""
    return sim.Scenario.load("overflow", {"duration": "3min", "pool.size": 6, "pool.queue": 5})
