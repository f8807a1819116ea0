"""Sizing, against queueing formulas and against trying every candidate."""

import html
import json
import math
import re
import shlex
import tomllib
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.analysis.formulas import erlang_b, erlang_c, mmck
from sim.errors import InputError
from sim.studies.size.requirements import Requirement, Verdict
from sim.studies.size.search import first, valley

POISSON = sim.Scenario.from_dict(
    {
        "duration": "4h",
        "arrivals.rate": "1/s",
        "job": {"service": {"dist": "exponential", "mean": "5s"}, "payload": "2MB"},
        "pool.size": 1,
    }
)
DAY = sim.Scenario.load("bursty-day")


def metric(scenario, changes, name):
    return sim.simulate(scenario.replace(changes), 1).estimates[name].mean


@given(st.integers(0, 40), st.integers(0, 40), st.integers(-5, 90), st.integers(-5, 90), st.integers(1, 9))
def test_first_finds_the_boundary_from_any_guess(low, width, boundary, guess, step):
    def holds(number):
        assert low <= number < low + width
        return number >= boundary

    assert first(holds, guess, low, low + width - 1, step) == min(max(boundary, low), low + width)


@given(st.integers(1, 500), st.integers(1, 500), st.integers(1, 50))
def test_valley_finds_a_floor_that_is_one_wide(floor, guess, step):
    def height(number):
        return math.inf if number < floor else number - floor

    looks = list(valley(height, lambda number: False, guess, step, 500))
    assert floor in looks
    assert len(looks) < 40


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("wait_p95<=30s", ("wait_p95", "<=", 30)),
        (" Wait P95 ≤ 1.5 MIN ", ("wait_p95", "<=", 90)),
        ("rejected_share<0.1%", ("rejected_share", "<", 0.001)),
        ("'memory_peak<=512MiB'", ("memory_peak", "<=", 2**29)),
        ("throughput>=30/min", ("throughput", ">=", 0.5)),
        ("lost=0", ("lost", "<=", 0)),
    ],
)
def test_requirements_as_people_type_them(text, parts):
    requirement = Requirement.parse(text)
    assert (requirement.metric, requirement.comparison, requirement.limit) == parts


def test_the_bounds_are_wrong_as_often_as_stated():
    random = np.random.default_rng(1)
    mean, peak = Requirement.parse("wait_mean<=100"), Requirement.parse("memory_peak<=1GB")
    runs = random.normal(100, 10, (2000, 11))
    assert np.mean([mean.check(run[:10], 0.05).verdict == Verdict.MEETS for run in runs]) == pytest.approx(
        0.05, abs=0.015
    )
    assert 0.02 < np.mean([run[10] > peak.check(run[:10], 0.05).bound for run in runs]) < 0.06


@pytest.mark.parametrize(("name", "limit"), [("wait_p95", 3), ("wait_mean", 0.05), ("waited_share", 0.4)])
def test_the_pool_is_that_of_erlang_c(name, limit):
    exact = next(pool for pool in count(6) if erlang_c(1, 5, pool)[name] <= limit)
    sizing = sim.size(POISSON, f"{name}<={limit}")
    assert sizing.recommended == {"pool.size": exact}
    assert [(trial.pool, trial.verdict) for trial in sizing.others] == [(exact - 1, Verdict.FAILS)]


@pytest.mark.parametrize(
    ("rate", "service", "limit"), [(1 / 60, 1200, 300), (1 / 60, 1200, 1200), (0.1, 120, 120)]
)
def test_an_hour_of_long_jobs_does_not_flatter_a_small_pool(rate, service, limit):
    scenario = POISSON.replace({"duration": "1h", "arrivals.rate": rate, "job.service.mean": service})
    pools = count(round(rate * service) + 1)
    exact = next(pool for pool in pools if erlang_c(rate, service, pool)["wait_p95"] <= limit)
    sizing = sim.size(scenario, f"wait_p95<={limit}")
    assert sizing.recommended == {"pool.size": exact} and "made longer" in " ".join(sizing.notes)
    assert sim.size(scenario.replace({"warmup": 0}), f"wait_p95<={limit}").recommended["pool.size"] < exact


