import json
from pathlib import Path

import pytest

RECORDINGS = Path(__file__).with_name("recordings")


def _recording(name):
    seen = json.loads((RECORDINGS / f"{name}.json").read_text("utf-8"))
    preset = {"payara": "glassfish"}.get(name, name)  # Payara continues GlassFish
    return seen | {"preset": preset, "times": RECORDINGS / f"{name}.csv"}


@pytest.fixture
def payara():
    return _recording("payara")


@pytest.fixture
def wildfly():
    return _recording("wildfly")


@pytest.fixture(params=["payara", "wildfly"])
def server(request):
    return _recording(request.param)
