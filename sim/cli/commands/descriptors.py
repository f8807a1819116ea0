"""beanlab descriptors"""

from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import Exit, print_json
from sim.errors import InputError


def descriptors(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="ejb-jar.xml, sun-ejb-jar.xml or glassfish-ejb-jar.xml."),
    ],
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if there is anything to mend.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what deployment descriptors declare and bind, and what is unbound or ignored."""
    from reference_impl.descriptors import DescriptorError, read_descriptors, report

    try:
        found = report.summary(read_descriptors(files))
    except DescriptorError as error:
        raise InputError(str(error)) from None
    if as_json:
        print_json(found)
    else:
        typer.echo("\n".join(report.lines(found)))
    if check and found["problems"]:
        raise typer.Exit(Exit.FINDING)
