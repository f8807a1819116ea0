"""The recursion gives the SimPy model's job table, and every job table is a possible history."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.analysis.occupancy import Occupancy
from sim.model.clients import Clients
from sim.model.recursion import OUT_OF_STEPS

OUTCOMES = ["completed", "failed", "rejected", "cancelled", "lost"]
ROUNDS = [120, pytest.param(3000, marks=pytest.mark.slow)]


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.jobs, other.jobs, check_exact=True)
    assert one.measured[0] == pytest.approx(other.measured[0], nan_ok=True, abs=1e-9)


def for_all(strategy, rounds, check):
    settings(max_examples=rounds)(given(strategy)(lambda scenario: check(scenario)))()


@pytest.mark.parametrize("rounds", ROUNDS)
def test_the_recursion_gives_the_table_of_simpy(scenarios, rounds):
    def check(scenario):
        quick = sim.simulate(scenario, 1)
        assert quick.engine == "recursion"
        assert_same(quick, sim.simulate(scenario, 1, "simpy"))

    for_all(scenarios(with_events=False), rounds, check)


@pytest.mark.parametrize("rounds", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_heap_limit_gives_the_same_table_whichever_engine_is_chosen(scenarios, rounds):
    def check(case):
        scenario = case[0].replace({"memory.heap": case[1] * 500})
        assert_same(sim.simulate(scenario, 1), sim.simulate(scenario, 1, "simpy"))

    for_all(st.tuples(scenarios(with_events=False), st.integers(1, 20)), rounds, check)


@pytest.mark.parametrize("rounds", ROUNDS)
def test_the_recursion_gives_way_to_simpy_whenever_a_setting_matters(scenarios, rounds):
    def check(case):
        scenario = case[0].replace(
            {"crashes": None, "pool.size": case[1], "pool.max_size": case[1] + case[2]}
        )
        assert_same(sim.simulate(scenario, 1), sim.simulate(scenario, 1, "simpy"))

    for_all(st.tuples(scenarios(with_events=True), st.integers(1, 9), st.integers(0, 1)), rounds, check)


@pytest.mark.parametrize(
    "idle",
    [{"job.patience": "1h"}, {"retry.times": 3}, {"pool.queue": 200, "pool.overflow": "block"}],
    ids=str,
)
def test_a_setting_that_never_matters_does_not_cost_the_recursion(idle):
    assert sim.simulate(sim.Scenario.load("polling-200", idle), 1).engine == "recursion"


@pytest.mark.parametrize("strategy", ["fixed", "backoff"])
@pytest.mark.parametrize("rounds", [60, pytest.param(1500, marks=pytest.mark.slow)])
def test_the_polling_shortcuts_give_the_table_of_polling_in_full(scenarios, rounds, strategy):
    def check(scenario):
        # With a heap limit they may differ on whether a poll in the very instant of a crash learns of it.
        scenario = scenario.replace(
            {"polling.strategy": strategy, "polling.interval": 1, "memory.heap": None}
        )
        short = sim.simulate(scenario, 1, "simpy")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Clients, "_poll_blindly", Clients._poll)
            patch.setattr(Clients, "_poll_for_free", Clients._poll)
            pd.testing.assert_frame_equal(short.jobs, sim.simulate(scenario, 1, "simpy").jobs)

    for_all(scenarios(with_events=True), rounds, check)


def test_millions_of_polls_between_two_events_are_all_sent():
    tick = 2**-20  # so that the sums are exact
    keys = {"duration": 1, "clients.count": 3, "job.service": 4, "pool.size": 3, "polling.interval": 3 * tick}
    scenario = sim.Scenario.from_dict(keys | {"requests": {"threads": 3, "cost": tick}})
    assert sim.simulate(scenario, 1, "simpy").jobs.polls.tolist() == [2**20] * 3


@pytest.mark.parametrize("rounds", ROUNDS)
def test_every_job_is_accounted_for_and_no_bound_is_passed(scenarios, rounds):
    def check(scenario):
        result = sim.simulate(scenario, 1, "simpy")
        jobs, metrics, occupancy = result.jobs, result.measured[0], Occupancy(result.run)
        assert sum(metrics[outcome] for outcome in OUTCOMES) == metrics["submitted"] == len(jobs)
        assert (jobs.submitted < scenario.duration).all() and jobs.submitted.is_monotonic_increasing
        assert (jobs.submitted <= jobs.admitted).all() and (jobs.admitted <= jobs.finished).all()
        for earlier, later in [("admitted", "started"), ("started", "finished"), ("finished", "noticed")]:
            assert not (jobs[earlier] > jobs[later]).any()
        done = jobs[jobs.outcome == "completed"]
        assert (done.finished - done.started >= done.service - 1e-9).all()
        assert occupancy.busy_workers.peak() <= (scenario.workers or np.inf)
        if scenario.design == "async" and scenario.pool.overflow in ("reject", "caller-runs"):
            assert metrics["queue_peak"] <= (np.inf if scenario.pool.queue is None else scenario.pool.queue)
        if scenario.design == "queue":
            assert metrics["lost"] == metrics["cancelled"] == metrics["memory_waiting_peak"] == 0
        if scenario.memory.heap:
            crashed = any(crash.heap_in_use for crash in result.crashes)
            assert crashed == (metrics["memory_peak"] > scenario.memory.heap)

    for_all(scenarios(with_events=True), rounds, check)


def test_polling_200_is_the_same_on_both_engines():
    scenario = sim.Scenario.load("polling-200", {"duration": "5min"})
    assert_same(sim.simulate(scenario, 1), sim.simulate(scenario, 1, "simpy"))


def test_ctrl_c_stops_a_long_recursion(monkeypatch):
    def press_ctrl_c(futures, timeout):
        filling.extend(futures)
        raise KeyboardInterrupt

    filling = []
    monkeypatch.setattr("sim.model.recursion.wait", press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        sim.simulate(sim.Scenario.load("polling-200", {"duration": "100d"}), 1)
    assert filling[0].result() == OUT_OF_STEPS


def test_the_recursion_draws_again_if_there_are_more_jobs_than_expected():
    rare = {"dist": "empirical", "values": [1, 1e9], "weights": [1e6, 1]}  # a mean of 1,000 s
    scenario = sim.Scenario.from_dict(
        {"duration": "1h", "clients.count": 2, "job.service": rare, "pool.size": 2}
    )
    assert len(sim.simulate(scenario, 1).jobs) == 7200


def test_a_seed_repeats_itself_and_another_does_not():
    scenario = sim.Scenario.load("overflow", {"duration": "5min"})
    first, again, other = (sim.simulate(scenario.replace({"seed": seed}), 3) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.samples, again.samples)
    assert len({*first.samples.wait_mean, *other.samples.wait_mean}) == 6


@pytest.mark.parametrize("change", [{"pool.size": 3}, {"design": "queue"}, {"duration": "20min"}])
def test_two_configurations_meet_the_same_jobs(change):
    scenario = sim.Scenario.load("filling-heap", {"duration": "10min"})
    one, other = (sim.simulate(each, 1).jobs for each in (scenario, scenario.replace(change)))
    drawn = ["submitted", "service", "payload"]
    pd.testing.assert_frame_equal(one[drawn], other[drawn].head(len(one)))
