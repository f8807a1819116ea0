"""Timelines worked out on paper, in whole seconds so that ties show."""

from math import nan

import pytest

import sim

on_both_engines = pytest.mark.parametrize("engine", ["auto", "simpy"])
DONE, REJECTED, CANCELLED, LOST, FAILED = "completed", "rejected", "cancelled", "lost", "failed"


def check(result, **columns):
    for name, expected in columns.items():
        assert result.jobs[name].tolist() == pytest.approx(expected, nan_ok=True), name


def metrics(result, *names):
    return [result.metrics.loc[name, "mean"] for name in names]


@on_both_engines
def test_jobs_start_in_order_on_the_earliest_free_worker(timeline, engine):
    result = timeline([(0, 5), (0, 3), (1, 2), (2, 4), (5, 1), (20, 1)], {"pool.size": 2}, engine)
    check(result, started=[0, 0, 3, 5, 5, 20], finished=[5, 3, 5, 9, 6, 21], worker=[0, 1, 1, 0, 1, 1])
    assert metrics(
        result, "wait_mean", "queue_peak", "queue_mean", "utilization", "throughput"
    ) == pytest.approx([5 / 6, 2, 5 / 100, 16 / 200, 6 / 100])


@on_both_engines
def test_a_job_that_ends_makes_room_for_one_that_arrives_at_that_instant(timeline, engine):
    result = timeline([(0, 2), (0, 2), (1, 2), (2, 2), (2, 2)], {"pool.size": 1, "pool.queue": 1}, engine)
    check(result, outcome=[DONE, DONE, REJECTED, DONE, REJECTED], started=[0, 2, nan, 4, nan])


@on_both_engines
def test_polls_share_the_request_threads_with_submits(timeline, engine):
    settings = {"pool.size": 2, "requests.threads": 1, "requests.cost": 1, "polling.interval": 2}
    result = timeline([(0, 3), (0, 6), (3, 1)], settings, engine)
    # The thread serves submit 0, submit 1, and from 3 s: poll 0, submit 2, poll 1, and from 7 s: polls 2, 1.
    check(result, admitted=[1, 2, 5], finished=[4, 8, 6], noticed=[4, 9, 8], polls=[1, 2, 1])
    assert metrics(result, "request_latency_mean", "request_utilization") == pytest.approx([10 / 7, 0.07])


@on_both_engines
def test_a_closed_client_submits_waits_thinks_and_repeats(engine):
    keys = {"duration": 14, "clients.count": 2, "clients.think": 1, "job.service": 3, "pool.size": 1}
    result = sim.simulate(sim.Scenario.from_dict(keys | {"polling.interval": 2}), 1, engine)
    check(
        result,
        client=[0, 1, 0, 1, 0],
        submitted=[0, 0, 5, 7, 10],
        noticed=[4, 6, 9, 13, 16],
        polls=[2, 3, 2, 3, 3],
    )


@on_both_engines
def test_backoff_doubles_the_gap_up_to_its_maximum(timeline, engine):
    polling = {"polling": {"strategy": "backoff", "jitter": 0, "max_interval": 5}, "pool.size": 1}
    check(timeline([(0, 13)], polling, engine), noticed=[1 + 2 + 4 + 5 + 5], polls=[5])


@on_both_engines
def test_fire_and_forget_is_not_held_back_and_never_notices(engine):
    keys = {"duration": 3, "clients.count": 1, "clients.think": 1, "job.service": 5, "pool.size": 1}
    result = sim.simulate(sim.Scenario.from_dict(keys | {"polling.strategy": "none"}), 1, engine)
    check(result, submitted=[0, 1, 2], finished=[5, 10, 15], noticed=[nan] * 3)
    assert not result.steady


def test_a_blocking_get_holds_its_request_thread(timeline):
    settings = {"pool.size": 2, "requests.threads": 1, "requests.cost": 1, "polling.strategy": "blocking"}
    check(timeline([(0, 10), (3, 1)], settings), admitted=[1, 12], noticed=[11, 13])


def test_the_pool_grows_only_once_the_queue_is_full_and_shrinks_when_idle(timeline):
    pool = {"pool": {"size": 1, "max_size": 2, "queue": 1, "keep_alive": 5}}
    result = timeline([(0, 4), (0, 1), (0, 6), (0, 1), (20, 1), (20, 1), (20, 1)], pool)
    # Job 2 overtakes job 1. Worker 0 is idle from 5 s and leaves at 10 s; worker 1 is then the core.
    check(result, started=[0, 4, 0, nan, 20, 21, 20], worker=[0, 0, 1, -1, 1, 1, 2])


@pytest.mark.parametrize(("server", "width"), [("glassfish", 16), ("WildFly", 10), ("tomee", 5)])
def test_a_server_runs_as_wide_as_its_defaults(timeline, server, width):
    result = timeline([(0, 100)] * 40, {"pool.server": server})
    assert metrics(result, "threads_peak", "rejected") == [width, 30 if server == "tomee" else 0]


