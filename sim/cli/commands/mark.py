"""`beanlab mark`"""

from os.path import expanduser
from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import check_output

MOST_LISTED = 20


def mark(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The notebooks, in it or in its folders.")],
    out: Annotated[
        Path | None, typer.Option(metavar="F.csv", help="The mark sheet. Otherwise a new marks.csv.")
    ] = None,
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", help="For each cell.")] = 20.0,
    workers: Annotated[int | None, typer.Option(help="Notebooks to mark at once.")] = None,
) -> None:
    """Mark the exercises in students' notebooks. This runs their code, with your rights."""
    from sim.classroom.marking.sheet import free_name, mark_folder, one_line, write_sheet

    check_output(out, ".csv")
    submissions = mark_folder(Path(expanduser(folder)), time_limit, workers)
    try:
        write_sheet(submissions, sheet := out or free_name())
    except PermissionError:  # as on Windows, while a spreadsheet has it open
        write_sheet(submissions, sheet := free_name())
        print(f"{out} cannot be written, perhaps because it is open.")

    marks = [mark for submission in submissions for mark in submission.marks.values()]
    marked = sum(bool(submission.marks) for submission in submissions)
    print(
        f"Marked {marked} of {len(submissions)} files into {sheet}. "
        f"Right: {sum(marks)} of {len(marks)} answers."
    )
    if odd := [submission for submission in submissions if submission.problems]:
        print("Look at these:")
        for submission in odd[:MOST_LISTED]:
            typer.echo(f"  {one_line(submission.file)}: {one_line(' '.join(submission.problems))}")
        if len(odd) > MOST_LISTED:
            print(f"  and {len(odd) - MOST_LISTED} more, under `problems` in the sheet")
