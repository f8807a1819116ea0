"""Times, sizes, rates and shares as people type them. Inside, all is seconds and bytes."""

import math
import re
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

_TIME_UNITS = {
    name: Decimal(seconds)
    for names, seconds in {
        "ns nanosecond nanoseconds": "1e-9",
        "us μs microsecond microseconds": "1e-6",
        "ms msec millis millisecond milliseconds": "1e-3",
        "s sec secs second seconds": "1",
        "m min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "d day days": "86400",
        "w week weeks": "604800",
    }.items()
    for name in names.split()
}
_SIZE_UNITS = {
    name: Decimal(size)
    for names, size in {
        "b byte bytes": 1,
        "kb kilobyte kilobytes": 10**3,
        "mb megabyte megabytes": 10**6,
        "gb gigabyte gigabytes": 10**9,
        "tb terabyte terabytes": 10**12,
        "kib": 2**10,
        "mib": 2**20,
        "gib": 2**30,
        "tib": 2**40,
    }.items()
    for name in names.split()
}
_TERM = re.compile(r"\s*(-?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d{1,3})?)\s*(%|[^\W\d]*)\s*")
_LONGEST_TEXT = 100
LARGEST = 1e15  # far above real use, and small enough that sums of whole bytes stay exact
_SMALLEST = 1e-30  # less is zero, so that squares and quotients stay within what a float holds


def parse_time(value: object) -> float:
    """Seconds, from 90, "1.5 min" or "1min 30s"."""
    return _parse(value, _TIME_UNITS, 'a time. Write a number with ms, s, min, h or d, such as "1.5 s"')


def parse_size(value: object) -> float:
    """Bytes, from 2048, "2MB" or "512 MiB"."""
    return _parse(value, _SIZE_UNITS, 'a size. Write a number with B, kB, MB, GB, MiB or GiB, such as "2 MB"')


def parse_share(value: object) -> float:
    """A fraction, from 0.05 or "5%"."""
    share = _parse(value, {"%": Decimal("0.01")}, 'a share. Write a fraction or a percentage, such as "5%"')
    if share > 1:
        raise ValueError(f'{value!r} is more than all. Write a fraction from 0 to 1, or a percentage: "5%".')
    return share


def parse_rate(value: object) -> float:
    """Events a second, from 0.5, "30/min", "30 per minute" or "5/10s"."""
    wanted = 'a rate. Write a count for a time, such as "7.2/s" or "30/min"'
    if not isinstance(value, str):
        return _parse(value, {}, wanted)
    count, slash, period = value.casefold().replace("per ", "/").partition("/")
    period = period.strip() if slash else "s"
    events = _parse(count, {"job": Decimal(1), "jobs": Decimal(1)}, wanted, shown=value)
    seconds = _parse(f"1{period}" if period.isalpha() else period, _TIME_UNITS, wanted, shown=value)
    if seconds == 0:
        raise ValueError(f"{value!r} is not {wanted}.")
    return events / seconds


def _parse(value: object, units: dict[str, Decimal], wanted: str, shown: object = None) -> float:
    shown = repr(value if shown is None else shown)[:_LONGEST_TEXT]
    text = str(value).casefold()
    terms = _TERM.findall(text) if len(text) <= _LONGEST_TEXT and not _TERM.sub("", text) else []
    is_bare = len(terms) == 1 and not terms[0][1]
    if not terms or not (is_bare or all(unit in units for _, unit in terms)):
        raise ValueError(f"{shown} is not {wanted}.")
    if re.search(r"(?<!\d)[1-9]\d{0,2},\d{3}(?!\d)", text):
        raise ValueError(f"the comma in {shown} could mark thousands or decimals. Use a point, or no mark.")
    if any(number.startswith("-") for number, _ in terms):
        raise ValueError(f"{shown} is negative. Give zero or more.")
    amount = float(sum(Decimal(number.replace(",", ".")) * units.get(unit, 1) for number, unit in terms))
    if amount > LARGEST:
        raise ValueError(f"{shown} is past the limit of {LARGEST:.0e}. Check its unit.")
    return amount if amount >= _SMALLEST else 0.0


def above_zero(amount: float) -> float:
    if amount <= 0:
        raise ValueError("0 is too little. Give a value above zero.")
    return amount


Seconds = Annotated[float, BeforeValidator(parse_time)]
PositiveSeconds = Annotated[Seconds, AfterValidator(above_zero)]
Bytes = Annotated[float, BeforeValidator(parse_size)]
Rate = Annotated[float, BeforeValidator(parse_rate)]
Share = Annotated[float, BeforeValidator(parse_share)]


def format_number(number: float) -> str:
    """Three significant digits, or the whole number if it is longer."""
    if not math.isfinite(number):
        return "-"
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def counted(count: float, noun: str, plural: str = "") -> str:
    """Such as "1 job" and "1.5 jobs"."""
    number = format_number(count)
    return f"{number} {noun if number == '1' else plural or noun + 's'}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit in which this time reads best, and its length in seconds."""
    for name, length, start in (("d", 86400, 3 * 86400), ("h", 3600, 3 * 3600), ("min", 60, 600)):
        if seconds >= start:
            return name, length
    return ("ms", 1e-3) if 0 < seconds < 0.1 else ("s", 1)


def size_unit(size: float) -> tuple[str, float]:
    """The unit in which this size reads best, and its length in bytes."""
    for name, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= length:
            return name, length
    return "B", 1


def format_time(seconds: float) -> str:
    name, length = time_unit(seconds)
    return f"{format_number(seconds / length)} {name}" if math.isfinite(seconds) else "-"


def format_size(size: float) -> str:
    name, length = size_unit(size)
    return f"{format_number(size / length)} {name}" if math.isfinite(size) else "-"


def format_share(share: float) -> str:
    return f"{format_number(100 * share)}%" if math.isfinite(share) else "-"
