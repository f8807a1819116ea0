"""The two sides agree, and the container's table is the one worked out on paper."""

from math import nan

import numpy as np
import pytest
from hypothesis import assume, given, seed, settings
from hypothesis import strategies as st

import sim
from sim.scenario.scenario import bundled

THREE = [(0, 4), (1, 4), (2, 4)]
ONE_PLACE = {"pool.queue": 1}
QUEUE = {"design": "queue"}
DONE, REJECTED, CANCELLED = "completed", "rejected", "cancelled"

TIMELINES = {
    "reject": (THREE, ONE_PLACE, {"started": [0, 4, nan], "outcome": [DONE, DONE, REJECTED]}),
    "block": (THREE, ONE_PLACE | {"pool.overflow": "block"}, {"started": [0, 4, 8]}),
    "block, timed out": (
        THREE,
        ONE_PLACE | {"pool.overflow": "block", "pool.block_timeout": 1},
        {"finished": [4, 8, 3], "outcome": [DONE, DONE, REJECTED]},
    ),
    "caller-runs": (
        THREE,
        ONE_PLACE | {"pool.overflow": "caller-runs"},
        {"started": [0, 4, 2], "worker": [0, 0, -1]},
    ),
    "spill": (
        THREE,
        ONE_PLACE | {"pool.overflow": "spill", "pool.spill_delay": 1, "job.payload": "2GB"},
        {"finished": [4, 8, 13], "spilled": [False, False, True], "payload": [2e9] * 3},
    ),
    "growth overtakes the queue": (THREE, ONE_PLACE | {"pool.max_size": 2}, {"started": [0, 4, 2]}),
    "growth first": (THREE, {"pool.max_size": 2, "pool.grow_first": True}, {"started": [0, 1, 4]}),
    "an idle worker leaves": (
        [(0, 9), (0, 1), (4, 1)],
        {"pool.queue": 0, "pool.max_size": 2, "pool.keep_alive": 3},
        {"worker": [0, 1, 2]},
    ),
    "a cancel frees the place": (
        [(0, 4), (1, 4), (3, 4)],
        ONE_PLACE | {"job.patience": 2},
        {"started": [0, nan, 4], "noticed": [4, 3, 8], "outcome": [DONE, CANCELLED, DONE]},
    ),
    "a retry": (
        THREE,
        ONE_PLACE | {"retry.times": 2, "retry.delay": 1},
        {"admitted": [0, 1, 4], "tries": [1, 1, 3], "started": [0, 4, 8]},
    ),
    "polls": (THREE, {"polling.interval": 3}, {"polls": [2, 3, 4], "noticed": [6, 10, 14]}),
    "one request thread": (
        [(0, 2), (0, 2)],
        {"pool.size": 2, "polling.interval": 1, "requests.threads": 1, "requests.cost": 1},
        {"admitted": [1, 2], "polls": [1, 1], "noticed": [3, 4]},
    ),
    "a blocking get holds the request thread": (
        [(0, 5), (1, 1)],
        {"pool.size": 2, "polling.strategy": "blocking", "requests.threads": 1, "requests.cost": 0},
        {"admitted": [0, 5], "noticed": [5, 6]},
    ),
    "messages": (THREE, QUEUE | {"queue.listeners": 2}, {"started": [0, 1, 4], "worker": [0, 1, 0]}),
    "a dead letter": (
        [(0, 4)],
        QUEUE | {"job.failure_rate": 1, "queue.max_deliveries": 3, "queue.redelivery_delay": 2},
        {"started": [12], "noticed": [16], "attempts": [3], "outcome": ["failed"]},
    ),
    # Ties, in each of which the two sides can easily part ways.
    "a job of no length sends its worker to the back": (
        [(0, 2), (0, 2), (2, 0), (2, 1), (2, 1)],
        {"pool.size": 2},
        {"worker": [0, 1, 0, 1, 0]},
    ),
    "a timeout comes before a cancel": (
        [(0, 9), (0, 1), (0, 1)],
        ONE_PLACE | {"pool.overflow": "block", "pool.block_timeout": 2, "job.patience": 2},
        {"outcome": [DONE, CANCELLED, REJECTED]},
    ),
    "a client that forgets its job still knows of its own cancel": (
        THREE[:2],
        {"polling.strategy": "none", "job.patience": 1},
        {"noticed": [nan, 2]},
    ),
    **{
        f"a {strategy} poll misses a job that ends later in its instant": (
            [(0, 9), (0, 0), (1, 0)],
            ONE_PLACE
            | {"pool.max_size": 2, "polling": {"strategy": strategy, "max_interval": 1, "jitter": 0}},
            {"finished": [9, 1, 1], "noticed": [9, 2, 2]},
        )
        for strategy in ("fixed", "backoff")
    },
    "a keep-alive of zero": (
        [(0, 5), (0, 5), (1, 5)],
        {"pool.queue": 0, "pool.max_size": 2, "pool.keep_alive": 0, "polling.strategy": "blocking"}
        | {"requests.threads": 2, "requests.cost": 0},
        {"worker": [0, 1, 2]},
    ),
    "a message that is due goes to the first free listener": (
        [(0, 1), (0, 2)],
        QUEUE
        | {"pool.size": 3, "job.failure_rate": 1, "queue.max_deliveries": 3, "queue.redelivery_delay": 0},
        {"worker": [1, 2], "finished": [3, 6]},
    ),
}


