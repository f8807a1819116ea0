"""`beanlab size`"""

from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import (
    FIGURE_SUFFIXES,
    AsJson,
    Exit,
    ScenarioName,
    Settings,
    check_output,
    load_scenario,
    save,
    show,
)
from sim.errors import InputError


def size(
    scenario: ScenarioName,
    require: Annotated[
        list[str],
        typer.Option(metavar="REQUIREMENT", help='In quotes, such as "wait_p95<=30s". May be repeated.'),
    ],
    settings: Settings = None,
    queue: Annotated[bool, typer.Option("--queue", help="Find the fewest waiting places too.")] = False,
    heap: Annotated[bool, typer.Option("--heap", help="Find the smallest heap too.")] = False,
    confidence: Annotated[str, typer.Option(metavar="SHARE", help="That a requirement is met.")] = "95%",
    replications: Annotated[
        int | None,
        typer.Option(
            help="Runs of a candidate; a close one gets more.", show_default="10, or 5 of a very long run"
        ),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write a self-contained HTML report.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw each requirement against the pool size.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the smallest pool that meets some requirements."""
    check_output(report, ".html", ".htm")
    check_output(plot, *FIGURE_SUFFIXES)
    loaded = load_scenario(scenario, settings, any_size=True)
    from sim.scenario.units import parse_share
    from sim.studies.size import size as find_size

    try:
        share = parse_share(confidence)
    except ValueError as error:
        raise InputError(f"--confidence: {error}") from None
    sizing = find_size(loaded, require, replications, queue=queue, heap=heap, confidence=share)
    show(sizing, as_json)
    if report:
        sizing.write_html(report, [scenario, *(word for each in settings or [] for word in ("--set", each))])
    if plot and sizing.best.samples:
        save(sizing.plot(), plot)
    raise typer.Exit({"found": Exit.DONE, "unreachable": Exit.FINDING}.get(sizing.verdict, Exit.INCONCLUSIVE))
