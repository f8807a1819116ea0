"""The dashboard's Python side. test_browser.py has the other."""

import threading

import numpy as np
import pytest

import sim
from sim.classroom import animate, dashboard, rehearsal
from sim.classroom.charts import Curve, chart
from sim.classroom.controls import Controls
from sim.classroom.readings import Reading
from sim.classroom.rehearsal import Rehearsal, Take, takes
from sim.scenario.scenario import bundled

# Nothing is random: 10 clients take turns at 2 workers, so that each job waits for four rounds.
TURNS = {"duration": 1000, "clients.count": 10, "job": {"service": 10, "payload": "2MB"}, "pool.size": 2}


def stops(controls, **texts):
    by_label = {control.label.replace(" ", "_"): control for control in controls.all}
    return controls.start | {by_label[k].key: by_label[k].texts.index(text) for k, text in texts.items()}


def applied(scenario, **texts):
    controls = Controls(scenario)
    return controls.applied(stops(controls, **texts))


@pytest.fixture
def board():
    widget = dashboard(sim.Scenario.from_dict(TURNS))
    yield widget
    widget.close()


def move(board, **texts):
    board.stops = stops(board._controls, **texts)
    board._rehearsal.wait()


def tiles(board):
    return {tile["label"]: (tile["value"], tile["was"]) for tile in board.view["tiles"]}


def test_a_slider_changes_the_figures_and_the_old_ones_stay_beside_them(board):
    assert tiles(board)["95% wait at most"] == ("40 s", "")
    move(board, Pool="5 workers", Payload="5 MB")
    assert tiles(board)["95% wait at most"] == ("10 s", "was 40 s")
    assert tiles(board)["completed a second"] == ("0.5", "was 0.2")
    assert tiles(board)["peak memory"] == ("50 MB", "was 20 MB")
    assert board.scenario.pool.size == board.result.scenario.pool.size == 5


def test_pinning_moves_the_baseline(board):
    move(board, Pool="5 workers")
    board._handle_custom_msg("pin", [])
    move(board, Pool="10 workers")
    assert tiles(board)["95% wait at most"] == ("0 s", "was 10 s")


def test_fewer_replications_do_not_pass_for_a_change():
    few, many = (Reading(sim.simulate("overflow", count)) for count in (1, 5))
    assert few.text("rejected_share") != many.text("rejected_share")
    assert [tile["was"] for tile in few.shown(many, 7200)["tiles"]] == [""] * 6


def test_settings_that_cannot_run_say_why_and_the_next_ones_work(board):
    move(board, Queue="0 places")
    assert "clients.think" in board.view["error"]
    with pytest.raises(sim.InputError, match="Time could never advance"):
        _ = board.result
    move(board, Queue="10 places")
    assert (board.view["error"], board.result.scenario.pool.queue) == ("", 10)


def test_an_overloaded_pool_shows_no_wait():
    board = dashboard(sim.Scenario.load("pool-size", {"duration": "10min"}))
    move(board, Load="200%")
    assert tiles(board)["95% wait at most"][0] == "no limit"
    assert "overloaded" in board.view["finding"]
    board.close()


@pytest.mark.parametrize("name", bundled())
def test_every_stop_of_every_control_gives_a_scenario(name):
    scenario = sim.Scenario.load(name)
    controls = Controls(scenario)
    assert controls.applied(controls.start).to_dict() == scenario.to_dict()
    for control in controls.all:
        for index, value in enumerate(control.values):
            changed = controls.applied(controls.start | {control.key: index})
            assert changed.value(control.key) == (None if value == "unbounded" else value)


def test_controls_respect_what_the_scenario_has_besides():
    scenario = sim.Scenario.from_dict(TURNS)
    grown = applied(scenario.replace({"pool.max_size": 4, "queue.listeners": 3}), Pool="8 workers")
    assert (grown.pool.max_size, grown.queue.listeners) == (8, 8)
    assert applied(scenario, Poll_every="5 s").polling.strategy == "push"
    assert applied(scenario, Polling="fixed", Poll_every="5 s").polling.interval == 5
    assert applied(sim.Scenario.load("filling-heap"), Payload="10 MB").job.payload.moments() == (1e7, 2.5e13)


def test_controls_without_effect_are_idle():
    scenario = sim.Scenario.load("polling-200")
    idle = Controls(scenario).idle
    assert idle(scenario) == ["pool.overflow"]
    assert idle(scenario.replace({"design": "rogue"})) == ["pool.size", "pool.queue", "pool.overflow"]
    assert idle(scenario.replace({"pool.queue": 5, "polling.strategy": "push"})) == ["polling.interval"]


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("polling-200", {"pool.queue": 9, "pool.overflow": "spill"}),
        ("overflow", {"pool.overflow": "spill", "duration": "1d"}),
        ("burst-and-crash", {"arrivals.scale": 100}),
    ],
)
def test_a_slow_scenario_is_sketched_first_and_then_run_as_it_is(name, changes):
    scenario = sim.Scenario.load(name, changes)
    sketch, real = takes(scenario)
    assert "only the first" in sketch.caveat
    assert (real.scenario, real.caveat) == (scenario, "")


def test_a_quick_scenario_is_run_once():
    scenario = sim.Scenario.from_dict(TURNS)
    assert takes(scenario) == [Take(scenario, 10)]


def test_a_stale_run_is_dropped_and_only_the_newest_follows(monkeypatch):
    entered, moved, done = threading.Event(), threading.Event(), []

    def simulate(scenario, replications, progress):
        if scenario == "long":
            entered.set()
            moved.wait()
            progress(0.5)
        return scenario

    monkeypatch.setattr(rehearsal, "simulate", simulate)
    stage = Rehearsal()

    def start(*names):
        stage.start(lambda: done.extend(result for _, result in stage.results([Take(n, 1) for n in names])))

    start("sketch", "long")
    entered.wait()
    start("overtaken")
    start("newest")
    moved.set()
    stage.wait()
    stage.stop()
    assert done == ["sketch", "newest"]


def test_a_chart_stacks_its_areas_under_the_limit():
    times = np.array([0.0, 5.0, 10.0])
    parts = [Curve("low", times, np.array([0.0, 27.0, 27.0])), Curve("high", times, np.array([27.0] * 3))]
    drawn = chart(0, 10, parts, limit=100)  # the top is 108
    assert [path["outline"] for path in drawn["paths"]] == [
        "M0 1000H0V750H500V500H1000V500V1000Z",
        "M0 1000H0V1000H500V750H1000V750V1000Z",
    ]
    assert drawn["limit"] == pytest.approx(100 / 108)
    assert drawn["times"][-1] == [1, "10 s"]


@pytest.mark.parametrize("make", [dashboard, animate, lambda scenario: animate(scenario, "all")])
def test_a_stored_notebook_gets_a_small_picture(make):
    widget = make(sim.Scenario.from_dict(TURNS))
    data, _ = widget._repr_mimebundle_()
    widget.close()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert data["image/png"].startswith(b"\x89PNG") and len(data["image/png"]) < 100_000
    assert "0x" not in data["text/plain"]


def test_something_that_is_no_scenario_is_refused():
    with pytest.raises(sim.InputError, match=r"Give a Scenario.*not dict"):
        dashboard(TURNS)
