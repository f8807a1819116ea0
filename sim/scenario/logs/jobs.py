"""From the columns of a log to jobs: when each arrived, how long it ran and how large it was.

Stamps are held in microseconds until the end. Unix times are whole numbers in that unit, so stamps
that are equal in the file stay equal, and a difference of two loses nothing.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow.compute as pc

from sim.scenario.logs import cells
from sim.scenario.logs.cells import Numbers, each_distinct
from sim.scenario.logs.log import Log, Replay
from sim.scenario.logs.rows import Rows, is_empty, read_rows
from sim.scenario.units import LARGEST, format_time, parse_size, parse_time

UNIX_TIMES = (1e9, 2.5e9)  # 2001 to 2049, in seconds
UNIX_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
SPREADSHEET_DAYS = (40_000, 50_000)  # 2009 to 2036, as a spreadsheet counts
YEAR = 365 * 86_400e6
TIME_IN_NAME = r"ns|[u\u00b5]s|ms|(?:nano|micro|milli)?seconds|millis|s|secs?|mins?|minutes|h|hrs?|hours|days"
SIZE_SPELLINGS = {unit.lower(): unit for unit in ("bytes", "kB", "MB", "GB", "KiB", "MiB", "GiB")}
SIZE_IN_NAME = "|".join(SIZE_SPELLINGS)


def read_jobs(log: Log) -> Replay:
    log, assumed = _with_format(log)
    stamp_columns = list(dict.fromkeys(filter(None, (log.arrival, log.start, log.end))))
    names = [*stamp_columns, *filter(None, (log.day, log.service, log.payload)), *(log.where or {})]
    rows = read_rows(log.path, names, log.encoding)
    rows.notes += assumed
    _select(rows, log)

    stamps = _stamps(rows, log, stamp_columns)
    service = _service(rows, log, stamps)
    arrivals = stamps[stamp_columns[0]]
    if not (log.arrival or log.start):
        if service is None:
            rows.notes.append(f'Without durations, each job arrives at its "{log.end}".')
        else:
            rows.notes.append(f'Each job arrives its duration before its "{log.end}".')
    if not rows.kept.any():
        raise rows.refusal(" ".join(["no row can be used as a job.", *rows.notes]))
    payload = _payload(rows, log, log.payload) if log.payload else None

    arrivals = arrivals - arrivals[rows.kept].min()
    if service is not None and not (log.arrival or log.start):
        arrivals = np.round(arrivals - service * 1e6, 3)  # or 0.3 - 0.1 would come before 0.2 - 0
    kept = np.flatnonzero(rows.kept)
    order = kept[np.argsort(arrivals[kept], kind="stable")]
    if (order != kept).any():
        rows.notes.append("Sorted the rows by arrival; equal stamps keep the file's order.")
    arrivals = (arrivals[order] - arrivals[order[0]]) / 1e6
    _note_coarse_stamps(rows, stamps[stamp_columns[0]][order])
    span = format_time(arrivals[-1])
    summary = f"Replayed {len(order):,} of {len(rows.kept):,} rows of {rows.file}, over {span}."
    service, payload = (None if column is None else column[order] for column in (service, payload))
    return Replay(arrivals, service, payload, [summary, *dict.fromkeys(rows.notes)])


def _with_format(log: Log) -> tuple[Log, list[str]]:
    """Fill in what a load tester's format implies and the scenario does not say."""
    if log.format == "csv":
        return log, []
    implied: dict[str, object] = {"unit": log.unit or "ms"}
    notes = []
    stamped = log.arrival or log.start or log.end
    if log.format == "jmeter":
        implied["service"] = log.service or "elapsed"
        if not stamped:
            implied["arrival"] = "timeStamp"
            notes.append(
                'Took "timeStamp" as the start of a sample. If JMeter ran with '
                'sampleresult.timestamp.start=false, set end = "timeStamp".'
            )
    else:
        implied["service"] = log.service or "metric_value"
        implied["where"] = {"metric_name": "http_req_duration"} | (log.where or {})
        if not stamped:
            implied["end"] = "timestamp"
    notes.append(
        "A load tester measures response times. They include any waiting in the tested system, "
        "which the replay counts as service."
    )
    return log.model_copy(update=implied), notes


def _select(rows: Rows, log: Log) -> None:
    for column, value in (log.where or {}).items():
        chosen = each_distinct(rows.cells[column], partial(_same_word, str(value))) == 1
        if not chosen.any():
            found = ", ".join(repr(text[:40]) for text in rows.cells[column].unique()[:10].to_pylist())
            raise rows.refusal(f'no row has "{value}" in "{column}", which holds {found}.')
        rows.notes.append(f'Took the {chosen.sum():,} of {len(chosen):,} rows whose "{column}" is "{value}".')
        rows.select(chosen)
    if not len(rows.kept):
        raise rows.refusal("there are no rows below the header. Export the log again.")


