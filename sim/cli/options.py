"""Arguments, exit statuses and output that several commands share."""

import json
import math
import os
import sys
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sim.errors import InputError
from sim.userfiles import replacing

if TYPE_CHECKING:
    from sim.plots.style import Figure
    from sim.scenario import Scenario


class Exit(IntEnum):
    DONE = 0
    FINDING = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3


FIGURE_SUFFIXES = (".png", ".svg", ".pdf")

ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A TOML file, or a bundled name such as polling-200.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in pool.size=32. May be repeated."),
]
Replications = Annotated[int, typer.Option(help="Independent runs behind each 95% interval.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, in seconds and bytes.")]


def load_scenario(name: str, settings: list[str] | None, *, any_size: bool = False) -> "Scenario":
    """The scenario that SCENARIO and its --set options describe."""
    from sim.scenario import Scenario

    return Scenario.load(name, parse_settings(settings, "--set"), any_size=any_size)


def parse_settings(settings: list[str] | None, option: str) -> dict[str, Any]:
    from sim.scenario import parse_value

    changes = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"{option} {setting} has no value. Write KEY=VALUE, as in pool.size=32.")
        changes[key.strip()] = parse_value(value)
    return changes


def check_output(path: Path | None, *suffixes: str) -> None:
    """Refuse a file that cannot be written before the work is done, not after."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: end its name in {' or '.join(suffixes)}.")


def save(figure: "Figure", path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft)


def show(report: Any, as_json: bool) -> None:
    """Print something that has `to_dict` and a Rich rendering."""
    if as_json:
        print_json(report.to_dict())
    else:
        from rich.console import Console

        console = Console()
        console.on_broken_pipe = _go_on_unread  # type: ignore[method-assign]
        console.print(report, crop=False)


def print_json(data: Any) -> None:
    """Print strict JSON, in which a number that does not exist is null."""
    say(json.dumps(_finite(data), indent=2, allow_nan=False))


def say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        _go_on_unread()


def _go_on_unread() -> None:
    """The reader has gone, as `head` does. The files and the exit status are still wanted."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
