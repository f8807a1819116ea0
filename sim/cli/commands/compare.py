"""`beanlab compare`"""

from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import (
    FIGURE_SUFFIXES,
    AsJson,
    Replications,
    ScenarioName,
    Settings,
    check_output,
    load_scenario,
    save,
    show,
)


def compare(
    scenario: ScenarioName,
    settings: Settings = None,
    replications: Replications = 10,
    plot: Annotated[Path | None, typer.Option(help="Draw the three designs side by side.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put the same jobs through a rogue thread, a message queue and an asynchronous method."""
    check_output(plot, *FIGURE_SUFFIXES)
    loaded = load_scenario(scenario, settings)
    import sim

    comparison = sim.compare(loaded, replications)
    show(comparison, as_json)
    if plot:
        save(comparison.plot(), plot)
