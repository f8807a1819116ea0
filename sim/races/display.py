"""A report for the terminal and for Jupyter: the same words, and a column for each thread."""

import io
from html import escape
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from sim.races.trace import Row

if TYPE_CHECKING:
    from sim.races.explanation import Failure
    from sim.races.report import Report

_STYLES = {"fails": "bold red", "safe": "bold green", "inconclusive": "bold yellow"}
_COLOURS = {"fails": "#c44601", "safe": "#007a5a", "inconclusive": "#8a6d00"}
_ROWS = 40  # a longer trace is folded
_CONTEXT = 2  # rows kept on each side of a switch or a marked row


def folded(rows: list[Row]) -> list[Row | int]:
    """`rows`, with a count in place of each long stretch in which nothing of note happens."""
    if len(rows) <= _ROWS:
        return [*rows]
    switches = [i for i in range(1, len(rows)) if rows[i].thread != rows[i - 1].thread]
    notable = [0, *switches[-_ROWS // 2 :], *(i for i, row in enumerate(rows) if row.marked)]
    kept = {i + offset for i in notable for offset in range(-_CONTEXT, _CONTEXT)}
    shown: list[Row | int] = []
    for index, row in enumerate(rows):
        if index in kept:
            shown.append(row)
        elif isinstance(shown[-1], int):
            shown[-1] += 1
        else:
            shown.append(1)
    return shown


def _columns(rows: list[Row]) -> list[int]:
    return sorted({row.thread for row in rows})


def _simplicity(failure: "Failure") -> str:
    count = f"{failure.preemptions or 'no'} preemption{'s' * (failure.preemptions != 1)}"
    return f"This schedule has {count}" + (
        ", the fewest possible." if failure.fewest and failure.preemptions else "."
    )


def _tally(report: "Report") -> str:
    failing = sum(report.failures.values())
    return f" {failing:,} of the {report.schedules:,} schedules run fail." if failing > 1 else ""


def trace_table(threads: list[str], rows: list[Row]) -> Table:
    columns = _columns(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for thread in columns:
        table.add_column(Text(threads[thread]), overflow="fold")
    for row in folded(rows):
        if isinstance(row, int):
            table.add_row(Text(f"... {row:,} more ...", "dim"))
            continue
        cell = Table.grid(Column(justify="right", min_width=3), Column(overflow="fold"), padding=(0, 1))
        cell.add_row(Text(str(row.line or ""), "dim"), Text(row.source, "bold" if row.marked else ""))
        for event in row.events:
            cell.add_row(Text("!" * row.marked, "red"), Text(event, "red" if row.marked else "cyan"))
        table.add_row(*(cell if thread == row.thread else "" for thread in columns))
    return table


def for_terminal(report: "Report") -> RenderableType:
    parts: list[RenderableType] = [
        Text.assemble((report.verdict.upper(), _STYLES[report.verdict]), "  ", report.summary)
    ]
    if failure := report.failure:
        parts += ["", trace_table(failure.threads, failure.rows), "", Text(failure.explanation, "bold")]
        parts += [Text(_simplicity(failure) + _tally(report))]
    return Group(*parts)


def as_text(report: "Report") -> str:
    text = io.StringIO()
    Console(file=text, width=120, force_jupyter=False, color_system=None).print(for_terminal(report))
    lines = [line.rstrip() for line in text.getvalue().splitlines()]
    return "\n".join(lines + ([f"Schedule: {report.schedule}"] if report.failure else []))


def as_html(report: "Report") -> str:
    """Styles are inline, and colours translucent or inherited, so that it suits any theme."""
    badge = f"background:{_COLOURS[report.verdict]};color:#fff;padding:.15em .6em;border-radius:.3em"
    parts = [f'<p><b style="{badge}">{report.verdict}</b> {escape(report.summary)}</p>']
    if failure := report.failure:
        parts += [
            _html_table(failure),
            f"<p><b>{escape(failure.explanation)}</b></p>",
            f"<p>{_simplicity(failure)}{_tally(report)} To see it again: "
            f'<code>replay(program, "{failure.schedule}")</code></p>',
        ]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_table(failure: "Failure") -> str:
    columns = _columns(failure.rows)
    cell = "text-align:left;vertical-align:top;padding:.2em .7em;border-left:1px solid #8886"
    head = "".join(f'<th style="{cell}">{escape(failure.threads[thread])}</th>' for thread in columns)
    body = []
    for row in folded(failure.rows):
        if isinstance(row, int):
            body.append(f'<td colspan="{len(columns)}" style="text-align:center">… {row:,} more …</td>')
            continue
        events = "".join(
            f'<div style="padding-left:2em"><i>{escape(event)}</i></div>' for event in row.events
        )
        number = f'<span style="opacity:.65">{row.line}</span> ' if row.line else ""
        text = f'<div style="font-family:monospace">{number}{escape(row.source)}</div>{events}'
        shade = "#e8590c33;font-weight:bold" if row.marked else "#8881"
        own = f'<td style="{cell};background:{shade}">{text}</td>'
        body.append(
            "".join(own if thread == row.thread else f'<td style="{cell}"></td>' for thread in columns)
        )
    rows = "".join(f'<tr style="background:none">{row}</tr>' for row in body)
    return (
        '<div style="overflow-x:auto">'
        '<table style="border-collapse:collapse;font-size:inherit;margin:0;table-layout:auto">'
        f"<thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>"
    )
