"""From a CSV file to the text of the named columns, with the line on which each row stands.

The header is the line that holds the wanted names. That one rule finds the separator and passes
over titles, so nothing has to be sniffed.
"""

import csv
import difflib
import io
import itertools
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from sim.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_TITLE_LINES = 100
MAX_HEADER_LENGTH = 100_000
SEPARATORS = "\t,;|"  # a lone column counts as tab-separated, which keeps its decimal commas whole
TOTAL = r"(?i)^\W*(grand )?(totals?|sum|summe|gesamt\w*)\W*$"
NOT_TEXT = (
    "the file is not text in the expected encoding. Save it as CSV in UTF-8, "
    'or set arrivals.log.encoding to "utf-16" or "cp1252".'
)

Mask = NDArray[np.bool_]


@dataclass
class Rows:
    """Columns of text, and the account of what was assumed about them and which rows were left out."""

    file: str
    separator: str
    lines: NDArray[np.int64]
    cells: dict[str, pa.Array]
    header: list[str]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.kept: Mask = np.ones(len(self.lines), bool)

    def heading(self, column: str) -> str:
        """The column's name as the file spells it."""
        return self.header[_position(column, self.header)]

    def select(self, wanted: Mask) -> None:
        """Forget the other rows: they are no jobs, so they need no account."""
        if not wanted.all():
            self.cells = {name: cells.filter(wanted) for name, cells in self.cells.items()}
            self.lines, self.kept = self.lines[wanted], self.kept[wanted]

    def leave_out(self, bad: Mask, reason: str, fix: str | None = None) -> None:
        """With a `fix`, more than a few such rows mean that the file was misread, and it is refused."""
        bad = bad & self.kept
        if fix and bad.sum() > max(2, self.kept.sum() / 10):
            raise self.refusal(f"in {self.name(bad)}, {reason}. {fix}")
        if bad.any():
            self.notes.append(f"Left out {self.name(bad)}: {reason}.")
            self.kept &= ~bad

    def name(self, rows: Mask) -> str:
        """Such as '7 rows (lines 3, 8, 9, 20, 21, ...)'."""
        lines = self.lines[rows]
        if len(lines) == 1:
            return f"1 row (line {lines[0]})"
        return f"{len(lines):,} rows (lines {', '.join(map(str, lines[:5]))}{', ...' * (len(lines) > 5)})"

    def quote(self, column: str, rows: Mask) -> str:
        """The first of these cells, such as `'n/a' on line 7`."""
        row = int(rows.argmax())
        return f"{self.cells[column][row].as_py()[:40]!r} on line {self.lines[row]}"

    def refusal(self, message: str) -> InputError:
        return InputError(f"{self.file}: {message}")


def read_rows(path: Path, names: Collection[str], encoding: str) -> Rows:
    try:
        head, body = _read_text(path, encoding)
        header_line, separator, header = _find_header(head, names)
        positions = {name: _position(name, header) for name in names}
        body[:0] = "".join(head[header_line:]).encode()
        if not body or body.isspace():
            raise InputError("there are no rows below the header. Export the log again.")
        wanted = sorted({0, *positions.values()})
        lines, columns, too_wide = _split(body, separator, len(header), wanted, header_line + 1)
    except (InputError, OSError) as error:
        raise InputError(f"{path.name}: {error}") from None

    columns = {position: _tidy(cells) for position, cells in columns.items()}
    rows = Rows(path.name, separator, lines, {name: columns[at] for name, at in positions.items()}, header)
    filled = np.logical_or.reduce([~is_empty(cells) for cells in columns.values()])
    rows.leave_out(
        too_wide, "there are more cells than in the header", f'Quote cells that hold "{separator}".'
    )
    if filled.any() and re.match(TOTAL, columns[0][last := int(np.flatnonzero(filled)[-1])].as_py()):
        rows.leave_out(lines == lines[last], "it holds totals")
    rows.select(filled)
    return rows


def is_empty(cells: pa.Array) -> Mask:
    return np.asarray(pc.equal(cells, ""))


