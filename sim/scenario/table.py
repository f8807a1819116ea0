"""What every table of a scenario has in common, and how its faults are put into words."""

from difflib import get_close_matches
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

_FAULTS_SHOWN = 5


def plain(word: Any) -> Any:
    """A named choice without its letter case or spacing: "Caller Runs" is "caller-runs"."""
    return "-".join(word.casefold().replace("_", " ").split()) if isinstance(word, str) else word


def plain_key(key: object) -> str:
    return str(plain(str(key))).replace("-", "_")


def _no_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a number. Give a whole number.")
    return value


Choice = BeforeValidator(plain)
Count = Annotated[int, BeforeValidator(_no_truth_value)]


class Table(BaseModel):
    """A frozen table whose keys may be typed in any letter case, and which knows all of its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        table = {}
        for typed, value in data.items():
            key = typed if typed in cls.model_fields else plain_key(typed)
            if key in table:
                raise ValueError(f"{key} is given twice. Remove one.")
            if key not in cls.model_fields:
                key = key.encode(errors="replace").decode()  # a terminal may send bytes that are no text
                raise PydanticCustomError("unknown_key", "", {"key": key, "known": list(cls.model_fields)})
            table[key] = value
        return table


def all_keys(table: type[Table]) -> list[str]:
    """The dotted keys of a table and of the tables in it."""
    keys = []
    for name, field in table.model_fields.items():
        keys.append(name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Table):
                keys += [f"{name}.{key}" for key in all_keys(kind)]
    return keys


def explain(error: ValidationError, root: type[Table]) -> str:
    """One line for each fault: the key, what is wrong with it, and the fix."""
    return "\n".join(_explain(fault, root) for fault in error.errors()[:_FAULTS_SHOWN])


def _explain(fault: ErrorDetails, root: type[Table]) -> str:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    context = fault.get("ctx", {})
    match fault["type"]:
        case "unknown_key":
            return _explain_key(f"{where}." if where else "", context["key"], context["known"], root)
        case "missing":
            return f"{where} is missing. Add it."
        case "value_error":
            return f"{where}: {context['error']}" if where else str(context["error"])
        case "model_type":
            return f"{where} must be a table of keys, not {fault['input']!r:.60}."
        case _:
            wanted = fault["msg"].replace("Input should", "It should").split(", unable")[0]
            return f"{where} cannot be {fault['input']!r:.60}. {wanted}."


def _explain_key(prefix: str, key: str, known: list[str], root: type[Table]) -> str:
    elsewhere = [other for other in all_keys(root) if other.endswith(f".{key}") or other == key]
    nearby = [prefix + other for other in get_close_matches(key, known, n=1, cutoff=0.7)]
    guess = f" Did you mean {' or '.join(nearby + elsewhere)}?" if nearby or elsewhere else ""
    return f"{prefix}{key:.60} is not a key.{guess} The keys here are {', '.join(known)}."
