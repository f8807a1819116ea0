"""The `beanlab` command.

Each module in `commands/` holds one command, a function of the module's name. They import what is
heavy inside that function, so that `--help` stays quick.
"""

import importlib
import io
import pkgutil
import sys

import typer

from sim.cli import commands
from sim.cli.options import Exit
from sim.errors import InputError


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def beanlab() -> None:
        """Run, explore and simulate a long-running job in a managed container."""

    for module in pkgutil.iter_modules(commands.__path__):
        app.command()(getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name))
    return app


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe on Windows cannot take every character
    try:
        build_app()(arguments, prog_name="beanlab")
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("This machine has too little memory for that. Ask for less, such as a shorter duration.")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _fail(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(Exit.BAD_INPUT)
