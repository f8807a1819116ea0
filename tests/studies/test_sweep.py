"""Sweeps: their values, their table, and what happens when something goes wrong."""

import json
import math
import os
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sim
from sim.analysis.formulas import erlang_b
from sim.errors import InputError
from sim.studies.sweep import local
from sim.studies.sweep.values import values_of

SMALL = sim.Scenario.load("overflow", {"duration": "10min"})
POOLS = {"pool.size": [8, 10, 12, 14]}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("8, 16,32,16", [8, 16, 32]),
        ("[8,16]", [8, 16]),
        ("1..4", [1, 2, 3, 4]),
        ("8..30:8", [8, 16, 24]),
        ("8:24:8", [8, 16, 24]),
        ("1..20:x3", [1, 3, 9]),
        ("0.1..0.3:0.1", [0.1, 0.2, 0.3]),
        ("1..3s", ["1s", "2s", "3s"]),
        ("1 MB .. 4 MB step x2", ["1MB", "2MB", "4MB"]),
        ("500ms..1s:250ms", ["0.5s", "0.75s", "1s"]),
        ("10/min..30/min:10/min", ["10/min", "20/min", "30/min"]),
        ("0,5s;1,5s", ["0,5s", "1,5s"]),
        ("0..2,10,unbounded", [0, 1, 2, 10, "unbounded"]),
        ('{dist="gamma", mean=1, cv=2},1s', [{"dist": "gamma", "mean": 1, "cv": 2}, "1s"]),
    ],
)
def test_lists_and_ranges(text, values):
    assert values_of("key", text) == values


@given(st.integers(0, 99), st.integers(1, 20), st.integers(1, 30))
def test_a_range_of_decimals_reaches_its_end_exactly(start, step, count):
    text = f"{start / 100}..{(start + count * step) / 100}:{step / 100}"
    assert values_of("key", text) == [(start + k * step) / 100 for k in range(count + 1)]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "what to vary"),
        ({"pool.size": []}, "no values"),
        ({"pool.size": "8-16"}, "not a range"),
        ({"pool.size": "16..8"}, "smaller value first"),
        ({"pool.size": "1..8:0"}, "step that rises"),
        ({"arrivals.scale": "0.1..0.9"}, "smaller step"),
        ({"job.service.mean": "100,200,500ms"}, "only some values have a unit"),
        ({"job.service.mean": "1s..2MB:1s"}, "mixes units"),
        ({"pool.size": range(10**12)}, "limit is 100,000"),
        ({"pool.size": "1..1000", "seed": "1..1000"}, "1,000,000 configurations"),
        ({"pool.size": [1], "Pool.Size": [2]}, "twice"),
        ({"pool.sise": [1, 2]}, "Did you mean pool.size"),
    ],
)
def test_bad_values_are_refused(vary, message):
    with pytest.raises(InputError, match=message):
        sim.sweep(SMALL, vary)


def test_each_row_is_what_simulate_gives_on_the_same_jobs():
    table = sim.sweep(SMALL, {"pool.size": np.array([8, 12]), "job.payload": ["1MB", 2e6]}, replications=3)
    assert table.iloc[:, :2].to_numpy().tolist() == [[8, 1e6], [8, 2e6], [12, 1e6], [12, 2e6]]
    assert table["submitted"].nunique() == 1
    alone = sim.simulate(SMALL.replace({"pool.size": 12, "job.payload": "1MB"}), 3).metrics
    for end, column in (("", "mean"), ("_low", "low"), ("_high", "high")):
        np.testing.assert_array_equal(table.loc[2, alone.index + end].astype(float), alone[column])


def test_a_sweep_of_a_pool_without_a_queue_follows_erlang_b():
    table = sim.sweep(sim.Scenario.load("overflow", {"pool.queue": 0}), {"pool.size": "4..12:4"})
    exact = [erlang_b(1, 10, pool)["rejected_share"] for pool in (4, 8, 12)]
    assert table["rejected_share"].tolist() == pytest.approx(exact, abs=0.015)


