"""What the user sees, and what a user can add."""

import json

import numpy as np
import pandas as pd
import pytest
import simpy
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg

import sim
from reference_impl.records import JobRecord
from sim.analysis.spans import Spans
from sim.model import Model, Pool
from sim.plots.overview import levels


def test_run_reports_draws_and_writes_the_job_table(beanlab, tmp_path):
    run = beanlab("run", "polling-200", "--plot", "a.png", "--timeline", "t.svg", "--jobs", "jobs.csv")
    assert run.status == 0 and "The pool is the limit" in run.out and "199 requests a second" in run.out
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG") and (tmp_path / "t.svg").exists()
    jobs = pd.read_csv(tmp_path / "jobs.csv")
    assert list(jobs)[:12] == list(JobRecord.__slots__) and set(jobs.outcome) == {"completed"}


def test_json_is_strict_and_in_seconds_and_bytes(beanlab):
    report = json.loads(beanlab("run", "polling-200", "--json", "--replications", 1).out)
    assert report["metrics"]["memory_peak"] == {"mean": 400e6, "low": None, "high": None}


def test_a_file_that_cannot_be_written_is_refused_before_the_work(beanlab):
    run = beanlab("run", "polling-200", "--plot", "nowhere/a.png")
    assert (run.status, run.out) == (2, "") and "no folder nowhere" in run.err


@pytest.mark.parametrize(
    ("name", "change", "says"),
    [
        (
            "polling-200",
            {"polling.interval": "100ms", "duration": "5min"},
            "The request threads are the limit",
        ),
        ("pool-size", {"pool.size": 30}, "The pool keeps up"),
        ("pool-size", {"pool.server": "glassfish"}, "never grows to its max_size of 32"),
        ("overflow", {}, "of the jobs are rejected"),
        ("overflow", {"pool.overflow": "caller-runs"}, "run by their callers"),
        ("burst-and-crash", {}, "a run has 1 crash, and loses"),
        ("bursty-day", {"pool.size": 1}, "only because it ends"),
        ("filling-heap", {}, "The heap of 384 MB fills up"),
        ("pool-size", {"arrivals.rate": "1/week", "duration": "1s"}, "No job was submitted"),
    ],
)
def test_the_report_says_what_limits_the_system(name, change, says):
    result = sim.simulate(sim.Scenario.load(name, change), 2)
    assert says in " ".join(result.findings)
    assert result.plot().get_suptitle() and result.timeline().get_suptitle()


def test_the_job_table_never_replaces_the_log(beanlab, tmp_path):
    (log := tmp_path / "jobs.csv").write_text("t\n1\n2\n", encoding="utf-8")
    load = 'arrivals={log={path="jobs.csv",arrival="t"}}'
    run = beanlab("run", "overflow", "--set", load, "--jobs", "jobs.csv")
    assert run.status == 2 and log.read_text(encoding="utf-8") == "t\n1\n2\n"


def test_a_narrow_terminal_cuts_no_figure(beanlab, monkeypatch):
    def figures(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        vary = ["--vary", "pool.size=8,12", "--vary", "pool.queue=0,unbounded"]
        out = beanlab("sweep", "overflow", *vary, "--metric", "wait_mean,wait_p95,memory_peak,throughput").out
        return [line.split() for line in out.splitlines() if line.split()[:1] in (["8"], ["12"])]

    assert len(figures(200)) == 4 and figures(40) == figures(200)


def test_a_crash_after_the_last_job_is_no_part_of_the_run():
    result = sim.simulate(sim.Scenario.load("overflow", {"duration": "1min", "crashes.at": "9h"}), 1)
    assert not result.crashes and "crash" not in " ".join(result.findings)


def test_no_finding_quotes_a_figure_that_does_not_exist():
    nothing_ends = {"memory.heap": "3MB", "cpu.cores": 1, "retry.times": 2, "duration": "2min"}
    result = sim.simulate(sim.Scenario.load("polling-200", nothing_ends), 1)
    assert result.estimates["completed"].mean == 0 and " - " not in " ".join(result.findings)


def test_a_machine_out_of_memory_gives_no_traceback(beanlab, monkeypatch):
    monkeypatch.setattr("sim.simulation.simulate", lambda *_: np.empty(2**58))
    run = beanlab("run", "overflow")
    assert run.status == 2 and "too little memory" in run.err


def test_a_run_without_chance_claims_no_replications():
    assert "One run of 24 h" in str(sim.simulate("bursty-day"))


def test_compare_tells_a_design_that_survives_a_crash_from_one_that_has_none():
    scenario = sim.Scenario.load("polling-200", {"memory.heap": "512MB", "polling": None, "duration": "2min"})
    assert sim.compare(scenario, 1).findings[0].startswith("The heap fills up and crashes with rogue.")


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"arrivals.rate": "10/s", "retry.times": 1000}, "jobs and retries, and the limit is 20,000,000"),
        ({"arrivals.rate": 2778}, "about 20,001,600 jobs"),
    ],
)
def test_work_past_the_limit_is_refused_at_once(change, says):
    with pytest.raises(sim.InputError, match=says):
        sim.simulate(sim.Scenario.load("overflow", change))


def test_what_is_no_distribution_or_no_scenario_is_told_the_way():
    with pytest.raises(sim.InputError, match=r"subclass of sim\.Distribution"):
        sim.Scenario.load("overflow", {"job.service": lambda: 1.0})
    with pytest.raises(sim.InputError, match="from_dict"):
        sim.simulate({"pool.size": 1})


