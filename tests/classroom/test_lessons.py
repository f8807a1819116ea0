"""`beanlab lessons`"""

import os
from pathlib import Path

import pytest

from sim.classroom import lessons

FILES = ["0-tour.ipynb", "1-threads.ipynb", "data/jobs.csv"]
WITHHELD = ["solutions/1-threads.ipynb", ".ipynb_checkpoints/0-tour.ipynb", "__pycache__/a.pyc", ".keep"]


@pytest.fixture(params=["sim/classroom/course", "notebooks"], ids=["wheel", "checkout"])
def course(request, tmp_path_factory, monkeypatch):
    root = tmp_path_factory.mktemp("installed")
    for name in FILES + WITHHELD:
        path = root / request.param / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name, encoding="utf-8")
        path.chmod(0o444)
    monkeypatch.setattr(lessons, "_HERE", root / "sim/classroom")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in files}


def test_the_course_is_copied_writable_and_without_solutions(course, beanlab):
    run = beanlab("lessons", "my lessons/week 1")
    assert run.status == 0 and "Copied 3 files" in run.out
    assert contents("my lessons/week 1") == {name: name for name in FILES}
    assert os.stat("my lessons/week 1/0-tour.ipynb").st_mode & 0o200


def test_a_students_work_stays_and_what_is_missing_comes_back(course, beanlab):
    beanlab("lessons", "mine")
    Path("mine/0-tour.ipynb").write_text("my answers", encoding="utf-8")
    Path("mine/1-threads.ipynb").unlink()
    run = beanlab("lessons", "mine")
    assert "Copied 1 file to" in run.out and "Kept 2" in run.out
    assert contents("mine") == {name: name for name in FILES} | {"0-tour.ipynb": "my answers"}


@pytest.mark.parametrize("folder", ["taken", "taken/below"])
def test_a_file_in_the_way_is_an_error(course, beanlab, folder):
    Path("taken").write_text("notes", encoding="utf-8")
    run = beanlab("lessons", folder)
    assert run.status == 2 and "taken" in run.err
    assert Path("taken").read_text(encoding="utf-8") == "notes"


def test_an_installation_without_notebooks_says_so(beanlab, tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "_HERE", tmp_path / "sim/classroom")
    run = beanlab("lessons", "mine")
    assert run.status == 2 and "no notebooks" in run.err


def test_opening_without_jupyterlab_names_the_extra(course, beanlab, monkeypatch):
    monkeypatch.setattr("sim.cli.commands.lessons.find_spec", lambda name: None)
    run = beanlab("lessons", "mine", "--open")
    assert run.status == 2 and "beanlab[notebooks]" in run.err
