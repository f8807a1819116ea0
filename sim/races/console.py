"""The explorer at a terminal: the list of puzzles, their source, and stepping by keyboard."""

import inspect
import textwrap
from collections.abc import Callable
from types import FunctionType

from rich import box
from rich.console import Console
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from sim.errors import InputError
from sim.races.display import trace_table
from sim.races.puzzles import PUZZLES
from sim.races.stepper import State, Stepper
from sim.races.trace import Row


def list_puzzles(console: Console) -> None:
    table = Table("Puzzle", "What it does", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.columns[0].no_wrap = True
    for puzzle in PUZZLES.values():
        table.add_row(puzzle.name, puzzle.story)
    console.print(table)
    console.print(
        "\nRead one with `beanlab race NAME --source`, break it yourself with --step, "
        "and prove its repair with --repaired.",
        highlight=False,
    )


def show_source(console: Console, program: Callable[[], object]) -> None:
    """The function, and the functions and classes that it names, with their own line numbers."""
    parts: list[object] = [inspect.unwrap(program)]
    if isinstance(parts[0], FunctionType):
        names = parts[0].__code__.co_names
        used = [parts[0].__globals__.get(name) for name in names]
        examples = [
            m for m in used if inspect.ismodule(m) and m.__name__.startswith("reference_impl.examples")
        ]
        used += [getattr(module, name, None) for module in examples for name in names]
        homes = {parts[0].__module__, *(module.__name__ for module in examples)}
        parts += [part for part in used if callable(part) and getattr(part, "__module__", None) in homes]
    for part in reversed(dict.fromkeys(parts)):
        try:
            lines, first = inspect.getsourcelines(part)  # type: ignore[arg-type]
        except (OSError, TypeError):
            continue
        text = textwrap.dedent("".join(lines))
        console.print(
            Syntax(text, "python", theme="ansi_dark", line_numbers=True, start_line=first, word_wrap=True)
        )


def play(console: Console, stepper: Stepper) -> State:
    """Let the user choose each step, until they leave or the input ends."""
    _show(console, stepper.state)
    while True:
        prompt = "Thread number, " if stepper.state["verdict"] == "running" else ""
        try:
            words = (
                console.input(Text(f"{prompt}u(ndo), r(eset) or q(uit): ")).lower().replace(",", " ").split()
            )
        except EOFError:
            console.print()
            return stepper.state
        try:
            for word in words:
                if word in ("q", "quit"):
                    return stepper.state
                if word in ("u", "undo"):
                    stepper.undo()
                elif word in ("r", "reset"):
                    stepper.reset()
                else:
                    stepper.step(int(word) if word.isdecimal() and len(word) < 9 else word)
        except InputError as error:
            _show(console, stepper.state)
            console.print(Text(str(error), "yellow"))
        else:
            _show(console, stepper.state)


def _show(console: Console, state: State) -> None:
    console.rule()
    if state["trace"]:
        names = [thread["name"] for thread in state["threads"]]
        console.print(trace_table(names, [Row(**row) for row in state["trace"]]), "")
    if state["values"]:
        console.print(
            Text("   ".join(f"{name}: {value}" for name, value in state["values"].items()), "cyan"), "\n"
        )
    if state["verdict"] != "running":
        console.print(Text(f"{state['message']}\n{state['explanation']}".strip(), "bold"))
        console.print(Text(f"Schedule: {state['schedule']}"), soft_wrap=True)
        return
    table = Table("", "Thread", "Next", "At line", box=None, pad_edge=False)
    for thread in state["threads"]:
        line = f"{thread['line']}  {thread['source']}" if thread["line"] else ""
        cells = (
            str(thread["id"]) if thread["can_run"] else "",
            thread["name"],
            thread["action"] or "done",
            line,
        )
        table.add_row(*map(Text, cells), style=None if thread["can_run"] else "dim")
    console.print(table)
