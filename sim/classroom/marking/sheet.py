"""Mark a folder of notebooks, and write the mark sheet."""

import csv
import math
import os
import re
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from sim.classroom.exercises import PLACEHOLDER, seed_of
from sim.classroom.marking.submission import Submission, mark_file
from sim.errors import InputError
from sim.progress import progress_bar
from sim.spreadsheet import as_text

MOST_FILES = 20_000
LONGEST_CELL = 4_000  # characters; a spreadsheet has a limit too
_LITTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}
_HEADER = ["file", "student", "marks", "out_of"]
_NUMBER_OR_DATE = re.compile(r"\d[\d\s.,:/eE+%-]*")
_KEPT_AS_IT_IS = re.compile(r"[1-9]\d{0,10}")


def mark_folder(folder: Path, seconds: float = 20.0, workers: int | None = None) -> list[Submission]:
    """Every file in and below the folder, by name. `seconds` is the limit for one cell."""
    if not 0 < seconds <= 3600:
        raise InputError(f"The time limit cannot be {seconds:g}. Give seconds above 0, up to 3600.")
    if workers is not None and workers < 1:
        raise InputError(f"workers cannot be {workers}. Give 1 or more, or leave it out.")
    files, stop = _files_in(folder), threading.Event()
    _compile_the_simulator()
    workers = workers or min(8, math.ceil(0.75 * (os.cpu_count() or 1)))  # a busy core makes answers late
    with ThreadPoolExecutor(workers) as pool, progress_bar("marking", len(files)) as report:
        try:
            marking = [pool.submit(mark_file, folder / name, name, seconds, stop) for name in files]
            for done, _ in enumerate(as_completed(marking), 1):
                report(done)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    submissions = [future.result() for future in marking]
    _note_shared_ids(submissions)
    return submissions


def _compile_the_simulator() -> None:
    """After an installation this takes a while, which must not count against the first student."""
    import sim

    sim.simulate(sim.Scenario.load("polling-200", {"duration": "1min"}), 1, progress=False)


def _files_in(folder: Path) -> list[str]:
    """Not only *.ipynb: a renamed notebook is marked, and a PDF in its place should not go unnoticed."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Give the folder that holds the notebooks, unzipped.")
    files = []
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(_is_handed_in, folders)
        paths = (Path(parent, name) for name in filter(_is_handed_in, names))
        files += [path.relative_to(folder).as_posix() for path in paths if _is_submission(path)]
        if len(files) > MOST_FILES:
            raise InputError(f"{folder} holds over {MOST_FILES:,} files. Give the submissions' own folder.")
    if not files:
        raise InputError(f"{folder} holds no files. Put the students' notebooks into it.")
    return sorted(files, key=str.casefold)


def _is_handed_in(name: str) -> bool:
    return not name.startswith(".") and name not in _LITTER


def _is_submission(path: Path) -> bool:
    return path.is_file() and not re.fullmatch(r"marks(-\d+)?\.csv", path.name)


def _note_shared_ids(submissions: list[Submission]) -> None:
    """The same id gives the same numbers: a second attempt, or a copy of a friend's notebook."""
    groups = defaultdict(list)
    for submission in submissions:
        for seed in {seed_of(student) for student in submission.student.split(" / ")} - {"", PLACEHOLDER}:
            for exercise in submission.marks:
                groups[seed, exercise].append(submission)
    for group in groups.values():
        for submission in group:
            if other := next((other for other in group if other is not submission), None):
                remark = f"{other.file} has the same student id and exercises."
                if remark not in submission.problems:
                    submission.problems.append(remark)


def free_name() -> Path:
    """marks.csv, unless there is one already, in which marks may have been changed by hand."""
    path, number = Path("marks.csv"), 1
    while path.exists():
        path = Path(f"marks-{(number := number + 1)}.csv")
    return path


def write_sheet(submissions: list[Submission], path: Path) -> None:
    exercises = sorted({exercise for submission in submissions for exercise in submission.marks})
    # With the byte order mark, Excel reads accents as they were written.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow([*_HEADER, *exercises, "problems", "feedback"])
        for it in submissions:
            totals = [sum(it.marks.values()), len(it.marks)] if it.marks else ["", ""]
            marks = [it.marks.get(exercise, "") for exercise in exercises]
            remarks = [_text(" ".join(it.problems)), _text(" | ".join(it.feedback))]
            sheet.writerow([_text(it.file), _text(it.student), *totals, *marks, *remarks])


def one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text[:LONGEST_CELL]).split())


def _text(cell: str) -> object:
    """As a number or a date, an id such as 007 or 12-3 would be changed."""
    cell = re.sub(r";(?=[\s\"]*[=+@-])", ";'", one_line(cell))  # some spreadsheets split at semicolons
    is_at_risk = _NUMBER_OR_DATE.fullmatch(cell) and not _KEPT_AS_IT_IS.fullmatch(cell)
    return f"'{cell}" if is_at_risk else as_text(cell)
