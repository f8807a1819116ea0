"""One STOMP connection, and how a message looks on it.

stomp.py calls back on a thread of its own and reports failure in several ways. Here that becomes a
line of events for one thread to read, and one exception.
"""

import logging
import queue
import socket
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote, urlsplit

import stomp
from stomp.exception import StompException
from stomp.utils import Frame

from reference_impl.messaging.messages import Envelope, MessagingError, decode

_CONNECT_TIMEOUT = 5.0  # seconds
_ANSWER_TIMEOUT = 30.0
_ID_HEADER = "beanlab_id"  # the broker's own message-id is new each time that a message is sent
_TIME_HEADER = "beanlab_sent"  # and its timestamp leaves out the wait in the outbox
_CONTENT_TYPES = {"json": "application/json", "text": "text/plain", "bytes": "application/octet-stream"}

# An outage is reported once, by us. Unless logging is set up, stomp.py would print every new attempt.
logging.getLogger("stomp.py").addHandler(logging.NullHandler())


class BrokerError(MessagingError):
    """The broker cannot be reached, or refused something."""


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    user: str | None = None
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"stomp://{self.host}:{self.port}"

    @classmethod
    def parse(cls, url: str) -> Self:
        with suppress(ValueError):
            parts = urlsplit(str(url).strip())
            if parts.scheme == "stomp" and parts.hostname and parts.path in ("", "/") and not parts.query:
                user, password = (text and unquote(text) for text in (parts.username, parts.password))
                return cls(parts.hostname, parts.port or 61613, user, password)
        raise MessagingError(  # it does not repeat the URL, which may hold a password
            "The broker's URL must read stomp://HOST:PORT or stomp://USER:PASSWORD@HOST:PORT. "
            "ActiveMQ serves STOMP on port 61613; tcp://HOST:61616 is its Java protocol."
        )


