"""Scenarios as people type them, and what they are told when one is wrong."""

import contextlib
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.scenario import bundled, parse_value
from sim.scenario.table import all_keys
from sim.scenario.units import parse_rate, parse_share, parse_size, parse_time

CLEAN = """
[arrivals]
rate = "30/min"
[job]
service = { dist = "gamma", mean = "1.5s", cv = 0.5 }
[pool]
size = 2
queue = 1
overflow = "caller-runs"
"""


@pytest.mark.parametrize(
    ("parse", "value", "spellings"),
    [
        (parse_time, 1.5, [1.5, "1.5", "1.5 s", "1,5s", "1500ms", " 1.5 Seconds ", "1.5\u00a0s", "15e-1s"]),
        (parse_time, 600, ["10 MIN", "10m", "9min 60s", "10 minutes"]),
        (parse_time, 5e-6, ["5us", "5\u00b5s"]),
        (parse_size, 2e6, ["2MB", "2 mb", "2000 kB", 2_000_000]),
        (parse_size, 2**29, ["512 MiB", "0.5GiB"]),
        (parse_rate, 0.5, ["30/min", "30 per Minute", "30 jobs / min", "5/10s", "1800/h", 0.5, "0.5"]),
        (parse_share, 0.001, ["0.1%", "0.1 %", 0.001]),
    ],
)
def test_units_as_people_type_them(parse, value, spellings):
    assert {parse(spelling) for spelling in spellings} == {value}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.upper().encode(),
        CLEAN.replace("caller-runs", "Caller Runs").replace("size = 2", 'size = "2"').encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(saved, tmp_path):
    (tmp_path / "clean.toml").write_bytes(CLEAN.encode())
    (tmp_path / "saved.toml").write_bytes(saved)
    clean, other = (sim.simulate(str(tmp_path / name), 1).jobs for name in ("clean.toml", "saved.toml"))
    assert clean.equals(other)


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ("pool.sise=3", "pool.sise is not a key. Did you mean pool.size?"),
        ("clients.patience=3s", "Did you mean job.patience?"),
        ("poling.interval=1s", "Did you mean polling?"),
        ("pool.size=0", "pool.size cannot be 0. It should be greater than or equal to 1."),
        ("pool.size=true", "pool.size: true is not a number"),
        ("pool.size=", "pool.size is missing"),
        ("pool.size", "KEY=VALUE"),
        ("pool=3", "pool must be a table"),
        ("pool.size.x=3", "size is a single value"),
        ("pool.max_size=2", "max_size (2) is below size (16)"),
        ("pool.overflow=drop", "'reject', 'block', 'caller-runs' or 'spill'"),
        ("pool.server=jetty", "glassfish, wildfly, tomee"),
        ("job.payload=2s", "job.payload: '2s' is not a size"),
        ("job.payload=512m", "is not a size"),
        ("job.service.mean=2MB", "job.service.mean: '2MB' is not a time"),
        ("job.service.mean=-1s", "negative"),
        ("job.service.mean=1,500ms", "thousands or decimals"),
        ("job.service.mean=nan", "is not a time"),
        ("job.service.dist=normal", "Choose one of constant, exponential"),
        ("job.service.sigma=1", "job.service.sigma is not a key"),
        ("job.service=", "job.service is missing"),
        ("job.failure_rate=5", "more than all"),
        ("polling.interval=0", "polling.interval: 0 is too little"),
        ("polling.strategy=often", "Choose one of fixed"),
        ("arrivals.rate=1/s", "two kinds of load"),
        ("clients=", "There is no load"),
        ("warmup=2h", "shorter than duration"),
        ("format=2", "Upgrade"),
        ("duration=1000d", "the limit is 20,000,000"),
        ("duration=100d", "the limit is 3,000,000,000"),
    ],
)
def test_a_fault_is_named_with_its_fix(beanlab, setting, says):
    run = beanlab("run", "polling-200", "--set", setting)
    assert (run.status, run.out) == (2, "")
    assert says in run.err and "Traceback" not in run.err


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"[pool]\nsize = 16 workers", "line 2"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 5000, "nested"),
        (b"a" + b".a" * 50 + b" = 1", "nested"),
        (b"#" * 2_000_001, "limit of 2 MB"),
        (b"", "pool.size is missing"),
        (b"[pool]\nsize = 1\nSize = 2", "twice"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_fix(tmp_path, content, says):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(sim.InputError, match=says):
        sim.Scenario.load(tmp_path / "bad.toml")


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(sim.InputError, match=r"Did you mean polling-200\?.*overflow"):
        sim.Scenario.load("poling-200")


@pytest.mark.parametrize(
    "change",
    [{"job.service": 0}, {"polling.strategy": "none"}, {"pool.queue": 1}, {"job.patience": 0}],
    ids=str,
)
def test_a_run_in_which_time_could_never_advance_is_refused(change):
    scenario = sim.Scenario.load("polling-200", {"requests": None, "polling": None} | change)
    with pytest.raises(sim.InputError, match=r"Time could never advance.*clients\.think"):
        sim.simulate(scenario)


def test_replace_leaves_the_original_and_keeps_what_still_applies():
    scenario = sim.Scenario.load("polling-200")
    changed = scenario.replace({"job.service.dist": "exponential", "job.payload.dist": "exponential"})
    assert changed.job.service.moments() == (30, 900) and changed.value("job.payload.mean") == 2e6
    assert scenario.value("job.service.cv") == 0.5 and scenario.replace({"requests": None}).requests is None
    assert pickle.loads(pickle.dumps(changed)) == changed


def test_other_keys_override_a_server():
    pool = sim.Scenario.from_dict({"clients.count": 1, "job.service": 1, "pool.server": "glassfish"}).pool
    assert (pool.size, pool.max_size, pool.widest) == (16, 32, 16)
    wider = sim.Scenario.load("pool-size", {"pool": {"server": "glassfish", "size": 64, "queue": 5}})
    assert (wider.pool.widest, wider.pool.queue) == (64, 5)


@pytest.mark.parametrize("name", bundled())
def test_each_bundled_scenario_runs_and_survives_json(name):
    scenario = sim.Scenario.load(name)
    assert sim.Scenario.from_dict(scenario.to_dict(), name) == scenario
    assert sim.simulate(scenario, 1).estimates["completed"].mean > 0


VALUES = st.recursive(
    st.sampled_from(
        ["1s", "2MB", "3/s", "5%", "none", "unbounded", "gamma", "", "1e999", 0, 1, -1, 1e300, True]
    )
    | st.text(max_size=8)
    | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["dist", "mean", "cv", "at", "rate", "jobs", "values", "path"]), inner
        )
    ),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.sampled_from(["polling-200", "burst-and-crash"]), st.sampled_from(all_keys(sim.Scenario)), VALUES)
