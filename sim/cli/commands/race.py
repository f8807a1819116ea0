"""beanlab race"""

from contextlib import nullcontext
from typing import Annotated

import typer

from sim.cli.options import AsJson, Exit, print_json
from sim.errors import InputError

_STATUS = {"fails": Exit.FINDING, "inconclusive": Exit.INCONCLUSIVE}


def race(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME | FILE.py:FUNCTION]",
            help="A puzzle or your own function. Without one, list the puzzles.",
        ),
    ] = None,
    repaired: Annotated[bool, typer.Option("--repaired", help="Take the puzzle's repair.")] = False,
    source: Annotated[bool, typer.Option("--source", help="Show the code, and run nothing.")] = False,
    step: Annotated[
        bool, typer.Option("--step", help="Be the scheduler: choose each step, with undo.")
    ] = False,
    replay: Annotated[str | None, typer.Option(metavar="SCHEDULE", help="Run this one schedule.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Go on after the first failure.")] = False,
    random: Annotated[
        bool, typer.Option("--random", help="Try random schedules. This proves nothing.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Of the random search.")] = 0,
    max_schedules: Annotated[int | None, typer.Option(help="Stop after this many.")] = None,
    max_steps: Annotated[int, typer.Option(help="Cut off a run after this many.")] = 100_000,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Stop searching after this long.")
    ] = 30,
    as_json: AsJson = False,
) -> None:
    """Find the simplest schedule in which threaded code fails, or prove that there is none."""
    from rich.console import Console

    from sim import races
    from sim.races import console as terminal
    from sim.races.loading import is_file, loaded

    console = Console()
    if target is None:
        if step or source or repaired or replay is not None:
            raise InputError("Name a puzzle or FILE.py:FUNCTION, as in `beanlab race lost-update --step`.")
        if as_json:
            print_json({"puzzles": [{"name": p.name, "story": p.story} for p in races.PUZZLES.values()]})
        else:
            terminal.list_puzzles(console)
        return
    if as_json and (step or source):
        raise InputError("--json is for a search or a replay. Leave it out with --step or --source.")
    with loaded(target, repaired) as program:
        if not (as_json or is_file(target)):
            puzzle = races.puzzle(target)
            console.print(puzzle.story, *[puzzle.repair] * repaired, "\n", markup=False, highlight=False)
        if source or step:
            terminal.show_source(console, program)
            if step:
                stepper = races.Stepper(program)
                if replay is not None:
                    stepper.follow(replay)
                raise typer.Exit(_STATUS.get(terminal.play(console, stepper)["verdict"], Exit.DONE))
            return
        if replay is not None:
            report = races.replay(program, replay, max_steps=max_steps)
        else:
            errors = Console(stderr=True)
            with errors.status("Searching") if errors.is_terminal else nullcontext():
                report = races.explore(
                    program,
                    stop_at_first=not every,
                    search="random" if random else "exhaustive",
                    seed=seed,
                    max_schedules=max_schedules,
                    time_limit=time_limit,
                    max_steps=max_steps,
                )
    if as_json:
        print_json(report.to_dict())
    else:
        console.print(report)
        if report.failure:
            console.out(f"See it again with --replay {report.schedule}", highlight=False)
    raise typer.Exit(_STATUS.get(report.verdict, Exit.DONE))
