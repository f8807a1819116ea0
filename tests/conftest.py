"""Settings and fixtures for the whole suite."""

import os
import signal
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import sim
from sim.cli import main

os.environ["MPLBACKEND"] = "Agg"
# A shell starts a background job with Ctrl-C ignored. The tests press it, here and in child processes.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def beanlab(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder, and give its status, out and err."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test whose broker or browser is missing, unless BEANLAB_REQUIRE_ALL forbids skipping."""
    return pytest.fail if os.environ.get("BEANLAB_REQUIRE_ALL") else pytest.skip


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
