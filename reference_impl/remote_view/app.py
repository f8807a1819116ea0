"""A Future over HTTP.

    GET    /              the remote methods, and the pool's counts
    POST   /Bean/method   the call: 202 and a Location if it gives a Future, 503 if there is no room
    GET    /jobs/ID       is_done, and the result once there is one; with ?wait=SECONDS, get
    DELETE /jobs/ID       cancel

A poll never needs a thread, so it is answered even while every worker is busy and callers are blocked.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from functools import partial
from http import HTTPStatus
from math import ceil
from typing import Any

from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from reference_impl.container import Container
from reference_impl.errors import ConcurrentAccessError, RejectedError, log
from reference_impl.records import NO_WORKER
from reference_impl.remote_view.endpoints import Endpoint, endpoints_of
from reference_impl.remote_view.tickets import Ticket, Tickets
from reference_impl.settings import check_number

LONGEST_WAIT = 3600  # seconds, for ?wait=
LONGEST_RETRY_AFTER = 60
FAULT = {"error": "The call failed in the server. Its log says why.", "type": "BeanError"}


class RemoteView:
    """An ASGI application that offers a container's @remote methods.

    A result is kept for `expiry` seconds from its job's end, and at most `max_jobs` calls are kept track
    of. A body may have `max_body` bytes. `threads` serve the calls that can keep their caller waiting.
    """

    def __init__(
        self,
        container: Container,
        *,
        expiry: float = 300.0,
        max_body: int = 1_000_000,
        max_jobs: int = 100_000,
        threads: int = 40,
    ) -> None:
        check_number("expiry", expiry, least=1, seconds=True)
        for name, value in {"max_body": max_body, "max_jobs": max_jobs, "threads": threads}.items():
            check_number(name, value, least=1)
        self.container, self.max_body = container, max_body
        self.endpoints = endpoints_of(container)
        self._tickets = Tickets(container, expiry, max_jobs)
        self._threads = ThreadPoolExecutor(threads, "request")
        self._submit_can_wait = container.pool.settings.overflow in ("block", "caller-runs")
        self._stopping = False
        self._app = Starlette(
            routes=[
                Route("/jobs/{id}", self._status, methods=["GET"]),
                Route("/jobs/{id}", self._cancel, methods=["DELETE"]),
                Route("/{bean}/{method}", self._call, methods=["POST"]),
                Route("/", self._index),
            ],
            exception_handlers={HTTPException: _refusal, 500: lambda *_: _reply(500, FAULT)},
            lifespan=self._lifespan,
        )
        self._app.router.redirect_slashes = False  # curl would show an empty answer, and make no call

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            await self._app(scope, receive, send)

    def stop_waiting(self) -> None:
        """Answer every ?wait= now, so that the server can stop."""
        self._stopping = True
        self._tickets.wake_all()

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async def sweep() -> None:  # results expire even if no request ever comes again
            while True:
                await asyncio.sleep(1)
                self._tickets.drop_expired()

        sweeper = asyncio.create_task(sweep())
        yield
        sweeper.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _index(self, _: Request) -> Response:
        methods = [endpoint.describe() for endpoint in self.endpoints.values()]
        return _reply(200, {"methods": methods, "pool": asdict(self.container.counts())})

    async def _call(self, request: Request) -> Response:
        # A browser lets any page post to loopback, but it always says which page that was.
        if "origin" in request.headers:
            raise HTTPException(403, "Calls from web pages are refused. Use curl or a program.")
        endpoint = self.endpoints.get("/{bean}/{method}".format(**request.path_params))
        if endpoint is None:
            raise HTTPException(404, f"There is no such remote method. Try {', '.join(self.endpoints)}.")
        body, method = await self._read(request), endpoint.method
        if method.returns_future and not self._tickets.has_room():
            raise self._busy("The server keeps track of too many calls. Claim their results, or try later.")
        if method.asynchronous and not self._submit_can_wait:
            return self._invoke(endpoint, body)
        return await asyncio.wrap_future(self._threads.submit(self._invoke, endpoint, body))

    def _invoke(self, endpoint: Endpoint, body: bytes) -> Response:
        try:
            result = endpoint.call(body)
        except HTTPException:
            raise
        except (RejectedError, ConcurrentAccessError):
            raise self._busy("The server has no room for the call. Try again later.") from None
        except Exception as error:
            return _reply(422 if endpoint.is_declared(error) else 500, _failure(endpoint, error))
        if not endpoint.method.asynchronous:
            answer = _result(endpoint, result)
            return _reply(200 if "result" in answer else 500, answer)
        if result is None:
            return _reply(202, {"state": "accepted"})  # fire and forget: there is nothing to ask about
        ticket = self._tickets.issue(endpoint, result)
        ran_here = result.done() and result.record.worker == NO_WORKER  # caller-runs
        reply = self._outcome(ticket) if ran_here else self._not_yet(ticket)
        reply.status_code, reply.headers["Location"] = 202, f"/jobs/{ticket.id}"
        return reply

    async def _status(self, request: Request) -> Response:
        ticket = self._find(request)
        if "wait" in request.query_params:
            await self._wait(ticket, request.query_params["wait"])
        return self._outcome(ticket) if ticket.future.is_done() else self._not_yet(ticket)

    async def _cancel(self, request: Request) -> Response:
        ticket = self._find(request)
        had_ended = ticket.future.done()
        if not had_ended and not ticket.future.cancel(may_interrupt=True):
            return self._not_yet(ticket, 202)  # it runs; the bean can see the wish
        answer = self._outcome(ticket)
        if had_ended:
            self._tickets.forget(ticket)
        return answer

    async def _read(self, request: Request) -> bytes:
        too_large = HTTPException(413, f"The body is past the limit of {self.max_body:,} bytes. Send less.")
        if int(request.headers.get("content-length", 0)) > self.max_body:
            raise too_large
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self.max_body:
                raise too_large
        return bytes(body)

    def _find(self, request: Request) -> Ticket:
        ticket = self._tickets.find(request.path_params["id"])
        if ticket is None:
            raise HTTPException(
                404, "There is no such job. Its result may have expired: make the call again."
            )
        return ticket

    async def _wait(self, ticket: Ticket, text: str) -> None:
        seconds = -1.0
        with suppress(ValueError):
            seconds = float(text)
        if not 0 <= seconds <= LONGEST_WAIT:
            raise HTTPException(400, f"wait takes seconds, from 0 to {LONGEST_WAIT}, as in ?wait=30.")
        ended = asyncio.Event()
        ticket.watchers.add(wake := partial(asyncio.get_running_loop().call_soon_threadsafe, ended.set))
        try:
            if not (ticket.future.done() or self._stopping):  # looked at only now, so that no end is missed
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), seconds)
        finally:
            ticket.watchers.discard(wake)

    def _not_yet(self, ticket: Ticket, status: int = 200) -> Response:
        state: dict[str, Any]
        if ticket.waits:
            state = {"state": "waiting", "ahead": self._tickets.ahead_of(ticket)}
        else:
            running_for = max(0.0, self.container.history.now() - ticket.future.record.started)
            state = {"state": "running", "running_for": round(running_for, 4)}
        pause = self._tickets.worth_asking_in(state.get("ahead"), state.get("running_for", 0.0))
        return _reply(status, state, self._retry_after(pause))

    def _outcome(self, ticket: Ticket) -> Response:
        future = ticket.future
        self._tickets.claim(ticket)
        if future.cancelled():
            return _reply(200, {"state": "cancelled"})
        error = future.exception()
        answer = (
            _result(ticket.endpoint, future.result()) if error is None else _failure(ticket.endpoint, error)
        )
        return _reply(200, {"state": "completed" if "result" in answer else "failed", **answer})

    def _busy(self, why: str) -> HTTPException:
        return HTTPException(503, why, self._retry_after(self._tickets.worth_asking_in(0, 0.0)))

    def _retry_after(self, seconds: float) -> dict[str, str]:
        """The header takes whole seconds. A client that obeys it comes back before its result expires."""
        longest = int(min(LONGEST_RETRY_AFTER, self._tickets.expiry / 2))
        return {"Retry-After": str(max(1, min(ceil(seconds), longest)))}


def _result(endpoint: Endpoint, value: object) -> dict[str, Any]:
    try:
        return {"result": to_jsonable_python(value)}
    except (PydanticSerializationError, ValueError):
        log.exception("The result of %s cannot be written as JSON. Return plain data", endpoint.method)
        return FAULT


def _failure(endpoint: Endpoint, error: BaseException) -> dict[str, Any]:
    return {"error": str(error), "type": type(error).__name__} if endpoint.is_declared(error) else FAULT


async def _refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    from_the_router = error.detail == HTTPStatus(error.status_code).phrase  # a bare "Not Found", say
    hint = ". GET / lists the methods; call one with POST." if from_the_router else ""
    return _reply(error.status_code, {"error": error.detail + hint}, error.headers)


def _reply(status: int, body: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> Response:
    content = to_json(body, inf_nan_mode="null") + b"\n"
    return Response(content, status, {"Cache-Control": "no-store", **(headers or {})}, "application/json")
