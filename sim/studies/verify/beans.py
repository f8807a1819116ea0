"""The application: a job that sleeps for its drawn time, as an asynchronous method and as a listener."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from reference_impl import (
    AsyncResult,
    Future,
    Message,
    Queue,
    application_exception,
    asynchronous,
    message_driven,
    resource,
    stateless,
)

QUEUE = "jms/Verify"


@application_exception(rollback=True)
class BadLuckError(Exception):
    """The draws say that this attempt fails."""


@dataclass
class Payload:
    """Stands for `nbytes` bytes, as the container counts them, and knows whether it has been on disk."""

    nbytes: float = 0.0
    was_spilled: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Payload, (self.nbytes, True)


@stateless
class Calls:
    work: Callable[[int, bool], None] = resource("work")

    @asynchronous
    def submit(self, job: int, payload: Payload) -> Future[None]:
        self.work(job, payload.was_spilled)
        return AsyncResult(None)


@stateless
class Sender:
    jobs: Queue = resource(QUEUE)

    def submit(self, job: int) -> None:
        self.jobs.send(job)


@message_driven(QUEUE)
class Receiver:
    work: Callable[[int, bool], None] = resource("work")

    def on_message(self, message: Message) -> None:
        self.work(message.body, False)
