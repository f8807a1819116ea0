"""Finds the program that a command line names: a puzzle, or FILE.py:FUNCTION."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from os.path import expanduser
from pathlib import Path
from types import ModuleType

from sim.errors import InputError
from sim.races.puzzles import puzzle
from sim.userfiles import import_file

_USUAL_NAMES = ("program", "main")


def is_file(target: str) -> bool:
    return any(sign in target for sign in ":./\\")


@contextmanager
def loaded(target: str, repaired: bool = False) -> Iterator[Callable[[], object]]:
    """While it is open, the file can import its neighbours, as it could if it were run."""
    if not is_file(target):
        yield puzzle(target).repaired if repaired else puzzle(target).broken
        return
    if repaired:
        raise InputError("--repaired is for the puzzles. For a file, name the function: FILE.py:FUNCTION.")
    file, _, name = target.strip().removesuffix("()").rpartition(":")
    if not (file and name.isidentifier()):  # no function, or the colon of a Windows drive
        file, name = target.strip().removesuffix(":"), ""
    path = Path(expanduser(file.removesuffix(":"))).resolve()
    if not path.is_file():
        raise InputError(f"There is no file {file}. Write FILE.py:FUNCTION, or the name of a puzzle.")
    if path.suffix.lower() != ".py":
        raise InputError(f"{path.name} is not a .py file. In a notebook, call sim.races.explore(program).")
    # Its own name lets a neighbour import it back, unless that would hide a module such as `queue`.
    taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names or not path.stem.isidentifier()
    module_name = "beanlab_program" if taken else path.stem
    names = (name,) if name else _USUAL_NAMES
    sys.path.append(str(path.parent))
    try:
        with redirect_stdout(sys.stderr):
            module = import_file(path, module_name, lambda statement: _launches(statement, names))
        yield _function(module, path, names)
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop(module_name, None)


def _launches(statement: ast.stmt, programs: tuple[str, ...]) -> bool:
    """A file that runs its own program would use up a race that only the first run has."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return False
    nodes = list(ast.walk(statement))
    calls = any(isinstance(n, ast.Call) and getattr(n.func, "id", "") in programs for n in nodes)
    return calls and not any(isinstance(n, ast.FunctionDef | ast.Lambda) for n in nodes)


def _function(module: ModuleType, path: Path, names: tuple[str, ...]) -> Callable[[], object]:
    for candidate in names:
        if callable(found := vars(module).get(candidate)):
            function: Callable[[], object] = found
            return function
    own = [
        key
        for key, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__
    ]
    advice = (
        f"Write {path.name}:FUNCTION, with one of: {', '.join(own)}."
        if own
        else "Put the program in a function."
    )
    raise InputError(f"{path.name} has no function {' or '.join(names)}. {advice}")
