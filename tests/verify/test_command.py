import json
from types import SimpleNamespace

import pytest

import sim.studies.live

SHORT = ("overflow", "--set", "duration=2min")


def test_agreement_is_status_0(beanlab):
    run = beanlab("verify", *SHORT, "--json")
    report = json.loads(run.out)
    assert (run.status, run.err, report["agree"], report["first_differences"]) == (0, "", True, [])
    assert report["jobs_compared"] == len(sim.simulate(sim.Scenario.load("overflow", {"duration": 120})).jobs)
    assert report["totals"]["simulator"] == report["totals"]["container"]


def test_a_wrong_pool_is_status_1(beanlab):
    run = beanlab("verify", *SHORT, "--container", "pool.size=7", "--json")
    report = json.loads(run.out)
    assert (run.status, report["agree"], report["first_differences"][0]["job"]) == (1, False, 7)
    assert "disagree" in beanlab("verify", *SHORT, "--container", "pool.size=7").out


@pytest.mark.parametrize("setting", ["design=rogue", "crashes.at=1min"])
def test_no_verdict_is_status_3(beanlab, setting):
    run = beanlab("verify", *SHORT, "--set", setting, "--json")
    assert (run.status, json.loads(run.out)["agree"]) == (3, None)
    assert "Inconclusive" in beanlab("verify", *SHORT, "--set", setting).out


def test_a_title_stays_text(beanlab):
    assert "[/bold]" in beanlab("verify", *SHORT, "--set", 'title="a [/bold] b"').out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--container", "pool.size"], "KEY=VALUE"),
        (["--container", "seed=2"], "not a setting of the container"),
        (["--seconds", "5"], "Add --live"),
        (["--live", "--whole"], "exact check"),
        (["--live", "--plot", "live.doc"], ".png"),
    ],
)
def test_bad_input_is_status_2(beanlab, arguments, message):
    run = beanlab("verify", *SHORT, *arguments)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


@pytest.mark.parametrize(("agree", "status"), [(True, 0), (False, 1), (None, 3)])
def test_live_gets_its_options_and_gives_the_status(beanlab, monkeypatch, agree, status):
    def verify_live(scenario, **pace):
        return SimpleNamespace(agree=agree, to_dict=lambda: {"duration": scenario.duration} | pace)

    monkeypatch.setattr(sim.studies.live, "verify_live", verify_live)
    run = beanlab("verify", *SHORT, "--live", "--seconds", 5, "--speed", 2, "--json")
    assert (run.status, json.loads(run.out)) == (status, {"duration": 120, "seconds": 5, "speed": 2})
