"""The package as a whole: its imports run one way, and it works installed outside the checkout."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# A module may import from its own layer and from those before it.
LAYERS = [
    "reference_impl",
    "sim.errors sim.progress sim.report sim.spreadsheet sim.userfiles",
    "sim.scenario",
    "sim.model",
    "sim.analysis",
    "sim.plots",
    "sim.result sim.simulation sim.races",
    "sim.studies",
    "sim.classroom",
    "sim.cli",
]


def layer(module):
    found = (
        n for n, names in enumerate(LAYERS) for name in names.split() if f"{module}.".startswith(f"{name}.")
    )
    return next(found, None)


def test_imports_run_one_way():
    upward = []
    for path in [*ROOT.glob("sim/**/*.py"), *ROOT.glob("reference_impl/**/*.py")]:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        tree = ast.parse(path.read_bytes())
        tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and None not in (ends := (layer(module), layer(node.module))):
                upward += [f"{module} imports {node.module}"] * (ends[0] < ends[1])
    assert upward == []


def test_help_imports_nothing_heavy():
    code = "import sys, sim.cli; sim.cli.build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "numba", "pandas", "matplotlib", "pydantic"}.isdisjoint(loaded.split())


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_installed_outside_the_checkout(source, tmp_path, unavailable):
    def pip(*arguments):
        subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "-q", "--no-deps"], check=True)

    if source == "wheel":
        pip("wheel", ROOT, "--wheel-dir", tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif shutil.which("git") and (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        unavailable("This is not a git checkout.")
    pip("install", package, "--target", tmp_path / "site")

    def python(*arguments):
        settings = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=settings, stdout=subprocess.PIPE, check=True).stdout

    assert b"site" in python("-c", "import sim; print(sim.__file__)")
    report = json.loads(python("-m", "sim", "run", "polling-200", "--json"))
    assert report["metrics"]["requests_per_s"]["mean"] == pytest.approx(200, rel=0.01)
    python("-m", "sim", "lessons", "course")
    assert len(list((tmp_path / "course").glob("*.ipynb"))) == 9


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports a closed pipe in another way")
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_reader_that_leaves_early_costs_no_file(form, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "sim", "run", "overflow", "--jobs", "jobs.csv", *form]
    with open(writer, "wb") as pipe:
        done = subprocess.run(command, cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr, (tmp_path / "jobs.csv").exists()) == (0, b"", True)


def test_ctrl_c_inside_generated_code_gives_status_130_too(tmp_path):
    patch = "import sim.cli.options as o; o.check_output = lambda *_: exec('raise KeyboardInterrupt')"
    start = "import runpy; runpy.run_module('sim', run_name='__main__')"
    (tmp_path / "pressed.py").write_text(f"{patch}\n{start}", encoding="utf-8")
    done = subprocess.run([sys.executable, "-m", "pressed", "run", "overflow"], cwd=tmp_path)
    assert done.returncode == 130
