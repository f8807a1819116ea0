"""The examples in the README and the docs run, and their links lead somewhere.

A page's Python blocks run in order in one script. A block whose first line is a comment with a file name
is written to that file instead.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|<!--) ([\w-]+\.\w+)(?: -->)?\n")


def blocks(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "python" in dict(blocks(page))], ids=lambda p: p.stem
)
def test_the_examples_run(page, tmp_path):
    script = []
    for language, code in blocks(page):
        if name := FILE_NAME.match(code):
            (tmp_path / name[1]).write_text(code[name.end() :], encoding="utf-8")
        elif language == "python":
            script.append(code)
    (tmp_path / "page.py").write_text("\n".join(script), encoding="utf-8")
    run = subprocess.run(
        [sys.executable, "-X", "utf8", "page.py"], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], target


def test_every_scenario_key_and_metric_is_documented():
    from sim.analysis.metrics import METRICS
    from sim.scenario import Scenario
    from sim.scenario.table import all_keys

    scenarios, metrics = (
        (ROOT / "docs" / f"{n}.md").read_text(encoding="utf-8") for n in ("scenarios", "metrics")
    )
    keys = [key for key in all_keys(Scenario) if key.count(".") == 1]
    assert [key for key in keys if f"`{key}`" not in scenarios] == []
    assert [name for name in METRICS if f"`{name}`" not in metrics] == []