def test_a_title_stays_text():
    result = sim.simulate(sim.Scenario.load("overflow", {"title": "<script>[/bold] $x$"}), 1)
    assert "<script>[/bold] $x$" in str(result) and "<script>" not in result._repr_html_()


def test_compare_puts_the_same_jobs_through_three_designs(beanlab, tmp_path):
    comparison = sim.compare("burst-and-crash", 2)
    table = comparison.table
    assert table.loc["submitted"].nunique() == 1
    assert table.loc["lost", "rogue"] > table.loc["lost", "async"] > table.loc["lost", "queue"] == 0
    assert table.loc["threads_peak", "rogue"] > 400 and table.loc["repeated", "queue"] > 0
    run = beanlab("compare", "burst-and-crash", "--replications", 2, "--json", "--plot", "c.png")
    assert json.loads(run.out)["designs"]["async"]["metrics"]["lost"]["mean"] == table.loc["lost", "async"]
    assert (tmp_path / "c.png").exists() and "jobs lost" in str(comparison)


def test_a_pool_of_ones_own_runs_in_an_environment_of_ones_own():
    class ShortestFirst(Pool):
        def next_job(self):
            return min(self.queue.values(), key=lambda job: job.service)

    scenario = sim.Scenario.load("pool-size", {"duration": "1h"})
    model = Model(env := simpy.Environment(), scenario, design=ShortestFirst)
    env.run()
    own = sim.simulate(scenario, 1, design=ShortestFirst)
    assert sim.observe(model).jobs.equals(own.jobs) and own.formula is None
    assert own.estimates["wait_mean"].mean < 0.7 * sim.simulate(scenario, 1).estimates["wait_mean"].mean


def test_a_polling_strategy_of_ones_own(timeline):
    seen = []

    def patient(status):
        seen.append(status)
        return 3

    result = timeline([(0, 2), (0, 5)], {"pool.size": 1, "polling.strategy": patient})
    assert result.jobs.noticed.tolist() == [3, 9]
    assert seen == [(0, 0, None, 0), (0, 0, 0, 0), (1, 3, None, 1), (2, 6, None, 4)]
    with pytest.raises(sim.InputError, match="above zero"):
        timeline([(0, 2)], {"pool.size": 1, "polling.strategy": lambda status: 0})


def test_a_distribution_that_gives_negative_times_is_refused():
    class Normal(sim.Distribution):
        def sample(self, random, count):
            return random.normal(1, 1, count)

    with pytest.raises(sim.InputError, match=r"Normal\.sample"):
        sim.simulate(sim.Scenario.load("pool-size", {"job.service": Normal()}))


def test_a_containers_records_give_the_same_metrics():
    records = [
        JobRecord(0, 0, 50.0, 50.0, 53.0, outcome="completed", worker=0, payload=5),
        JobRecord(1, 0, 51.0, 53.0, 54.0, outcome="failed", worker=0, payload=7),
        JobRecord(2, 0, 52.0),
    ]
    result = sim.observe(records, workers=1)
    assert result.metrics.loc[["wait_mean", "utilization", "memory_peak"], "mean"].tolist() == [1, 1, 12]
    assert "Observed" in str(result) and result.plot().axes and result.timeline().axes


def test_percentiles_are_numpys():
    result = sim.simulate(sim.Scenario.load("overflow", {"warmup": 0}), 1)
    expected = np.nanquantile(result.jobs.started - result.jobs.submitted, [0.5, 0.95, 0.99])
    assert result.metrics.loc[["wait_p50", "wait_p95", "wait_p99"], "mean"].tolist() == pytest.approx(
        expected
    )


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5), st.integers(1, 3)), min_size=1), st.booleans()
)
def test_spans_agree_with_counting_second_by_second(rows, equal_weights):
    starts, lengths, weights = np.array(rows, dtype=float).T
    weights = np.full(len(rows), 2.0) if equal_weights else weights
    spans, seconds = Spans.of(starts, starts + lengths, weights), np.arange(16.0)
    level = np.array([weights[(starts <= t) & (t < starts + lengths)].sum() for t in seconds])
    touching = max(weights[(starts <= t) & (t <= starts + lengths)].sum() for t in seconds)
    assert (spans.peak(), spans.peak(touching=True)) == (level.max(), touching)
    assert spans.at(seconds).tolist() == level.tolist() and spans.area(2, 7) == level[2:7].sum()
    assert spans.areas(0, 4, 4).tolist() == level.reshape(4, 4).sum(1).tolist()


def test_a_thinned_curve_keeps_its_peak_and_its_quiet_stretches():
    starts = np.linspace(0, 1, 5000)
    times, (heights,) = levels([Spans.of(starts, starts + 1)], end=10_000)
    assert heights.max() == 4999 and heights[np.searchsorted(times, 5000) - 1] == 0


def test_the_memory_of_running_jobs_is_not_painted_as_waiting():
    one_wait = {"arrivals.rate": "5/min", "arrivals.bursts": [{"at": 0, "jobs": 11}], "pool.size": 10}
    jobs = {"duration": "7h", "job.service": "5s", "job.payload": "1MB"}
    figure = sim.simulate(sim.Scenario.from_dict(one_wait | jobs), 1).plot()
    (canvas := FigureCanvasAgg(figure)).draw()
    left, bottom, right, top = figure.axes[2].bbox.extents.astype(int)
    pixels = np.asarray(canvas.buffer_rgba(), int)[::-1][bottom:top, left:right]
    redder = pixels[..., 0] - pixels[..., 2]
    orange, blue = np.count_nonzero(redder > 80), np.count_nonzero(redder < -80)
    assert orange < blue / 50
