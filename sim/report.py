"""A few sentences and a table, for a terminal or a notebook. All of it stays text, whoever wrote it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    findings: Sequence[str]
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]
    aside: bool = False  # the last column is a remark, not a figure

    def _is_figure(self, column: int) -> bool:
        return 0 < column < len(self.header) - self.aside

    def for_terminal(self) -> "RenderableType":
        from rich import box
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for column, name in enumerate(self.header):
            figure = self._is_figure(column)
            style = "" if figure or column == 0 else "dim"
            # Words may wrap, but no figure is ever cut: a table that is too wide overruns the terminal.
            cells = [row[column] for row in self.rows]
            whole = [*name.split(), *(cells if figure else " ".join(cells).split())]
            width = max(map(len, whole), default=0)
            table.add_column(Text(name), justify="right" if figure else "left", style=style, min_width=width)
        for row in self.rows:
            table.add_row(*map(Text, row))
        findings = Table.grid(padding=(0, 1))
        for finding in self.findings:
            findings.add_row("-", Text(finding))
        heading = [Text(self.title, "bold"), *([Text(self.subtitle)] if self.subtitle else [])]
        above: list[RenderableType] = [*heading, Text(), findings] if self.findings else [*heading]
        return Group(*above, table, *(Text(note, "dim") for note in self.notes))

    def as_text(self) -> str:
        from rich.console import Console

        console = Console(file=(text := io.StringIO()), width=100, force_jupyter=False, color_system=None)
        console.print(self.for_terminal(), crop=False)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def as_html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            sides = ("right" if self._is_figure(column) else "left" for column in range(len(cells)))
            pairs = zip(sides, map(escape, cells), strict=True)
            return "<tr>" + "".join(f'<{tag} style="text-align:{s}">{c}</{tag}>' for s, c in pairs) + "</tr>"

        def part(start: str, lines: Sequence[str], between: str, end: str) -> str:
            return start + between.join(map(escape, lines)) + end if any(lines) else ""

        return (
            '<div class="tex2jax_ignore">'
            + part("<p><b>", [self.title, self.subtitle], "</b><br>", "</p>")
            + part("<ul><li>", self.findings, "</li><li>", "</li></ul>")
            + f'<table style="margin-left:0"><thead>{row(self.header, "th")}</thead>'
            + f"<tbody>{''.join(row(cells, 'td') for cells in self.rows)}</tbody></table>"
            + part('<p style="opacity:.7">', self.notes, "<br>", "</p>")
            + "</div>"
        )


class Reported:
    """Makes a result show its `report` in a terminal, in a notebook and in `print`."""

    def report(self) -> Report:
        raise NotImplementedError

    def __rich__(self) -> "RenderableType":
        return self.report().for_terminal()

    def _repr_html_(self) -> str:
        return self.report().as_html()

    def __repr__(self) -> str:
        return self.report().as_text()
