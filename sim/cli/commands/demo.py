"""`beanlab demo`"""

import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import Settings, check_output, load_scenario
from sim.errors import InputError


def demo(
    scenario: Annotated[
        str | None, typer.Argument(metavar="[SCENARIO]", help="Animate this file or bundled name instead.")
    ] = None,
    settings: Settings = None,
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("beanlab-demo.html"),
    open_page: Annotated[bool, typer.Option("--open/--no-open", help="Show it in the browser.")] = True,
) -> None:
    """Write one web page with the three designs in motion and a race to step through, and open it."""
    check_output(out, ".html", ".htm")
    if settings and scenario is None:
        raise InputError("--set needs a scenario, as in: beanlab demo burst-and-crash --set pool.size=4")
    loaded = None if scenario is None else load_scenario(scenario, settings)
    from sim.classroom.page import page

    out.write_text(page(loaded), encoding="utf-8")
    print(f"Wrote {out}. It needs no network, so you can copy it to any computer.")
    if open_page and not webbrowser.open(out.resolve().as_uri()):
        print("No browser could be started. Open the file yourself.")