def plain(name: str) -> str:
    """A name without what a spreadsheet changes in it: letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def _tidy(cells: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")  # full-width digits, no-break spaces
    return pc.utf8_trim(cells, ' \t"\0')


def _read_text(path: Path, encoding: str) -> tuple[list[str], bytearray]:
    """The first lines, and the rest as UTF-8. A name that ends in .gz is unpacked."""
    # A byte that does not decode is harmless in a column that is not used, and reported in one that is.
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, errors="replace") as text:
            head = list(itertools.islice(iter(lambda: text.readline(MAX_HEADER_LENGTH), ""), MAX_TITLE_LINES))
            body = bytearray()
            while block := text.read(1 << 22):
                body += block.encode()
                if max(len(body), path.stat().st_size) > MAX_BYTES:
                    raise InputError(
                        f"a log may hold {MAX_BYTES / 1e9:g} GB at most. Export a shorter period."
                    )
    except UnicodeError as error:
        raise InputError(f"it is not {encoding} ({error}). Correct arrivals.log.encoding.") from None
    if not any(line.strip() for line in head):
        raise InputError("the file is empty. Export the log again.")
    if "\0" in head[0]:
        raise InputError(NOT_TEXT)
    head[0] = head[0].removeprefix("\ufeff")
    return head, body


def _find_header(head: list[str], names: Collection[str]) -> tuple[int, str, list[str]]:
    """The number, separator and cells of the line with most of the names, and then with most cells."""
    wanted = {plain(name) for name in names}
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate(head, 1)
        for separator in SEPARATORS
    ]
    return max(candidates, key=lambda line: (len(wanted.intersection(map(plain, line[2]))), len(line[2])))


def _position(name: str, header: list[str]) -> int:
    found = [at for at, cell in enumerate(header) if cell.strip() == name]
    found = found or [at for at, cell in enumerate(header) if plain(cell) == plain(name)]
    if len(found) > 1:
        raise InputError(f'{len(found)} columns are called "{name}". Rename all but one.')
    if not found:
        raise InputError(f'there is no column "{name}". {_advice(name, header)}')
    return found[0]


def _advice(name: str, header: list[str]) -> str:
    text, known = "".join(header), {plain(cell): cell.strip() for cell in header}
    if "\ufffd" in text:
        return f"Probably {NOT_TEXT}"
    if text.lstrip().startswith(("<", "{")):
        return "The file looks like XML or JSON. Export it as CSV."
    if known.keys() & {"requestcount", "totalrequestcount"} and "name" in known:
        return "These are Locust's statistics, which hold no single requests and cannot be replayed."
    if close := difflib.get_close_matches(plain(name), known, n=1):
        return f"Did you mean {known[close[0]]!r}?"
    columns = ", ".join(repr(cell[:40]) for cell in itertools.islice(known.values(), 30))
    return f"Name one of {columns}. The header has to be within the first {MAX_TITLE_LINES} lines."


def _split(
    body: bytearray, separator: str, width: int, wanted: list[int], first_line: int
) -> tuple[NDArray[np.int64], dict[int, pa.Array], Mask]:
    """Each row's line, the wanted columns, and the rows that have too many cells."""
    if not body.endswith(b"\n"):
        body += b"\n"
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=[str(at) for at in range(width)]),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=[str(at) for at in wanted],
                column_types={str(at): pa.string() for at in wanted},
            ),
        )
    except pa.ArrowInvalid:
        table = None
    if table is None or len(table) != body.count(b"\n"):
        return _split_ragged(body, separator, width, wanted, first_line)
    columns = {at: table[str(at)].combine_chunks() for at in wanted}
    return first_line + np.arange(len(table)), columns, np.zeros(len(table), bool)


def _split_ragged(
    body: bytearray, separator: str, width: int, wanted: list[int], first_line: int
) -> tuple[NDArray[np.int64], dict[int, pa.Array], Mask]:
    """The same for rows that differ in width or span lines, which Arrow cannot number."""
    text = io.TextIOWrapper(pa.BufferReader(body), "utf-8")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    lines, too_wide = [first_line], []
    columns: dict[int, list[str]] = {at: [] for at in wanted}
    try:
        for row in reader:
            lines.append(first_line + reader.line_num)
            too_wide.append(len(row) > width and any(cell.strip() for cell in row[width:]))
            for at, cells in columns.items():
                cells.append(row[at] if at < len(row) else "")
    except csv.Error as error:
        raise InputError(f"the row on line {lines[-1]} is not CSV ({error}). Check its quotes.") from None
    arrays = {at: pa.array(cells, pa.string()) for at, cells in columns.items()}
    return np.array(lines[:-1]), arrays, np.array(too_wide)
