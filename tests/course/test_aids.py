"""The small aids that the notebooks use."""

import atexit
import threading
from pathlib import Path

import pytest

import sim
from reference_impl import Container, Database, asynchronous, resource, stateless
from sim.classroom import bars, pull_the_plug, server_log, side_by_side


def test_the_plug_is_pulled_with_no_tidying_up(tmp_path):
    def server(folder):
        atexit.register(Path(folder, "tidied").touch)
        threading.Thread(target=threading.Event().wait).start()
        print("a line of its own")
        Path(folder, "ran").touch()

    pull_the_plug(server, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["ran"]


def test_a_bean_arrives_with_its_resources(tmp_path):
    @stateless
    class Notes:
        db: Database = resource()

        def note(self):
            self.db.execute("create table notes (text)")

    pull_the_plug(lambda: Container(Notes, store=tmp_path / "a.db").lookup(Notes).note())
    with Container(store=tmp_path / "a.db") as container:
        assert container.execute("select * from notes") == []


def test_a_server_that_fails_before_the_plug_says_why():
    with pytest.raises(sim.InputError, match="ZeroDivisionError"):
        pull_the_plug(lambda: 1 / 0)


def test_the_log_has_a_line_for_each_failure_and_is_put_back(capsys):
    @stateless
    class Printer:
        @asynchronous
        def print(self) -> None:
            raise OSError("out of paper. Add some.")

    hook = threading.excepthook
    with server_log():
        with Container(Printer) as container:
            container.lookup(Printer).print()
        (thread := threading.Thread(target=lambda: 1 / 0)).start()
        thread.join()
    logged, died = capsys.readouterr().out.split("[server log] ")[1:]
    assert " ".join(logged.split()).endswith("out of paper")
    assert died == "A thread died: ZeroDivisionError: division by zero\n"
    assert threading.excepthook is hook


def test_variants_stand_side_by_side():
    three = sim.Scenario.from_dict(
        {"arrivals.bursts": [{"at": 0, "jobs": 3}], "job.service": 10, "pool.size": 1}
    )
    table = side_by_side(three, {"one": {}, "<three>": {"pool.size": 3}}, "wait_mean")
    assert table.report().rows == [["one", "10 s"], ["<three>", "0 s"]]
    assert "&lt;three&gt;" in table._repr_html_()


def test_bars_stand_in_their_groups_and_carry_their_numbers():
    (panel,) = bars({"before": {"lost": 3, "late": 5}, "after": {"late": 0}}, "jobs", "Fewer").axes
    assert [label.get_text() for label in panel.get_xticklabels()] == ["before", "after"]
    assert [text.get_text() for text in panel.texts] == ["3", "", "5", "0"]
    assert [round(bar.get_x() + bar.get_width() / 2) for bar in panel.patches] == [0, 1, 0, 1]
    with pytest.raises(sim.InputError, match="Give 1 to 5"):
        bars({}, "jobs", "Nothing")