def _same_word(wanted: str, text: str) -> bool:
    return unicodedata.normalize("NFKC", wanted).casefold() == text.casefold()


def _stamps(rows: Rows, log: Log, columns: list[str]) -> dict[str, Numbers]:
    for column in columns:
        rows.cells[column] = cells.spell_out(rows.cells[column])
        if log.day:
            joined = pc.binary_join_element_wise(rows.cells[log.day], rows.cells[column], " ")
            rows.cells[column] = pc.if_else(is_empty(rows.cells[column]), "", joined)
    numeric = [column for column in columns if cells.holds_numbers(rows.cells[column])]
    dated = [column for column in columns if column not in numeric]
    stamps = cells.read_dates(rows, dated, log.dates) if dated else {}
    for column in dated:
        _leave_out_unreadable(rows, column, stamps[column], "a date such as 2024-01-31 14:05:00")
    for column in numeric:
        numbers = cells.read_numbers(rows, column, log.decimal)
        _leave_out_unreadable(rows, column, numbers, "a number")
        stamps[column] = numbers * round(_stamp_unit(rows, log, column, numbers[rows.kept]) * 1e6, 3)

    unix = {}
    for column, values in stamps.items():
        unix[column] = rows.kept.any() and np.median(values[rows.kept]) > UNIX_TIMES[0] * 1e6
        if unix[column]:
            stamps[column] = np.round(values)
            rows.leave_out(values < YEAR, f'"{column}" is in 1970 or before, which stands for no time')
            rows.leave_out(values > 500 * YEAR, f'"{column}" is centuries ahead, which stands for no time')
    if len(set(unix.values())) > 1 and rows.kept.any():
        raise rows.refusal(
            f"the stamps in {' and '.join(map(repr, columns))} do not count from the same moment. "
            'If one holds durations, name it as service = "...".'
        )
    return stamps


def _stamp_unit(rows: Rows, log: Log, column: str, numbers: Numbers) -> float:
    """Seconds in one unit of a stamp. The size of a Unix time tells its unit."""
    if log.stamp_unit:
        return parse_time(f"1 {log.stamp_unit}")
    named = _unit_in_name(rows, column, TIME_IN_NAME)
    stated = log.unit or named or "s"
    seconds = parse_time(f"1 {stated}")
    typical = np.median(numbers) if len(numbers) else 0
    unix = next(
        (name for name, unit in UNIX_UNITS.items() if UNIX_TIMES[0] < typical * unit < UNIX_TIMES[1]), None
    )
    if unix and (rounded := cells.matches(rows.cells[column], r"^\d[.,]\d{1,5}E")).all(where=rows.kept):
        raise rows.refusal(
            f"a spreadsheet has rounded the stamps, as in {rows.quote(column, rounded)}. Use the original "
            f'file, or format "{column}" as a number before saving.'
        )
    may_be_days = len(numbers) and SPREADSHEET_DAYS[0] < numbers.min() <= numbers.max() < SPREADSHEET_DAYS[1]
    if may_be_days and not named and seconds < cells.DAY and (numbers % 1).any():
        raise rows.refusal(
            f'{rows.quote(column, rows.kept)} in "{column}" can be a spreadsheet\'s count of days or a count '
            f'of {stated}. Set arrivals.log.stamp_unit to "d" or "{stated}".'
        )
    if unix is None or UNIX_UNITS[unix] == seconds:
        if not log.unit:
            rows.notes.append(f"Read the stamps as counts of {stated}.")
        return seconds
    if log.format == "csv" and UNIX_UNITS[unix] > seconds:
        raise rows.refusal(
            f'{rows.quote(column, rows.kept)} in "{column}" can be a Unix time in {unix} or a count of '
            f'{stated}. Set arrivals.log.stamp_unit to "{unix}" or "{stated}".'
        )
    if log.service and not (log.unit or _unit_in_name(rows, log.service, TIME_IN_NAME)):
        raise rows.refusal(
            f'"{column}" holds Unix times in {unix}, so "{log.service}" may be in {unix} or in s. '
            "Set arrivals.log.unit to the one that is right."
        )
    rows.notes.append(f'Read the stamps in "{column}" as Unix times in {unix}.')
    return UNIX_UNITS[unix]


