"""The stepper's positions, and the page that carries them all."""

import json
import re
from pathlib import Path

import pytest

import sim
from sim.classroom import stepper
from sim.classroom.positions import Game
from sim.races import PUZZLES, puzzle, replay


def press(widget, *moves):
    for move in moves:
        widget._handle_custom_msg(move, [])
    return widget.position


def next_lines(position):
    lines = (line for block in position["listing"] for line in block["lines"])
    return {thread: line["text"].strip() for line in lines for thread in line["threads"]}


def test_both_read_before_either_writes_and_an_update_is_lost():
    widget = stepper("lost-update")
    position = press(widget, *"001")
    assert next_lines(position) == {0: "together(sell, sell)", 1: "sold = seen + 1", 2: "seen = sold"}
    assert position["values"] == [("sold", "0")]
    position = press(widget, *"212000")
    assert (position["verdict"], position["values"]) == ("fails", [("sold", "1")])
    assert replay(puzzle("lost-update").broken, widget.schedule).verdict == "fails"


def test_undo_and_reset_go_back_and_moves_that_do_not_exist_do_nothing():
    widget = stepper("lost-update")
    start = widget.position
    before = press(widget, *"0012")
    assert press(widget, "2", "undo") == before
    assert press(widget, "0", "7", "jump") == before  # main is blocked
    assert press(widget, "reset", "undo") == start


def test_the_guide_leads_back_from_a_passing_schedule_and_on_to_a_failure():
    widget = stepper("lost-update")
    position = press(widget, *"001122000")
    assert (position["verdict"], position["astray"]) == ("passes", True)
    assert "Another one fails" in position["ending"][1]
    position = press(widget, "guide")
    assert (position["verdict"], position["astray"]) == ("running", False)
    assert press(widget, *["guide"] * 20)["verdict"] == "fails"


def test_a_repaired_program_has_no_guide_and_shows_its_source():
    position = stepper(puzzle("lost-update").repaired).position
    assert list(position["moves"]) == ["0"]
    assert position["listing"][0]["lines"][0]["text"].startswith("def lost_update_repaired")


def test_the_table_of_positions_is_closed_and_fails_exactly_where_the_reads_overlap():
    positions = Game("lost-update").all_positions()
    orders = set()
    for position in positions.values():
        assert all(",".join(map(str, to)) in positions for to in position["moves"].values())
        if position["verdict"] != "running":
            order = "".join(str(thread) for thread in position["choices"] if thread)
            assert (position["verdict"] == "passes") == (order in ("1122", "2211"))
            orders.add(order)
    assert len(orders) == 6  # the ways to merge two pairs of steps


@pytest.mark.slow
@pytest.mark.parametrize("name", PUZZLES)
def test_every_puzzle_can_be_guided_to_its_failure_and_left_on_the_way(name):
    game = Game(name)
    position = game.position()
    while position["verdict"] == "running":
        for move, to in position["moves"].items():
            if move.isdigit():
                assert game.position(to)["choices"] == to
        position = game.position(position["moves"]["guide"])
    assert position["verdict"] == "fails" and position["listing"], position["ending"]


def test_a_stored_notebook_gets_the_failing_schedule():
    data, _ = stepper("lost-update")._repr_mimebundle_()
    assert "sold = seen + 1" in data["text/html"]


@pytest.mark.parametrize(
    ("program", "message"), [("lost-updat", "Did you mean lost-update"), (3, "function")]
)
def test_what_is_no_program_is_refused(program, message):
    with pytest.raises(sim.InputError, match=message):
        stepper(program)


def test_demo_writes_one_page_that_refers_to_nothing_else_and_opens_it(beanlab, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", lambda address: opened.append(address) or True)
    assert beanlab("demo").status == 0
    (page,) = Path.cwd().iterdir()
    assert opened == [page.resolve().as_uri()]
    text = page.read_text(encoding="utf-8")
    assert re.findall(r"https?://[^\"]*|src=|@import|url\(", text) == ["http://www.w3.org/2000/svg"]
    assert json.dumps(str(Path(sim.__file__).parent))[1:-1] not in text
    assert len(text) < 1_000_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "notes.txt"], "end its name in .html"),
        (["--out", "nowhere/demo.html"], "no folder nowhere"),
        (["--set", "pool.size=4"], "--set needs a scenario"),
        (["poling-200"], "Did you mean polling-200"),
    ],
)
def test_demo_refuses_bad_arguments_and_writes_nothing(beanlab, arguments, message):
    run = beanlab("demo", "--no-open", *arguments)
    assert run.status == 2 and message in run.err
    assert not list(Path.cwd().iterdir())
