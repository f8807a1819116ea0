"""The log reader, on files as tools and spreadsheets write them."""

import gzip
import os
import pickle
import runpy
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.errors import InputError
from sim.scenario import Scenario
from sim.simulation import simulate


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, name="jobs.csv", **keys):
        path = tmp_path_factory.mktemp("log") / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Scenario.from_dict({"arrivals.log": {"path": path, **keys}, "pool.size": 1}).replay

    return read


def jobs(replay):
    return list(zip(replay.arrivals.tolist(), replay.service.tolist(), strict=True))


NAMED = {"arrival": "created at", "service": "seconds"}
CLEAN = "created at,seconds\n0,1.5\n10,1234.25\n12,0\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "|").strip(),
        CLEAN.replace("10", "\uff11\uff10"),
        "\ufeff" + CLEAN,
        "sep=,\nJobs of Monday\n\n" + CLEAN,
        CLEAN + ",\n\n  \n",
        "Created_At ;SECONDS\n0;1,5\n10;1.234,25\n12;0\n",
        "created at;seconds\n0;1,5\n10;1\xa0234,25\n12;0\n",
        "created at;seconds\n0;1.5\n10;1'234.25\n12;0\n",
        'created at,seconds\n0,1.5\n10,"1,234.25"\n12,0\n',
        'created at,seconds\n0,"1,5"\n10,"1234,25"\n12,0\n',
        "created at,seconds\n0,15e-1\n1E+1,1.23425e3\n12,0\n",
        "created at,seconds\n0,1500 ms\n10,0:20:34.25\n12,0s\n",
        'note,seconds,created at\n"two\nlines",1.5,0\n,1234.25,10\n5" disk,0,12\n',
        "created at,seconds,note\n0,1.5\n10,1234.25,slow,,\n12,0\n",
        "job,created at,seconds\na,0,1.5\nb,10,1234.25\nc,12,0\nTotal,22,1235.75\n",
        b"note,created at,seconds\nGr\xf6\xdfe,0,1.5\n,10,1234.25\n,12,0\n",
    ],
)
def test_every_way_to_save_a_log_gives_the_same_jobs(read, text):
    assert jobs(read(text, **NAMED)) == [(0, 1.5), (10, 1234.25), (12, 0)]


def test_packed_and_utf_16_files(read):
    assert len(read(gzip.compress(CLEAN.encode()), "jobs.csv.gz", **NAMED).arrivals) == 3
    assert len(read(CLEAN.encode("utf-16"), **NAMED, encoding="utf-16").arrivals) == 3
    with pytest.raises(InputError, match=r"arrivals\.log\.encoding"):
        read(CLEAN.encode("utf-16"), **NAMED)


def test_rows_are_sorted_and_equal_stamps_keep_the_order_of_the_file(read):
    replay = read("t,s\n" + "".join(f"{7 - row % 2},{row}\n" for row in range(100)), arrival="t", service="s")
    assert replay.service.tolist() == [*range(1, 100, 2), *range(0, 100, 2)]
    assert replay.arrivals.tolist() == [0] * 50 + [1] * 50


def test_an_end_stamp_less_the_duration_is_the_arrival_and_ties_survive_rounding(read):
    replay = read("end,s\n1700000000.2,0\n1700000000.3,0.1\n1700000000.5,0.5\n", end="end", service="s")
    assert jobs(replay) == [(0, 0.5), (0.2, 0), (0.2, 0.1)]


def test_service_from_start_and_end_and_the_account_of_rows_left_out(read):
    text = (
        "Export\nin,on,off,Memory (MiB)\n0,2,5,1\n1,,9,1\n\n2,8,7,1\n3,NULL,7,1\n4,4,4,\n5,5,6,3\n6,6,7,1,5\n"
    )
    replay = read(text, arrival="in", start="on", end="off", payload="memory mib")
    assert jobs(replay) == [(0, 3), (4, 0), (5, 1)]
    assert replay.payload.tolist() == [2**20, 2 * 2**20, 3 * 2**20]
    notes = "\n".join(replay.notes)
    assert "Replayed 3 of 7 rows" in notes
    assert '(line 4): "on" is empty' in notes
    assert '(line 6): "off" is before "on"' in notes
    assert "(line 7): \"on\" is not a number, as in 'NULL'" in notes
    assert "median payload to 1 row (line 8)" in notes
    assert "(line 10): there are more cells" in notes


