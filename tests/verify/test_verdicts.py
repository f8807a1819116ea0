"""A fault on either side is caught, and what cannot be compared is never passed."""

import tempfile
import threading
from dataclasses import replace

import pytest

import sim
from reference_impl import pool as real_pool
from reference_impl.jobs import Job
from sim.model import Pool as SimulatedPool
from sim.studies.verify import scope


@pytest.mark.parametrize(
    ("keys", "wrong"),
    [
        ({}, {"pool.size": 5}),
        ({}, {"pool.size": 7}),
        ({}, {"pool.queue": 6}),
        ({}, {"pool.overflow": "block"}),
        ({"pool.max_size": 12}, {"pool.grow_first": True}),
        ({"pool.max_size": 12, "pool.keep_alive": 2}, {"pool.keep_alive": 3}),
        ({"design": "queue"}, {"pool.size": 5}),
        ({"design": "queue", "job.failure_rate": 0.3}, {"queue.max_deliveries": 2}),
        ({"design": "queue", "job.failure_rate": 0.3}, {"queue.redelivery_delay": 30}),
    ],
)
def test_a_wrong_setting_is_caught(busy, keys, wrong):
    result = sim.verify(busy.replace(keys), container=wrong)
    assert result.agree is False
    assert result.jobs_differing == result.differences["job"].nunique() > 0


def test_the_containers_times_are_its_own(busy):
    """Given another pool, it does what the simulator predicts for that pool, not for the one beside it."""
    wrong = sim.verify(busy, container={"pool.size": 4}).jobs["container"]
    assert wrong.equals(sim.verify(busy.replace({"pool.size": 4})).jobs["simulator"])


def test_the_first_difference_is_named(on_paper):
    result = on_paper([(0, 4), (1, 4)], {"pool.size": 2}, container={"pool.size": 1})
    assert result.differences.to_numpy().tolist() == [
        [1, "started", 1, 4],
        [1, "finished", 5, 8],
        [1, "noticed", 5, 8],
        [1, "worker", 1, 0],
    ]
    assert 'job 1: "started" is 1 s in the simulator and 4 s in the container' in result.findings[-1]


def test_a_microsecond_is_a_difference(on_paper):
    keys = {"pool.queue": 0, "pool.overflow": "block", "pool.block_timeout": 1}
    assert on_paper([(0, 4), (1, 4)], keys, container={"pool.block_timeout": 1.000001}).agree is False


@pytest.mark.parametrize(("size", "jobs"), [(1, {"simulator": 20, "container": 11}), (3, None)])
def test_jobs_that_one_side_lacks_differ(size, jobs):
    keys = {"duration": 10, "clients.count": 2, "job.service": 1, "pool.size": 2}
    result = sim.verify(sim.Scenario.from_dict(keys), container={"pool.size": size})
    assert result.agree is False
    assert result.jobs_compared == 20
    if jobs:
        assert {side: totals["jobs"] for side, totals in result.totals.items()} == jobs
        assert result.jobs["container"].iloc[11:].isna().all(axis=None)


def test_a_setting_that_the_load_never_reaches_is_said_to_be_so(busy):
    result = sim.verify(busy.replace({"pool.queue": 1000}), container={"pool.queue": 2000})
    assert result.agree is True
    assert "changes no job" in result.findings[1]


def test_a_container_that_grows_too_early_is_caught(busy, monkeypatch):
    admit = real_pool.admit
    monkeypatch.setattr(real_pool, "admit", lambda s, *state: admit(replace(s, grow_first=True), *state))
    assert sim.verify(busy.replace({"pool.max_size": 9})).agree is False


def test_a_container_that_ignores_cancels_is_caught(busy, monkeypatch):
    monkeypatch.setattr(real_pool.Pool, "cancel", lambda self, job: False)
    assert sim.verify(busy.replace({"job.patience": 3})).agree is False


def test_a_simulator_that_serves_the_last_first_is_caught(busy, monkeypatch):
    monkeypatch.setattr(SimulatedPool, "next_job", lambda self: next(reversed(self.queue.values())))
    assert sim.verify(busy.replace({"pool.overflow": "block"})).agree is False


@pytest.mark.parametrize(("strategy", "why"), [("push", "it hung"), ("fixed", "far more requests")])
def test_a_container_that_never_answers_is_stopped(on_paper, monkeypatch, strategy, why):
    monkeypatch.setattr(Job, "announce", lambda self: None)
    result = on_paper([(0, 4)], {"polling.strategy": strategy})
    assert (result.agree, result.jobs_differing) == (False, 1)
    assert why in result.findings[1]


