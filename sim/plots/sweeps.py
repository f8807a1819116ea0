"""Figures of a sweep: lines with bands, a heat map, and polls against notice lag."""

import math
import textwrap
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import FuncFormatter, NullFormatter

from sim.analysis.metrics import METRICS, format_metric, known_metric
from sim.errors import InputError
from sim.plots.axes import in_one_unit, metric_axis, number_axis
from sim.plots.style import COLOURS, INK, SERIES, Figure, new_figure, styled
from sim.scenario.units import format_time

if TYPE_CHECKING:
    from sim.studies.sweep.table import Sweep

MOST_LINES = 16
MOST_TICKS = 12
MOST_LABELLED_CELLS = 150


def _changing(table: "Sweep") -> list[str]:
    """The keys that have more than one value in these rows."""
    if table.empty or not table.varied:
        raise InputError("There is nothing to draw. Keep some rows, and the columns of the varied keys.")
    return [key for key in table.varied if table[key].nunique() > 1] or table.varied[:1]


@styled
def lines(table: "Sweep", metrics: Sequence[str], x: str | None, title: str | None, linear: bool) -> Figure:
    metrics, keys = [_measured(table, metric) for metric in metrics], _changing(table)
    fitness = {key: (_is_numeric(table[key]), table[key].nunique()) for key in keys}
    x = _key(table, x) if x else max(keys, key=fitness.__getitem__)
    others = [key for key in keys if key != x]
    groups = _groups(table, others)
    ticks = np.sort(table[x].unique()) if _is_numeric(table[x]) else table[x].unique()
    to_scale = _is_numeric(table[x]) and np.isfinite(ticks).all()
    size = (10, 2.6 + 2.6 * len(metrics))
    figure, panels = new_figure(
        title or _finding(table, metrics[0], keys), len(metrics), size=size, share_x=True
    )

    for panel, metric in zip(panels, metrics, strict=True):
        scale = metric_axis(panel, metric, table[metric].to_numpy(), linear)
        for number, (label, rows) in enumerate(groups):
            places = rows[x].to_numpy() if to_scale else pd.Index(ticks).get_indexer(pd.Index(rows[x]))
            order, colour = np.argsort(places), _colour(label, number)
            mean, low, high = (rows[metric + end].to_numpy()[order] / scale for end in ("", "_low", "_high"))
            if _is_numeric(table[x]):
                style = "--" if number >= len(SERIES) else "-"
                marker = "o" if len(ticks) <= 40 else ""
                panel.plot(places[order], mean, style, marker=marker, color=colour, label=label)
                panel.fill_between(places[order], low, high, color=colour, alpha=0.2, linewidth=0)
            else:  # nothing lies between two names, so no line joins them
                beside = places[order] + 0.5 * ((number + 0.5) / len(groups) - 0.5)
                panel.errorbar(
                    beside, mean, [mean - low, high - mean], fmt="o", ms=9, color=colour, label=label
                )
        if panel.get_yscale() == "linear":
            panel.set_ylim(bottom=0)
        if table[metric].isna().any():
            panel.set_title(_why_missing(table, metric), loc="right", size=11)

    if to_scale:
        number_axis(panels[-1], ticks, lambda value: table.shown(x, value))
    else:
        panels[-1].set_xticks(range(len(ticks)), _tick_labels(table, x, ticks))
        panels[-1].set_xlim(-0.5, len(ticks) - 0.5)
    panels[-1].set_xlabel(x)
    if others:
        _legend(panels[0], ", ".join(others))
    figure.align_ylabels()
    return figure


@styled
def heat_map(table: "Sweep", metric: str, x: str | None, y: str | None, title: str | None) -> Figure:
    metric, named = _measured(table, metric), [_key(table, key) for key in (x, y) if key]
    spare = [key for key in _changing(table) if key not in named]
    if len(set(named)) + len(spare) != 2:
        raise InputError(
            f"A heat map needs two varied keys, and these rows vary {', '.join(_changing(table))}. "
            "Vary two, or select the rows with one value of each other key."
        )
    x, y = (_key(table, key) if key else spare.pop(0) for key in (x, y))
    grid = table.drop_duplicates([x, y]).pivot(index=y, columns=x, values=metric)
    label, scale = in_one_unit(metric, float(grid.max().max()))
    values = grid.to_numpy(float) / scale
    low, high = np.nanmin(values), np.nanmax(values)
    norm = LogNorm(low, high) if 0 < 50 * low < high else Normalize(low, high if high > low else low + 1)
    figure, (panel,) = new_figure(title or _finding(table, metric, [x, y]), size=(10, 6.2))
    image = panel.imshow(values, "viridis", norm, aspect="auto", origin="lower", interpolation="nearest")
    panel.grid(False)
    panel.set_facecolor("#E8E8E8")
    for axis, key, ticks in ((panel.xaxis, x, grid.columns), (panel.yaxis, y, grid.index)):
        places = range(0, len(ticks), math.ceil(len(ticks) / MOST_TICKS))
        axis.set_ticks(places, _tick_labels(table, key, ticks[places]))
        axis.set_label_text(key)
    if values.size <= MOST_LABELLED_CELLS and len(grid.columns) <= MOST_TICKS:
        size = 13 - len(grid.columns) // 3
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if np.isfinite(value) and norm(value) < 0.6 else INK
            text = format_metric(metric, value * scale)
            panel.text(column, row, text, ha="center", va="center", c=colour, size=size)
    bar = figure.colorbar(image, label=label)
    bar.ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    if np.isnan(values).any():
        panel.set_title(_why_missing(table, metric), loc="right", size=11)
    return figure


