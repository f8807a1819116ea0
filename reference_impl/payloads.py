"""An estimate of the memory that a job's arguments hold, cheap enough to make at every call."""

import sys
from collections.abc import Collection, Iterable
from itertools import islice
from types import FunctionType, MethodType, ModuleType

from reference_impl.jobs import Shared

PLAIN = frozenset({int, float, bool, type(None)})
BUFFERS = (bytes, bytearray, str)
PERMANENT = (Shared, type, FunctionType, MethodType, ModuleType)
SAMPLE = 16  # items looked at in a large collection
BUDGET = 256  # objects looked at in one argument


def payload_of(arguments: Iterable[object]) -> int:
    """Bytes. Text and buffers count their length, collections their contents, and a plain number nothing."""
    total = 0
    for argument in arguments:
        if type(argument) in PLAIN:
            continue
        if isinstance(argument, BUFFERS):
            total += len(argument)
        else:
            total += round(_size(argument, BUDGET, set()))
    return total


def _size(value: object, budget: int, seen: set[int]) -> float:
    if isinstance(value, PERMANENT) or id(value) in seen:
        return 0  # these are there whether the job waits or not
    seen.add(id(value))
    if isinstance(value, BUFFERS):
        return len(value)
    try:
        if hasattr(type(value), "nbytes"):  # arrays and memory views
            return float(getattr(value, "nbytes"))  # noqa: B009
        own = sys.getsizeof(value)
        count, sample = _parts(value) if budget > 1 else (0, [])
    except Exception:  # an estimate is not worth failing a call for, say if another thread resizes a dict
        return 0
    if not sample:
        return own
    share = budget // len(sample) if len(sample) > 1 else budget // 2
    if all(part is sample[0] for part in sample):  # as in [row] * 1000
        count = len(sample)
    return own + sum(_size(part, share, seen) for part in sample) * count / len(sample)


def _parts(value: object) -> tuple[int, list[object]]:
    """How many objects this one holds, and some of them."""
    if isinstance(value, list | tuple):
        return len(value), list(value[:: len(value) // SAMPLE + 1])
    if isinstance(value, dict):
        return 2 * len(value), [part for item in islice(value.items(), SAMPLE) for part in item]
    if type(value).__sizeof__ is object.__sizeof__:  # an ordinary instance
        slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
        fields = [*getattr(value, "__dict__", {}).values(), *slots]
        return len(fields), fields
    if isinstance(value, Collection) and type(value).__module__ in ("builtins", "collections"):
        return len(value), list(islice(value, SAMPLE))
    return 0, []  # it knows its own size, as a DataFrame does
