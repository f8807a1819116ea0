"""`beanlab sweep`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import (
    FIGURE_SUFFIXES,
    AsJson,
    Exit,
    Replications,
    ScenarioName,
    Settings,
    check_output,
    load_scenario,
    print_json,
    save,
    say,
    show,
)
from sim.errors import InputError

VARY_HELP = "A key and its values: pool.size=8,16,32, pool.size=8..64:8 or polling.interval=1s..16s:x2."


def sweep(
    scenario: ScenarioName,
    vary: Annotated[list[str], typer.Option(metavar="KEY=VALUES", help=f"{VARY_HELP} May be repeated.")],
    settings: Settings = None,
    replications: Replications = 10,
    out: Annotated[
        Path | None, typer.Option(help="Write every metric as CSV or Parquet, and resume if interrupted.")
    ] = None,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A metric to print and draw. May be repeated.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw lines with their 95% bands.")] = None,
    heat_map: Annotated[Path | None, typer.Option(help="Draw the first metric over two keys.")] = None,
    polling_plot: Annotated[Path | None, typer.Option(help="Draw polls against notice lag.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes to use.", show_default="all cores")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster.")] = None,
    as_json: AsJson = False,
) -> None:
    """Simulate every combination of some keys' values."""
    check_output(out, ".csv", ".parquet")
    for figure in (plot, heat_map, polling_plot):
        check_output(figure, *FIGURE_SUFFIXES)
    grid = _grid(vary)
    if heat_map and len(grid) < 2:
        raise InputError("A heat map needs two keys. Add a second --vary, or draw lines with --plot.")
    loaded = load_scenario(scenario, settings, any_size="pool.size" in map(str.lower, grid))
    from sim.analysis.metrics import known_metric
    from sim.studies.sweep import sweep as run_sweep

    metrics = [known_metric(name) for names in metric or [] for name in names.split(",")]
    try:
        table = run_sweep(loaded, grid, replications, out=out, workers=workers, scheduler=scheduler)
    except KeyboardInterrupt:
        advice = "The same command resumes it." if out else "With --out, a sweep can be resumed."
        print(f"The sweep was interrupted. {advice}", file=sys.stderr)
        raise

    notes = list(loaded.replay.notes) if loaded.replay else []
    if as_json:
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        print_json({"scenario": loaded.name, "replications": replications, "rows": rows, "notes": notes})
    else:
        show(table.summary(*metrics, margins=True), as_json=False)
        where = f"Every metric is in {out}." if out else "--out or --json gives every metric."
        say("\n".join([*notes, where]))
    if plot:
        save(table.lines(*metrics), plot)
    if heat_map:
        save(table.heat_map(metrics[0] if metrics else None), heat_map)
    if polling_plot:
        save(table.polling(), polling_plot)
    if table["error"].notna().any():
        raise typer.Exit(Exit.INCONCLUSIVE)


def _grid(options: list[str]) -> dict[str, str]:
    grid = {}
    for option in options:
        key, equals, values = (part.strip() for part in option.partition("="))
        if not equals:
            raise InputError(f"--vary {option} has no values. Write KEY=VALUES, as in pool.size=8,16,32.")
        if key in grid:
            raise InputError(f"{key} is varied twice. Put all of its values into one list.")
        grid[key] = values
    return grid
