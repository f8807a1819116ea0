"""The process in which one student's cells run: `python -m sim.classroom.marking.runner FOLDER`.

It takes its orders from a file in FOLDER and writes each event to a journal there at once, since the
next cell may be its last. A watchdog ends the process when a cell takes too long. That works where an
interrupt would not: in C code, in a deadlock, and under a bare `except`.
"""

import ast
import faulthandler
import json
import linecache
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from sim.classroom.exercises import Exercises
from sim.classroom.exercises.exercise import Feedback

ORDERS, JOURNAL, WATCHDOG, DESK = "orders.json", "journal.jsonl", "watchdog.txt", "desk"
MOST_MEMORY = 4 * 2**30


def main(folder: Path) -> None:
    orders = json.loads((folder / ORDERS).read_bytes())
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _limit_memory()
    notebook = sys.modules["__main__"] = ModuleType("__main__")
    notebook.display = print  # type: ignore[attr-defined]
    with (
        (folder / JOURNAL).open("w", encoding="utf-8") as journal,
        (folder / WATCHDOG).open("wb") as watchdog,
    ):

        def note(**event: object) -> None:
            print(json.dumps(event), file=journal, flush=True)

        def on_check(student: str, feedback: Feedback) -> None:
            note(student=student, exercise=feedback.exercise, status=feedback.status, why=feedback.message)

        Exercises.on_check = on_check
        missing: dict[str, str] = {}  # why a name has no value
        for step in orders["steps"]:
            note(cell=step["number"])
            faulthandler.dump_traceback_later(orders["seconds"], exit=True, file=watchdog)
            if why := orders["skip"].get(str(step["number"])) or _run(step, vars(notebook), missing):
                note(failed=why)
                missing |= dict.fromkeys(step["sets"], why)
        note(done=True)
        os._exit(0)  # without waiting for threads that the student's code has left behind


def _run(step: dict[str, Any], namespace: dict[str, Any], missing: dict[str, str]) -> str | None:
    """None if all went well, and otherwise what did not."""
    name, source = f"<cell {step['number']}>", step["source"]
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)  # for the explorer
    try:
        tree = ast.parse(source, name)
        if step["statements"] is not None:
            tree.body = [tree.body[place] for place in step["statements"]]
        exec(compile(tree, name, "exec"), namespace)
    except BaseException as error:
        if isinstance(error, NameError) and error.name in missing:
            return missing[error.name]
        return f"Cell {step['number']} raised {type(error).__name__}: {error}"
    return None


def _limit_memory() -> None:
    """An endless loop that fills a list should not take the lecturer's machine with it."""
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # there is a lower limit already
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
