"""The animation's data, against timelines worked out by hand and against the job table."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from reference_impl.records import JobRecord
from sim.classroom.film import MOST_JOBS, USUAL_JOBS, film, results_of

FOUR_AT_ONCE = {
    "duration": 60,
    "arrivals.bursts": {"at": 2, "jobs": 4},
    "job": {"service": 10, "payload": 1000},
    "pool": {"size": 2, "queue": 1},
    "queue.send_cost": 0,
    "rogue.stack": 500,
}


def film_of(changes=(), designs=None, **window):
    return film(results_of(sim.Scenario.from_dict(FOUR_AT_ONCE).replace(dict(changes)), designs), **window)


def levels_at(reel, time):
    index = np.searchsorted(reel["times"], time, "right") - 1
    return {name: values[index] for name, values in reel["levels"].items() if values[index]}


def test_the_three_designs_meet_the_same_burst():
    rogue, queue, pool = film_of(designs="all")["reels"]
    assert levels_at(pool, 1) == {}
    assert levels_at(rogue, 2) == {"submitted": 4, "running": 4, "running_bytes": 6000}
    assert levels_at(queue, 2) == {"submitted": 4, "running": 2, "waiting": 2, "running_bytes": 2000}
    assert levels_at(pool, 2) == {
        "submitted": 4,
        "running": 2,
        "waiting": 1,
        "rejected": 1,
        "running_bytes": 2000,
        "waiting_bytes": 1000,
    }
    assert [levels_at(reel, 12)["completed"] for reel in (rogue, queue, pool)] == [4, 2, 2]
    assert pool["jobs"]["started"] == [2, 2, 12, None]


def test_only_the_message_queue_outlives_a_crash():
    reels = film_of({"crashes": {"at": 5, "restart": 10}}, "all")["reels"]
    ends = [levels_at(reel, 60) for reel in reels]
    assert [(end.get("completed", 0), end.get("lost", 0)) for end in ends] == [(0, 4), (4, 0), (0, 3)]
    assert reels[1]["crashes"] == [{"time": 5, "back": 15, "heap_in_use": None}]


def test_jobs_that_share_a_core_make_slower_progress():
    (reel,) = film_of({"cpu.cores": 1}, "rogue")["reels"]
    assert np.interp(22, reel["times"], reel["work"]) - reel["jobs"]["begun"][0] == 5  # 20 s, a quarter each


def test_a_job_that_its_caller_runs_sits_behind_the_workers():
    (reel,) = film_of({"pool.overflow": "caller-runs"})["reels"]
    assert reel["jobs"]["seat"] == [0, 1, 0, 2]


def test_polls_add_up_to_those_of_the_job_table():
    (reel,) = film_of({"polling.interval": 1})["reels"]
    assert reel["polls"]["sums"][-1] == pytest.approx(10 + 10 + 20)


def test_a_window_keeps_what_was_there_before_it():
    shown = film_of(start="13s", end="15s")
    (reel,) = shown["reels"]
    assert (shown["since"], shown["until"], reel["jobs"]["job"]) == (13, 15, [2])
    assert levels_at(reel, 13)["completed"] == 2


def test_a_long_run_shows_its_first_jobs():
    (reel,) = film(results_of("pool-size", None))["reels"]
    assert USUAL_JOBS <= len(reel["jobs"]["job"]) <= USUAL_JOBS + 2


def test_a_real_containers_jobs_can_be_shown():
    records = [
        JobRecord(job, 0, submitted=0.0, started=job, finished=job + 1, outcome="completed", worker=0)
        for job in range(3)
    ]
    observed = sim.observe(records, workers=1)
    (reel,) = film(results_of(observed, None))["reels"]
    assert levels_at(reel, 1.5) == {"submitted": 3, "completed": 1, "running": 1, "waiting": 1}
    with pytest.raises(sim.InputError, match="one design only"):
        results_of(observed, "all")


@pytest.mark.parametrize("designs", ["Queue, ASYNC", ["queue", "async", "queue"], ("queue", "async")])
def test_designs_as_people_type_them(designs):
    assert [reel["design"] for reel in film_of(designs=designs)["reels"]] == ["queue", "async"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"designs": "threads"}, "some of rogue, queue, async"),
        ({"designs": True}, "designs cannot be True"),
        ({"designs": []}, "designs cannot be"),
        ({"start": "soon"}, "is not a time"),
        ({"start": "2h"}, "not before the end of the run"),
        ({"start": 9, "end": 3}, "must come after its start"),
        ({"speed": 0}, "speed cannot be 0"),
        ({"speed": "fast"}, "speed cannot be 'fast'"),
        ({"changes": {"arrivals.bursts": {"at": 0, "jobs": MOST_JOBS + 1}}}, "past the limit of 20,000"),
        ({"changes": {"arrivals": {"rate": 1e-9}}}, "no job to show"),
    ],
)
def test_bad_arguments_name_the_cause(arguments, message):
    with pytest.raises(sim.InputError, match=message):
        film_of(**arguments)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 99),
    design=st.sampled_from(["rogue", "queue", "async"]),
    overflow=st.sampled_from(["reject", "block", "caller-runs", "spill"]),
    crashes=st.lists(st.integers(1, 50), max_size=2),
    start=st.integers(0, 30),
)
def test_the_jobs_drawn_are_the_jobs_counted_and_no_two_share_a_seat(seed, design, overflow, crashes, start):
    changes = {
        "seed": seed,
        "arrivals.rate": 0.5,
        "job": {"service": {"dist": "exponential", "mean": 5}, "failure_rate": 0.2, "patience": 6},
        "pool": {"size": 2, "max_size": 3, "queue": 2, "keep_alive": 1, "overflow": overflow},
        "crashes": {"at": crashes, "restart": 3},
        "retry.times": 1,
    }
    (reel,) = json.loads(json.dumps(film_of(changes, design, start=start), allow_nan=False))["reels"]
    admitted, started, finished, seats = (
        np.array(reel["jobs"][name], float) for name in ("admitted", "started", "finished", "seat")
    )
    for time in reel["times"]:
        running = (started <= time) & (time < finished)
        waiting = (admitted <= time) & (time < np.fmin(started, finished))
        levels = levels_at(reel, time)
        assert (running.sum(), waiting.sum()) == (levels.get("running", 0), levels.get("waiting", 0))
        assert len(set(seats[running])) == running.sum()
