"""Changes to a scenario's tables by dotted key, before they are checked."""

import tomllib
from collections.abc import Mapping
from typing import Any

from sim.errors import InputError
from sim.scenario.distributions import DISTRIBUTIONS
from sim.scenario.table import plain, plain_key

DEEPEST = 8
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
    """A copy of nested tables, with every key in its plain spelling."""
    if depth > DEEPEST:
        raise InputError(f"The scenario is nested past the limit of {DEEPEST} levels. Check its brackets.")
    if isinstance(value, list | tuple):
        return [normalize(item, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        return value
    table: dict[str, Any] = {}
    for key, item in value.items():
        if plain_key(key) in table:
            raise InputError(f"The key {plain_key(key)} is given twice, in two spellings. Remove one.")
        table[plain_key(key)] = normalize(item, depth + 1)
    return table


def apply_change(tables: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = map(plain_key, str(key).split(".", DEEPEST))
    table = tables
    for parent in parents:
        if value is None and parent not in table:
            return
        inner = table.setdefault(parent, {})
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
