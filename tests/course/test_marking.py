"""`beanlab mark`, on notebooks as students hand them in."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from sim.classroom.marking import cells as reading
from sim.classroom.marking.cells import Cell, plan, read_cells
from sim.classroom.marking.sheet import write_sheet
from sim.classroom.marking.submission import Submission

START = "from sim.classroom import Exercises\nme = Exercises('ada')"
TOTALS = "a, b, c = me.question('2a').amounts\ntotals = [a, b, c, a + b, a + c, b + c, a + b + c]"
CHECK = "me.check('2a', totals)"


def sheet(path="marks.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def notebook(path, *sources):
    path.parent.mkdir(exist_ok=True)
    cells = [{"cell_type": "code", "source": source.splitlines(keepends=True)} for source in sources]
    path.write_text(json.dumps({"cells": cells}), encoding="utf-8")
    return path


def test_a_folder_as_it_really_comes(beanlab, hand_in, solutions):
    two = {name: solutions[name] for name in ("2a", "2d")}
    good = hand_in("Zoë Müller/final (1).IPYNB.txt", 2, "007123", two)
    hand_in("blank.ipynb", 2, "your student id", {})
    hand_in(".ipynb_checkpoints/blank-checkpoint.ipynb", 2, "old", {})
    (good.parents[1] / "cut.ipynb").write_bytes(good.read_bytes()[:5000])
    (good.parents[1] / "=cmd.pdf").write_bytes(b"%PDF-1.7\n\xff\xfe")
    notebook(good.parents[1] / "other.ipynb", "print('another course')")

    run = beanlab("mark", "in")

    rows = sheet()
    assert run.status == 0
    assert "Marked 2 of 5 files into marks.csv. Right: 2 of 8 answers." in run.out
    best = rows["Zoë Müller/final (1).IPYNB.txt"]
    assert [best[key] for key in ("student", "marks", "out_of", "2a", "2b", "2c", "2d")] == [
        "'007123",
        *"241001",
    ]
    assert "2b: No answer." in best["feedback"]
    assert (rows["blank.ipynb"]["marks"], rows["blank.ipynb"]["problems"]) == (
        "0",
        "The student id was not filled in.",
    )
    assert "damaged" in rows["cut.ipynb"]["problems"]
    assert rows["'=cmd.pdf"]["marks"] == ""
    assert "none of the course's exercises" in rows["other.ipynb"]["problems"]


@pytest.mark.parametrize(
    ("code", "why"),
    [
        pytest.param(
            "while True:\n try:\n  while True: pass\n except: pass", "did not finish", marks=pytest.mark.slow
        ),
        ("import os; os._exit(0)", "ended the process"),
        pytest.param("import itertools; sum(itertools.repeat(1))", "did not finish", marks=pytest.mark.slow),
        pytest.param("import sys; sys.exit()", "SystemExit", marks=pytest.mark.slow),
        pytest.param("input()", "EOFError", marks=pytest.mark.slow),
        pytest.param("if", "SyntaxError", marks=pytest.mark.slow),
    ],
)
def test_a_bad_answer_costs_that_question_only(code, why, beanlab, tmp_path):
    asked = "q = me.question('4b')\nbooks = -(-q.workers // (q.length - 1))"
    notebook(
        tmp_path / "in/a.ipynb", START, f"{code}\nme.check('4a', 1, 2, 3)", asked, "me.check('4b', books)"
    )
    beanlab("mark", "in", "--time-limit", 15 if "finish" in why else 60)
    row = sheet()["a.ipynb"]
    assert (row["4a"], row["4b"]) == ("0", "1")
    assert why in row["feedback"].split(" | ")[0]


def test_answers_are_run_and_not_read(beanlab, tmp_path):
    folder = tmp_path / "in"
    notebook(folder / "changed.ipynb", START, TOTALS, CHECK, "me.check('2a', [1])")
    notebook(
        folder / "copy.ipynb", "%pip install x\n" + START, "%%time\n" + TOTALS, "display('\\d')\n" + CHECK
    )
    notebook(folder / "needy.ipynb", START.replace("ada", "bob"), "totals = 1 / 0", CHECK)
    Path("marks.csv").write_text("changed by hand", encoding="utf-8")

    beanlab("mark", "in")

    rows = sheet("marks-2.csv")
    assert [row["2a"] for row in rows.values()] == ["0", "1", "0"]
    assert "changed.ipynb has the same student id" in rows["copy.ipynb"]["problems"]
    assert "2a: Cell 2 raised ZeroDivisionError" in rows["needy.ipynb"]["feedback"]
    assert Path("marks.csv").read_text(encoding="utf-8") == "changed by hand"


def test_a_copied_id_is_noticed_whatever_else_the_copy_holds(beanlab, tmp_path):
    folder = tmp_path / "in"
    notebook(folder / "a.ipynb", START, "me.check('2a', ...)", "me.question('4b')")
    notebook(folder / "b.ipynb", START, "me.check('2a', ...)", "Exercises('bob').check('4b', ...)")

    beanlab("mark", "in")

    rows = sheet()
    assert rows["a.ipynb"]["out_of"] == "4"
    assert rows["a.ipynb"]["problems"] == "b.ipynb has the same student id and exercises."
    assert "more than one student id" in rows["b.ipynb"]["problems"]


@pytest.mark.slow
def test_every_solution_earns_its_mark(beanlab, hand_in, solutions):
    for lesson in range(9):
        hand_in(f"{lesson}.ipynb", lesson, "ada", solutions)
    assert f"Right: {len(solutions)} of {len(solutions)}" in beanlab("mark", "in", "--time-limit", 120).out
    assert {row["problems"] + row["feedback"] for row in sheet().values()} == {""}


@pytest.mark.parametrize(
    ("sources", "picked"),
    [
        (["x = 1", "y = slow()", "me.check('5b', x)"], [1, 3]),
        (["x = slow()", "x = 1", "me.check('5b', x)", "x = 2"], [2, 3]),
        (["x = 1", "x += 1", "x = x + 1", "me.check('5b', x)"], [1, 2, 3, 4]),
        (["x = []", "for n in 1, 2: x.append(n)", "me.check('5b', x)"], [1, 2, 3]),
        (["x = []", "def fill(): x.append(1)", "fill()", "me.check('5b', x)"], [1, 2, 3, 4]),
        (["def set_x():\n global x\n x = 1", "set_x()", "me.check('5b', x)"], [1, 2, 3]),
        (["def f(): return g()", "def g(): return 1", "me.check('5b', f())"], [1, 2, 3]),
        (
            ["x = []", "class C:\n def f(self): x.pop()", "c = C()", "c.f()", "me.check('5b', x)"],
            [1, 2, 3, 4, 5],
        ),
        (
            ["x = 1", "x = [x for _ in (1, 2)]", "y = [0 for x in (1, 2)]", "me.check('5b', x, y)"],
            [1, 2, 3, 4],
        ),
        (["x = 1", "if False: x = 2", "me.check('5b', x)"], [1, 2, 3]),
        (["import sim", "sim.slow()", "me.check('5b', sim.quick())"], [1, 3]),
        (["me = Exercises('a')", "me.question('5b')", "me.check('5b', 1)", "# me.check('5b', 2)"], [1, 3]),
        (["from math import *", "me.check('5b', ceil(1))"], [1, 2]),
    ],
)
def test_the_cells_that_an_answer_needs_are_picked(sources, picked):
    assert [step.number for step in plan([Cell(*cell) for cell in enumerate(sources, 1)])] == picked


def test_no_lesson_is_run_for_the_sake_of_its_exercises(notebooks):
    for path in notebooks:
        cells = {cell.number: cell for cell in read_cells(path)}
        start = next(number for number, cell in cells.items() if "Exercises(" in cell.source)
        assert [step.sets for step in plan(list(cells.values())) if step.number < start and step.sets] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_saved_on_windows_reads_the_same(encoding, tmp_path):
    cell = {"cell_type": "code", "source": "name = 'Zoë'\r\nx = 1"}
    (path := tmp_path / "a.ipynb").write_text(
        json.dumps({"cells": [cell]}, ensure_ascii=False), encoding=encoding
    )
    assert read_cells(path) == [Cell(1, "name = 'Zoë'\nx = 1")]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        '{"cells": 3}',
        '{"cells": [1]}',
        '{"cells": [{"cell_type": "code", "source": 1}]}',
        "[" * 10**5,
    ],
    ids=len,
)
def test_a_damaged_file_is_named_as_such(content, tmp_path):
    (path := tmp_path / "a.ipynb").write_text(content, encoding="utf-8")
    with pytest.raises(reading.InputError, match="damaged"):
        read_cells(path)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("=1+1", "'=1+1"),
        ("\t@SUM(A1)", "'@SUM(A1)"),
        ("x;=1+1", "x;'=1+1"),
        ("007", "'007"),
        ("12-3", "'12-3"),
        ("1e5", "'1e5"),
        ("1234567", "1234567"),
        ('O\'Neil, "Bo"\n李', 'O\'Neil, "Bo" 李'),
    ],
)
def test_names_stay_text(name, written, tmp_path):
    write_sheet([Submission("a", name, {"0a": 1}, [name], [name])], tmp_path / "m.csv")
    row = sheet(tmp_path / "m.csv")["a"]
    assert row["student"] == row["problems"] == row["feedback"] == written


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "There is no folder nowhere"),
        (["."], "holds no files"),
        ([".", "--out", "marks.ipynb"], "end its name in .csv"),
        ([".", "--time-limit", "0"], "above 0"),
        ([".", "--workers", "0"], "1 or more"),
    ],
)
def test_bad_arguments(arguments, message, beanlab):
    run = beanlab("mark", *arguments)
    assert (run.status, message in run.err) == (2, True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_ends_the_marker_and_the_students_code(tmp_path):
    sign = tmp_path / "pid"
    code = f"import os, time\nos.symlink(str(os.getpid()), {str(sign)!r})\ntime.sleep(600)\n{CHECK}"
    notebook(tmp_path / "in/a.ipynb", START, code)
    command = [sys.executable, "-m", "sim", "mark", "in", "--time-limit", "600"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as marker:
        while not sign.is_symlink():
            assert marker.poll() is None
            time.sleep(0.05)
        marker.send_signal(signal.SIGINT)
        assert "Traceback" not in marker.communicate()[1]
    assert marker.returncode == 130
    assert not psutil.pid_exists(int(os.readlink(sign)))
