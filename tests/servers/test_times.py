"""The simulator gets a server's name, its calls and their nominal lengths, and predicts the rest."""

import numpy as np
import pandas as pd
import pytest

import sim


def predict(server, engine="auto", **changes):
    log = {"path": str(server["times"]), "arrival": "submitted", "service": "length", "unit": "s"}
    scenario = sim.Scenario.from_dict({"arrivals.log": log, "pool.server": server["preset"], **changes})
    return sim.simulate(scenario, replications=1, engine=engine)


def recorded_waits(server):
    times = pd.read_csv(server["times"])
    return times.started - times.submitted


@pytest.mark.parametrize("engine", ["auto", "simpy"])
def test_mean_wait_is_within_five_percent(server, engine):
    predicted = predict(server, engine).metrics.loc["wait_mean", "mean"]
    assert predicted == pytest.approx(recorded_waits(server).mean(), rel=0.05)


def test_each_jobs_wait_is_predicted(server):
    jobs = predict(server).jobs
    np.testing.assert_allclose(jobs.started - jobs.submitted, recorded_waits(server), atol=0.1)


def test_the_recording_has_both_queues_and_idle_workers(server):
    waits = recorded_waits(server)
    assert len(waits) >= 300
    assert 0.2 < (waits > 0.5).mean() < 0.9


@pytest.mark.parametrize("more", [-1, 1])
def test_one_worker_more_or_less_would_be_caught(server, more):
    size = server["pool"]["width"] + more
    wrong = predict(server, **{"pool.size": size}).metrics.loc["wait_mean", "mean"]
    assert wrong != pytest.approx(recorded_waits(server).mean(), rel=0.05)
