"""The live check. Verdicts are tested on made-up measurements; how close real ones come is a benchmark."""

import asyncio
import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import sim
from sim.analysis.occupancy import Occupancy
from sim.model.run import COMPLETED, REJECTED
from sim.studies.live import verify_live
from sim.studies.live.host import Payload
from sim.studies.live.plan import figures, make_plan
from sim.studies.live.result import LiveResult
from sim.studies.live.trial import Pace, Trial, run_trial

ON_TIME = Pace(request=0.005, job=0.001, stall=0.01, share=0.005)
BURST = {"arrivals.bursts": {"at": 0, "jobs": 30}, "job.service": "1s", "job.payload": "1MB", "pool.size": 10}


def polling_200(**changes):
    return sim.Scenario.load("polling-200", changes)


def judged(scenario, server_has, pace=ON_TIME, speed=10):
    """The result, had the server behaved as the simulator does with these changes."""
    plan, other = (make_plan(it, 30, speed) for it in (scenario, scenario.replace(server_has)))
    times = np.sort(other.predicted.jobs["submitted"])
    memory = Occupancy(other.predicted).all_bytes.at(times)
    return LiveResult(scenario, plan, Trial(other.predicted, times, memory, 0.0, pace))


def test_a_server_that_does_as_predicted_agrees():
    result = judged(polling_200(), {})
    assert result.agree is True
    assert result.checks["requests_per_s"].measured == pytest.approx(200, rel=0.02)
    told = json.loads(json.dumps(result.to_dict()))
    assert told["jobs_compared"] > 100
    assert {"throughput", "wait_mean", "polls_per_job", "memory_peak"} <= told["metrics"].keys()
    assert "agrees" in repr(result) and "agrees" in result._repr_html_()


@pytest.mark.parametrize(
    ("server_has", "named"),
    [
        ({"pool.size": 12}, "completed a second"),
        ({"polling.interval": "2s"}, "polls a job"),
        ({"job.payload": "2.5MB"}, "peak memory"),
    ],
)
def test_a_server_that_differs_is_caught(server_has, named):
    result = judged(polling_200(), server_has)
    assert result.agree is False
    assert named in result.verdict


@pytest.mark.parametrize("server_has", [{}, {"pool.size": 12}])
def test_a_machine_that_falls_behind_gives_no_verdict_either_way(server_has):
    result = judged(polling_200(), server_has, replace(ON_TIME, share=0.06))
    assert result.agree is None
    assert "could not keep the pace" in result.verdict


def test_a_difference_that_any_delay_would_cause_gives_no_verdict():
    # Each job ends exactly as its first poll comes. A moment later, and it takes two.
    tables = {"clients.count": 4, "job.service": "1s", "pool.size": 4, "polling.interval": "1s"}
    result = judged(sim.Scenario.from_dict(tables), {"job.service": "1.001s"}, speed=1)
    assert result.checks["polls_per_job"][:2] == (1, 2)
    assert result.agree is None


def test_the_figure_draws_measured_over_predicted():
    panels = judged(polling_200(), {"pool.size": 12}).plot().axes
    assert [[line.get_label() for line in panel.lines] for panel in panels] == [["predicted", "measured"]] * 4
    predicted, measured = (line.get_ydata()[-1] for line in panels[0].lines)
    assert measured / predicted == pytest.approx(12 / 16, rel=0.1)


def test_a_run_cut_short_counts_only_what_had_happened():
    # Ten start at each of 0, 1 and 2 s. By 2.5 s twenty have ended, found by their first or second poll.
    scenario = sim.Scenario.from_dict(BURST | {"polling.interval": "1.2s"})
    values = figures(make_plan(scenario, 2.5, 1).predicted)
    assert values["throughput"] == pytest.approx(20 / 2.5)
    assert (values["wait_mean"], values["polls_per_job"], values["memory_peak"]) == (1, 1.5, 30e6)


def test_each_retry_is_a_row_with_its_own_polls():
    changes = {"job.failure_rate": 1, "retry.times": 1, "pool.size": 30, "polling.interval": "0.4s"}
    jobs = make_plan(sim.Scenario.from_dict(BURST | changes), 30, 1).predicted.jobs
    assert jobs["polls"].tolist() == [3] * 60


def test_time_is_compressed_further_where_there_are_fewer_requests():
    fixed, informed = (
        make_plan(polling_200(**{"polling.strategy": it}), 30, None) for it in ("fixed", "informed")
    )
    assert 1 < fixed.speed <= 4 < informed.speed
    assert (fixed.end, fixed.shrink) == (30 * fixed.speed, 1)


