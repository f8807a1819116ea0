"""Turns a container's keywords into pool settings, refusing those that make no sense."""

import math
from dataclasses import replace
from typing import Any, get_args

from reference_impl.admission import SERVERS, Overflow, PoolSettings
from reference_impl.errors import DeploymentError

DEFAULT = PoolSettings(size=16)


def pool_settings(base: PoolSettings | str | None, **keywords: Any) -> PoolSettings:
    """Lay the keywords that were given over a server's settings, or over the default ones."""
    if isinstance(base, str) and base.lower() in SERVERS:
        base = SERVERS[base.lower()]
    elif base is None:
        base = DEFAULT
    elif not isinstance(base, PoolSettings):
        raise DeploymentError(
            f"pool is {base!r}. Give PoolSettings or one of {', '.join(SERVERS)}; the number of workers is "
            "pool_size."
        )
    given = {key: value for key, value in keywords.items() if value is not None}
    if given.get("queue") == "unbounded":
        given["queue"] = None
    settings = replace(base, **given)
    check_number("pool_size", settings.size, least=1)
    if settings.max_size is not None and "max_size" not in given and "size" in given:
        settings = replace(settings, max_size=max(settings.size, settings.max_size))
    check_number("max_size", settings.max_size, least=settings.size)
    check_number("queue", settings.queue, least=0)
    check_number("keep_alive", settings.keep_alive, least=0, seconds=True)
    check_number("block_timeout", settings.block_timeout, least=0, seconds=True)
    if settings.overflow not in get_args(Overflow):
        raise DeploymentError(
            f"overflow is {settings.overflow!r}. Use one of {', '.join(get_args(Overflow))}."
        )
    return settings


def check_number(name: str, value: Any, least: int, most: float = math.inf, seconds: bool = False) -> None:
    """None passes: it means no limit."""
    is_number = hasattr(value, "__float__" if seconds else "__index__") and not isinstance(value, bool)
    if value is not None and not (is_number and least <= value <= most):
        what = "a number of seconds" if seconds else "a whole number"
        span = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise DeploymentError(f"{name} is {value!r}. Give {what}, {span}.")
