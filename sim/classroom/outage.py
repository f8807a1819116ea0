"""A real crash for a notebook, which cannot very well kill its own kernel."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable

import cloudpickle

from sim.errors import InputError

# Prints go to stderr, which leaves stdout for the one word. Then it waits to be killed.
_SERVER = """
import os, pickle, sys, traceback
sys.stdout = sys.stderr
try:
    function, arguments = pickle.load(sys.stdin.buffer)
    function(*arguments)
    print("now", file=sys.__stdout__, flush=True)
    sys.stdin.read()
except BaseException:
    traceback.print_exc()
os._exit(1)
"""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Unlike pickle, it can send functions and classes that a notebook has defined."""

    def reducer_override(self, value: object) -> object:
        if isinstance(value, type):
            # They say what to inject. Python 3.14 makes them at first use, and only then are they sent.
            getattr(value, "__annotations__", None)
        return super().reducer_override(value)


def pull_the_plug(function: Callable[..., object], *arguments: object) -> None:
    """Call the function in a new process, and kill that process the moment the function returns.

    Nothing is closed, flushed or rolled back. Threads that it started are stopped in mid-line.
    """
    _Pickler(work := io.BytesIO()).dump((function, arguments))
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen([sys.executable, "-c", _SERVER], stdin=pipe, stdout=pipe, stderr=output) as server,
    ):
        assert server.stdin and server.stdout
        try:
            server.stdin.write(work.getvalue())
            server.stdin.flush()
            returned = server.stdout.readline()
        finally:
            server.kill()
        if not returned:
            output.seek(0)
            raise InputError(f"The server ended by itself.\n{output.read().decode(errors='replace')}")
