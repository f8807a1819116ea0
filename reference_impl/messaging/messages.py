"""Messages as beans see them, and as they are stored.

A body is JSON, text or bytes. It is never pickled: a queue outlives the code that filled it, other
programs write to a broker's queues, and unpickling runs whatever the sender chose.
"""

import json
import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

MAX_BODY = 16_000_000  # bytes, once encoded

log = logging.getLogger("reference_impl.messaging")


class MessagingError(ValueError):
    """A message cannot be sent, or a queue or broker cannot be used as it was given."""


@dataclass(frozen=True, slots=True)
class Message:
    """What `on_message` receives. The id stays the same through every delivery."""

    body: Any
    id: str = ""
    queue: str = ""
    delivery_count: int = 1

    @property
    def redelivered(self) -> bool:
        return self.delivery_count > 1


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """A message that was given up, and what went wrong in its last delivery."""

    body: Any
    id: str
    queue: str
    delivery_count: int
    error: str


class Envelope(NamedTuple):
    queue: str
    id: str
    expires: float | None
    kind: str  # json, text or bytes
    body: bytes


def encode(body: object) -> tuple[str, bytes]:
    """The body's kind, and a copy of it that later changes cannot reach (M4)."""
    try:
        if isinstance(body, bytes | bytearray | memoryview):
            kind, data = "bytes", bytes(body)
        elif isinstance(body, str):
            kind, data = "text", body.encode()
        else:
            kind, data = "json", json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise MessagingError(
            f"Cannot send this {type(body).__name__}: {error}. A body is text, bytes, or what JSON can hold "
            "(dicts, lists, strings, finite numbers, booleans, None). Send the data, not the object."
        ) from None
    if len(data) > MAX_BODY:
        raise MessagingError(
            f"Cannot send a body of {len(data):,} bytes: the limit is {MAX_BODY:,}. "
            "Put the data in a table or a file, and send its key."
        )
    return kind, data


def decode(kind: str, data: bytes) -> Any:
    if kind == "json":
        return json.loads(data)
    return data.decode() if kind == "text" else data