def _service(rows: Rows, log: Log, stamps: dict[str, Numbers]) -> Numbers | None:
    began = log.start or log.arrival
    if log.service:
        unit = log.unit or _unit_in_name(rows, log.service, TIME_IN_NAME) or "s"
        if not log.unit:
            rows.notes.append(f'Read the durations in "{log.service}" as {unit}.')
        service = _amounts(rows, log, log.service, parse_time(f"1 {unit}"), _duration)
        _leave_out_unreadable(rows, log.service, service, "a duration")
        rows.leave_out(service < 0, f'"{log.service}" is negative', "Name a column of durations.")
        return service
    if began and log.end:
        service = (stamps[log.end] - stamps[began]) / 1e6
        rows.leave_out(service < 0, f'"{log.end}" is before "{began}"', "Are the two swapped?")
        if not log.start:
            rows.notes.append(
                f'Took the time from "{began}" to "{log.end}" as service. Any waiting in it is counted '
                "twice; name a start column if there is one."
            )
        return service
    rows.notes.append("No durations were named, so they are drawn from job.service.")
    return None


def _duration(text: str) -> float:
    """Such as 250 ms, 0:01:30 or Java's PT1M30S."""
    return cells.read_clock_span(text) if ":" in text else parse_time(text.removeprefix("PT"))


def _payload(rows: Rows, log: Log, column: str) -> Numbers:
    unit = log.payload_unit or _unit_in_name(rows, column, SIZE_IN_NAME) or "bytes"
    if not log.payload_unit:
        rows.notes.append(f'Read the payloads in "{column}" as {unit}.')
    payload = _amounts(rows, log, column, parse_size(f"1 {unit}"), parse_size)
    unknown = ~(np.isfinite(payload) & (payload >= 0)) & rows.kept
    if unknown.sum() == rows.kept.sum():
        raise rows.refusal(
            f'"{column}" holds no sizes but {rows.quote(column, unknown)}. Name another column.'
        )
    if unknown.any():  # the job was real, and leaving it out would understate the load
        payload[unknown] = np.median(payload[rows.kept & ~unknown])
        rows.notes.append(f'Gave the median payload to {rows.name(unknown)} without a size in "{column}".')
    return payload


def _amounts(rows: Rows, log: Log, column: str, unit: float, with_unit: Callable[[str], float]) -> Numbers:
    """Bare numbers in the column's unit, and cells such as '250 ms' in their own."""
    numbers = cells.read_numbers(rows, column, log.decimal)
    # Divide, since 9 / 1000 is 0.009 and 9 * 0.001 is not.
    numbers = numbers * unit if unit >= 1 else numbers / round(1 / unit)
    unread = np.isnan(numbers)
    if unread.any():
        unread &= cells.matches(rows.cells[column], r"^(PT)?\d.*(:\d|\pL$)")
        numbers[unread] = each_distinct(rows.cells[column].filter(unread), with_unit)
    numbers[numbers > LARGEST] = np.nan  # such as Java's Long.MAX_VALUE, which stands for no value
    return numbers


def _unit_in_name(rows: Rows, column: str, units: str) -> str | None:
    """The unit at the end of a name such as duration_ms, elapsedMs or 'Memory (MiB)', in either spelling."""
    for name in (rows.heading(column), column):
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))
        if words and re.fullmatch(units, words[-1], re.IGNORECASE):
            return SIZE_SPELLINGS.get(words[-1].lower(), words[-1].lower())
    return None


def _leave_out_unreadable(rows: Rows, column: str, values: Numbers, expected: str) -> None:
    empty = is_empty(rows.cells[column])
    unreadable = ~np.isfinite(values) & ~empty & rows.kept
    rows.leave_out(empty, f'"{column}" is empty')
    if not unreadable.any():
        return
    # A word such as NULL marks a missing value. Digits are a value in a spelling that was not understood.
    digits = cells.matches(rows.cells[column], r"\d")
    for bad, fix in ((unreadable & ~digits, None), (unreadable & digits, "Export the column in that form.")):
        rows.leave_out(bad, f'"{column}" is not {expected}, as in {rows.quote(column, bad)}', fix)


def _note_coarse_stamps(rows: Rows, stamps: Numbers) -> None:
    distinct = np.unique(stamps)
    if len(distinct) < 0.9 * len(stamps) and not (distinct % 1e6).any():
        step = np.gcd.reduce(np.diff(distinct // 1e6).astype(np.int64)) or 1
        rows.notes.append(
            f"The stamps go in steps of {format_time(float(step))}, so jobs of one step come together "
            "and short waits may be overstated."
        )