def test_a_stamp_of_zero_among_unix_times_does_not_stretch_the_log_over_decades(read):
    replay = read("t\n1700000000\n0\n1700000005\n", arrival="t")
    assert (replay.arrivals.tolist(), replay.service) == ([0, 5], None)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("t,d\n0,250\n2000,500\n", {"unit": "ms"}),
        ("t,d\n1700000000000,250\n1700000002000,500\n", {"unit": "ms"}),
        ("t,d\n1700000000000000000,.25\n1700000002000000000,.5\n", {"unit": "s"}),
        ("t,d\n1700000000,250\n1700000002,500\n", {"unit": "ms", "stamp_unit": "s"}),
        ("t,tookMs\n1700000000,250\n1700000002,500\n", {"service": "tookMs"}),
    ],
)
def test_units(read, text, keys):
    assert jobs(read(text, **{"arrival": "t", "service": "d"} | keys)) == [(0, 0.25), (2, 0.5)]


SPELLINGS = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%d %H:%M:%S.%f0Z",
    "%Y-%m-%d %H:%M:%S,000",
    "%Y/%m/%d %H:%M:%S UTC",
    "%d.%m.%Y %H:%M:%S",
    "%d.%m.%y, %H:%M:%S",
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%y %I:%M:%S %p",
    "%d %b %Y %H:%M:%S",
    "%B %d, %Y @ %H:%M:%S",
    "%a, %d %b %Y %H:%M:%S GMT",
    "[%d/%b/%Y:%H:%M:%S -0700]",
]


@settings(max_examples=60)
@given(st.sampled_from(SPELLINGS), st.lists(st.integers(0, 10**8), max_size=8))
def test_dates_in_any_spelling_give_the_seconds_between_them(read, spelling, later):
    seconds = [0, *later]
    stamps = [(datetime(2032, 1, 31) + timedelta(seconds=second)).strftime(spelling) for second in seconds]
    assert read("\n".join(["t", *stamps]), arrival="t").arrivals.tolist() == sorted(seconds)


@pytest.mark.parametrize(
    ("first", "second", "keys", "gap"),
    [
        ("2024-03-31T01:59:00+01:00", "2024-03-31T03:01:00+02:00", {}, 120),
        ("31.03.2024 01:59 +0100", "31.03.2024 01:01 Z", {}, 120),
        ("01/02/2024 10:00", "01/03/2024 10:00", {"dates": "month-first"}, 86_400),
        ("01/02/2024 10:00", "01/03/2024 10:00", {"dates": "Day First"}, 29 * 86_400),
        ("13/02/2024 23:59", "14/02/2024", {}, 60),
        ("9:00:00", "9:00:01.5", {}, 1.5),
    ],
)
def test_zones_orders_and_missing_parts(read, first, second, keys, gap):
    assert read(f"t\n{first}\n{second}\n", arrival="t", **keys).arrivals.tolist() == [0, gap]


JMETER = "timeStamp,elapsed,label,success\n1700000001000,900,a,true\n1700000000500,100,b,false\n"
K6 = """metric_name,timestamp,metric_value,url
http_reqs,{0},1.000000,/a
http_req_duration,{0},500.000000,/a
http_req_duration,{1},0.000000,/b
iteration_duration,{1},1200.000000,
"""


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("t,Took (min)\n0,1.5\n10800,1440\n", {"service": "took (min)"}),
        ("t,tookMs\n0,90000\n10800,86400000\n", {"service": "tookms"}),
        ("t,s\n0,PT1M30S\n10800,PT24H\n", {}),
        ("t,s\n0,0 days 00:01:30\n10800,1 days 00:00:00\n", {}),
        ("t,s\n45678.375,90\n45678.5,86400\n", {"stamp_unit": "d"}),
        ("t,s\n20250131230000,90\n20250201020000,86400\n", {}),
        ("t,s\n202501312300,90\n202502010200,86400\n", {}),
        ("t,s\n20250131T230000Z,90\n20250201T020000Z,86400\n", {}),
        ("Datum;t;s\n31.01.2025;23:00;90\n01.02.2025;02:00;86400\n01.02.2025;;5\n", {"day": "datum"}),
        ("t,s\n2025-01-31 09:00,90\n9999-12-31 23:59,1\n2025-01-31 12:00,86400\n", {}),
    ],
)
def test_exports_of_databases_and_programs_keep_their_scale(read, text, keys):
    assert jobs(read(text, **{"arrival": "t", "service": "s"} | keys)) == [(0, 90), (10800, 86400)]


