"""`beanlab verify`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from sim.cli.options import (
    FIGURE_SUFFIXES,
    AsJson,
    Exit,
    ScenarioName,
    Settings,
    check_output,
    load_scenario,
    parse_settings,
    save,
    show,
)
from sim.errors import InputError

EXACT, LIVE = "The exact check", "The live check"


def verify(
    scenario: ScenarioName,
    settings: Settings = None,
    container: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Change a key for the container alone, as in pool.size=15, and see it caught.",
            rich_help_panel=EXACT,
        ),
    ] = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Do not end a long scenario early.", rich_help_panel=EXACT)
    ] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Use real time and real HTTP, on loopback.", rich_help_panel=LIVE)
    ] = False,
    seconds: Annotated[
        float | None, typer.Option(help="How long to run.", show_default="30", rich_help_panel=LIVE)
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(
            help="Scenario seconds in a real one.", show_default="what a laptop can do", rich_help_panel=LIVE
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw measured over predicted.", rich_help_panel=LIVE)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the simulator against the real container. Status: 0 they agree, 1 they differ, 3 no verdict."""
    given = {"seconds": seconds, "speed": speed}
    pace: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if live and (container or whole):
        raise InputError("--container and --whole belong to the exact check. Remove them, or --live.")
    if not live and (pace or plot):
        raise InputError(
            "--seconds, --speed and --plot belong to the live check. Add --live, or remove them."
        )
    check_output(plot, *FIGURE_SUFFIXES)
    loaded = load_scenario(scenario, settings)
    result: Any
    if live:
        from sim.studies.live import verify_live

        result = verify_live(loaded, **pace)
    else:
        import sim

        result = sim.verify(loaded, container=parse_settings(container, "--container"), whole=whole)
    show(result, as_json)
    if plot and result.measured is not None:
        save(result.plot(), plot)
    raise typer.Exit({True: Exit.DONE, False: Exit.FINDING, None: Exit.INCONCLUSIVE}[result.agree])
