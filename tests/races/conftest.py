"""Shared by the explorer's tests."""

import itertools
import linecache
import textwrap
import threading
import time
from concurrent.futures import Future

import pytest

_cells = itertools.count()


@pytest.fixture(scope="session")
def cell():
    """Run source the way a notebook does, known to linecache alone, and give its `program`."""

    def run(source):
        text, name = textwrap.dedent(source), f"<cell {next(_cells)}>"
        linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
        namespace = {"__name__": "__main__"}
        exec(compile(text, name, "exec", dont_inherit=True), namespace)
        return namespace["program"]

    return run


@pytest.fixture(autouse=True)
def nothing_stays_patched_or_running():
    def look():
        owners = (threading, time, threading.Thread, threading.Condition, threading.Event, Future)
        return [dict(vars(owner)) for owner in owners], set(threading.enumerate())

    patches, threads = look()
    yield
    patches_after, threads_after = look()
    assert patches_after == patches
    assert threads_after <= threads
