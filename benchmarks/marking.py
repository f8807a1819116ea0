"""How long `beanlab mark` takes for 60 submissions, and how long a notebook takes to run.

    python benchmarks/marking.py [--notebooks]

The submissions are the nine notebooks in turn, each for another student, with the solutions pasted in as
they are, so that their sweeps and searches run too. One answer hangs, and one file is damaged.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
SUBMISSIONS = 60

course = runpy.run_path(str(ROOT / "tests/course/submissions.py"))


def marking() -> None:
    solutions = course["read_solutions"]()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(SUBMISSIONS):
            answers = solutions | ({"2a": "while True: pass\nme.check('2a', [])"} if number == 2 else {})
            text = course["filled_in"](NOTEBOOKS[number % 9], f"s{number}", answers)
            Path(folder, f"{number:02}.ipynb").write_text(
                text[:100] if number == 59 else text, encoding="utf-8"
            )
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "sim", "mark", "."], cwd=folder, check=True)
        seconds = time.perf_counter() - start
    print(f"\n{SUBMISSIONS} submissions on {os.cpu_count()} cores: {seconds:.0f} s (target: at most 300 s)")


def running() -> None:
    import nbformat

    execute = runpy.run_path(str(ROOT / "tests/course/execute.py"))["execute"]
    print(f"{'notebook, with the start of its kernel':<42}{'seconds':>8}{'target':>8}")
    for path in NOTEBOOKS:
        start = time.perf_counter()
        execute(nbformat.read(path, 4))
        print(f"{path.name:<42}{time.perf_counter() - start:>8.1f}{30:>8}")


if __name__ == "__main__":
    running() if "--notebooks" in sys.argv else marking()