@pytest.mark.parametrize("name", TIMELINES)
def test_a_timeline_worked_out_on_paper(on_paper, name, caplog):
    jobs, keys, expected = TIMELINES[name]
    result = on_paper(jobs, keys)
    for column, values in expected.items():
        np.testing.assert_equal(result.jobs["container"][column].tolist(), values, column)
    assert result.agree is True, result
    assert result.jobs_compared == len(jobs)
    assert not caplog.records


def own_strategy(status):
    return 1 + (status.ahead or 0) + status.running_for / 2 + status.polls / 10 + status.waited / 100


@pytest.mark.parametrize(
    ("keys", "put_to_the_test"),
    [
        ({"pool.overflow": "reject"}, "rejected"),
        ({"pool.overflow": "block", "pool.block_timeout": 10}, "rejected"),
        ({"pool.overflow": "caller-runs"}, "caller_ran"),
        ({"pool.overflow": "spill"}, "spilled"),
        ({"pool.server": "tomee", "pool.overflow": None, "pool.size": None}, "rejected"),
        ({"pool.max_size": 12, "pool.keep_alive": 2}, "completed"),
        ({"job.patience": {"dist": "exponential", "mean": 5}, "polling.strategy": "informed"}, "cancelled"),
        ({"polling.strategy": own_strategy}, "polls"),
        ({"design": "queue", "job.failure_rate": 0.3, "polling.strategy": "informed"}, "repeated"),
    ],
)
def test_they_agree_on_drawn_jobs(busy, keys, put_to_the_test):
    result = sim.verify(busy.replace(keys))
    assert result.agree is True, result
    assert result.totals["container"][put_to_the_test] > 0


def test_the_simulators_side_is_what_simulate_gives(busy):
    ours, theirs = sim.verify(busy).jobs["simulator"], sim.simulate(busy, 1).jobs
    np.testing.assert_array_equal(ours["finished"], theirs["finished"])
    assert ours["outcome"].tolist() == theirs["outcome"].tolist()


def crowded(overflow):
    fixed = {"design": st.just("async"), "pool.overflow": st.just(overflow), "retry.times": st.integers(0, 1)}
    return st.fixed_dictionaries(fixed | {"pool.queue": st.integers(0, 2), "pool.size": st.integers(1, 2)})


def just(keys):
    return st.just({"design": "async"} | keys)


# What to lay over a random scenario, and a total which shows that some examples got that far.
SITUATIONS = {
    "reject": (crowded("reject"), "rejected"),
    "block": (crowded("block"), "rejected"),
    "caller-runs": (crowded("caller-runs"), "caller_ran"),
    "spill": (crowded("spill"), "spilled"),
    "growth": (just({"pool.size": 1, "pool.max_size": 4, "pool.queue": 1}), "completed"),
    "cancel": (
        just({"pool.size": 1, "job.patience": {"dist": "empirical", "values": [0, 1, 3]}}),
        "cancelled",
    ),
    "queue": (just({"design": "queue", "job.failure_rate": 0.4}), "repeated"),
    "recursion": (st.fixed_dictionaries({"design": st.sampled_from(["async", "queue"])}), "polls"),
}


@pytest.mark.parametrize("examples", [25, pytest.param(250, marks=pytest.mark.slow)])
@pytest.mark.parametrize("situation", SITUATIONS)
def test_they_agree_on_random_scenarios(scenarios, situation, examples):
    overlay, put_to_the_test = SITUATIONS[situation]
    totals = []

    @seed(situation)
    @settings(max_examples=examples)
    @given(scenarios(with_events=situation != "recursion"), overlay)
    def check(scenario, keys):
        scenario = scenario.replace({"crashes": None, "cpu": None, "memory.heap": None} | keys)
        result = sim.verify(scenario, progress=False)
        assume(result.jobs_compared)
        assert result.agree is True, result
        totals.append(result.totals["container"][put_to_the_test])

    check()
    assert any(totals)


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled())
def test_every_bundled_scenario(name):
    result = sim.verify(name)
    assert (result.jobs_differing, result.jobs_compared > 500) == (0, True)
    assert result.agree is (None if name in ("burst-and-crash", "filling-heap") else True)