@styled
def polling(table: "Sweep", title: str | None) -> Figure:
    keys = _changing(table)
    polls, lag = _measured(table, "polls_per_job"), _measured(table, "notice_lag_mean")
    by = [key for key in keys if key == "polling.strategy"]
    others = [key for key in keys if key not in by]
    table = table.dropna(subset=[polls, lag]).drop_duplicates([*by, polls, lag])
    figure, (panel,) = new_figure(title or _polling_finding(table, keys), size=(10, 6.2))
    scale, points = metric_axis(panel, lag, table[lag].to_numpy()), []
    for number, (label, rows) in enumerate(_groups(table, by)):
        colour, rows = _colour(label, number), rows.sort_values(others[:1] or [polls])
        xs, ys = rows[polls].to_numpy(), rows[lag].to_numpy() / scale
        spread = [ys - rows[f"{lag}_low"] / scale, rows[f"{lag}_high"] / scale - ys]
        style = "o-" if len(others) == 1 else "o"
        panel.errorbar(xs, ys, np.array(spread), fmt=style, ms=8, color=colour, label=label, clip_on=False)
        if others and len(rows) > 1:
            texts = (", ".join(table.shown(key, row[key]) for key in others) for _, row in rows.iterrows())
            points += [(text, x, y, colour) for text, x, y in zip(texts, xs, ys, strict=True)]
    panel.set_xscale("symlog", linthresh=1, linscale=0.3)
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    panel.set(xlabel="polls a job", xlim=(table[polls].min() * 0.7, max(1.0, table[polls].max()) * 1.6))
    if panel.get_yscale() == "linear":
        panel.set_ylim(bottom=0)
    if others:
        panel.set_title(f"beside each point: {', '.join(others)}", loc="right", size=11)
    if by:
        _legend(panel, by[0])
    _name_points(panel, points)
    return figure


def _tick_labels(table: "Sweep", key: str, ticks: Collection[Any]) -> list[str]:
    """Wrapped, so that long values such as distributions do not run into each other."""
    width = max(10, 60 // len(ticks))
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return [wrapper.fill(table.shown(key, tick)) for tick in ticks]


def _name_points(panel: Axes, points: list[tuple[str, float, float, str]]) -> None:
    """Leave out a name that would cover an earlier one."""
    panel.autoscale_view()
    taken = np.empty((0, 2))
    for text, x, y, colour in points:
        pixel = panel.transData.transform((x, y))
        if not (abs(taken - pixel) < (10 * len(text), 18)).all(axis=1).any():
            panel.annotate(text, (x, y), (6, 6), textcoords="offset points", color=colour, size=11)
            taken = np.vstack([taken, pixel])


def _polling_finding(table: "Sweep", keys: list[str]) -> str:
    """The fewest polls among those that cost little more lag than the most polls do."""
    most = table.iloc[int(table["polls_per_job"].argmax())]
    nearly = table[
        (table["notice_lag_mean"] <= max(2.0, most["notice_lag_mean"])) & (table["polls_per_job"] > 0)
    ]
    if len(nearly) < 2:
        return f"Up to {format_metric('polls_per_job', most['polls_per_job'])} polls are sent for one job"
    best = nearly.iloc[int(nearly["polls_per_job"].argmin())]
    count, instead = (format_metric("polls_per_job", row["polls_per_job"]) for row in (best, most))
    setting = ", ".join(table.shown(key, best[key]) for key in keys)
    lag = format_time(best["notice_lag_mean"])
    return f"Polls a job fall from {instead} to {count} at a notice lag of {lag} ({setting})"


def _finding(table: "Sweep", metric: str, keys: list[str]) -> str:
    values, label = table[metric], METRICS[metric].label.capitalize()
    low, high = (format_metric(metric, value) for value in (values.min(), values.max()))
    if low == high:
        return f"{label}: {low}, whatever the {' and '.join(keys)}"
    least, most = (
        ", ".join(table.shown(key, table[key].iloc[int(row)]) for key in keys)
        for row in (values.argmin(), values.argmax())
    )
    if len(keys) == 1:
        return f"{label}: {high} at {keys[0]} {most}, and {low} at {least}"
    return f"{label}: {low} to {high}, depending on {' and '.join(keys)}"


def _why_missing(table: "Sweep", metric: str) -> str:
    overloaded = table.loc[table[metric].isna(), "steady"].eq(False).any()
    return f"left blank: {'overloaded, no steady state' if overloaded else 'no result'}"


def _groups(table: "Sweep", keys: list[str]) -> list[tuple[str, pd.DataFrame]]:
    if not keys:
        return [("", table)]
    groups = table.groupby(keys, sort=False)
    if groups.ngroups > MOST_LINES:
        raise InputError(
            f"{' and '.join(keys)} would make {groups.ngroups} lines, and {MOST_LINES} can be told apart. "
            "Select some rows, or draw a heat map."
        )
    return [(", ".join(map(table.shown, keys, values)), rows) for values, rows in groups]


def _legend(panel: Axes, title: str) -> None:
    panel.legend(title=title.replace(", ", ",\n"), loc="upper left", bbox_to_anchor=(1, 1), alignment="left")


def _colour(label: str, number: int) -> str:
    return COLOURS.get(label, SERIES[number % len(SERIES)])


def _is_numeric(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind in "if"


def _key(table: "Sweep", key: str) -> str:
    if key not in table.varied:
        raise InputError(f"{key} was not varied. Choose from {', '.join(table.varied)}.")
    return key


def _measured(table: "Sweep", metric: str) -> str:
    metric = known_metric(metric)
    if table[metric].isna().all():
        raise InputError(f"No row has a value of {metric}: see the column `note`, or draw another metric.")
    return metric
