"""The files that a command names: importing one, and writing over one."""

import ast
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from sim.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write. An earlier file stays whole until that is complete."""
    target = path.resolve()
    draft = target.with_name(f"{target.stem}.draft-{os.getpid()}{path.suffix}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def import_file(path: Path, name: str, skips: Callable[[ast.stmt], bool] = lambda _: False) -> ModuleType:
    """Run the file as the module `name`, without the top-level statements that `skips` picks."""
    file = str(path.absolute())
    spec = spec_from_file_location(name, file)
    if spec is None or not path.is_file():
        raise InputError(f"There is no Python file {path}. Give the path of a .py file.")
    module = sys.modules[name] = module_from_spec(spec)
    try:
        tree = ast.parse(path.read_bytes(), file)
        tree.body = [statement for statement in tree.body if not skips(statement)]
        exec(compile(tree, file, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        where = _place(Path(error.filename or file), error.lineno)
        raise InputError(f"{where}: {type(error).__name__}: {error.msg}.") from None
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file
        ]
        raise InputError(
            f"{_place(path, lines[-1] if lines else None)}: {type(error).__name__}: {error}. The file is "
            'imported, so mend that line, or put it under `if __name__ == "__main__":`.'
        ) from None
    return module


def _place(path: Path, line: int | None) -> str:
    return f"{path.name}, line {line}" if line else path.name
