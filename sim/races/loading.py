"""Finds the program that a command line names: a puzzle, or FILE.py:FUNCTION."""

import ast
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from sim.errors import InputError
from sim.races.puzzles import puzzle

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
    path = Path(file.removesuffix(":")).expanduser().resolve()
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
        yield _function(_run(path, module_name, names), path, names)
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop(module_name, None)


def _run(path: Path, name: str, programs: tuple[str, ...]) -> ModuleType:
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        tree = ast.parse(path.read_bytes(), str(path))
        tree.body = [statement for statement in tree.body if not _launches(statement, programs)]
        code = compile(tree, str(path), "exec", dont_inherit=True)
        with redirect_stdout(sys.stderr):
            exec(code, vars(module))
    except SyntaxError as error:
        where = f"{Path(error.filename or path).name}{f', line {error.lineno}' if error.lineno else ''}"
        raise InputError(f"{where}: {error.msg}.") from None
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        raise InputError(
            f"Loading {path.name} failed{f' at line {lines[-1]}' if lines else ''} with {error!r}. "
            'If that line runs the program, put it under `if __name__ == "__main__":`.'
        ) from None
    return module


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
