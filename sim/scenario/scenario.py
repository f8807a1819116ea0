"""A scenario: what the user wrote, checked, and what follows from it."""

import json
import math
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cached_property
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, ValidationError, model_validator

from sim.errors import InputError
from sim.scenario import schema
from sim.scenario.distributions import Distribution, Floats
from sim.scenario.edits import apply_change, normalize
from sim.scenario.logs import Replay
from sim.scenario.table import Choice, Count, Table, explain, plain, plain_key
from sim.scenario.units import PositiveSeconds, Seconds, format_time

BUNDLED = Path(__file__).with_name("bundled")
FORMAT = 1
LARGEST_FILE = 2_000_000
HOUR = 3600.0
SERVICES_A_RUN = 50  # without a duration, a constant load lasts at least this many mean service times

Design = Literal["async", "queue", "rogue"]
Automatic = BeforeValidator(lambda value: None if plain(value) == "auto" else value)


class Scenario(Table):
    """Load, job, pool and the rest. It never changes: `replace` gives a changed copy."""

    format: Annotated[Count, Field(ge=1)] = FORMAT
    title: str = ""
    duration: PositiveSeconds = HOUR
    warmup: Annotated[Seconds | None, Automatic] = None
    seed: Annotated[Count, Field(ge=0)] = 1
    design: Annotated[Design, Choice] = "async"

    clients: schema.Clients | None = None
    arrivals: schema.Arrivals | None = None
    job: schema.Job = schema.Job()
    pool: schema.Pool
    memory: schema.Memory = schema.Memory()
    polling: schema.Polling = schema.Polling(strategy="push")
    requests: schema.Requests | None = None
    queue: schema.Queue = schema.Queue()
    rogue: schema.Rogue = schema.Rogue()
    cpu: schema.Cpu = schema.Cpu()
    crashes: schema.Crashes = schema.Crashes()
    retry: schema.Retry = schema.Retry()

    _written: dict[str, Any] = PrivateAttr(default_factory=dict)
    _name: str = PrivateAttr(default="scenario")

    @classmethod
    def load(
        cls, source: str | PathLike[str], changes: Mapping[str, Any] | None = None, *, any_size: bool = False
    ) -> Self:
        """Read a TOML file, or the bundled scenario of that name.

        With `any_size` it may leave out pool.size, because the caller is going to set that.
        """
        path = _find(source)
        written = normalize(_read(path))
        if any_size and isinstance(pool := written.setdefault("pool", {}), dict) and "server" not in pool:
            pool.setdefault("size", 1)
        log = written.get("arrivals")
        log = log.get("log") if isinstance(log, dict) else None
        if isinstance(log, dict) and isinstance(log.get("path"), str):
            log["path"] = str(path.parent.absolute() / expanduser(log["path"]))
        return cls._build(written, changes or {}, path.stem)

    @classmethod
    def of(cls, given: Self | str | PathLike[str], *, any_size: bool = False) -> Self:
        """The scenario itself, or the one that a path or a bundled name stands for."""
        if isinstance(given, str | PathLike):
            return cls.load(given, any_size=any_size)
        if not isinstance(given, cls):
            raise InputError(f"{given!r:.60} is no scenario. Give a name, a path or Scenario.from_dict(...).")
        return given

    @classmethod
    def from_dict(cls, tables: Mapping[str, Any], name: str = "scenario") -> Self:
        """Build from nested tables, or from dotted keys such as "pool.size"."""
        return cls._build({}, tables, name)

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these dotted keys changed. The value None removes a key or a whole table."""
        return self._build(self._written, changes, self._name)

    @classmethod
    def _build(cls, written: dict[str, Any], changes: Mapping[str, Any], name: str) -> Self:
        written = normalize(written)
        for key, value in changes.items():
            apply_change(written, key, value)
        if isinstance(version := written.get("format"), int) and version > FORMAT:
            raise InputError(f"{name} has format {version}, and this beanlab reads {FORMAT}. Upgrade it.")
        written.setdefault("pool", {})  # so that the message asks for pool.size
        try:
            scenario = cls.model_validate(written)
        except ValidationError as error:
            raise InputError(explain(error, cls)) from None
        if "duration" not in written and scenario.should_settle:
            hours = max(1, math.ceil(SERVICES_A_RUN * scenario.mean_service / HOUR))
            scenario = scenario.model_copy(update={"duration": hours * HOUR})
        scenario._written, scenario._name = written, name
        return scenario

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.clients is None and self.arrivals is None:
            raise ValueError("There is no load. Add [clients] with a count, or [arrivals] with a rate.")
        if self.clients is not None and self.arrivals is not None:
            raise ValueError("[clients] and [arrivals] are two kinds of load. Remove one of them.")
        if self.arrivals is None or self.arrivals.log is None:
            if self.job.service is None:
                raise ValueError('job.service is missing. Add it, as in service = "10s" under [job].')
            end = format_time(self.duration)
            if self.warmup is not None and self.warmup >= self.duration:
                raise ValueError(f"warmup leaves nothing to measure. Make it shorter than duration ({end}).")
            if self.arrivals and any(burst.at >= self.duration for burst in self.arrivals.bursts):
                raise ValueError(
                    f"arrivals.bursts has one after the end. Move it, or raise duration ({end})."
                )
        return self

    @property
    def name(self) -> str:
        return self._name

    @property
    def heading(self) -> str:
        return f"{self.name}: {self.title}" if self.title else self.name

    def to_dict(self) -> dict[str, Any]:
        """The keys as they were written, fit for JSON and TOML. Objects of your own appear by their repr."""
        tables: dict[str, Any] = json.loads(json.dumps(self._written, default=_describe))
        return tables

    def value(self, key: str) -> Any:
        """What a dotted key holds, in seconds and bytes."""
        found: Any = self
        for part in map(plain_key, key.split(".")):
            found = getattr(found, "value" if part == "mean" and hasattr(found, "value") else part, None)
        if self.arrivals and found is self.arrivals.rate and len(found) == 1:
            return found[0].rate
        return getattr(found, "value", found)

    @property
    def replay(self) -> Replay | None:
        return self.arrivals.log.read() if self.arrivals and self.arrivals.log else None

    def spare_the_log(self, output: Path) -> None:
        """Refuse to write over the file that the jobs come from."""
        log = self.arrivals and self.arrivals.log
        if log and output.exists() and log.path.exists() and output.samefile(log.path):
            raise InputError(
                f"{output} is the scenario's log, which this would replace. Choose another name."
            )

    @property
    def horizon(self) -> float:
        """When the load ends: after `duration`, or with the log unless a duration cuts that short."""
        if self.arrivals is None or (replay := self.replay) is None:
            return self.duration
        last = float(replay.arrivals[-1]) / self.arrivals.scale
        return min(last, self.duration) if "duration" in self.model_fields_set else last

    @property
    def service(self) -> Distribution | Floats:
        """The log's service times if it has any, or else job.service."""
        if (replay := self.replay) is not None and replay.service is not None:
            return replay.service
        if self.job.service is None:
            raise InputError("The log gives no service times. Name their column, or add job.service.")
        return self.job.service

    @cached_property
    def mean_service(self) -> float:
        service = self.service
        return service.moments()[0] if isinstance(service, Distribution) else float(np.mean(service))

    @property
    def mean_attempts(self) -> float:
        """How often a job runs, given that a failed one is delivered or submitted again."""
        deliveries = self.queue.max_deliveries if self.design == "queue" else 1
        most, failures = deliveries * (self.retry.times + 1), self.job.failure_rate
        return most if failures == 1 else (1 - failures**most) / (1 - failures)

    @property
    def workers(self) -> int | None:
        """How many workers or listeners can run side by side. Nothing bounds rogue threads."""
        if self.design == "queue":
            return self.queue.listeners or self.pool.size
        return self.pool.widest if self.design == "async" else None

    @property
    def cores_can_run_short(self) -> bool:
        callers_run = self.design == "async" and self.pool.when_full == "caller-runs"
        cores = self.cpu.cores
        return cores is not None and (self.workers is None or callers_run or cores < self.workers)

    @property
    def load_varies(self) -> bool:
        """Whether the load changes with time, so that the run has no transient to drop."""
        return self.arrivals is not None and (
            self.arrivals.constant_rate is None or bool(self.arrivals.bursts)
        )

    @property
    def should_settle(self) -> bool:
        """Whether the long run is what counts. With `warmup = 0`, the empty start is part of the question."""
        return not (self.load_varies or self.crashes.at or self.warmup == 0)

    def __repr__(self) -> str:
        tables = (f"  {key} = {value!r}\n" for key, value in self.to_dict().items())
        return f"Scenario {self.name}\n{''.join(tables)}".rstrip()

    __str__ = __repr__


