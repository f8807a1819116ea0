"""From the text of a column to numbers or dates. A cell that is neither becomes NaN.

A spelling is settled once for a whole column, from the cells that can be read only one way. If no
cell settles it, as with 1.234 or 01/02/2024, the log is refused: a guess could be wrong unnoticed.
"""

import datetime
import math
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sim.scenario.logs.rows import Mask, Rows, is_empty, plain

Numbers = NDArray[np.float64]

GAPS = " '\u2019"  # between thousands
NUMBER = {
    mark: rf"^[+-]?(([1-9]\d{{0,2}}([{group}{GAPS}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    for mark, group in (".,", ",.")
}
CLOCK = r"(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
STAMP = (
    rf"(?i)^\[?(?:(?P<day>.+?)[T ,:_@]+)??{CLOCK} ?(?P<half>[AP]M)? ?"
    r"(?P<zone>(?:[A-Z]{1,5})?(?:[+-]\d\d(?::?\d\d)?)?)(?: UTC)?\]?$"
)
COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)T?([0-2]\d)([0-5]\d)((?:[0-5]\d)?)((?:\.\d+)?Z?)$"
NUMERIC_DAY = re.compile(r"(\d{1,4})([./-]) ?(\d\d?)\2 ?(\d{1,4})")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
DAY = 86_400
LARGEST_NUMBER = 1e24  # far above a Unix time in nanoseconds, and safe to multiply by any unit


