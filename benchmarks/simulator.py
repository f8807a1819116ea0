"""The simulator beside cimba and textbook SimPy; its start-up time; its memory.

Run: python benchmarks/simulator.py   (needs the `bench` extra)
"""

import subprocess
import sys
import time

import psutil
import simulator_peers as peers

import sim

OPEN = {
    "duration": peers.OPEN_JOBS / peers.RATE,
    "arrivals.rate": peers.RATE,
    "job.service": {"dist": "exponential", "mean": 1},
    "pool.size": peers.OPEN_POOL,
}
POLLING = {
    "clients": {"count": peers.CLIENTS, "think": {"dist": "exponential", "mean": peers.THINK}},
    "job": {"service": {"dist": "lognormal", "mean": peers.SERVICE, "cv": 1}, "payload": "2MB"},
    "polling.interval": peers.INTERVAL,
    "requests": {"threads": peers.THREADS, "cost": peers.COST},
}


def ours(keys, engine="auto"):
    scenario = sim.Scenario.from_dict(keys)

    def run():
        means = sim.simulate(scenario, 1, engine, progress=False).metrics["mean"]
        return means["submitted"], means["wait_mean"]

    return run


def race(name, own, peer_name, peer, target, rounds=5):
    """Warm, in turns, the least CPU time of each."""
    times, answers = {own: [], peer: []}, {}
    for _ in range(rounds + 1):
        for run, taken in times.items():
            start = time.process_time()
            answers[run] = run()
            taken.append(time.process_time() - start)
    own_time, peer_time = (min(taken[1:]) for taken in times.values())
    check = " / ".join(f"{jobs:,.0f} jobs, wait {wait:.2f} s" for jobs, wait in answers.values())
    ratio = f"{peer_time / own_time:5.1f}x (target {target}x)"
    print(f"{name:19} {own_time:6.3f} s   {peer_name:8} {peer_time:6.3f} s   {ratio:20} {check}")


def command(*arguments):
    """Seconds on the wall, and the most resident memory seen."""
    start, most = time.perf_counter(), 0
    child = psutil.Popen([sys.executable, "-m", "sim", *arguments], stdout=subprocess.DEVNULL)
    while child.poll() is None:
        most = max(most, child.memory_info().rss)
        time.sleep(0.005)
    assert child.returncode == 0
    return time.perf_counter() - start, most


def main():
    for pool, target in ((16, 10), (64, 5)):
        cimba = peers.in_cimba(peers.cimba_polling_model(pool))
        race(f"polling-{pool}", ours(POLLING | {"pool.size": pool}), "cimba", cimba, target)
    race("open", ours(OPEN), "cimba", peers.in_cimba(peers.CimbaOpen()), 3)
    simpy = ours(POLLING | {"pool.size": 16}, "simpy")
    race("polling-16, SimPy", simpy, "textbook", lambda: peers.textbook_polling(16), 3, rounds=2)

    print()
    once = ("--replications", "1")
    commands = {
        "--help (target 0.5 s)": ["--help"],
        "run polling-200 (target 3 s)": ["run", "polling-200"],
        "compare burst-and-crash (target 5 s)": ["compare", "burst-and-crash"],
        "100 times the polls": [
            "run",
            "polling-200",
            *once,
            "--set",
            "polling.interval=10ms",
            "--set",
            "requests.cost=1us",
        ],
        "10 million jobs (target 2 GB)": ["run", "pool-size", *once, "--set", f"duration={1e7 / 1.4}"],
    }
    for name, arguments in commands.items():
        seconds, memory = min(command(*arguments) for _ in range(2))
        print(f"{name:38} {seconds:6.2f} s {memory / 1e6:7,.0f} MB")


if __name__ == "__main__":
    main()
