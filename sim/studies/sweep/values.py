"""The values of one key in a sweep: lists and ranges, with units.

8,16,32      1s,2s,500ms      8..64:8      1..64:x2      500ms..2s:250ms      fixed,informed
"""

import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
from pydantic import BaseModel

from sim.errors import InputError
from sim.scenario import parse_value
from sim.scenario.units import parse_rate, parse_share, parse_size, parse_time

MOST_CONFIGURATIONS = 100_000
KINDS: dict[str, Callable[[object], float]] = {
    "time": parse_time,
    "size": parse_size,
    "rate": parse_rate,
    "share": parse_share,
}
_BASE_UNITS = {"time": "s", "size": "B", "rate": "/s", "share": ""}
_AMOUNT = r"(\d+(?:\.\d+)?|\.\d+) *((?:[^\W\d]|[/%])*)"
_RANGE = re.compile(rf"{_AMOUNT} *(?:\.\.|:) *{_AMOUNT}(?: *(?::|\.\.| step ) *([x*]?) *{_AMOUNT})?")


def values_of(key: str, given: Any) -> list[Any]:
    """From text as on the command line, from anything that can be iterated, or from a single value."""
    if isinstance(given, str):
        values = [value for item in _split(given) for value in _expand(key, item)]
        _check_units(key, given, values)
    elif isinstance(given, Iterable) and not isinstance(given, Mapping | BaseModel):
        values = [
            v.item() if isinstance(v, np.generic) else v for v in islice(given, MOST_CONFIGURATIONS + 1)
        ]
    else:
        values = [given]
    if not values:
        raise InputError(f"{key} has no values. Give a list such as 8,16,32 or a range such as 8..64:8.")
    return list({repr(value): value for value in values}.values())


def kind_of(value: object) -> str | None:
    """What a number with a unit measures: time, size, rate or share."""
    if isinstance(value, str) and not re.fullmatch(r"[\d.,\s]*", value):
        for kind, parse in KINDS.items():
            try:
                parse(value)
            except ValueError:
                continue
            return kind
    return None


def _split(text: str) -> list[str]:
    """At semicolons if there are any, or else at commas; not within brackets or quotes."""
    separator = ";" if ";" in text else ","
    text = text.strip()
    if text.startswith("[") and text.count("[") == 1:
        text = text.strip("[]")
    items, depth = [""], 0
    for token in re.findall(r""""[^"]*"|'[^']*'|.""", text, re.DOTALL):
        depth += (token in "[{") - (token in "]}")
        if token == separator and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]


def _expand(key: str, item: str) -> list[Any]:
    if not (found := _RANGE.fullmatch(" ".join(item.split()))):
        if re.match(r"\d.*(\.\.|:)|\d+ *- *\d", item):
            raise InputError(
                f"{key}={item} is not a range. Write FIRST..LAST:STEP, as in 8..64:8 or 1..64:x2."
            )
        return [parse_value(item)]
    first, first_unit, last, last_unit, times, step, step_unit = found.groups("")
    amounts = [(first, first_unit), (last, last_unit)] + [(step, step_unit)] * bool(step and not times)
    numbers, unit = _in_one_unit(key, item, amounts, needs_step=not step)
    value, end, stride = numbers[0], numbers[1], Decimal(step) if times else [*numbers, Decimal(1)][2]

    def following(value: Decimal) -> Decimal:
        return value * stride if times else value + stride

    if value > end or following(value) <= value:
        raise InputError(
            f"{key}={item} never gets to its end. Put the smaller value first, and a step that rises."
        )
    values = []
    while value <= end + end / 10**12:  # a unit such as /min is not a whole number of the base unit
        values.append(parse_value(f"{value.normalize():f}{unit}"))
        value = following(value)
        if len(values) > MOST_CONFIGURATIONS:
            raise InputError(
                f"{key}={item} is past the limit of {MOST_CONFIGURATIONS:,} values. Raise its step."
            )
    if len(values) == 1 and numbers[0] < end:
        raise InputError(f"{key}={item} holds only its first value. Give a smaller step, as in 0.1..0.5:0.1.")
    return values


def _in_one_unit(
    key: str, item: str, amounts: list[tuple[str, str]], needs_step: bool
) -> tuple[list[Decimal], str]:
    """A range with one unit, as in 1..5s, has it throughout."""
    units = {unit.casefold(): unit for _, unit in amounts if unit}
    if len(units) <= 1:
        return [Decimal(number) for number, _ in amounts], "".join(units.values())
    kinds = {kind_of(number + unit) for number, unit in amounts if Decimal(number) or unit}
    if needs_step or len(kinds) > 1 or (kind := kinds.pop()) is None:
        raise InputError(f"{key}={item} mixes units. Give ends and step each a unit, as in 500ms..2s:250ms.")
    return [Decimal(repr(KINDS[kind](number + unit))) for number, unit in amounts], _BASE_UNITS[kind]


def _check_units(key: str, text: str, values: list[Any]) -> None:
    """In 100,200,500ms the first two would be seconds, which nobody means."""
    if any(isinstance(value, int | float) and value for value in values) and any(map(kind_of, values)):
        raise InputError(
            f"In {key}={text}, only some values have a unit. Give each its own, as in 0.5s,1s,2s."
        )