def test_blocked_callers_enter_in_turn_or_time_out(timeline):
    pool = {"pool": {"size": 1, "queue": 0, "overflow": "block", "block_timeout": 4}}
    result = timeline([(0, 4), (0, 3), (1, 1), (4, 1)], pool)
    check(result, started=[0, 4, nan, 7], finished=[4, 7, 5, 8], outcome=[DONE, DONE, REJECTED, DONE])


def test_the_caller_runs_the_overflow_on_its_request_thread(timeline):
    pool = {"pool": {"size": 1, "queue": 0, "overflow": "caller-runs"}, "requests": {"threads": 1, "cost": 0}}
    check(timeline([(0, 2), (0, 5), (3, 1)], pool), started=[0, 0, 5], worker=[0, -1, 0])


def test_spilled_jobs_keep_their_turn_and_take_no_memory(timeline):
    pool = {"pool": {"size": 1, "queue": 1, "overflow": "spill", "spill_delay": 1}, "job.payload": 10}
    result = timeline([(0, 2), (0, 2), (0, 2), (3, 2)], pool)
    check(result, spilled=[False, False, True, False], started=[0, 2, 4, 7], finished=[2, 4, 7, 9])
    assert metrics(result, "memory_peak", "queue_peak") == [20, 2]


def test_only_a_waiting_job_is_cancelled_and_it_frees_its_place_at_once(timeline):
    settings = {"pool.size": 1, "pool.queue": 1, "job.patience": 3, "polling.interval": 2}
    result = timeline([(0, 6), (0, 1), (3, 9)], settings)
    check(result, outcome=[DONE, CANCELLED, DONE], finished=[6, 3, 15], noticed=[6, 3, 15], polls=[3, 1, 6])


@on_both_engines
def test_memory_is_shown_apart_and_results_expire(timeline, engine):
    settings = {"pool.size": 1, "job.payload": 10, "job.result": 100, "polling.interval": 10}
    result = timeline([(0, 1), (0, 2), (0, 4)], settings | {"memory.result_expiry": 4}, engine)
    parts = ["memory_waiting_peak", "memory_running_peak", "memory_results_peak", "memory_peak"]
    assert metrics(result, *parts, "results_missed") == [20, 10, 200, 210, 2]


@on_both_engines
def test_passing_the_heap_limit_is_a_crash_and_reaching_it_is_not(timeline, engine):
    jobs = [(0, 1), (2, 10), (3, 10), (4, 10), (8, 1), (9, 1)]
    settings = {"pool.size": 1, "job.payload": 10, "crashes.restart": 5}
    result = timeline(jobs, settings | {"memory.heap": 29}, engine)
    check(result, outcome=[DONE, LOST, LOST, LOST, REJECTED, DONE], finished=[1, 4, 4, 4, 8, 10])
    assert result.crashes == [(4, 9, 30)] and metrics(result, "memory_peak") == [30]
    assert "at 4 s" in result.findings[0]
    assert metrics(timeline(jobs, settings | {"memory.heap": 50}, engine), "memory_peak", "crashes") == [
        50,
        0,
    ]


def test_rogue_threads_never_wait_and_each_has_a_stack(timeline):
    result = timeline(
        [(0, 5)] * 4, {"design": "rogue", "pool.size": 1, "job.payload": 10, "rogue.stack": 100}
    )
    assert metrics(result, "wait_mean", "threads_peak", "memory_peak") == [0, 4, 440]


def test_running_jobs_share_the_cores(timeline):
    check(timeline([(0, 4), (2, 1), (2, 3)], {"pool.size": 3, "cpu.cores": 1}), finished=[7, 5, 8])


def test_a_message_survives_a_crash_and_runs_again(timeline):
    settings = {
        "design": "queue",
        "pool.size": 1,
        "queue": {"send_cost": 1, "redelivery_delay": 1},
        "crashes": {"at": 3, "restart": 5},
    }
    result = timeline([(0, 4), (1, 2)], settings | {"job.payload": 10})
    check(result, outcome=[DONE, DONE], started=[10, 8], finished=[14, 10], attempts=[2, 1])
    assert metrics(result, "repeated", "lost", "memory_peak", "utilization") == [1, 0, 10, 0.08]


def test_a_message_that_always_fails_becomes_a_dead_letter(timeline):
    queue = {"send_cost": 0, "max_deliveries": 3, "redelivery_delay": 2}
    result = timeline([(0, 1)], {"design": "queue", "pool.size": 1, "queue": queue, "job.failure_rate": 1})
    check(result, outcome=[FAILED], attempts=[3], finished=[7])


def test_a_client_retries_what_was_lost_or_rejected(timeline):
    settings = {"pool.size": 1, "crashes": {"at": 2, "restart": 5}, "retry": {"times": 2, "delay": 3}}
    check(timeline([(0, 4)], settings), outcome=[DONE], submitted=[0], started=[8], tries=[3], attempts=[2])


def test_informed_polling_does_not_know_the_drawn_time(timeline):
    """All are polled at 10 s, the quickest usual; then every 2 s; past the mean, 10% later each time."""
    result = timeline([(0, 10), (0, 30), (0, 20), (0, 20)], {"pool.size": 4, "polling.strategy": "informed"})
    check(result, noticed=[10, 22 * 1.1**4, 20, 20], polls=[1, 11, 6, 6])