@pytest.mark.parametrize("keys", [{"design": "queue"}, {"pool.queue": 1, "pool.overflow": "spill"}])
def test_a_far_too_small_pool_is_stopped_and_leaves_nothing_behind(keys, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    threads = threading.active_count()
    result = sim.verify(
        sim.Scenario.load("pool-size", {"duration": "20min"} | keys), container={"pool.size": 1}
    )
    assert result.agree is False
    assert "far more clients" in result.findings[2]
    assert (threading.active_count(), list(tmp_path.iterdir())) == (threads, [])


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"crashes.at": 60}, "crashes"),
        ({"cpu.cores": 2}, "shared cores"),
        ({"memory.heap": "9MB"}, "the full heap"),
    ],
)
def test_what_changes_the_table_and_cannot_be_compared_gives_no_verdict(busy, keys, named):
    result = sim.verify(busy.replace(keys))
    assert (result.agree, result.jobs_differing, result.jobs_compared > 100) == (None, 0, True)
    assert named in result.not_compared
    assert named in result.verdict
    assert sim.verify(busy.replace(keys), container={"pool.size": 5}).agree is False


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"cpu.cores": 6}, []),
        ({"memory.heap": "1GB"}, ["memory"]),
        ({"requests.threads": 2, "requests.cost": "5ms"}, ["request threads"]),
        ({"polling.strategy": "backoff"}, ["the polling rule"]),
        ({"pool.overflow": "spill"}, ["pool.spill_delay"]),
        ({"design": "queue"}, ["payloads", "queue.send_cost"]),
    ],
)
def test_an_agreement_names_what_it_does_not_vouch_for(busy, keys, named):
    result = sim.verify(busy.replace(keys))
    assert (result.agree, list(result.not_compared)) == (True, named)
    assert all(f"Not compared: {name}" in result._repr_html_() for name in named)


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"design": "rogue"}, "rogue design"),
        ({"duration": 1e-6}, "No job arrives"),
        ({"arrivals": None, "clients.count": 5000, "clients.think": 60}, "threads at once"),
        ({"arrivals.rate": 0, "arrivals.bursts": {"at": 5, "jobs": 9000}}, "threads at once"),
        ({"arrivals": None, "clients.count": 900, "pool.queue": None, "polling.interval": 0.1}, "minutes"),
        ({"design": "queue", "queue.listeners": 20_000}, "too many threads"),
    ],
)
def test_nothing_compared_is_no_agreement(busy, keys, why):
    result = sim.verify(busy.replace(keys))
    assert (result.agree, result.jobs_compared, len(result.jobs), len(result.differences)) == (None, 0, 0, 0)
    assert why in result.verdict
    assert "Inconclusive" in repr(result)


def test_a_machine_that_runs_out_of_threads_gives_no_verdict(busy, monkeypatch):
    from sim.races.tasks import Scheduler

    launch = Scheduler.launch

    def grudgingly(self, thread, body):
        if thread.name == "client" and len(self.tasks) > 20:
            raise RuntimeError("can't start new thread")
        return launch(self, thread, body)

    monkeypatch.setattr(Scheduler, "launch", grudgingly)
    result = sim.verify(busy)
    assert result.agree is None
    assert "Lower the load" in result.verdict


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("pool-size", {"duration": "10000h", "warmup": "1h"}),
        ("polling-200", {"clients.count": 10, "pool.size": 2}),
        ("bursty-day", {}),
        ("burst-and-crash", {"crashes": None, "duration": "1h", "arrivals.rate": "60/min"}),
    ],
)
def test_a_long_scenario_is_ended_early_and_says_so(name, keys, monkeypatch):
    monkeypatch.setattr(scope, "USUAL_TURNS", 4000)
    result = sim.verify(sim.Scenario.load(name, keys))
    assert result.agree is True
    assert 10 < result.jobs_compared <= 200
    assert "later jobs" in result.not_compared
    assert "of the first" in result.verdict


def test_a_growing_crowd_of_clients_ends_the_run_early_unless_it_is_wanted_whole(busy, monkeypatch):
    monkeypatch.setattr(scope, "MOST_THREADS", 30)
    overloaded = busy.replace({"pool.queue": None})
    part, whole = sim.verify(overloaded), sim.verify(overloaded, whole=True)
    assert (part.agree, whole.agree, whole.not_compared) == (True, True, {})
    assert part.jobs_compared < whole.jobs_compared == len(sim.simulate(overloaded, 1).jobs)


@pytest.mark.parametrize(
    ("container", "message"),
    [({"job.service": 3}, "not a setting of the container"), ({"pool.size": 0}, "pool.size"), (15, "a dict")],
)
def test_bad_settings_for_the_container_are_refused(busy, container, message):
    with pytest.raises(sim.InputError, match=message):
        sim.verify(busy, container=container)