def matches(cells: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def each_distinct(cells: pa.Array, read: Callable[[str], float]) -> Numbers:
    """Read each different text once. One that raises ValueError is NaN."""
    encoded = cells.dictionary_encode()
    values = np.full(len(encoded.dictionary), np.nan)
    for at, text in enumerate(encoded.dictionary.to_pylist()):
        try:
            values[at] = read(text)
        except (ValueError, OverflowError):
            continue
    return values.take(np.asarray(encoded.indices, int))


def _all_as(kind: pa.DataType, cells: pa.Array) -> pa.Array | None:
    """Arrow's own quick reading, if it takes every cell that is not empty."""
    cells = pc.if_else(is_empty(cells), None, cells)
    try:
        cells[:1000].cast(kind)  # Arrow is slow to fail on many cells
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def _sample(cells: pa.Array) -> pa.Array:
    return cells.take(np.arange(0, len(cells), max(1, len(cells) // 1000)))


def spell_out(cells: pa.Array) -> pa.Array:
    """Stamps such as 20240131140500 would pass for numbers, so give them their dashes and colons."""
    sample = _sample(cells)
    if matches(sample, COMPACT).sum() <= 0.9 * (~is_empty(sample)).sum():
        return cells
    cells = pc.replace_substring_regex(cells, COMPACT, r"\1-\2-\3 \4:\5:\6\7")
    return pc.replace_substring_regex(cells, ":(Z?)$", r"\1")


def holds_numbers(cells: pa.Array) -> bool:
    """Whether a column of stamps has numbers, not dates, judged from cells all along it."""
    sample = _sample(cells)
    numbers = matches(sample, NUMBER["."]) | matches(sample, NUMBER[","])
    return bool(numbers.sum() > (matches(sample, r"\d[:/-]\d|\d\.\d+\.\d|[A-Za-z] \d") & ~numbers).sum())


def read_numbers(rows: Rows, column: str, decimal: str | None) -> Numbers:
    cells = rows.cells[column]
    has_points = decimal == "." or (decimal is None and rows.separator == ",")
    if (numbers := _all_as(pa.float64() if has_points else pa.int64(), cells)) is None:
        mark = decimal or _decimal_mark(rows, column)
        cells = pc.if_else(matches(cells, NUMBER[mark]), cells, None)
        cells = pc.replace_substring_regex(cells, rf"[^\deE+{mark}-]", "")
        numbers = pc.replace_substring(cells, mark, ".").cast(pa.float64())
    values = np.array(numbers, float)
    values[abs(values) > LARGEST_NUMBER] = np.nan
    return values


def _decimal_mark(rows: Rows, column: str) -> str:
    marked = matches(rows.cells[column], r"^[\d+-]*[.,]|^\d[\d\W]*[.,]") & rows.kept
    if not marked.any():
        return "."
    for witness in (column, *rows.cells):
        point, comma = (matches(rows.cells[witness], NUMBER[mark]) & rows.kept for mark in ".,")
        only_point, only_comma = point & ~comma, comma & ~point
        if witness == column:
            marked &= point & comma
            if only_point.any() and only_comma.any():
                raise rows.refusal(
                    f'"{column}" has a decimal point in {rows.quote(column, only_point)} and a decimal comma '
                    f"in {rows.quote(column, only_comma)}. Make them alike."
                )
        if only_point.any() != only_comma.any():
            return "." if only_point.any() else ","
    # Spreadsheets separate by semicolons just where the comma is taken for decimals.
    usual = "," if rows.separator == ";" else "."
    doubtful = marked & ~matches(rows.cells[column], f"[{usual}]")
    if doubtful.any():
        raise rows.refusal(
            f'{rows.quote(column, doubtful)} in "{column}" can be read two ways, with decimals or with '
            'thousands. Set arrivals.log.decimal to "." or ",".'
        )
    if marked.any():
        rows.notes.append(f'Read the "{usual}" of {rows.quote(column, marked)} as a decimal mark.')
    return usual


def read_clock_span(text: str) -> float:
    """The seconds in a duration such as a spreadsheet's 1:02:03.5, or pandas' 0 days 01:02:03.5."""
    found = re.fullmatch(r"(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)", text)
    if not found:
        raise ValueError(text)
    days, hours, minutes, seconds = found.groups("0")
    return int(days) * DAY + int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))


def read_dates(rows: Rows, columns: list[str], order: str | None) -> dict[str, Numbers]:
    """Microseconds since 1970, which floats hold exactly. The columns share one spelling."""
    cells = pa.concat_arrays([rows.cells[column] for column in columns])

    def quote(bad: Mask) -> str:
        parts = zip(columns, np.split(bad, len(columns)), strict=True)
        return next(f'{rows.quote(column, part)} in "{column}"' for column, part in parts if part.any())

    for zone in (None, "UTC"):
        if (stamps := _all_as(pa.timestamp("ns", zone), cells)) is not None:
            microseconds, zoned = np.array(pc.divide(stamps.cast(pa.int64()), 1000), float), zone is not None
            break
    else:
        microseconds, zoned = _spelt_dates(rows, cells, order, quote)
    if not zoned:
        rows.notes.append("The stamps have no offset from UTC, so a change of the clocks is not corrected.")
    return dict(zip(columns, np.split(microseconds, len(columns)), strict=True))


def _spelt_dates(
    rows: Rows, cells: pa.Array, order: str | None, quote: Callable[[Mask], str]
) -> tuple[Numbers, bool]:
    """Dates that are not all ISO 8601. A log has few different days, so those are read one by one."""
    parts = pc.extract_regex(cells, STAMP)
    day, hour, minute, second, half, zone = (part.fill_null("") for part in parts.flatten())
    day = pc.if_else(parts.is_valid(), day, cells)  # a spreadsheet leaves out the clock at midnight

    hours, minutes, seconds = (
        np.array(pc.utf8_lpad(pc.replace_substring(part, ",", "."), 1, "0").cast(pa.float64()))
        for part in (hour, minute, second)
    )
    hours = np.where(is_empty(half), hours, hours % 12 + 12 * matches(half, "(?i)p"))
    clock = np.where(hours < 24, hours * 3600 + minutes * 60 + seconds, np.nan)

    if is_empty(day)[~is_empty(hour)].all() and not is_empty(hour).all():
        days = np.where(is_empty(hour), np.nan, 0.0)
        if dates := [name.strip() for name in rows.header if plain(name) in ("date", "day", "datum")]:
            raise rows.refusal(f'{quote(~np.isnan(days))} has no date. Set arrivals.log.day to "{dates[0]}".')
        if (abs(np.diff(clock[~np.isnan(clock + days)])) > DAY / 2).any():
            raise rows.refusal(
                f"{quote(~np.isnan(days))} has no date, and the log may pass midnight. Export the dates too, "
                "or name their column in arrivals.log.day."
            )
        rows.notes.append("The stamps have no date, so they were taken as times of one day.")
    else:
        days = each_distinct(day, partial(_day_number, order or _date_order(rows, day, quote)))

    readable = ~np.isnan(days + clock)
    offsets = each_distinct(zone, _offset)
    local = np.isnan(offsets) & readable
    if local.any() and len(zone.filter(readable).unique()) > 1:
        other = readable & np.asarray(pc.not_equal(zone, zone[int(local.argmax())]))
        raise rows.refusal(
            f"{quote(local)} and {quote(other)} differ in time zone. "
            "Give every stamp an offset such as +01:00, or none."
        )
    return (days * DAY - np.nan_to_num(offsets)) * 1e6 + np.round(clock * 1e6), not local.any()


def _date_order(rows: Rows, days: pa.Array, quote: Callable[[Mask], str]) -> str:
    """The one order of day, month and year that fits the most dates."""
    texts = [text for text in days.unique().to_pylist() if NUMERIC_DAY.fullmatch(text)]
    if all("." in text for text in texts):
        if any(text.index(".") < 4 for text in texts):
            rows.notes.append("Read dates with points as day.month.year.")
        return "day-first"
    orders = ("day-first", "month-first", "year-first")
    readings = {order: each_distinct(pa.array(texts), partial(_day_number, order)) for order in orders}
    fitting = {order: int(np.isfinite(reading).sum()) for order, reading in readings.items()}
    best, *rivals = sorted(orders, key=lambda order: -fitting[order])
    for rival in rivals:
        differ = np.isfinite(readings[rival]) & (readings[rival] != readings[best])
        if differ.any() and (fitting[rival] == fitting[best] or np.isnan(readings[best][differ]).any()):
            raise rows.refusal(
                f"{quote(np.asarray(pc.equal(days, texts[differ.argmax()])))} can be read two ways. "
                f'Set arrivals.log.dates to "{best}" or "{rival}".'
            )
    return best


def _day_number(order: str, text: str) -> float:
    """Days since 1970."""
    if found := NUMERIC_DAY.fullmatch(text):
        first, _, second, third = found.groups()
        if len(first) == 4 or order == "year-first":
            year, month, day = first, second, third
        else:
            year, month, day = (third, second, first) if order == "day-first" else (third, first, second)
    else:
        (month,) = (MONTHS.index(name) + 1 for name in re.findall("|".join(MONTHS), text.lower()))
        day, year = sorted(re.findall(r"\d+", text), key=len)
    if len(year) not in (2, 4):
        raise ValueError(text)
    date = datetime.date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
    return (date - datetime.date(1970, 1, 1)).days


def _offset(zone: str) -> float:
    """Seconds ahead of UTC. A name such as CST stands for several zones, so it gives NaN."""
    found = re.fullmatch(r"(?i)(?:Z|UTC|GMT)?(?:([+-])(\d\d):?(\d\d)?)?", zone)
    if not zone or not found:
        return math.nan
    sign, hours, minutes = found.groups("0")
    return (-1 if sign == "-" else 1) * (int(hours) * 3600 + int(minutes) * 60)