@pytest.mark.parametrize(
    ("text", "key"),
    [("t\n45678.375\n45678.5\n", "stamp_unit"), ("date,t\n2025-01-31,09:00\n2025-02-01,09:01\n", "day")],
)
def test_days_are_not_squeezed_into_seconds_or_into_one_day(read, text, key):
    with pytest.raises(InputError, match=f"Set arrivals.log.{key} to"):
        read(text, arrival="t")


def test_jmeter(read):
    assert jobs(read(JMETER, format="JMeter")) == [(0, 0.1), (0.5, 0.9)]
    assert jobs(read(JMETER, format="jmeter", end="timeStamp")) == [(0, 0.9), (0.3, 0.1)]
    assert jobs(read(JMETER, format="jmeter", where={"success": True})) == [(0, 0.9)]


@pytest.mark.parametrize(
    "stamps",
    [(1700000000 * per_s, 1700000002 * per_s) for per_s in (1, 10**3, 10**6, 10**9)]
    + [("2024-01-01T10:00:00+01:00", "2024-01-01T10:00:02+01:00")],
)
def test_k6_in_each_of_its_time_formats(read, stamps):
    assert jobs(read(K6.format(*stamps), format="k6")) == [(0, 0.5), (2.5, 0)]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (
            "t,d\n01/02/2024 10:00,1\n",
            {},
            r"'01/02/2024 10:00' on line 2 in \"t\" can be read two ways.*dates",
        ),
        ("t,d\n13/02/2024 10:00,1\n02/14/2024 10:00,1\n", {}, "two ways"),
        ("t,d\n24/01/31 10:00,1\n", {}, "year-first"),
        ("t;d\n1;1.234\n", {}, r"'1.234' on line 2 in \"d\" can be read two ways.*decimal"),
        ('t,d\n1,"1,234"\n', {}, "two ways"),
        ("t;d\n1;1.5\n2;1,5\n", {}, "decimal point in '1.5' on line 2 and a decimal comma"),
        ("t,d\n2024-01-01 10:00Z,1\n2024-01-01 11:00,1\n", {}, "differ in time zone"),
        ("t,d\n23:59:00,1\n00:01:00,1\n", {}, "may pass midnight"),
        ("t,d\n1700000000000,250\n", {}, r"arrivals\.log\.unit"),
        ("t,d\n1700000000,250\n", {"unit": "ms"}, r"arrivals\.log\.stamp_unit"),
        ("t,d\n1700000000,250\n", {"service": None, "end": "d"}, "same moment"),
        ("t,d\nmonday,1\n", {}, "is not a date"),
        ("t,d\n1,2,5\n2,3\n3,1,5\n4,0,5\n", {}, "more cells than in the header. Quote"),
        ("t,d\n2,1\n3,1\n4,1\n5,5\n", {"service": None, "end": "d"}, "swapped"),
        ("t;d\n1,53238E+12;5\n1,53238E+12;7\n", {"unit": "ms"}, "spreadsheet has rounded"),
        ("t,d\n1,-1\n", {}, "no row can be used.*negative"),
        ("t,durations\n1,1\n", {"service": "duration"}, "no column \"duration\". Did you mean 'durations'"),
        ("t,d,d\n1,1,1\n", {}, "2 columns are called"),
        ("t,d\n1,1\n", {"where": {"d": 2}}, "no row has"),
        ("t,d\n1,1\n", {"unit": "MB"}, r"arrivals\.log\.unit"),
        ("t,d\n1,1\n", {"arrival": None}, "name the column"),
        ('t,d,note\n1,1,"open\n2,1,x\n3,1,y\n', {}, "line 2 is not CSV"),
        ("t,d\n", {}, "no rows below"),
        ("t,d\n,\n", {}, "no rows below"),
        ("", {}, "empty"),
        ("Type,Name,Request Count,Failure Count\nGET,/,5,0\n", {}, "Locust"),
        ('<?xml version="1.0"?>\n<testResults/>\n', {}, "XML"),
        (b"PK\3\4\0\0\xff", {}, "Save it as CSV"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_by_name(read, text, keys, message):
    with pytest.raises(InputError, match=message):
        read(text, **{"arrival": "t", "service": "d"} | keys)


def test_a_log_past_the_limit_is_refused_even_if_packed(read, monkeypatch):
    monkeypatch.setattr("sim.scenario.logs.rows.MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="at most"):
        read(gzip.compress(b"t\n" + b"1\n" * 10_000), "jobs.gz", arrival="t")


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*'019,;.:/-" \nTeZ\0é', "2024-01-31", "1e999", "10:00"]), max_size=25))
def test_any_text_gives_usable_jobs_or_a_message(read, pieces):
    try:
        replay = read("t,d\n" + "".join(pieces), arrival="t", service="d")
    except InputError as error:
        assert str(error).startswith("jobs.csv: ")
    else:
        assert replay.arrivals[0] == 0
        assert all(0 <= number < float("inf") for job in jobs(replay) for number in job)