def bundled() -> list[str]:
    """The names of the scenarios that come with beanlab."""
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def _find(source: str | PathLike[str]) -> Path:
    path = Path(expanduser(source))
    if path.is_file():
        return path
    if (name := plain(str(source)).removesuffix(".toml")) in bundled():
        return BUNDLED / f"{name}.toml"
    guesses = get_close_matches(name, bundled(), n=1) + [f"{path}.toml"] * Path(f"{path}.toml").is_file()
    guess = f" Did you mean {guesses[-1]}?" if guesses else ""
    raise InputError(f"There is no scenario file {path}.{guess} The bundled ones: {', '.join(bundled())}.")


def _read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".csv", ".tsv", ".jtl", ".gz"):
        raise InputError(
            f"{path} is a log, not a scenario. Write a TOML file that has [arrivals.log] with "
            f"path = '{path.name}' and the names of its columns, such as arrival = 'created'."
        )
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is past the limit of 2 MB for a scenario. Long data belongs in a log.")
    try:
        return tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_toml_fix(text, str(error))}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a scenario. Check its brackets.") from None


def _toml_fix(text: str, fault: str) -> str:
    found = re.search(r"at line (\d+)", fault)
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    if "\\" in line:
        return "Between double quotes a backslash is special. Write a path with / or in single quotes."
    if re.search(r"[^\S \t]|[\u200b\ufeff]", line):
        return "That line has a no-break space or another invisible character. Type it again."
    return 'Write one key = value a line, with words and units in straight quotes: interval = "1s".'


def _describe(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else repr(value)