def test_a_limit_on_a_total_keeps_the_duration():
    scenario = POISSON.replace({"duration": "1min", "pool.queue": 0})
    assert sim.size(scenario, "rejected<=5").result.scenario.duration == 60


def test_no_heap_is_given_for_results_that_nobody_claims():
    scenario = POISSON.replace({"polling.strategy": "none", "job.result": "1MB"})
    assert "grows without end" in sim.simulate(scenario, 1).notes[0]
    with pytest.raises(InputError, match="result_expiry"):
        sim.size(scenario, "wait_p95<=1s", heap=True)


def test_the_pool_and_its_headroom_are_those_of_erlang_b():
    sizing = sim.size(POISSON.replace({"pool.queue": 0}), "rejected_share<=1.2%")
    pool = next(pool for pool in count(1) if erlang_b(1, 5, pool)["rejected_share"] <= 0.012)
    bearable = next(
        more for more in count() if erlang_b(1.01 + more / 100, 5, pool)["rejected_share"] > 0.012
    )
    assert sizing.recommended == {"pool.size": pool}
    assert bearable - 4 <= 100 * sizing.headroom.share <= bearable


def test_queue_and_heap_are_those_of_the_bounded_queue_formula():
    sizing = sim.size(POISSON, ["rejected_share<=2%", "wait_mean<=0.8s"], queue=True, heap=True)
    for pool in count(6):
        places = next(k for k in count() if mmck(1, 5, pool, k)["rejected_share"] <= 0.02)
        if mmck(1, 5, pool, places)["wait_mean"] <= 0.8:
            break
    assert sizing.recommended == {
        "pool.size": pool,
        "pool.queue": places,
        "memory.heap": (pool + places) * 2e6,
    }
    assert len(sizing.others) == 3
    assert not any(trial.meets for trial in sizing.others)


@settings(max_examples=12)
@given(st.sampled_from(["wait_p95", "wait_mean", "response_p95", "queue_peak"]), st.integers(130, 900))
def test_on_a_log_it_equals_trying_every_pool_and_load(name, limit):
    sizing = sim.size(DAY, f"{name}<={limit}")
    pool = next(pool for pool in count(1) if metric(DAY, {"pool.size": pool}, name) <= limit)
    assert sizing.recommended == {"pool.size": pool}
    borne, beyond = (
        metric(DAY, {"pool.size": pool, "arrivals.scale": round(1 + sizing.headroom.share + more, 2)}, name)
        for more in (0, 0.01)
    )
    assert borne <= limit < beyond


def test_the_recommended_heap_holds_and_the_next_smaller_one_crashes():
    answer = sim.size(DAY, "wait_p95<=1min", heap=True).recommended
    assert metric(DAY, answer, "crashes") == 0
    assert metric(DAY, answer | {"memory.heap": answer["memory.heap"] - 1e6}, "crashes") > 0


def test_a_pool_is_not_helped_by_crashes_that_empty_its_queue():
    tight = DAY.replace({"memory.heap": "70MB"})
    assert metric(tight, {"pool.size": 4}, "wait_p95") < 600
    assert metric(tight, sim.size(tight, "wait_p95<=10min").recommended, "crashes") == 0


def test_the_heap_is_no_second_requirement_beside_one_that_is_as_strict():
    tight = DAY.replace({"memory.heap": "70MB"})
    assert [len(sim.size(tight, f"memory_peak<={size}MB").best.checks) for size in (70, 71)] == [1, 2]


def test_an_overloaded_pool_is_no_answer_though_it_rejects_nothing():
    sizing = sim.size(POISSON.replace({"duration": "10min"}), "rejected_share<=0.1%")
    assert sizing.recommended == {"pool.size": 6}
    assert "overloaded" in sizing.findings[1]


