"""A real crash for a notebook, which cannot very well kill its own kernel."""

import subprocess
import sys
import tempfile
from collections.abc import Callable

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


def pull_the_plug(function: Callable[..., object], *arguments: object) -> None:
    """Call the function in a new process, and kill that process the moment the function returns.

    Nothing is closed, flushed or rolled back. Threads that it started are stopped in mid-line.
    """
    import cloudpickle  # unlike pickle, it can send functions and classes that a notebook has defined

    work, pipe = cloudpickle.dumps((function, arguments)), subprocess.PIPE
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen([sys.executable, "-c", _SERVER], stdin=pipe, stdout=pipe, stderr=output) as server,
    ):
        assert server.stdin and server.stdout
        try:
            server.stdin.write(work)
            server.stdin.flush()
            returned = server.stdout.readline()
        finally:
            server.kill()
        if not returned:
            output.seek(0)
            raise InputError(f"The server ended by itself.\n{output.read().decode(errors='replace')}")
