"""The notebooks and the solutions, and a student who has pasted the one into the other."""

import linecache
import runpy
from pathlib import Path

import pytest

from sim.classroom.exercises import Exercises

ROOT = Path(__file__).parents[2]
STUDENT = runpy.run_path(str(Path(__file__).with_name("submissions.py")))


@pytest.fixture(scope="session")
def notebooks():
    return sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.fixture(scope="session")
def solutions():
    return STUDENT["read_solutions"]()


@pytest.fixture
def hand_in(notebooks, tmp_path):
    """Save a course notebook under a name, with a student's id and these cells as their answers."""

    def save(name, lesson, student, answers):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(STUDENT["filled_in"](notebooks[lesson], student, answers), encoding="utf-8")
        return path

    return save


@pytest.fixture
def answer(monkeypatch):
    """Run code as a student's cell, and give the feedback of its last check."""

    def run(code, student="s1234567"):
        heard, name = [], f"<answer {hash(code)}>"
        monkeypatch.setattr(Exercises, "on_check", lambda _, feedback: heard.append(feedback))
        monkeypatch.setitem(linecache.cache, name, (len(code), None, code.splitlines(keepends=True), name))
        exec(compile(code, name, "exec"), {"me": Exercises(student), "__name__": "__main__"})
        return heard[-1]

    return run
