"""Changes to a scenario's tables by dotted key, before they are checked."""

import tomllib
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from pydantic import ValidationError

from sim.errors import InputError
from sim.scenario.distributions import DISTRIBUTIONS, Distribution
from sim.scenario.table import explain, plain, plain_key

DEEPEST = 8
MOST_DIGITS = 100
_DISTRIBUTED = {"think", "service", "payload", "result", "patience"}


def parse_value(text: str) -> Any:
    """A value from the command line: TOML if it is that, else the words themselves. Nothing is None."""
    if not text.strip():
        return None
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()


def normalize(value: Any, depth: int = 0) -> Any:
    """A copy of nested tables, with every key in its plain spelling and every value as TOML could hold it."""
    if depth > DEEPEST:
        raise InputError(f"The scenario is nested past the limit of {DEEPEST} levels. Check its brackets.")
    if hasattr(value, "tolist"):  # of NumPy or pandas
        value = value.tolist()
    if isinstance(value, int) and abs(value) >= 10**MOST_DIGITS:
        raise InputError(f"A whole number is past the limit of {MOST_DIGITS} digits. Give a smaller one.")
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, list | tuple | range):
        return [normalize(item, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        return value
    table: dict[str, Any] = {}
    for key, item in value.items():
        if plain_key(key) in table:
            raise InputError(f"The key {plain_key(key)} is given twice, in two spellings. Remove one.")
        if item is not None:  # as with a dotted key, None is a key that is not set
            table[plain_key(key)] = normalize(item, depth + 1)
    return table


def apply_change(tables: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = map(plain_key, str(key).split(".", DEEPEST))
    table = tables
    for parent in parents:
        if value is None and parent not in table:
            return
        inner = table.setdefault(parent, {})
        if isinstance(inner, Distribution) and parent == parents[-1]:
            table[parent] = _with_parameter(inner, key, value)
            return
        if not isinstance(inner, dict):
            if parent not in _DISTRIBUTED or not isinstance(inner, str | int | float):
                raise InputError(f"Cannot set {key}: {parent} is a single value. Set {parent} as a whole.")
            inner = table[parent] = {"dist": "constant", "mean": inner}
        table = inner
    if value is None:
        table.pop(last, None)
        return
    table[last] = normalize(value)
    if last == "dist" and (kind := DISTRIBUTIONS.get(str(plain(value)))):
        # From lognormal to exponential, say: the mean carries over, and the cv has no place.
        for stale in table.keys() - {"dist", "mean", *kind.model_fields}:
            del table[stale]


def _with_parameter(distribution: Distribution, key: str, value: Any) -> Distribution:
    kind, typed = type(distribution), plain_key(key.rpartition(".")[2])
    name = next((field for field in kind.model_fields if plain_key(field) == typed), typed)
    try:
        return kind.model_validate(dict(distribution) | {name: normalize(value)})
    except ValidationError as error:
        raise InputError(f"Cannot set {key}: {explain(error, kind)}") from None