def test_bad_and_overloaded_cells_keep_their_rows(capsys):
    table = sim.sweep(SMALL, {"pool.size": [0, 5, 20], "pool.queue": "unbounded"}, 2)
    assert table["pool.queue"].tolist() == [math.inf] * 3
    assert "pool.size cannot be 0" in table["error"][0]
    assert table["error"][1:].isna().all()
    assert table["steady"][1:].tolist() == [False, True]
    assert table["wait_mean"].isna().tolist() == [True, True, False]
    summary = repr(table.summary("wait_mean"))
    assert "no steady state" in summary and "At 0, no limit: pool.size cannot be 0" in summary
    assert "1 of 3 configurations failed" in capsys.readouterr().err


def test_a_fault_in_the_users_own_code_costs_one_cell():
    table = sim.sweep(SMALL, {"polling.strategy": [lambda status: 1 / 0, "push"]}, 2)
    assert table["error"][0].startswith("ZeroDivisionError")
    assert table["completed"][1] > 0


def test_any_number_of_workers_gives_the_same_table_even_if_one_dies():
    def fatal(status):
        os._exit(1)

    vary = {"polling.strategy": ["push", fatal, "fixed", "backoff"]}
    parallel = sim.sweep(SMALL, vary, 2, workers=2)
    assert "process died" in parallel["error"][1]
    serial = sim.sweep(SMALL, {"polling.strategy": ["push", "fixed", "backoff"]}, 2, workers=1)
    pd.testing.assert_frame_equal(parallel.drop(index=1).reset_index(drop=True), serial, check_exact=True)


@pytest.fixture
def cells(monkeypatch):
    """Lists the pools that are simulated, and presses Ctrl-C at the pool `stop_at`."""
    run_cell = local.run_cell

    class Cells(list):
        stop_at = None

    def watched(scenario, *rest):
        if scenario.pool.size == seen.stop_at:
            seen.stop_at = None
            seen.clear()
            raise KeyboardInterrupt
        seen.append(scenario.pool.size)
        return run_cell(scenario, *rest)

    seen = Cells()
    monkeypatch.setattr(local, "run_cell", watched)
    monkeypatch.setattr(local, "monotonic", lambda: 0.0)  # so that a busy machine moves no cell elsewhere
    monkeypatch.setattr("sim.studies.sweep.journal._in_memory", {})
    return seen


def test_cells_that_prove_slow_move_the_rest_to_other_processes(cells, monkeypatch):
    def elsewhere(left, workers):
        moved.extend(cell.scenario.pool.size for cell in left.values())
        yield from ((number, {"error": "moved"}) for number in left)

    moved = []
    monkeypatch.setattr(local, "monotonic", lambda: 10.0 * len(cells))
    monkeypatch.setattr(local, "_surviving_deaths", elsewhere)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    sim.sweep(SMALL, POOLS, 2)
    assert (cells, moved) == ([8, 10], [12, 14])


def test_python_values_are_taken_and_given_readable_labels():
    class Scaled(sim.Distribution):
        K: float

        def sample(self, random, count):
            return np.full(count, self.K)

    vary = {
        "job.service": [Scaled(K=1)],
        "job.service.K": [1, 2],
        "polling.strategy": [lambda status: 1, "push"],
        "pool.grow_first": [True],
        "memory.heap": [None],
        "duration": [pd.Timedelta("10s")],
    }
    with pytest.raises(InputError, match=r"Cannot set job\.service\.J"):
        SMALL.replace({"job.service": Scaled(K=1), "job.service.J": 1})
    table = sim.sweep(SMALL, vary, np.int64(2))
    assert table.iloc[0, :5].tolist() == ["Scaled(K=1.0)", 1, "lambda 1", "true", "not set"]
    assert table["response_mean"].tolist() == pytest.approx([1, 1, 2, 2])
    assert len(sim.sweep(SMALL, POOLS, np.int64(2))) == 4


