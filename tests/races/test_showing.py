"""Reports, replays, the stepper and the command."""

import io
import json
import threading

import pytest

from sim.errors import InputError
from sim.races import Stepper, explore, puzzle, replay, together

LOST_UPDATE = puzzle("lost-update").broken


def test_the_trace_shows_who_read_and_wrote_what():
    failure = explore(LOST_UPDATE).failure
    rows = [(failure.threads[row.thread], row.source, row.events) for row in failure.rows if row.thread]
    assert rows == [
        ("sell-1", "seen = sold", ["reads sold → 0"]),
        ("sell-2", "seen = sold", ["reads sold → 0"]),
        ("sell-2", "sold = seen + 1", ["writes sold = 1"]),
        ("sell-1", "sold = seen + 1", ["writes sold = 1"]),
    ]


def test_of_two_failures_the_one_with_fewer_preemptions_is_shown():
    def program():
        state = {"total": 0, "order": ""}

        def add(name):
            state["total"] += 1
            with lock:
                state["order"] += name

        lock = threading.Lock()
        together(lambda: add("a"), lambda: add("b"), lambda: add("c"))
        assert state["total"] == 3, "needs a preemption"
        assert state["order"] != "cba", "needs none"

    failure = explore(program).failure
    assert (failure.preemptions, str(failure.error)) == (0, "needs none")


def test_a_long_trace_is_folded_around_the_collision():
    def program():
        total = [0]

        def add():
            for _ in range(100):
                total[0] += 1

        together(add, add)
        assert total == [200]

    text = str(explore(program))
    assert " more ..." in text and "! writes total[0]" in text and text.count("\n") < 80


def test_the_programs_text_stays_text():
    def program():
        box = {}
        thread = threading.Thread(target=box.update, args=[{"k": "<img src=x>[/b]"}], name="<i>[red]")
        thread.start()
        assert box.get("k") is None, "<script>[/bold]"

    report = explore(program)
    assert not any(tag in report._repr_html_() for tag in ("<img", "<script", "<i>["))
    assert "<script>[/bold]" in str(report) and "<i>[red]" in str(report)


def test_a_passing_replay_proves_nothing():
    assert replay(LOST_UPDATE, "0:1").verdict == "inconclusive"


@pytest.mark.parametrize("schedule", ["", "0:1;1:2", "7:1", "0:999999999", None])
def test_a_schedule_that_does_not_fit(schedule):
    with pytest.raises(InputError, match="schedule"):
        replay(LOST_UPDATE, schedule)


def test_stepping_with_undo():
    stepper = Stepper(LOST_UPDATE)
    for thread in (0, 0, "sell-1"):
        state = stepper.step(thread)
    assert [thread["source"] for thread in state["threads"][1:]] == ["sold = seen + 1", "seen = sold"]
    assert [thread["status"] for thread in state["threads"]] == ["blocked", "ready", "ready"]
    with pytest.raises(InputError, match=r"Choose from 1 \(sell-1\), 2 \(sell-2\)"):
        stepper.step(0)
    assert stepper.step(1)["values"] == {"sold": "1"}
    assert stepper.undo() == state
    for thread in (2, 2, 1, 0, 0, 0):
        state = stepper.step(thread)
    assert state["verdict"] == "fails"
    assert replay(LOST_UPDATE, state["schedule"]).failure.message == state["message"]

    stepper.reset()
    for thread in (0, 0, 1, 1, 2, 2, 0, 0, 0):
        state = stepper.step(thread)
    assert (state["verdict"], state["values"]) == ("passes", {"sold": "2"})


def test_the_stepper_shows_who_holds_a_lock():
    stepper = Stepper(puzzle("lock-order").broken)
    for thread in (0, 0, 1, 2):
        state = stepper.step(thread)
    assert state["kind"] == "deadlock"
    assert state["values"] == {"locks['ada']": "held by thread-1", "locks['bob']": "held by thread-2"}


def test_the_command_lists_breaks_replays_and_proves(beanlab):
    assert "pool-starvation" in beanlab("race").out
    assert "seen = sold" in beanlab("race", "lost-update", "--source").out
    found = beanlab("race", "lost-update")
    assert found.status == 1
    again = beanlab("race", "lost-update", "--replay", found.out.split()[-1], "--json")
    assert (again.status, json.loads(again.out)["failure"]["kind"]) == (1, "assertion")
    assert json.loads(beanlab("race", "lost-update", "--all", "--json").out)["schedules"] == 4
    assert beanlab("race", "lost-update", "--repaired").status == 0
    assert beanlab("race", "lost-update", "--repaired", "--random", "--max-schedules", 5).status == 3


def test_the_command_steps(beanlab, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("0 0\n1\n7\n1\nu\n2 2 1\n0 0 0\n"))
    played = beanlab("race", "lost-update", "--step")
    assert played.status == 1
    assert "Thread 7 cannot run now" in played.out and "one was counted" in played.out


SCRIPT = """# Zähler
import threading
from tally import add
print("loading")
def main():
    box = [0]
    threads = [threading.Thread(target=add, args=[box]) for _ in range(2)]
    [t.start() for t in threads]
    [t.join() for t in threads]
    assert box == [2], "verzählt"
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize(("target", "encoding"), [("my race.py:main", "utf-8"), ("queue.py", "utf-8-sig")])
def test_the_command_takes_a_file(beanlab, tmp_path, target, encoding):
    (tmp_path / "tally.py").write_text("def add(box):\n    box[0] += 1\n", encoding="utf-8")
    (tmp_path / target.split(":")[0]).write_text(SCRIPT, encoding=encoding, newline="\r\n")
    found = beanlab("race", target, "--json")
    assert found.status == 1 and "verzählt" in json.loads(found.out)["summary"]


@pytest.mark.parametrize(
    ("text", "target", "words"),
    [
        ("", "absent.py:f", "no file absent.py"),
        ("", "lost-updat", "Did you mean lost-update"),
        ("def f(): pass", "x.py:g", "one of: f"),
        ("def f(:", "x.py:f", "x.py, line 1"),
        ("\nimport absent", "x.py:f", "line 2: ModuleNotFoundError"),
        ("class Till: pass", "x.py:Till", "is a class"),
        ("def f(n): pass", "x.py:f", "no arguments"),
    ],
)
def test_the_command_names_the_mistake(beanlab, tmp_path, text, target, words):
    (tmp_path / "x.py").write_text(text, encoding="utf-8")
    refused = beanlab("race", target)
    assert refused.status == 2 and words in refused.err