def test_nor_is_one_whose_long_queue_hides_the_overload_until_the_run_ends():
    """Four workers can do 80% of the load, and three only 60%."""
    sizing = sim.size(POISSON, "rejected_share<=30%", queue=True)
    assert sizing.recommended["pool.size"] == 4
    assert sizing.recommended["pool.queue"] <= 3
    assert sim.size(POISSON.replace({"pool.queue": 10**6}), "wait_p95<=5h").recommended["pool.size"] >= 5


def test_no_heap_is_given_for_a_backlog_that_is_still_growing():
    with pytest.raises(InputError, match="still growing"):
        sim.size(POISSON.replace({"arrivals.rate": 1.999, "duration": "20min"}), "lost<=0", 100, heap=True)


def test_only_the_requirement_that_is_out_of_reach_is_blamed():
    findings = sim.size(DAY, ["wait_p95<=30s", "memory_peak<=1MB"]).findings
    assert [finding.split(":")[0] for finding in findings[1:]] == ["memory_peak<=1MB is out of reach"]


def test_a_narrow_range_of_good_pools_is_found():
    """A hundred jobs of 1 s at once: 7 listeners start the last after 14 s, and each holds 1 MB."""
    burst = {"arrivals.bursts": {"at": 0, "jobs": 100}, "job": {"service": 1, "payload": "1MB"}}
    scenario = sim.Scenario.from_dict(burst | {"design": "queue", "queue.listeners": 9, "pool.size": 1})
    sizing = sim.size(scenario, ["wait_p99<=14.5s", "memory_peak<=7MB"])
    assert sizing.recommended == {"pool.size": 7, "queue.listeners": 7}


def test_closed_load_has_its_headroom_in_clients():
    """Twelve clients in rounds of 10 s on c workers: a job takes at most ceil(12 / c) rounds."""
    scenario = sim.Scenario.from_dict({"clients.count": 12, "job.service": 10, "pool.server": "glassfish"})
    sizing = sim.size(scenario, "response_p95<=50s")
    assert sizing.recommended == {"pool.size": 3, "pool.max_size": 3}
    assert sizing.headroom.changes == {"clients.count": 15}


def test_it_warns_when_rejections_or_the_end_of_the_load_do_the_work():
    assert "of the jobs are rejected" in sim.size(DAY.replace({"pool.queue": 0}), "wait_p95<=1s").findings[-1]
    assert "only because it ends" in sim.size(DAY, "wait_p95<=9d").findings[-1]


@pytest.mark.parametrize(
    ("scenario", "require", "reason"),
    [
        (DAY, ["response_p95<=10s"], "out of reach.*jobs themselves"),
        (DAY, ["wait_p95<=1s", "utilization>=50%"], "not all at once"),
        (POISSON.replace({"cpu.cores": 4}), ["wait_p95<=1h"], "Whatever the pool.*5 cores busy"),
    ],
)
def test_it_says_why_nothing_will_do(scenario, require, reason):
    sizing = sim.size(scenario, require)
    assert (sizing.verdict, sizing.recommended) == ("unreachable", None)
    assert re.search(reason, " ".join(sizing.findings))


def test_too_few_jobs_prove_nothing_about_a_rare_event(beanlab):
    done = beanlab(
        "size", "overflow", "--set", "duration=1min", "--require", "rejected_share<=0.001%", "--json"
    )
    assert (done.status, json.loads(done.out)["verdict"]) == (3, "inconclusive")