def test_results_of_a_long_series_with_one_other_value_are_never_taken(cells):
    def scenario(middle):
        values = pd.Series([1] * 50 + [middle] + [1] * 50)
        return SMALL.replace({"job.service": {"dist": "empirical", "values": values}})

    interrupt(cells, scenario(1), None)
    sim.sweep(scenario(2), POOLS, 2)
    assert cells == [8, 10, 12, 14]


def interrupt(cells, scenario, out):
    cells.stop_at = 12
    with pytest.raises(KeyboardInterrupt):
        sim.sweep(scenario, POOLS, 2, out=out)


@pytest.mark.parametrize("name", ["out.csv", None])
def test_an_interrupted_sweep_resumes(cells, tmp_path, name):
    out = name and tmp_path / name
    whole = sim.sweep(SMALL, POOLS, 2)
    interrupt(cells, SMALL, out)
    pd.testing.assert_frame_equal(sim.sweep(SMALL, POOLS, 2, out=out), whole, check_exact=True)
    assert cells == [12, 14]
    assert os.listdir(tmp_path) == [name] * bool(name)


def test_a_line_that_was_cut_off_is_run_again(cells, tmp_path):
    interrupt(cells, SMALL, tmp_path / "out.csv")
    journal = tmp_path / "out.csv.partial"
    journal.write_bytes(journal.read_bytes()[:-20])
    sim.sweep(SMALL, POOLS, 2, out=tmp_path / "out.csv")
    assert cells == [10, 12, 14]


@pytest.mark.parametrize(("changes", "replications"), [({"seed": 2}, 2), ({"job.payload": 1}, 2), ({}, 3)])
def test_results_of_another_scenario_are_never_taken(cells, tmp_path, changes, replications):
    interrupt(cells, SMALL, tmp_path / "out.csv")
    sim.sweep(SMALL.replace(changes), POOLS, replications, out=tmp_path / "out.csv")
    assert cells == [8, 10, 12, 14]


def test_nor_those_of_a_log_that_has_changed(cells, tmp_path):
    log = tmp_path / "jobs.csv"
    log.write_text("t\n1\n2\n", encoding="utf-8")
    scenario = SMALL.replace({"arrivals": {"log": {"path": log, "arrival": "t"}}})
    with pytest.raises(InputError, match="would replace"):
        sim.sweep(scenario, POOLS, out=log)
    interrupt(cells, scenario, tmp_path / "out.csv")
    log.write_text("t\n1\n2\n3\n", encoding="utf-8")
    assert sim.sweep(scenario, POOLS, 2, out=tmp_path / "out.csv")["submitted"].tolist() == [3] * 4


def test_nor_those_of_a_function_that_may_have_been_edited(cells):
    scenario = SMALL.replace({"polling.strategy": lambda status: 60})
    interrupt(cells, scenario, None)
    sim.sweep(scenario, POOLS, 2)
    assert cells == [8, 10, 12, 14]