def test_any_value_at_any_key_is_taken_or_refused_in_words(name, key, value):
    try:
        assert sim.Scenario.load(name, {key: value}).name == name
    except sim.InputError as error:
        assert "pydantic" not in str(error) and str(error).endswith((".", "?"))


@given(st.text("0123456789.,-+e /%smhMBi[]{}=\"'\n", max_size=12))
def test_any_text_is_a_quantity_or_a_value_error(text):
    for parse in (parse_time, parse_size, parse_rate, parse_share):
        with contextlib.suppress(ValueError):
            assert 0 <= parse(parse_value(text)) < float("inf")


@pytest.mark.parametrize(
    ("key", "text", "words"),
    [
        ("arrivals.bursts", f"{{at=0,jobs={'9' * 400}}}", "limit of 100 digits"),
        ("pool.size", "0x" + "f" * 5000, "limit of 100 digits"),
        ("arrivals.rate", "1/1e-320s", "'1/1e-320s' is not a rate"),
        ("job.service", '{dist="empirical",values=[1,2],weights=[1e308,1e308]}', r"weights\[0\] cannot be"),
        ("pool.gr\udcf6\udcdfe", "1", r"pool\.gr\?\?e is not a key"),
        ("arrivals.log", '{path="a\\u0000",arrival="t"}', "null character"),
    ],
    ids=["decimal", "hexadecimal", "period", "weights", "key", "path"],
)
def test_what_floats_or_text_cannot_hold_is_refused_in_words(key, text, words):
    with pytest.raises(sim.InputError, match=words):
        sim.Scenario.load("overflow", {key: parse_value(text)})


def test_a_vanishing_service_time_is_zero():
    scenario = sim.Scenario.load("overflow", {"job.service": 1e-320})
    assert sim.simulate(scenario, 1).estimates["rejected"].mean == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r'title = "C:\Users\ada\jobs.csv"', "at line 2.*backslash"),
        ('title =\u00a0"pasted"', "at line 2.*no-break space"),
        ("title = unquoted", "at line 2.*straight quotes"),
    ],
)
def test_broken_toml_gets_the_fix_for_its_line(tmp_path, line, words):
    (path := tmp_path / "typed.toml").write_text(f"seed = 1\n{line}{CLEAN}", encoding="utf-8")
    with pytest.raises(sim.InputError, match=words):
        sim.Scenario.load(path)


def test_a_tilde_is_a_home_folder_or_else_part_of_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "~old.toml").write_text('pool.size = 1\narrivals.log = { path = "~old.csv", arrival = "t" }')
    scenario = sim.Scenario.load("~old.toml")
    assert scenario.arrivals.log.path == tmp_path / "~old.csv"
    assert scenario.replace({"arrivals.log.path": "~/a.csv"}).arrivals.log.path == tmp_path / "home" / "a.csv"


def test_free_polls_that_could_not_be_counted_are_refused():
    scenario = sim.Scenario.load("polling-200", {"requests": None, "polling.interval": 1e-20})
    with pytest.raises(sim.InputError, match=r"limit of 1e\+18\. Raise polling\.interval"):
        sim.simulate(scenario)
