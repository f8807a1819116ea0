"""`beanlab run`"""

from pathlib import Path
from typing import Annotated, Literal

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
from sim.userfiles import replacing


def run(
    scenario: ScenarioName,
    settings: Settings = None,
    replications: Replications = 10,
    engine: Annotated[
        Literal["auto", "simpy"], typer.Option(help="auto skips the events where the result is the same.")
    ] = "auto",
    jobs: Annotated[Path | None, typer.Option(help="Write the first replication's job table as CSV.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw workers, queue, memory and requests.")] = None,
    timeline: Annotated[Path | None, typer.Option(help="Draw which worker ran which job.")] = None,
    as_json: AsJson = False,
) -> None:
    """Simulate a scenario, and say what limits the system."""
    check_output(jobs, ".csv")
    check_output(plot, *FIGURE_SUFFIXES)
    check_output(timeline, *FIGURE_SUFFIXES)
    loaded = load_scenario(scenario, settings)
    if jobs:
        loaded.spare_the_log(jobs)
    from sim.simulation import simulate

    result = simulate(loaded, replications, engine)
    show(result, as_json)
    if jobs:
        with replacing(jobs) as draft:
            result.jobs.to_csv(draft, index=False)
    if plot:
        save(result.plot(), plot)
    if timeline:
        save(result.timeline(), timeline)
