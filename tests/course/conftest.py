"""The notebooks and the solutions, and a student who has pasted the one into the other."""

import json
import linecache
import re
from pathlib import Path

import pytest

from sim.classroom.exercises import PLACEHOLDER, Exercises

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def notebooks():
    return sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.fixture(scope="session")
def solutions():
    """The code for each exercise."""
    text = "".join(path.read_text(encoding="utf-8") for path in sorted((ROOT / "solutions").glob("*.md")))
    return dict(re.findall(r"^## (\d[a-z])\n.*?```python\n(.*?)```", text, re.DOTALL | re.MULTILINE))


@pytest.fixture
def hand_in(notebooks, tmp_path):
    """Save a course notebook under a name, with a student's id and these cells as their answers."""

    def save(name, lesson, student, answers):
        notebook = json.loads(notebooks[lesson].read_bytes())
        for cell in notebook["cells"]:
            source = "".join(cell["source"]).replace(f'"{PLACEHOLDER}"', repr(student))
            checked = re.search(r'me\.check\("(\w+)"', source)
            cell["source"] = answers.get(checked[1], source) if checked else source
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(notebook), encoding="utf-8")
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