@pytest.mark.parametrize(("name", "read"), [("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)])
def test_the_command_writes_the_table(beanlab, name, read):
    vary = ["--vary", "pool.queue=0,unbounded", "--vary", "job.service.mean=500ms,2s"]
    done = beanlab("sweep", "overflow", "--set", "duration=5min", *vary, "--out", name, "--plot", "lines.png")
    assert (done.status, done.err) == (0, "")
    assert "no limit" in done.out
    table = read(name)
    assert table.iloc[:, :2].to_numpy().tolist() == [[0, 0.5], [0, 2], [math.inf, 0.5], [math.inf, 2]]
    assert (table["response_mean"] > table["response_mean_low"]).all()
    assert sorted(os.listdir()) == ["lines.png", name]


def test_the_command_reports_a_failed_cell_in_json_and_in_its_status(beanlab):
    done = beanlab("sweep", "bursty-day", "--vary", "pool.size=many,4", "--json")
    failed, good = json.loads(done.out)["rows"]
    assert done.status == 3
    assert (failed["submitted"], good["submitted"], good["error"]) == (None, 2468, None)


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(beanlab):
    done = beanlab("sweep", "bursty-day", "--vary", "title==1+1,'[/bold]'", "--out", "out.csv")
    assert "[/bold]" in done.out
    assert pd.read_csv("out.csv")["title"].tolist() == ["'=1+1", "[/bold]"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--vary", "pool.size"], "KEY=VALUES"),
        (["--vary", "pool.size=8", "--out", "out.xlsx"], ".csv or .parquet"),
        (["--vary", "pool.size=8", "--out", "missing/out.csv"], "no folder"),
        (["--vary", "pool.size=8", "--metric", "wait95"], "Did you mean wait_p95"),
        (["--vary", "pool.size=8", "--heat-map", "map.png"], "two keys"),
        (["--vary", "pool.size=8", "--workers", "0"], "workers cannot be 0"),
        (["--vary", "pool.size=8", "--replications", "0"], "replications cannot be 0"),
    ],
)
def test_bad_options(beanlab, options, message):
    done = beanlab("sweep", "overflow", *options)
    assert done.status == 2
    assert message in done.err


def test_the_figures_show_the_tables_numbers():
    table = sim.sweep(SMALL, {"pool.size": [12, 8, 10], "pool.queue": [5, 20]}, 3)
    shares = 100 * table.pivot(index="pool.queue", columns="pool.size", values="rejected_share").to_numpy()
    panel = table.lines("rejected_share").axes[0]
    np.testing.assert_allclose([line.get_ydata() for line in panel.lines], shares)
    assert len(panel.collections) == 2  # the bands
    np.testing.assert_allclose(table.heat_map("rejected_share").axes[0].images[0].get_array(), shares)
    with pytest.raises(InputError, match="two varied keys"):
        table[table["pool.size"] == 8].heat_map()


def test_the_polling_figure_has_a_line_for_each_strategy():
    table = sim.sweep(SMALL, {"polling.strategy": "fixed,informed", "polling.interval": "1s,4s"}, 2)
    lines = {bars.get_label(): bars.lines[0].get_xydata() for bars in table.polling().axes[0].containers}
    np.testing.assert_allclose(lines["informed"], table.loc[2:, ["polls_per_job", "notice_lag_mean"]])
    assert list(lines) == ["fixed", "informed"]


def test_strategies_of_one_name_get_a_label_and_a_line_each():
    def gap(seconds, status):
        return seconds

    def every(seconds):
        def poll(status):
            return seconds

        return poll

    class Steady:
        def __call__(self, status):
            return 4

    strategies = [every(1), every(2), partial(gap, 3), Steady(), Steady(), "fixed"]
    table = sim.sweep(SMALL.replace({"duration": "1min"}), {"polling.strategy": strategies}, 1, workers=1)
    assert table["polling.strategy"].tolist() == ["poll 1", "poll 2", "gap", "Steady 4", "Steady 5", "fixed"]
    assert len(table.polling().axes[0].containers) == 6


def test_long_values_do_not_overlap_on_an_axis():
    services = [{"dist": "lognormal", "mean": "5s", "cv": cv} for cv in (0.5, 1, 1.5, 2)]
    table = sim.sweep(SMALL, {"job.service": services, "pool.size": [8, 10]}, 1)
    for figure in (table.lines("throughput", x="job.service"), table.heat_map("throughput")):
        figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
        assert len(boxes) == 4 and all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_the_margin_is_explained_only_where_there_is_one():
    assert "After ±" in str(sim.sweep(SMALL, POOLS, 2).summary(margins=True))
    assert "±" not in str(sim.sweep("bursty-day", POOLS).summary(margins=True))
