"""Arguments that wait on disk. This saves memory; it does not survive a crash, as a message would."""

import os
import pickle
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import IO, Any

from reference_impl.errors import BeanError, summary
from reference_impl.jobs import Shared


class Spilled:
    """One job's arguments, in a temporary file that only this user can read or write."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._kept: list[object] = []
        handle, self._path = tempfile.mkstemp(prefix="beanlab-spill-")
        self.delete = weakref.finalize(self, _remove, self._path)  # at the latest, with this object
        self.delete.atexit = False  # jobs are still drained then
        try:
            with os.fdopen(handle, "wb") as file:
                _Writer(file, self._kept).dump((args, kwargs))
        except BaseException:
            self.delete()
            raise

    def load(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        try:
            with Path(self._path).open("rb") as file:
                args, kwargs = _Reader(file, self._kept).load()
        except Exception as error:
            raise BeanError(
                f"The job's spilled arguments could not be read back: {summary(error)}"
            ) from error
        return args, kwargs


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)


class _Writer(pickle.Pickler):
    """Leaves handles, classes and functions in memory: they are small, and a copy would not be the same."""

    def __init__(self, file: IO[bytes], kept: list[object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._kept = kept
        self._places: dict[int, int] = {}

    def persistent_id(self, obj: object) -> int | None:
        if not isinstance(obj, (Shared, type, FunctionType)):
            return None
        if id(obj) not in self._places:
            self._places[id(obj)] = len(self._kept)
            self._kept.append(obj)
        return self._places[id(obj)]


class _Reader(pickle.Unpickler):
    def __init__(self, file: IO[bytes], kept: list[object]) -> None:
        super().__init__(file)
        self._kept = kept

    def persistent_load(self, pid: int) -> object:
        return self._kept[pid]
