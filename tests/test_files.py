"""The files that commands read and write."""

import json
from pathlib import Path

import pandas as pd
import pytest

from sim.plots.style import Figure


@pytest.mark.parametrize(
    ("option", "name", "owner", "method"),
    [("--jobs", "out.csv", pd.DataFrame, "to_csv"), ("--plot", "out.svg", Figure, "savefig")],
)
def test_ctrl_c_during_a_write_leaves_the_earlier_file(beanlab, monkeypatch, option, name, owner, method):
    def write_half(_, path, **options):
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, method, write_half)
    Path(name).write_bytes(b"earlier")
    assert beanlab("run", "overflow", "--replications", 1, option, name).status == 130
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {name: b"earlier"}


@pytest.mark.parametrize("arguments", [("mark", "~no-such-user"), ("race", "~no-such-user.py:f")])
def test_a_name_may_begin_with_a_tilde(beanlab, arguments):
    refused = beanlab(*arguments)
    assert refused.status == 2 and "no-such-user" in refused.err


def test_a_log_in_place_of_a_scenario_is_named_as_one(beanlab):
    Path("Export.CSV").write_bytes(b"created,seconds\n1,2\n")
    refused = beanlab("run", "Export.CSV")
    assert refused.status == 2 and "[arrivals.log]" in refused.err


def test_a_pool_size_that_is_sought_or_varied_need_not_be_given(beanlab):
    Path("s.toml").write_bytes(b"clients.count = 3\njob.service = 10\n")
    sized = beanlab("size", "s.toml", "--require", "wait_p95<=1s", "--json")
    assert json.loads(sized.out)["recommended"] == {"pool.size": 3}
    swept = beanlab("sweep", "s.toml", "--vary", "pool.size=1,3", "--json")
    assert [row["wait_p95"] for row in json.loads(swept.out)["rows"]] == [20, 0]
    assert "pool.size is missing" in beanlab("sweep", "s.toml", "--vary", "seed=1,2").err
