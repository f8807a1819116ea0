"""The `[arrivals.log]` table: which file to replay, and what its columns mean."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, PrivateAttr, field_validator, model_validator

from sim.errors import InputError
from sim.scenario.table import Choice, Table
from sim.scenario.units import parse_size, parse_time

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """The jobs of a log in order of arrival, in seconds from the first one and in bytes."""

    arrivals: "NDArray[np.float64]"
    service: "NDArray[np.float64] | None"
    payload: "NDArray[np.float64] | None"
    notes: list[str]
    """What was assumed, and which rows were left out and why."""

    @cached_property
    def digest(self) -> str:
        """The same for the same jobs, whatever file they came from."""
        columns = (self.arrivals, self.service, self.payload)
        parts = (b"-" if column is None else hashlib.sha256(column.data).digest() for column in columns)
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def __repr__(self) -> str:
        return "\n".join(self.notes)


def _located(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a file's name cannot hold a null character. Type it again.")
    return Path(expanduser(path)).absolute()


class Log(Table):
    path: Annotated[Path, AfterValidator(_located)]
    format: Annotated[Literal["csv", "jmeter", "k6"], Choice] = "csv"

    # The names of columns.
    arrival: str | None = None
    start: str | None = None
    end: str | None = None
    day: str | None = None  # where the stamps hold only the time of day
    service: str | None = None
    payload: str | None = None
    where: dict[str, str | int | bool] | None = None

    # How to read them, where the file alone does not tell.
    unit: str | None = None
    stamp_unit: str | None = None
    payload_unit: str | None = None
    dates: Annotated[Literal["day-first", "month-first", "year-first"], Choice] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"

    _pinned: Replay | None = PrivateAttr(default=None)

    @field_validator("unit", "stamp_unit")
    @classmethod
    def _is_time_unit(cls, unit: str | None) -> str | None:
        if unit is not None:
            parse_time(f"1 {unit}")
        return unit

    @field_validator("payload_unit")
    @classmethod
    def _is_size_unit(cls, unit: str | None) -> str | None:
        if unit is not None:
            parse_size(f"1 {unit}")
        return unit

    @field_validator("encoding")
    @classmethod
    def _is_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f'"{encoding}" is no encoding. Try "utf-8", "utf-16" or "cp1252".') from None
        return encoding

    @model_validator(mode="after")
    def _names_a_stamp(self) -> Self:
        if self.format == "csv" and not (self.arrival or self.start or self.end):
            raise ValueError(
                'name the column that holds the time stamps, as in arrival = "created" (or start, or end), '
                'or set format = "jmeter" or "k6".'
            )
        return self

    def pin(self, replay: Replay) -> None:
        """Keep to these jobs. A study does so, since the file may grow meanwhile or be on another machine."""
        self._pinned = replay

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the path as text: a Linux worker cannot build the path of a Windows laptop."""
        return Log.model_validate, (self.model_dump(mode="json", exclude_unset=True),)

    def read(self) -> Replay:
        """The jobs in the file, which is read again only when it has changed."""
        if self._pinned is not None:
            return self._pinned
        try:
            file = self.path.stat()
        except OSError as error:
            raise InputError(
                f"Cannot read the log {self.path}: {error.strerror}. "
                "Check arrivals.log.path, which is relative to the scenario file."
            ) from None
        return _read(self.model_dump_json(), file.st_mtime_ns, file.st_size)


@lru_cache(maxsize=4)
def _read(settings: str, modified: int, size: int) -> Replay:
    import pyarrow

    from sim.scenario.logs.jobs import read_jobs

    replay = read_jobs(Log.model_validate_json(settings))
    pyarrow.default_memory_pool().release_unused()  # or the text's memory would stay taken while we simulate
    return replay
