"""A student who pastes the solutions into a notebook. The marking benchmark has sixty of them."""

import json
import re
from pathlib import Path

from sim.classroom.exercises import PLACEHOLDER

SOLUTIONS = Path(__file__).parents[2] / "solutions"


def read_solutions():
    """The code for each exercise."""
    text = "".join(path.read_text(encoding="utf-8") for path in sorted(SOLUTIONS.glob("*.md")))
    return dict(re.findall(r"^## (\d[a-z])\n.*?```python\n(.*?)```", text, re.DOTALL | re.MULTILINE))


def filled_in(path, student, answers):
    """The text of a notebook with this id, and with these cells in place of its answer cells."""
    notebook = json.loads(path.read_bytes())
    for cell in notebook["cells"]:
        source = "".join(cell["source"]).replace(f'"{PLACEHOLDER}"', repr(student))
        checked = re.search(r'me\.check\("(\w+)"', source)
        cell["source"] = answers.get(checked[1], source) if checked else source
    return json.dumps(notebook)
