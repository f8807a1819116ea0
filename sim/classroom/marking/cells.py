"""Read a notebook, and pick the cells that its answers depend on.

Running a whole lesson for each student would take long, and a slip anywhere would cost marks. So this
reads the notebook from the bottom up, keeping the names that are still wanted. A cell is picked if it
checks an answer, sets a wanted name, or might change a wanted object. Picking too much only costs time.
"""

import ast
import json
import re
import symtable
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sim.errors import InputError

LARGEST_FILE = 50_000_000
MOST_CELLS, MOST_LINES = 1_000, 10_000
MOST_CODE = 1_000_000  # characters in a cell

_CHECK = re.compile(r"""\.check\(\s*["']\s*(\d[a-z])\s*["']""", re.IGNORECASE)
_QUESTION = re.compile(r"""\.question\(\s*["'](\d[a-z])["']""", re.IGNORECASE)
_TIMING = re.compile(r"^([ \t]*)%%?time\b[ \t]*", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*)(?:[%!?].*|[\w.]+\?\??[ \t]*)$", re.MULTILINE)
_IS_CODE = {"code": True, "markdown": False, "raw": False}
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_IMPORTS = (ast.Import, ast.ImportFrom)


@dataclass(frozen=True)
class Cell:
    number: int  # its place in the notebook from 1, text cells included
    source: str

    @property
    def checks(self) -> list[str]:
        """The exercises that it answers."""
        code = "\n".join(line for line in self.source.splitlines() if not line.lstrip().startswith("#"))
        return [name.lower() for name in _CHECK.findall(code)]

    @property
    def questions(self) -> list[str]:
        return [name.lower() for name in _QUESTION.findall(self.source)]


@dataclass(frozen=True)
class Step:
    """A cell to run."""

    number: int
    source: str
    statements: list[int] | None  # which of them; None for all
    sets: list[str]  # the names that have no value if it fails


def read_cells(path: Path) -> list[Cell]:
    """The code cells. Whatever the file is called, and whatever its outputs claim."""
    if path.stat().st_size > LARGEST_FILE:
        raise InputError("It is past the limit of 50 MB. If it is a notebook, clear its outputs.")
    try:
        cells = [
            Cell(number, _without_magics("".join(cell["source"])))
            for number, cell in enumerate(json.loads(path.read_bytes())["cells"], 1)
            if _IS_CODE[cell["cell_type"]]
        ]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError("It is damaged, or no notebook. Ask for the .ipynb file again.") from None
    if len(cells) > MOST_CELLS or sum(cell.source.count("\n") for cell in cells) > MOST_LINES:
        raise InputError(f"It is past the limit of {MOST_CELLS:,} cells or {MOST_LINES:,} lines of code.")
    return cells


def _without_magics(source: str) -> str:
    if len(source) > MOST_CODE:
        raise InputError("A cell is past the limit of a million characters.")
    source = source.replace("\r\n", "\n")
    return source if _statements(source) else _MAGIC.sub(r"\1pass", _TIMING.sub(r"\1", source))


def _statements(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except _UNREADABLE:
        return []


class _Names:
    """What one statement does with the notebook's global names."""

    def __init__(self, statement: ast.stmt) -> None:
        self.is_import = isinstance(statement, _IMPORTS)
        self.is_star = isinstance(statement, _IMPORTS) and statement.names[0].name == "*"
        try:
            table = symtable.symtable(ast.unparse(statement), "cell", "exec")
        except _UNREADABLE:
            table = symtable.symtable("", "cell", "exec")
        symbols = table.get_symbols()
        self.sets = {it.get_name() for it in symbols if it.is_assigned() or it.is_imported()}
        self.uses = {it.get_name() for it in symbols if it.is_referenced()}
        inner = list(_inner_globals(table))  # for whenever a function of it is called
        self.uses_later = {it.get_name() for it in inner}
        self.sets_later = {it.get_name() for it in inner if it.is_assigned()}
        # Only these are sure to replace an earlier value. `import a.b` is not: it adds to `import a.c`.
        is_sure = isinstance(statement, ast.Assign | ast.FunctionDef | ast.ClassDef)
        # From Python 3.12 on, the table mixes a comprehension's names with the statement's own.
        loops = ast.ListComp | ast.SetComp | ast.DictComp
        looping = (node for loop in ast.walk(statement) if isinstance(loop, loops) for node in ast.walk(loop))
        in_loops = {node.id for node in looping if isinstance(node, ast.Name)}
        self.replaces = self.sets - in_loops if is_sure else set()
        self.makes_exercises = isinstance(statement, ast.Assign) and "Exercises(" in ast.unparse(statement)


def _inner_globals(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    for child in table.get_children():
        yield from (symbol for symbol in child.get_symbols() if symbol.is_global())
        yield from _inner_globals(child)


def _behind_names(statements: list[_Names]) -> dict[str, set[str]]:
    """For each name, the globals that using it may touch: a function's, or those of an object's methods."""
    behind: dict[str, set[str]] = defaultdict(set)
    size = -1
    while size < (size := sum(map(len, behind.values()))):
        for it in statements:
            touched = it.uses_later.union(*(behind[name] for name in it.uses | it.uses_later))
            for name in it.sets:
                behind[name] |= touched
    return behind


def plan(cells: list[Cell]) -> list[Step]:
    names = {cell.number: [_Names(statement) for statement in _statements(cell.source)] for cell in cells}
    # Nearly every cell mentions a module or `me`, and none of them changes it.
    own = [it for cell in names.values() for it in cell if not (it.is_import or it.makes_exercises)]
    changeable = {name for it in own for name in it.sets | it.sets_later}
    behind = _behind_names(own)

    def touched_by(it: _Names) -> set[str]:
        return it.uses.union(it.uses_later, *(behind[name] for name in it.uses | it.uses_later))

    steps, wanted = [], set[str]()
    for cell in reversed(cells):
        statements, at_risk = names[cell.number], wanted & changeable
        is_picked = bool(cell.checks) or any(
            it.sets & wanted or touched_by(it) & at_risk for it in statements if not it.is_import
        )
        chosen = []
        for place, it in reversed(list(enumerate(statements))):
            if (it.is_star or it.sets & wanted) if it.is_import else is_picked:
                chosen.append(place)
                wanted = (wanted - it.replaces) | touched_by(it)
        if is_picked or chosen:
            sets = {name for place in chosen for name in statements[place].replaces}
            steps.append(Step(cell.number, cell.source, chosen[::-1] if statements else None, sorted(sets)))
    return steps[::-1]
