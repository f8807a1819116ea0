"""The race explorer beside frontrun, both searching exhaustively, and the time that each puzzle takes.

    python benchmarks/races.py

Times are CPU time of all threads, the best of five. frontrun comes with the `bench` extra, and runs in a
process of its own under its launcher. It is timed twice: with its defaults but for the exhaustive search,
and "lean", without its I/O detection and its replays of a failure. beanlab has its defaults in both.
"""

import json
import math
import shutil
import statistics
import subprocess
import sys
import sysconfig
import threading
import time
from functools import partial


class Counter:
    def __init__(self):
        self.value = 0
        self.lock = threading.Lock()


class Table:
    def __init__(self):
        self.forks = [threading.Lock() for _ in range(4)]


def add(counter):
    seen = counter.value
    counter.value = seen + 1


def add_under_lock(counter):
    with counter.lock:
        seen = counter.value
        counter.value = seen + 1


def philosopher(seat):
    def eat(table):
        with table.forks[seat], table.forks[(seat + 1) % 4]:
            pass

    return eat


# Name: shared state, a function for each thread, and what must hold at the end.
WORKLOADS = {
    "lost update, 3 threads": (Counter, [add] * 3, lambda counter: counter.value == 3),
    "locked counter, 5 threads": (Counter, [add_under_lock] * 5, lambda counter: counter.value == 5),
    "4 philosophers": (Table, [philosopher(seat) for seat in range(4)], lambda table: True),
}


def with_beanlab(setup, workers, holds):
    from sim.races import explore, together

    def program():
        state = setup()
        together(*[partial(worker, state) for worker in workers])
        assert holds(state)

    report = explore(program, stop_at_first=False)
    return report.schedules, report.verdict == "safe"


def with_frontrun(setup, workers, holds, **options):
    import frontrun

    result = frontrun.explore(setup, workers, holds, preemption_bound=None, stop_on_first=False, **options)
    return result.num_explored, bool(result.property_holds)


def timed(action):
    start = time.process_time()
    result = action()
    return time.process_time() - start, result


def measure(tool):
    return {
        name: min(timed(partial(tool, *workload)) for _ in range(5)) for name, workload in WORKLOADS.items()
    }


def compare():
    launcher = shutil.which("frontrun", path=sysconfig.get_path("scripts")) or shutil.which("frontrun")
    if launcher is None:
        sys.exit('frontrun is not installed. Run: pip install "beanlab[bench]"')
    command = [launcher, sys.executable, __file__, "frontrun"]
    peers = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
    ours = measure(with_beanlab)
    for peer, theirs in peers.items():
        print(
            f"{peer:28}{'beanlab':>10}{'schedules':>11}{'frontrun':>11}{'runs':>7}{'ratio':>8}  same verdict"
        )
        ratios = []
        for name, (seconds, (schedules, safe)) in ours.items():
            their_seconds, (runs, their_safe) = theirs[name]
            ratios.append(their_seconds / seconds)
            times = f"{seconds:>8.3f} s{schedules:>11}{their_seconds:>9.3f} s{runs:>7}"
            print(f"{name:28}{times}{ratios[-1]:>7.1f}x  {'yes' if safe == their_safe else 'NO'}")
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean {mean:.1f}x (target 5x), least {min(ratios):.1f}x (target 2x)\n")


def time_puzzles():
    """The first call also rewrites whatever source no earlier puzzle has needed."""
    from sim.races import PUZZLES, explore

    print(f"{'Puzzle':22}{'failure':>9}{'first call':>12}{'proof':>9}{'first call':>12}{'schedules':>11}")
    slowest = [-math.inf] * 2
    for name, puzzle in PUZZLES.items():
        line = f"{name:22}"
        for side, (program, verdict) in enumerate([(puzzle.broken, "fails"), (puzzle.repaired, "safe")]):
            runs = [timed(partial(explore, program)) for _ in range(3)]
            assert all(report.verdict == verdict for _, report in runs), name
            best = min(seconds for seconds, _ in runs)
            slowest[side] = max(slowest[side], best)
            line += f"{best:>7.3f} s{runs[0][0]:>10.3f} s"
        print(f"{line}{runs[0][1].schedules:>11}")
    print(
        f"Slowest failure {slowest[0]:.2f} s (target 0.2 s), slowest proof {slowest[1]:.2f} s (target 2 s)\n"
    )


def time_virtual_clock():
    from sim.races import run_in_virtual_time, together

    def client():
        for _ in range(100):
            time.sleep(1)

    seconds, _ = timed(lambda: run_in_virtual_time(lambda: together(*[client] * 200)))
    print(f"Virtual clock, 200 threads: {20_000 / seconds:,.0f} wake-ups a second")


if __name__ == "__main__":
    if sys.argv[1:] == ["frontrun"]:
        lean = partial(with_frontrun, detect_io=False, reproduce_on_failure=0)
        print(json.dumps({"frontrun, defaults": measure(with_frontrun), "frontrun, lean": measure(lean)}))
    else:
        compare()
        time_puzzles()
        time_virtual_clock()
