"""A remote view on a port, served by uvicorn from a thread of its own, so that it works in a notebook too."""

import asyncio
import ipaddress
import socket
import threading
from typing import Self

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp

from reference_impl.container import Container
from reference_impl.errors import DeploymentError
from reference_impl.remote_view.app import RemoteView


class RemoteServer:
    """Serves from the moment it is made until it is closed. Port 0 picks a free one: see `url`."""

    def __init__(self, view: Container | RemoteView, host: str = "127.0.0.1", port: int = 8000) -> None:
        self.view = RemoteView(view) if isinstance(view, Container) else view
        try:
            listener = socket.create_server((host, port), backlog=2048)
        except (OSError, OverflowError, TypeError) as error:
            why = str(getattr(error, "strerror", None) or error).partition(" (while")[0].rstrip(".")
            raise DeploymentError(
                f"Cannot listen on {host}, port {port}: {why}. Give an IPv4 address of this machine and "
                "a free port; port 0 picks one."
            ) from None
        # Headers and body are sent apart. Without this, the body waits some 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()
        self.url = f"http://{address}:{port}"
        self.is_local = ipaddress.ip_address(address).is_loopback
        app: ASGIApp = self.view
        if self.is_local:  # or else a web page could reach it by pointing a name of its own at loopback
            app = TrustedHostMiddleware(app, [address, "localhost"])
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="on",
            interface="asgi3",
            timeout_keep_alive=120,  # longer than any Retry-After, so that a poll finds its connection open
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._server.serve([listener])), name="http", daemon=True
        )
        self._thread.start()
        while not self._server.started and self._thread.is_alive():
            self._thread.join(0.005)

    def __repr__(self) -> str:
        return f"<RemoteServer at {self.url}{'' if self._thread.is_alive() else ', closed'}>"

    def wait(self) -> None:
        """Block until it is closed. Ctrl-C gets through, on Windows too."""
        while self._thread.is_alive():
            self._thread.join(0.2)

    def close(self) -> None:
        """Answer the requests in hand, and stop. The container stays open. Closing again is harmless."""
        self._server.should_exit = True
        self.view.stop_waiting()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
