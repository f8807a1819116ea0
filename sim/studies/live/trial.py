"""One live run: start the server, let the clients loose, and bring what both saw into the scenario's time."""

import asyncio
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np

from reference_impl.records import JobRecord
from sim.model.run import LAST_BIN, Run, Tariff, Traffic
from sim.progress import progress_bar
from sim.scenario.distributions import Floats
from sim.simulation import observe
from sim.studies.live.clients import Clients
from sim.studies.live.plan import NoTrialError, Plan, as_it_stands, submits_can_wait


@dataclass(frozen=True)
class Pace:
    """How late the machine was, in the scenario's seconds. None of it depends on the pool."""

    request: float  # a client's waking and its request together, on average
    job: float  # a job's end, on average
    stall: float  # the longest standstill of either process, which the averages may miss
    share: float  # the largest of the three, each against the time that it lengthens


@dataclass(frozen=True)
class Trial:
    run: Run  # as it stood at the end
    memory_times: Floats
    memory: Floats  # the payload bytes that were alive from each of those times on
    resident_growth: float  # of the server's process, by the operating system's count, in real bytes
    pace: Pace


def run_trial(plan: Plan, progress: bool = False) -> Trial:
    command = [sys.executable, "-m", "sim.studies.live.host"]
    home = Path(__file__).parents[3]  # so that no file of the user's stands in for a module
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=home,
        start_new_session=True,  # this and, on Windows, the flag keep Ctrl-C from the server: we stop it
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    ) as host:
        assert host.stdin is not None and host.stdout is not None
        try:
            host.stdin.write(json.dumps(_settings(plan)).encode() + b"\n")
            host.stdin.flush()
            if not (url := host.stdout.readline().decode().strip()):
                raise NoTrialError("The server did not start.")
            _drive(clients := Clients(plan, url), progress)
        except (OSError, aiohttp.ClientError) as error:
            raise NoTrialError(f"This machine could not carry the run: {error}. Lower the load.") from None
        finally:
            measured, _ = host.communicate()
    if not measured:
        raise NoTrialError("The server died during the run.")
    return _in_scenario_time(plan, clients, json.loads(measured))


def _settings(plan: Plan) -> dict[str, Any]:
    scenario, tariff = plan.scenario, Tariff.of(plan.scenario)
    pool = asdict(scenario.pool.settings)
    for name in ("keep_alive", "block_timeout"):
        pool[name] = pool[name] and pool[name] / plan.speed
    return {
        "pool": pool,
        "spill_delay": scenario.pool.spill_delay / plan.speed,
        "threads": tariff.threads,
        "cost": tariff.poll_cost / plan.speed,
        "gets_are_free": scenario.polling.strategy == "push",
        "submits_can_wait": submits_can_wait(scenario),
    }


def _drive(clients: Clients, progress: bool) -> None:
    """On a thread of their own, since a notebook's main thread already has an event loop."""
    stop, plan = threading.Event(), clients.plan
    with ThreadPoolExecutor(1) as thread, progress_bar(plan.scenario.name, plan.end, progress) as report:
        try:
            running = thread.submit(lambda: asyncio.run(clients.run(stop)))
            while not wait([running], 0.25).done:
                report(max(0.0, clients.now))
            running.result()
        finally:
            stop.set()


def _in_scenario_time(plan: Plan, clients: Clients, measured: dict[str, Any]) -> Trial:
    scenario, offset = plan.scenario, measured["zero"] - clients.zero_on_the_wall

    def converted(times: Any) -> Floats:
        moments: Floats = np.maximum(0.0, (np.asarray(times) + offset) * plan.speed)
        return moments

    records = [JobRecord(*row) for row in measured["jobs"]]
    for record in records:
        for name in ("submitted", "started", "finished", "noticed"):
            setattr(record, name, float(converted(getattr(record, name))))
        record.payload *= plan.shrink
        if record.outcome != "rejected":
            record.polls, record.noticed = clients.polls[record.job], clients.noticed.get(record.job, np.nan)
        record.outcome = record.outcome or "lost"  # not yet over, as `as_it_stands` will put it

    tariff = Tariff.of(scenario)
    edges = np.arange(LAST_BIN + 2) * tariff.bin_width
    polls, submits = (
        np.histogram(converted(measured[name]), edges)[0].astype(float) for name in ("polls", "submits")
    )
    never = np.empty((2, 0))
    traffic = Traffic(tariff, polls, submits, np.zeros_like(polls), never, never)
    run = replace(observe(records, scenario.workers).run, traffic=traffic)

    times, changes = np.reshape(measured["memory"], (-1, 2)).T
    times = converted(times)
    in_time = times <= plan.end
    memory = np.cumsum(changes[in_time]) * plan.shrink
    pace = _pace(plan, clients, measured)
    return Trial(as_it_stands(run, plan.end), times[in_time], memory, measured["resident_growth"], pace)


def _pace(plan: Plan, clients: Clients, measured: dict[str, Any]) -> Pace:
    def mean(values: list[float]) -> float:
        return max(0.0, sum(values) / max(1, len(values)))

    request = mean(clients.late_wakes) + mean(clients.late_answers)
    job, service = mean(measured["overruns"]) * plan.speed, plan.scenario.mean_service or plan.end
    # A late poll counts against the gap between two polls; a late submit or end, against a job's length.
    shortest = min(service, mean(clients.poll_gaps) or service)
    stall = max(clients.longest_stall, measured["longest_stall"] * plan.speed)
    return Pace(request, job, stall, max(request / shortest, job / service, stall / plan.end))
