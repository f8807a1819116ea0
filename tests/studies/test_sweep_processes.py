"""Sweeps with real processes: a Dask scheduler and workers on loopback, and Ctrl-C."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import pytest

import sim
from sim.errors import InputError
from sim.studies.sweep.journal import Journal

pytestmark = pytest.mark.slow


def wait_until(condition):
    while not condition():
        time.sleep(0.05)  # the suite's timeout ends a wait in vain


@pytest.fixture
def cluster(tmp_path, unavailable):
    """A scheduler, and a function that starts a worker process for it."""
    try:
        from distributed import LocalCluster
    except ImportError:
        unavailable("Dask is not installed")

    def start_worker():
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        count = len(local.scheduler.workers)
        worker = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        stack.callback(worker.kill)
        wait_until(lambda: len(local.scheduler.workers) > count)
        return worker

    with ExitStack() as stack:
        local = stack.enter_context(
            LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        )
        local.start_worker = start_worker
        yield local


def after_the_first_cell(monkeypatch, action):
    add = Journal.add

    def add_and_act(journal, *entry):
        monkeypatch.setattr(Journal, "add", add)
        add(journal, *entry)
        action()

    monkeypatch.setattr(Journal, "add", add_and_act)


def test_a_worker_killed_in_mid_sweep_changes_nothing(cluster, monkeypatch, tmp_path):
    """The log is gone too by then, as it would be on another machine."""
    log = tmp_path / "jobs.csv"
    log.write_bytes(sim.Scenario.load("bursty-day").arrivals.log.path.read_bytes())
    changes = {"arrivals.log.path": log, "arrivals.log.service": None, "job.patience": "5min"}
    scenario = sim.Scenario.load("bursty-day", changes | {"job.service": {"dist": "exponential", "mean": 45}})
    vary = {"pool.size": "1..24"}
    expected = sim.sweep(scenario, vary, 4, workers=1)
    victim, _ = cluster.start_worker(), cluster.start_worker()
    unfinished = []

    def kill():
        unfinished.extend(len(worker.processing) for worker in cluster.scheduler.workers.values())
        victim.kill()
        log.unlink()

    after_the_first_cell(monkeypatch, kill)
    table = sim.sweep(scenario, vary, 4, scheduler=cluster.scheduler_address)
    assert len(unfinished) == 2 and all(unfinished)
    assert len(cluster.scheduler.workers) == 1
    pd.testing.assert_frame_equal(table, expected, check_exact=True)


def test_a_cluster_that_loses_all_workers_ends_the_command_which_then_resumes(cluster, beanlab, monkeypatch):
    command = ["sweep", "polling-200", "--vary", "pool.size=1..20", "--out", "out.csv"]
    command += ["--scheduler", cluster.scheduler_address]
    monkeypatch.setattr("sim.studies.sweep.cluster.PATIENCE", 3.0)
    after_the_first_cell(monkeypatch, cluster.start_worker().kill)
    stopped = beanlab(*command)
    assert stopped.status == 2
    assert "has no workers" in stopped.err
    cluster.start_worker()
    resumed = beanlab(*command)
    assert resumed.status == 0
    assert "Resuming" in resumed.err
    assert pd.read_csv("out.csv")["completed"].notna().sum() == 20


def test_a_worker_with_another_release_is_refused(cluster, monkeypatch):
    cluster.start_worker()
    monkeypatch.setattr("sim.studies.sweep.cluster.release", lambda: "99.0")
    with cluster.get_client() as client, pytest.raises(InputError, match=r"Install beanlab 99\.0"):
        sim.sweep("overflow", {"pool.size": [8]}, scheduler=client)


def test_an_address_without_a_scheduler(beanlab, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("sim.studies.sweep.cluster.PATIENCE", 1.0)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = beanlab("sweep", "overflow", "--vary", "pool.size=8", "--scheduler", address)
    assert done.status == 2
    assert f"No Dask scheduler answers at {address}" in done.err


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal to a process group")
def test_ctrl_c_ends_a_parallel_sweep_without_a_traceback(tmp_path):
    command = [sys.executable, "-m", "sim", "sweep", "polling-200", "--vary", "pool.size=1..2000"]
    command += ["--out", "out.csv", "--workers", "2"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True) as process:
        wait_until((tmp_path / "out.csv.partial").exists)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.stderr.read().decode()  # which ends only when the workers have ended too
    assert process.returncode == 130
    assert errors.strip() == "The sweep was interrupted. The same command resumes it."
