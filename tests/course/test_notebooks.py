"""The notebooks run, what they say is so, and they read well as they are stored."""

import json
import re
import runpy
import tomllib
from pathlib import Path

import nbformat
import pytest

HERE = Path(__file__).parent
CLAIMS = tomllib.loads((HERE / "claims.toml").read_text(encoding="utf-8"))
OFTEN = "often: "
FOR_CLAIMS = """
from reference_impl import SERVERS

def mean(result, metric):
    return result.estimates[metric].mean

def row(sweep, *values):
    return next(row for _, row in sweep.iterrows() if tuple(row.iloc[: len(values)]) == values)
"""
each_lesson = pytest.mark.parametrize("lesson", range(9))


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_there_are_nine_and_nothing_else_is_handed_out(notebooks):
    assert [path.name[0] for path in notebooks] == list("012345678")
    assert {path for path in notebooks[0].parent.iterdir() if not path.name.startswith(".")} == {*notebooks}


@each_lesson
def test_it_is_stored_as_it_ran_from_top_to_bottom(lesson, notebooks):
    notebook = nbformat.read(notebooks[lesson], 4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert notebooks[lesson].stat().st_size < 400_000
    assert [it for it in outputs(notebook) if it.output_type == "error" or it.get("name") == "stderr"] == []
    shown = [it.get("text") or {**it.data, "image/png": ""} for it in outputs(notebook)]
    assert not re.findall(
        r"/(?:tmp|home|Users|work|root|var)/|site-packages|widget-view|: Right\.", json.dumps(shown)
    )
    assert not re.findall("inconclusive|cannot prove", json.dumps(shown), re.IGNORECASE)


@each_lesson
def test_its_prose_is_what_the_claims_check(lesson, notebooks):
    notebook = nbformat.read(notebooks[lesson], 4)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    shown = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs(notebook))
    for phrase, claim in CLAIMS[str(lesson)].items():
        assert phrase in prose
        if claim.startswith(OFTEN):
            assert re.search(claim.removeprefix(OFTEN), shown), phrase
    for link in re.findall(r"\]\(([\w-]+\.ipynb)\)", prose):
        assert notebooks[lesson].with_name(link) in notebooks


@pytest.mark.slow
@each_lesson
def test_it_runs_and_what_it_says_is_so(lesson, notebooks):
    notebook = nbformat.read(notebooks[lesson], 4)
    claims = {phrase: claim for phrase, claim in CLAIMS[str(lesson)].items() if not claim.startswith(OFTEN)}
    checks = [f"assert ({claim}), {phrase!r}" for phrase, claim in claims.items()]
    notebook.cells.append(nbformat.v4.new_code_cell("\n".join([FOR_CLAIMS, *checks])))
    runpy.run_path(str(HERE / "execute.py"))["execute"](notebook)
    assert [output.text for output in outputs(notebook) if output.get("name") == "stderr"] == []
