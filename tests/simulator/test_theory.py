"""The formulas against published values, and the simulator against the formulas."""

import numpy as np
import pytest
from scipy import stats

import sim
from sim.analysis import formulas
from sim.analysis.intervals import interval
from sim.model.draws import Draws


def exponential(mean):
    return {"dist": "exponential", "mean": mean}


def open_load(rate, service, workers, **more):
    keys = {"arrivals.rate": rate, "job.service": service, "pool.size": workers, "duration": 20_000 / rate}
    return keys | {key.replace("__", "."): value for key, value in more.items()}


def machines(workers):
    load = {"clients.count": 6, "clients.think": exponential(20), "duration": 80_000}
    return load | {"job.service": exponential(2), "pool.size": workers}


# As printed, with Lq, Wq and W under our names. L is throughput times response time.
OCTAVE_QUEUEING = [
    (open_load(9, exponential(1 / 5), 2), {"queue_mean": "7.674", "response_mean": "1.053"}),
    (open_load(9, exponential(1 / 5), 4), {"queue_mean": "0.105", "response_mean": "0.212"}),
    (open_load(40, exponential(1 / 30), 3, pool__queue=4), {"response_mean": "0.036517"}),
    (open_load(50, exponential(1 / 10), 4, pool__queue=2), {"rejected_share": "0.293543"}),
]
TAHA = [  # Operations Research, 10th edition, chapter 18
    *(
        (open_load(17.5, exponential(1 / 10), workers), {"L": printed})
        for workers, printed in enumerate(["7.467", "2.217", "1.842", "1.769", "1.754"], start=2)
    ),
    (
        open_load(4, 1 / 6, 1),
        {"L": "1.333", "queue_mean": "0.667", "response_mean": "0.333", "wait_mean": "0.167"},
    ),
]
ANDERSON = [  # Anderson et al., chapter 11
    (open_load(12, exponential(1 / 6), 3, pool__queue=0), {"rejected_share": "0.2105"}),
    (open_load(12, 1 / 6, 4, pool__queue=0), {"rejected_share": "0.0952", "L": "1.8095"}),
    (
        open_load(0.35, {"dist": "gamma", "mean": 2, "cv": 0.6}, 1),
        {"queue_mean": "1.1107", "L": "1.8107", "wait_mean": "3.1733", "response_mean": "5.1733"},
    ),
    (machines(1), {"queue_mean": "0.3297", "L": "0.8451", "wait_mean": "1.279", "utilization": "0.5155"}),
    (machines(2), {"wait_mean": "0.0834"}),
]
PYWORKFORCE = [
    (
        open_load(10 / 3, exponential(3), 14, job__patience=exponential(5), duration=1200),
        {"waited_share": "0.14526", "cancelled_share": "0.013984", "utilization": "0.704297"},
    )
]


@pytest.mark.parametrize(("keys", "printed"), OCTAVE_QUEUEING + TAHA + ANDERSON + PYWORKFORCE)
def test_the_formula_gives_the_published_value_and_the_simulator_gives_the_formula(keys, printed):
    result = sim.simulate(sim.Scenario.from_dict(keys), 10)
    exact = result.formula.values
    derived = exact | {"L": exact["throughput"] * exact.get("response_mean", 0)}
    for name, text in printed.items():
        last_digit = 10.0 ** -len(text.partition(".")[2])  # some sources cut off where others round
        assert derived[name] == pytest.approx(float(text), abs=last_digit)
    for name, value in exact.items():
        _, low, high = interval(result.samples[name], confidence=0.9999)
        assert low - 1e-9 <= value <= high + 1e-9, name


def test_formulas_hold_for_large_pools():
    assert formulas.erlang_b(1000, 1, 1000)["rejected_share"] == pytest.approx(
        stats.poisson.pmf(1000, 1000) / stats.poisson.cdf(1000, 1000)
    )


@pytest.mark.parametrize(
    "change", [{"job.service.dist": "constant"}, {"cpu.cores": 2}, {"crashes.at": 5}, {"design": "rogue"}]
)
def test_no_formula_is_shown_where_none_is_exact(change):
    assert formulas.formula_for(sim.Scenario.load("pool-size", change)) is None


@pytest.mark.parametrize("name", ["polling-200", "pool-size", "overflow"])
def test_littles_law(name):
    mean = sim.simulate(name, 4).metrics["mean"]
    assert mean["queue_mean"] == pytest.approx(mean["throughput"] * mean["wait_mean"], rel=0.02)


def test_processor_sharing_does_not_depend_on_the_service_distribution():
    keys = open_load(
        0.5, {"dist": "gamma", "mean": 1, "cv": 0.5}, 1, cpu__cores=1, design="rogue", duration=4000
    )
    _, low, high = interval(sim.simulate(sim.Scenario.from_dict(keys)).samples["response_mean"], 0.999)
    assert low < 1 / (1 - 0.5) < high < 2.3