def test_huge_payloads_are_shrunk():
    plan = make_plan(polling_200(**{"job.payload": "1GB"}), 30, None)
    assert 200e9 / plan.shrink <= 1e9


def test_the_run_stops_before_a_crash_and_says_so():
    result = judged(polling_200(**{"crashes.at": "100s"}), {})
    assert 95 < result.plan.end < 100
    assert any("Not compared: the crash" in note for note in result.notes)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"design": "queue"}, "queue design"),
        ({"design": "rogue"}, "rogue design"),
        ({"cpu.cores": 2}, "cpu.cores"),
        ({"memory.heap": "100MB"}, "first crash"),
        ({"job.service": "1h"}, "Only 0 jobs"),
        ({"clients.count": 2000, "polling.strategy": "push"}, "open at once"),
    ],
)
def test_what_cannot_be_run_is_named_and_not_passed(changes, named):
    result = verify_live(polling_200(**changes))
    assert (result.agree, result.measured, result.to_dict()["jobs_compared"]) == (None, None, 0)
    assert named in result.verdict and "No verdict" in repr(result)
    with pytest.raises(sim.InputError, match="nothing to draw"):
        result.plot()


@pytest.mark.parametrize(
    "bad", [{"seconds": 0}, {"seconds": float("inf")}, {"speed": 0}, {"speed": float("nan")}]
)
def test_bad_options_are_named(bad):
    with pytest.raises(sim.InputError, match=next(iter(bad))):
        verify_live("polling-200", **bad)


def test_a_payload_counts_for_as_long_as_anything_holds_it(monkeypatch):
    monkeypatch.setattr(Payload, "changes", changes := [])
    holder = [Payload(1000)]
    on_disk = pickle.dumps(holder)
    assert sum(change for _, change in changes) == 1000
    holder.clear()
    assert sum(change for _, change in changes) == 0
    holder = pickle.loads(on_disk)
    assert (sum(change for _, change in changes), holder[0].was_spilled) == (1000, True)


def test_a_real_run_records_what_the_server_did_even_from_a_notebooks_event_loop():
    """Jobs that outlast the run make its figures independent of the machine's speed."""
    changes = {"job.service": "1h", "pool.size": 4, "pool.queue": 5, "polling.interval": "0.2s"}

    async def in_a_notebook():
        return run_trial(make_plan(sim.Scenario.from_dict(BURST | changes), 3, 1))

    trial = asyncio.run(in_a_notebook())
    jobs = trial.run.jobs
    assert len(jobs["job"]) == trial.run.traffic.submits.sum() == 30
    assert np.isfinite(jobs["started"]).sum() == 4
    assert (jobs["outcome"] == REJECTED).sum() == 21
    assert not (jobs["outcome"] == COMPLETED).any()
    assert trial.memory[-1] == 9e6  # the rejected payloads have really been freed
    assert 9 <= trial.run.traffic.polls.sum() <= 9 * 15


@pytest.mark.slow
def test_an_impossible_pace_gives_no_verdict():
    result = verify_live("polling-200", seconds=1, speed=2000)  # 400,000 requests a second
    assert result.agree is None
    assert "could not keep the pace" in result.verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {
            "polling.strategy": "fixed",
            "polling.interval": "4s",
            "requests.threads": 2,
            "requests.cost": "0.1s",
        },
        {"polling.strategy": "backoff", "polling.interval": "4s", "pool.overflow": "spill"},
        {"polling.strategy": "informed", "polling.interval": "4s", "pool.overflow": "caller-runs"},
        {"polling.strategy": "blocking", "pool.overflow": "block"},
        {"polling.strategy": "blocking", "job.patience": "12s", "requests.threads": 4, "requests.cost": 0},
        {"polling.strategy": "none", "job.patience": "15s"},
        {"job.failure_rate": 0.2, "retry.times": 1, "pool.max_size": 12},
    ],
    ids=lambda changes: ",".join(map(str, changes.values())),
)
def test_the_real_container_never_contradicts_the_simulator(changes):
    """On a machine too busy for a verdict, this still runs each kind of client against the server."""
    result = verify_live(sim.Scenario.load("overflow", changes), seconds=8, speed=30)
    assert result.jobs_compared > 0
    assert result.agree is not False, repr(result)


@pytest.mark.slow
def test_a_real_server_with_the_wrong_pool_is_not_passed():
    plan = make_plan(scenario := sim.Scenario.load("overflow"), 5, 30)
    wrong = make_plan(scenario.replace({"pool.size": 4}), 5, 30)
    result = LiveResult(scenario, plan, run_trial(wrong))
    assert not result.checks["throughput"].holds
    assert result.agree is not True
