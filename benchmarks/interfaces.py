"""Each feature through Python, a notebook and the command, at a usual size and at ten times that.

The inputs are of a kind that nothing was tuned to. Python and the notebook are timed warm, the report
included; the command from its start.

Run: python benchmarks/interfaces.py   (needs the `notebooks` extra)
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jupyter_client.manager import start_new_kernel

SCENARIO = """
duration = "{minutes}min"
clients = {{ count = 45, think = {{ dist = "uniform", low = "20s", high = "90s" }} }}
job = {{ service = {{ dist = "pareto", mean = "9s", shape = 2.7 }}, payload = "300kB" }}
pool = {{ size = 7, queue = 12 }}
polling = {{ strategy = "backoff", interval = "700ms" }}
requests = {{ threads = 2, cost = "11ms" }}
"""
# 24 schedules; ten times the size is ten times the work in each.
PROGRAM = """
import threading

def program():
    lock, ledger = threading.Lock(), []

    def teller():
        total = sum(amount for amount in range({amounts}))
        with lock:
            ledger.append(total)

    tellers = [threading.Thread(target=teller) for _ in range(4)]
    for thread in tellers:
        thread.start()
    for thread in tellers:
        thread.join()
    assert len(ledger) == 4
"""
SET_UP = "import runpy, sim, sim.classroom, sim.races"
FEATURES = {
    "run": ("sim.simulate('{s}')", "run {s}"),
    "run, with its figure": ("sim.simulate('{s}').plot()._repr_png_()[:9]", "run {s} --plot run.png"),
    "run, on SimPy": ("sim.simulate('{s}', engine='simpy')", "run {s} --engine simpy"),
    "compare": ("sim.compare('{s}')", "compare {s}"),
    "sweep of 12": ("sim.sweep('{s}', {{'pool.size': '4..15'}})", "sweep {s} --vary pool.size=4..15"),
    "size": ("sim.size('{s}', 'wait_p95<=2s')", "size {s} --require wait_p95<=2s"),
    "verify": ("sim.verify('{s}')", "verify {s}"),
    "race": ("sim.races.explore(runpy.run_path('{p}')['program'])", "race {p}:program"),
}


def seconds(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def main():
    for factor in (1, 10):
        Path(f"s{factor}.toml").write_text(SCENARIO.format(minutes=20 * factor), encoding="utf-8")
        Path(f"p{factor}.py").write_text(PROGRAM.format(amounts=100 * factor), encoding="utf-8")
    kernel, client = start_new_kernel(stderr=subprocess.DEVNULL)
    names = {}

    def in_python(code):
        str(eval(code, names))

    def in_notebook(code):
        assert client.execute_interactive(code, output_hook=lambda _: None)["content"]["status"] == "ok", code

    def as_command(line):
        subprocess.run([sys.executable, "-m", "sim", *line.split()], stdout=subprocess.DEVNULL, check=True)

    try:
        exec(SET_UP, names)
        in_notebook(SET_UP)
        print(f"{'seconds, usual / ten times':28}{'Python':>14}{'notebook':>14}{'command':>14}")
        for name, (code, line) in FEATURES.items():
            cells = []
            for run, text in ((in_python, code), (in_notebook, code), (as_command, line)):
                sizes = [text.format(s=f"s{factor}.toml", p=f"p{factor}.py") for factor in (1, 10)]
                if run is not as_command:
                    run(sizes[0])
                cells.append(" / ".join(f"{seconds(run, size):.2f}" for size in sizes))
            print(f"{name:28}" + "".join(f"{cell:>14}" for cell in cells), flush=True)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, contextlib.chdir(folder):
        main()