@pytest.mark.parametrize("runs", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_95_percent_intervals_cover_the_truth_about_95_times_in_100(runs):
    scenario = sim.Scenario.from_dict(open_load(3.2, exponential(1), 4, duration=2000))
    exact = formulas.erlang_c(3.2, 1, 4)
    results = [sim.simulate(scenario.replace({"seed": seed}), 5).estimates for seed in range(runs)]
    for name in ("wait_mean", "wait_p95", "utilization"):
        covered = sum(each[name].low <= exact[name] <= each[name].high for each in results)
        assert stats.binomtest(covered, runs, 0.95).pvalue > 0.001, (name, covered)


def test_the_warmup_covers_a_long_transient():
    """From empty, a queue of 1,500 places takes a quarter of the run to fill."""
    result = sim.simulate(sim.Scenario.from_dict(open_load(2, 1, 1, pool__queue=1500, duration=6000)), 2)
    assert result.warmup > 1300 and result.estimates["wait_mean"].mean == pytest.approx(1500, rel=0.01)
    assert sim.simulate("filling-heap", 1).warmup == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pool.size": 14}, "14 workers"),
        ({"pool.size": 8, "pool.queue": 5, "pool.overflow": "spill"}, "workers"),
        ({"design": "rogue", "cpu.cores": 4}, "cores"),
        ({"design": "queue", "job.failure_rate": "20%"}, "workers"),
        ({"requests": {"threads": 4, "cost": "1.5s"}, "polling.strategy": "blocking"}, "request threads"),
        ({"pool": {"server": "tomee"}, "requests": {"threads": 8, "cost": "1ms"}}, "workers"),
    ],
)
def test_an_overloaded_system_is_given_no_mean(change, cause):
    result = sim.simulate(sim.Scenario.load("pool-size", change | {"duration": "5min"}), 2)
    assert cause in result.overload and "no steady state" in result.findings[0]
    assert result.metrics.loc[["wait_mean", "wait_p95", "queue_mean"]].isna().all(axis=None)


@pytest.mark.parametrize(
    "change",
    [
        {"requests": {"threads": 4, "cost": "5ms"}, "polling.strategy": "blocking"},
        {"pool": {"server": "tomee"}, "requests": {"threads": 200, "cost": "1ms"}},
    ],
)
def test_held_request_threads_are_no_overload_where_the_waits_level_off(change):
    scenario = sim.Scenario.load("pool-size", change)
    short, long = (sim.simulate(scenario.replace({"duration": time}), 1) for time in ("20min", "1h"))
    assert long.steady
    assert long.estimates["wait_mean"].mean == pytest.approx(short.estimates["wait_mean"].mean, rel=0.15)


def test_without_a_duration_long_jobs_get_a_run_long_enough_for_them():
    keys = {"arrivals.rate": "1/min", "job.service": exponential(1200), "pool.size": 26}
    result = sim.simulate(sim.Scenario.from_dict(keys), 40)
    _, low, high = result.estimates["utilization"]
    assert result.scenario.duration == 17 * 3600 and low < 20 / 26 < high and result.notes == []
    assert "too short to settle" in sim.simulate(result.scenario.replace({"duration": "1h"}), 1).notes[0]
    assert sim.Scenario.from_dict(keys | {"warmup": 0}).duration == 3600


def test_the_warm_up_leaves_some_jobs_to_measure():
    keys = {"duration": "1h", "clients.count": 4, "job.service": "2h", "pool.size": 2}
    assert sim.simulate(sim.Scenario.from_dict(keys)).estimates["wait_mean"].mean == 3600
    assert "no wait was measured" in sim.simulate(sim.Scenario.from_dict(keys | {"warmup": 1})).findings[0]


def test_a_run_too_short_to_settle_says_so():
    result = sim.simulate(sim.Scenario.from_dict(open_load(99.9, exponential(1), 100, duration=200)), 100)
    assert result.steady and "still rising" in result.notes[0]
    assert sim.simulate("pool-size").notes == []


@pytest.mark.parametrize(
    ("written", "reference"),
    [
        (exponential(3), stats.expon(scale=3)),
        ({"dist": "lognormal", "mean": 3, "cv": 1}, stats.lognorm(np.log(2) ** 0.5, scale=3 / 2**0.5)),
        ({"dist": "gamma", "mean": 3, "cv": 0.5}, stats.gamma(4, scale=0.75)),
        ({"dist": "uniform", "low": "1s", "high": "1min"}, stats.uniform(1, 59)),
        ({"dist": "pareto", "mean": 3, "shape": 3}, stats.pareto(3, scale=2)),
    ],
)
def test_distributions_agree_with_scipy(written, reference):
    scenario = sim.Scenario.load("pool-size", {"job.service": written})
    assert stats.kstest(Draws(scenario).service.take(20_000), reference.cdf).pvalue > 0.001
    assert scenario.job.service.moments() == pytest.approx((reference.mean(), reference.var()))


def test_a_changing_rate_is_poisson_in_each_step():
    steps = [{"at": 100, "rate": 50}, {"at": 200, "rate": 0}, {"at": 300, "rate": 10}]
    times = Draws(sim.Scenario.load("pool-size", {"arrivals.rate": steps, "duration": 400})).arrivals
    counts = np.histogram(times, [0, 100, 200, 300, 400])[0]
    assert counts == pytest.approx([0, 5000, 0, 1000], rel=0.1)
    assert stats.kstest(np.diff(times[: counts[1]]), stats.expon(scale=1 / 50).cdf).pvalue > 0.001


def test_informed_polling_saves_95_percent_of_the_polls_and_notices_within_2_seconds():
    fixed = sim.simulate("polling-200", 2).metrics["mean"]
    informed = sim.simulate(sim.Scenario.load("polling-200", {"polling.strategy": "informed"}), 2).metrics[
        "mean"
    ]
    assert fixed["requests_per_s"] == pytest.approx(200, rel=0.01)
    assert informed["polls_per_s"] < 0.05 * fixed["polls_per_s"] and informed["notice_lag_mean"] <= 2
