"""The server of a live run. It has a process of its own, and so shares no interpreter lock with the clients.

It reads its settings as a line of JSON, prints its URL, and serves until its input ends, as it also does if
the parent dies. Then it prints what it measured. All times here are real ones.
"""

import asyncio
import json
import sys
import threading
import time
from dataclasses import astuple
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

import psutil
from pydantic import PlainValidator
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from reference_impl import (
    AsyncResult,
    Container,
    Future,
    PoolSettings,
    application_exception,
    asynchronous,
    remote,
    resource,
    stateless,
)
from reference_impl.remote_view import RemoteServer, RemoteView
from reference_impl.remote_view.endpoints import Endpoint

BEAT = 0.05  # seconds between two looks at the memory and the clock


class Payload(bytearray):
    """Real memory that keeps count of itself, from its allocation until Python frees it.

    So the count owes nothing to the container's own books, and a forgotten reference would show in it.
    """

    changes: ClassVar[list[tuple[float, int]]] = []  # when, and by how many bytes

    def __init__(self, content: int | bytes) -> None:
        super().__init__(content)
        self.was_spilled = isinstance(content, bytes)
        self.changes.append((time.monotonic(), len(self)))

    def __del__(self) -> None:
        self.changes.append((time.monotonic(), -len(self)))

    def __reduce_ex__(self, _: object) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (bytes(self),)

    def __deepcopy__(self, _: object) -> Self:
        return self  # it is made in the server, so no client shares it


@application_exception
class DrawnToFailError(Exception):
    pass


class Work:
    """Sleeps, and notes by how much it oversleeps."""

    def __init__(self, spill_delay: float) -> None:
        self.spill_delay = spill_delay
        self.over = threading.Event()
        self.overruns: list[float] = []

    def do(self, seconds: float, spilled: bool) -> None:
        seconds += self.spill_delay * spilled
        began = time.perf_counter()
        if not self.over.wait(min(seconds, threading.TIMEOUT_MAX)):
            self.overruns.append(time.perf_counter() - began - seconds)


@stateless
class Jobs:
    work: Work = resource("work")

    @remote
    @asynchronous
    def run(
        self, seconds: float, payload: Annotated[Any, PlainValidator(Payload)], fails: bool
    ) -> Future[None]:
        """The request names the payload's size, and the bytes are allocated as it is read."""
        self.work.do(seconds, payload.was_spilled)
        if fails:
            raise DrawnToFailError
        return AsyncResult(None)


class TolledView(RemoteView):
    """Makes each submit and poll pay the scenario's [requests]: a turn among `threads`, for `cost` seconds.

    Each answer says how much of its delay was meant, so that the client can tell the machine's share.
    """

    def __init__(self, container: Container, settings: dict[str, Any]) -> None:
        super().__init__(container, expiry=10**6, max_jobs=10**7, threads=1000)
        self.settings = settings
        self.taken_up: dict[str, list[float]] = {"POST": [], "GET": []}  # when: submits and polls
        self._turns: asyncio.Queue[float] = asyncio.Queue()  # since when each free thread has been free
        for _ in range(settings["threads"]):
            self._turns.put_nowait(0.0)
        self._line = asyncio.Lock()  # unlike the queue, it lets no newcomer in before those who wait

    def _invoke(self, endpoint: Endpoint, body: bytes) -> Response:
        """Name the job's row too, to which the client adds what only it knows."""
        reply = super()._invoke(endpoint, body)
        ticket = self._tickets.find(reply.headers["Location"].removeprefix("/jobs/"))
        assert ticket is not None
        reply.headers["Row"] = str(ticket.future.record.job)
        return reply

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/":
            return await super().__call__(scope, receive, send)
        settings, is_get = self.settings, bool(scope["query_string"])
        is_free = scope["method"] == "DELETE" or (is_get and settings["gets_are_free"])
        holds = is_get or (scope["method"] == "POST" and settings["submits_can_wait"])
        takes_turn = settings["threads"] and not is_free
        came = paid = time.perf_counter()
        if takes_turn:
            async with self._line:
                # Counted from when it was due, not from now: oversleeping must not add up along the line.
                paid = max(came, await self._turns.get()) + settings["cost"]
            await asyncio.sleep(paid - time.perf_counter())
        entered = time.perf_counter()
        if not is_free:
            self.taken_up[scope["method"]].append(self.container.history.now())

        async def send_with_delay(message: Message) -> None:
            if message["type"] == "http.response.start":
                meant = paid - came + holds * (time.perf_counter() - entered)
                message["headers"].append((b"meant-delay", b"%f" % meant))
            await send(message)

        try:
            await super().__call__(scope, receive, send_with_delay)
        finally:
            if takes_turn:
                self._turns.put_nowait(time.perf_counter() if holds else paid)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    work, process = Work(settings["spill_delay"]), psutil.Process()
    container = Container(Jobs, pool=PoolSettings(**settings["pool"]), resources={"work": work}, history=None)
    server = RemoteServer(view := TolledView(container, settings), port=0)
    resident, beats = [process.memory_info().rss], [time.monotonic()]

    def watch() -> None:
        while not work.over.wait(BEAT):
            resident.append(process.memory_info().rss)
            beats.append(time.monotonic())

    threading.Thread(target=watch, daemon=True).start()
    print(server.url, flush=True)
    sys.stdin.read()

    now = container.history.now()
    zero = time.monotonic() - now
    measured = {
        "zero": time.time() - now,
        "jobs": [astuple(record) for record in container.jobs()],
        "memory": [(when - zero, change) for when, change in Payload.changes.copy()],
        "resident_growth": max(resident) - resident[0],
        "submits": view.taken_up["POST"].copy(),
        "polls": view.taken_up["GET"].copy(),
        "longest_stall": max(b - a for a, b in pairwise([*beats, time.monotonic()])) - BEAT,
        "overruns": work.overruns.copy(),
    }
    container.pool.shut(drain=False)
    work.over.set()
    container.close(drain=False)  # this deletes what was spilled
    print(json.dumps(measured), flush=True)


if __name__ == "__main__":
    main()
