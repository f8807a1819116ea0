"""Mark one notebook, in a process of its own.

If a cell hangs or kills that process, another is started without the cell. So the loss is limited to
the answers that need it.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sim.classroom.exercises import PLACEHOLDER, catalogue, seed_of
from sim.classroom.marking import runner
from sim.classroom.marking.cells import Cell, Step, plan, read_cells
from sim.errors import InputError

MOST_RESTARTS = 8
START_UP = 30.0  # seconds for the process to start, on a slow and busy machine
# Submissions run side by side, so each keeps to one core.
_SETTINGS = {"MPLBACKEND": "Agg", "LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUTF8": "1"}
_READING = threading.Lock()  # neither `ast` nor the warning filters are safe in several threads


@dataclass
class Submission:
    """A line of the mark sheet."""

    file: str
    student: str = ""  # several ids are joined with " / "
    marks: dict[str, int] = field(default_factory=dict)  # 1 or 0 for each exercise of its notebook
    problems: list[str] = field(default_factory=list)  # what a person should look at
    feedback: list[str] = field(default_factory=list)  # why each mark was lost


def mark_file(path: Path, name: str, seconds: float, stop: threading.Event) -> Submission:
    submission = Submission(name)
    try:
        with _READING, warnings.catch_warnings(action="ignore"):  # the compiler's, about a student's code
            cells = read_cells(path)
            steps = plan(cells)
    except (InputError, OSError) as error:
        submission.problems.append(
            f"It cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
        )
        return submission
    # A look at another notebook's question must not add that notebook's exercises to the total.
    named = [name for cell in cells for name in cell.checks] or [
        name for cell in cells for name in cell.questions
    ]
    lessons = {name[0] for name in named}
    exercises = [exercise for exercise in catalogue() if exercise[0] in lessons]
    if not exercises:
        submission.problems.append("It has none of the course's exercises.")
        return submission

    skipped: dict[int, str] = {}
    events = _run_to_the_end(steps, seconds, skipped, stop)
    submission.problems += skipped.values()
    if not any("done" in event for event in events):
        submission.problems.append("Marking gave up before the last cell.")
    outcomes = _outcomes(cells, events)
    for exercise in exercises:
        status, why = outcomes.get(exercise, ("wrong", "No cell that checks it was run."))
        submission.marks[exercise] = int(status == "right")
        if status != "right":
            submission.feedback.append(f"{exercise}: {'No answer.' if status == 'blank' else why}")

    students = {seed_of(event["student"]): event["student"] for event in events if "student" in event}
    submission.student = " / ".join(students.values())
    if len(students) > 1:
        submission.problems.append("Its answers are for more than one student id.")
    if PLACEHOLDER in students:
        submission.problems.append("The student id was not filled in.")
    return submission


def _outcomes(cells: list[Cell], events: list[dict[str, Any]]) -> dict[str, tuple[str, str]]:
    """The last check of each exercise counts. So does a cell that failed before it came to its check."""
    checks = {cell.number: cell.checks for cell in cells}
    outcomes, due = {}, set[str]()
    for event in events:
        if "cell" in event:
            due = set(checks[event["cell"]])
        elif "exercise" in event:
            outcomes[event["exercise"]] = (event["status"], event["why"])
            due.discard(event["exercise"])
        elif "failed" in event:
            outcomes |= dict.fromkeys(due, ("wrong", event["failed"]))
    return outcomes


def _run_to_the_end(
    steps: list[Step], seconds: float, skipped: dict[int, str], stop: threading.Event
) -> list[dict[str, Any]]:
    """The journal of the last attempt. `skipped` gains the cells that ended the earlier ones."""
    for _ in range(1 + MOST_RESTARTS):
        orders = {"steps": [asdict(step) for step in steps], "seconds": seconds, "skip": skipped}
        events, was_late = _attempt(orders, stop)
        begun = [event["cell"] for event in events if "cell" in event]
        if stop.is_set() or not begun or "done" in events[-1]:
            break
        what = f"did not finish within {seconds:g} s" if was_late else "ended the process"
        skipped[begun[-1]] = f"Cell {begun[-1]} {what}."
    return events


def _attempt(orders: dict[str, Any], stop: threading.Event) -> tuple[list[dict[str, Any]], bool]:
    """The journal of one process, and whether it ran out of time."""
    with tempfile.TemporaryDirectory(prefix="beanlab-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / runner.DESK).mkdir()
        (folder / runner.ORDERS).write_text(json.dumps(orders), encoding="utf-8")
        (journal := folder / runner.JOURNAL).touch()
        (watchdog := folder / runner.WATCHDOG).touch()
        process = subprocess.Popen(
            [sys.executable, "-m", runner.__name__, name],
            cwd=folder / runner.DESK,
            env=os.environ | _SETTINGS | dict.fromkeys(("TMPDIR", "TEMP"), str(folder / runner.DESK)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        deadline = time.monotonic() + START_UP + orders["seconds"] * len(orders["steps"])  # past the watchdog
        try:
            while process.poll() is None and time.monotonic() < deadline and not stop.wait(0.02):
                pass
        finally:
            _end(process)
        events = []
        with suppress(OSError, ValueError):  # it may be cut short, or a student's tidying may have reached it
            for line in journal.read_bytes().splitlines():
                events.append(json.loads(line))
        return events, watchdog.exists() and (watchdog.stat().st_size > 0 or time.monotonic() >= deadline)


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # and whatever it has started
    process.kill()
    process.wait()
