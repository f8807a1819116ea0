"""Sweeps and sizing from the command line: wall time and peak memory, start-up included.

Also what informed polling saves.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import sim

ROWS = 1_000_000
SCENARIO = """
job.service = { dist = "lognormal", mean = "28s", cv = 1 }
pool.size = 16
arrivals.log = { path = "jobs.csv", arrival = "created", service = "seconds", payload = "bytes" }
"""
SWEEP = "sweep polling-200 --vary pool.size=8..80:8 --vary polling.interval=0.5s..5s:0.5s --out sweep.csv"
SIZE = "size log.toml --require wait_p95<=30s"
CASES = [
    ("sweep, 100 configurations x 10", SWEEP, "20 s"),
    ("size, a million rows", SIZE, "10 s, 1000 MB"),
    ("  as a German spreadsheet", f"{SIZE} --set arrivals.log.path=export.csv", "10 s, 1000 MB"),
    ("  without durations", f"{SIZE} --set arrivals.log.service=", "10 s, 1000 MB"),
    ("  with queue and heap", f"{SIZE} --require rejected_share<=0.1% --queue --heap", ""),
    ("size, a tenth of the rows", f"{SIZE} --set arrivals.log.path=tenth.csv", ""),
]


def write_logs(folder: Path) -> None:
    """About a job a second, with a load that swings by a factor of six."""
    random = np.random.default_rng(1)
    gaps = random.exponential(1 + 0.7 * np.sin(np.arange(ROWS) / 14_000))
    log = pd.DataFrame(
        {
            "created": pd.Timestamp("2025-01-01") + pd.to_timedelta(np.rint(1000 * gaps.cumsum()), unit="ms"),
            "seconds": random.lognormal(3, 0.8, ROWS).round(3),
            "bytes": random.integers(100_000, 4_000_000, ROWS),
        }
    )
    log.to_csv(folder / "jobs.csv", index=False)
    log[: ROWS // 10].to_csv(folder / "tenth.csv", index=False)
    log.to_csv(folder / "export.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S")
    (folder / "log.toml").write_text(SCENARIO, encoding="utf-8")


def run(command: str, folder: Path) -> tuple[float, float, float, str]:
    """Wall and CPU seconds, the most resident megabytes of all its processes together, and the answer."""
    arguments = [sys.executable, "-m", "sim", *command.split(), "--json"]
    with tempfile.TemporaryFile() as output:
        began, peak, cpu = time.perf_counter(), 0, {}
        process = psutil.Popen(arguments, cwd=folder, stdout=output)
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            except psutil.Error:
                continue  # one has just ended
            time.sleep(0.05)
        seconds = time.perf_counter() - began
        output.seek(0)
        answer = json.load(output)
    found = (
        f"{len(answer['rows'])} rows" if "rows" in answer else f"pool {answer['recommended']['pool.size']}"
    )
    return seconds, sum(cpu.values()), peak / 1e6, found


def polling() -> None:
    scenario = sim.Scenario.load("polling-200")
    fixed, informed = (
        sim.simulate(scenario.replace({"polling.strategy": name})).metrics["mean"]
        for name in ("fixed", "informed")
    )
    saved, lag = 1 - informed["polls_per_s"] / fixed["polls_per_s"], informed["notice_lag_mean"]
    print(f"\nInformed polling: {saved:.1%} fewer polls (target 95%), notice lag {lag:.2f} s (target 2 s)")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        write_logs(folder := Path(name))
        run("size bursty-day --require wait_p95<=30s", folder)  # so that nothing is left to compile
        print(f"{'':32} {'time':>8} {'CPU':>8} {'memory':>8}  {'answer':10} target")
        for label, command, target in CASES:
            seconds, cpu, megabytes, answer = run(command, folder)
            print(
                f"{label:32} {seconds:6.1f} s {cpu:6.1f} s {megabytes:5.0f} MB  {answer:10} {target}",
                flush=True,
            )


if __name__ == "__main__":
    main()
    polling()