class Link(stomp.ConnectionListener):  # type: ignore[misc]
    """For one thread, except for `poke`. After a BrokerError it is of no more use: make a new one."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._events: queue.Queue[Frame | None] = queue.Queue()
        self._messages: deque[Frame] = deque()  # those that came while we waited for something else
        self._connection = stomp.Connection12(
            [(address.host, address.port)],
            try_loopback_connect=False,
            reconnect_attempts_max=1,
            reconnect_sleep_initial=0,
            timeout=_CONNECT_TIMEOUT,
            keepalive=True,
            auto_decode=False,
            auto_content_length=False,
        )
        self._connection.set_listener("beanlab", self)
        try:
            self._call("connect", address.user, address.password)
            self._await("CONNECTED", _CONNECT_TIMEOUT)
        except BaseException:
            self.close()
            raise

    def on_connecting(self, host_and_port: object) -> None:
        if sock := self._connection.transport.socket:  # each small frame would wait for the one before
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def on_message(self, frame: Frame) -> None:
        self._events.put(frame)

    on_connected = on_receipt = on_error = on_message

    def on_disconnected(self) -> None:
        self._events.put(Frame("ERROR", {"message": "the connection was closed"}))

    def poke(self) -> None:
        """Make `receive` return now."""
        self._events.put(None)

    def subscribe(self, name: str, subscription: str, **headers: str) -> None:
        # ActiveMQ's default of 1000 would give one consumer the whole queue.
        headers = {"activemq.prefetchSize": "1", **headers}
        self._call("subscribe", f"/queue/{name}", subscription, "client-individual", headers)

    def unsubscribe(self, subscription: str) -> None:
        self._call("unsubscribe", subscription)

    def receive(self, timeout: float | None) -> list[Frame]:
        """The messages that have come, after waiting for one or for a poke."""
        with suppress(queue.Empty):
            if not self._messages:
                self._take(timeout)
            while True:
                self._take(0)
        messages, self._messages = list(self._messages), deque()
        return messages

    def acknowledge(self, frame: Frame, dead: bool = False) -> None:
        """ActiveMQ moves a refused message straight to its own dead-letter queue."""
        self._call("nack" if dead else "ack", frame.headers["ack"])

    def send_all(self, envelopes: list[tuple[float, Envelope]]) -> None:
        """Send messages, each given with the time of its commit. Return once the broker has stored them."""
        transaction = self._call("begin")
        for sent, envelope in envelopes:
            headers: dict[str, Any] = {
                _ID_HEADER: envelope.id,
                _TIME_HEADER: int(sent * 1000),
                "persistent": "true",
                "transaction": transaction,
            }
            if envelope.expires is not None:
                headers["expires"] = int(envelope.expires * 1000)
            if envelope.kind == "bytes" or b"\0" in envelope.body:  # without it, Java gets a TextMessage
                headers["content-length"] = len(envelope.body)
            self._call(
                "send", f"/queue/{envelope.queue}", envelope.body, _CONTENT_TYPES[envelope.kind], headers
            )
        self._call("commit", transaction, receipt=uuid.uuid4().hex)
        self._await("RECEIPT", _ANSWER_TIMEOUT)

    def browse(self, name: str, most: int) -> list[dict[str, str]]:
        """The headers of a queue's first messages, which stay where they are."""
        subscription = uuid.uuid4().hex
        self.subscribe(name, subscription, browser="true", **{"activemq.prefetchSize": str(most)})
        found: list[dict[str, str]] = []
        while len(found) < most:
            headers = self._await("MESSAGE", _ANSWER_TIMEOUT).headers
            self._messages.clear()
            if headers["subscription"] == subscription:
                if headers.get("browser") == "end":
                    break
                found.append(headers)
        self.unsubscribe(subscription)
        return found

    def close(self) -> None:
        transport = self._connection.transport
        if transport.is_connected():
            with suppress(BrokerError):  # the receipt shows that our acknowledgements have arrived
                self._call("disconnect")
                self._await("RECEIPT", _CONNECT_TIMEOUT)
        transport.running = False
        if sock := transport.socket:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        if transport.io_thread:
            transport.io_thread.join()
        transport.cleanup()

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            return getattr(self._connection, method)(*arguments, **keywords)
        except (StompException, OSError, AttributeError, TypeError) as error:
            # The last two come when stomp.py's thread drops the socket during the call.
            raise self._failure("there is no connection") from error

    def _take(self, timeout: float | None) -> Frame | None:
        frame = self._events.get(timeout=timeout)
        if frame and frame.cmd == "ERROR":
            raise self._failure(frame.headers.get("message", "it gave no reason"))
        if frame and frame.cmd == "MESSAGE":
            self._messages.append(frame)
        return frame

    def _await(self, command: str, timeout: float) -> Frame:
        try:
            while not (frame := self._take(timeout)) or frame.cmd != command:
                pass
        except queue.Empty:
            raise self._failure(f"no answer came in {timeout:g} s") from None
        return frame

    def _failure(self, reason: str) -> BrokerError:
        return BrokerError(f"Cannot use the broker at {self._address}: {reason.rstrip('.')}.")


def message_id(headers: dict[str, str]) -> str:
    return headers.get(_ID_HEADER) or headers["message-id"]


def time_sent(headers: dict[str, str]) -> float:
    return _seconds(headers.get(_TIME_HEADER) or headers.get("timestamp", ""))


def _seconds(milliseconds: str) -> float:
    return float(milliseconds) / 1000 if milliseconds.isdecimal() else 0.0


def opened(frame: Frame, name: str) -> Envelope:
    """A message from the broker, whether we sent it or another program did."""
    headers, body = frame.headers, frame.body or b""
    content_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    kinds = {content_type: kind for kind, content_type in _CONTENT_TYPES.items()}
    kind = kinds.get(content_type, "bytes" if "content-length" in headers else "text")
    try:
        decode(kind, body)
    except (ValueError, RecursionError):
        kind = "bytes"
    expires = _seconds(headers.get("expires", "")) or None
    return Envelope(name, message_id(headers), expires, kind, body)