def test_a_file_is_read_once_and_again_when_it_changes(tmp_path):
    path = tmp_path / "jobs.csv"
    scenario = Scenario.from_dict({"arrivals.log": {"path": path, "arrival": "t"}, "pool.size": 1})
    with pytest.raises(InputError, match="Cannot read the log"):
        scenario.arrivals.log.read()
    path.write_text("t\n1\n2\n", encoding="utf-8")
    assert scenario.replay is scenario.replace({"pool.size": 2}).replay
    path.write_text("t\n1\n3\n", encoding="utf-8")
    os.utime(path, (1, 1))
    assert scenario.replay.arrivals.tolist() == [0, 2]


def test_a_pickled_log_holds_no_path_of_this_operating_system():
    log = Scenario.load("bursty-day").arrivals.log
    assert b"pathlib" not in pickle.dumps(log)
    assert pickle.loads(pickle.dumps(log)) == log


@settings(max_examples=40)
@given(
    rows=st.lists(st.tuples(st.integers(0, 12), st.integers(0, 6)), min_size=1, max_size=25),
    workers=st.integers(1, 3),
    scale=st.sampled_from([0.5, 1, 2]),
    engine=st.sampled_from(["auto", "simpy"]),
)
def test_a_replay_equals_a_calculation_job_by_job(tmp_path_factory, rows, workers, scale, engine):
    path = tmp_path_factory.mktemp("log") / "jobs.csv"
    path.write_text("t,d\n" + "".join(f"{t},{d}\n" for t, d in rows), encoding="utf-8")
    log = {"path": path, "arrival": "t", "service": "d"}
    scenario = Scenario.from_dict({"arrivals.log": log, "arrivals.scale": scale, "pool.size": workers})

    expected, free, first = [], [0.0] * workers, min(rows)[0]
    for stamp, duration in sorted(rows, key=lambda row: row[0]):
        arrival = (stamp - first) / scale
        start = max(arrival, min(free))
        free[free.index(min(free))] = start + duration
        expected.append([arrival, start, start + duration])
    table = simulate(scenario, 1, engine).jobs
    assert table[["submitted", "started", "finished"]].to_numpy().tolist() == expected


def test_a_log_without_durations_takes_those_of_the_scenario():
    scenario = Scenario.load("bursty-day", {"arrivals.log.service": None})
    with pytest.raises(InputError, match=r"job\.service"):
        simulate(scenario)
    assert set(simulate(scenario.replace({"job.service": "7s"})).jobs["service"]) == {7}


def test_the_bundled_day_is_what_its_generator_writes():
    lines = runpy.run_path(str(Path(__file__).with_name("make_bursty_day.py")))["lines"]
    path = Scenario.load("bursty-day").arrivals.log.path
    assert path.read_text(encoding="utf-8").splitlines() == list(lines())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", ["5,9223372036854775807", "5,1e308", "5,-1e308", "1e308,1"])
def test_a_number_past_any_real_one_leaves_its_row_out(read, row):
    replay = read(f"{CLEAN}{row}\n", **NAMED)
    assert jobs(replay) == jobs(read(CLEAN, **NAMED))
    assert "Left out 1 row (line 5)" in repr(replay)


def test_a_header_below_too_many_titles_is_refused_with_the_limit(read):
    assert jobs(read("title\n" * 99 + CLEAN, **NAMED)) == jobs(read(CLEAN, **NAMED))
    with pytest.raises(InputError, match="first 100 lines"):
        read("title\n" * 100 + CLEAN, **NAMED)
