"""Settings and fixtures for the whole suite."""

import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from sim.cli import main

os.environ["MPLBACKEND"] = "Agg"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def beanlab(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder, and give its status, out and err."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test whose broker or browser is missing, unless BEANLAB_REQUIRE_ALL forbids skipping."""
    return pytest.fail if os.environ.get("BEANLAB_REQUIRE_ALL") else pytest.skip