def test_the_command_and_its_statuses(beanlab):
    done = beanlab("size", "bursty-day", "--require", "wait_p95<=30s", "--json")
    answer = json.loads(done.out)
    assert (done.status, answer["recommended"]) == (0, {"pool.size": 13})
    assert answer["next_smaller"][0]["checks"][0]["mean"] == metric(DAY, {"pool.size": 12}, "wait_p95")
    assert beanlab("size", "bursty-day", "--require", "response_mean<=1s").status == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--require", "wait_p95"], "needs its quotes"),
        (["--require", "wait_95<=1s"], "Did you mean wait_p95"),
        (["--require", "wait_p95<=1MB"], "is not a time"),
        (["--require", "wait_p95=1s"], "Write <= or >="),
        (["--require", "request_utilization<=50%"], "gives no value"),
        (["--require", "wait_p95<=1s", "--queue"], "limit on rejections"),
        (["--require", "wait_p95<=1s", "--heap", "--set", "job.payload=0"], "no heap to size"),
        (["--require", "wait_p95<=1s", "--confidence", "100%"], "confidence cannot be"),
        (["--require", "wait_p95<=1s", "--replications", "1"], "no confidence"),
        (["--require", "wait_p95<=1s", "--set", "design=rogue"], "no pool to size"),
        (["--require", "wait_p95<=1s", "--set", "duration=9000d"], "the limit is"),
    ],
)
def test_bad_questions(beanlab, options, message):
    done = beanlab("size", "overflow", "--set", "duration=10min", *options)
    assert done.status == 2
    assert message in done.err


def blocks(page):
    return [html.unescape(block) for block in re.findall("<pre>(.*?)</pre>", page, re.DOTALL)]


def test_the_report_stands_alone_and_its_command_repeats_it(beanlab):
    options = [
        "--set",
        "title=<script>$x</script>",
        "--require",
        "wait_p95<=30s",
        "--heap",
        "--confidence",
        "0.9",
    ]
    done = beanlab("size", "bursty-day", *options, "--report", "report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert re.findall(r'(?:src|href)="(\w*)', page) == ["data", "data"]
    assert "a pool of 13" in page and "Replayed 2,468" in page
    assert beanlab(*shlex.split(blocks(page)[1])[1:]).out == done.out


def test_a_report_from_python_holds_the_whole_scenario(tmp_path):
    scenario = POISSON.replace(
        {"cpu": {"cores": None}, "title": 'a "b"\\', "arrivals.bursts": [{"at": 5, "jobs": 2}]}
    )
    sim.size(scenario, "wait_p95<=1s").write_html(tmp_path / "report.html")
    assumptions, _ = blocks((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert tomllib.loads(assumptions) == scenario.to_dict()


def test_a_report_on_code_of_your_own_is_repeated_by_a_call(tmp_path):
    class Even(sim.Distribution):
        def sample(self, random, count):
            return random.uniform(1, 9, count)

    scenario = POISSON.replace({"job.service": Even()})
    sizing = sim.size(scenario, "wait_p95<=1s", 4, confidence=0.9)
    sizing.write_html(tmp_path / "report.html")
    _, call = blocks((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert eval(call, {"sim": sim, "scenario": scenario}).findings == sizing.findings


def test_the_figure_names_the_queue_that_it_holds_fixed():
    sizing = sim.size(DAY, ["wait_p95<=30s", "rejected_share<=1%"], queue=True)
    assert sizing.plot().axes[-1].get_xlabel().endswith(f"a queue of {sizing.recommended['pool.queue']}")


def test_the_figure_crosses_out_the_pools_that_miss():
    panel = sim.size(DAY, "wait_p95<=30s").plot().axes[0]
    crosses = next(line for line in panel.lines if line.get_label() == "not met")
    assert crosses.get_xdata().tolist() == [10, 11, 12]


@pytest.mark.slow
def test_a_pool_that_just_misses_is_seldom_recommended():
    limit = 0.995 * erlang_c(1, 5, 7)["wait_mean"]
    sizings = (
        sim.size(POISSON.replace({"seed": seed, "duration": "1h"}), f"wait_mean<={limit}")
        for seed in range(100)
    )
    pools = [sizing.recommended["pool.size"] for sizing in sizings]
    assert set(pools) <= {7, 8}
    assert pools.count(7) <= 10
