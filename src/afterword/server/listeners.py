"""Serves HTTP on the data dir's socket and on the TCP port."""

import asyncio
import contextlib
import logging
import socket
import ssl
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from afterword.server.app import build_app
from afterword.server.auth import AuthMiddleware
from afterword.server.connections import OpenConnections
from afterword.server.http import socket_middleware
from afterword.server.mcp.lazy import LazyMcp
from afterword.server.services import Services
from afterword.server.sign_in import SignIn
from afterword.server.stopping import STOP_SIGNALS, Stopping
from afterword.support.out_of_memory import describe_memory_limit

_THREADS = 32
# How long requests in flight may take to finish. On the socket, a newer install may be waiting to take over.
_SOCKET_GRACE_SECONDS = 5
_PORT_GRACE_SECONDS = 20
log = logging.getLogger(__name__)


async def serve_http(
    services: Services,
    local: socket.socket,
    port: socket.socket,
    tls: ssl.SSLContext | None,
    stopping: Stopping,
    *,
    on_ready: Callable[[], None],
    on_closing: Callable[[], None],
) -> None:
    """Serve both sockets until the server is told to stop, and the requests in flight have been answered."""
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    loop.set_exception_handler(partial(_handle_loop_error, stopping))
    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stopping.request)
    is_told_to_stop = asyncio.Event()
    stopping.notify(lambda: loop.call_soon_threadsafe(is_told_to_stop.set))

    sign_in = SignIn(services.info.token, services.system.signing_key())
    app = build_app(services, LazyMcp(services), sign_in, stopping.request, stopping.is_requested)
    connections = OpenConnections()
    listeners = {
        _Listener(socket_middleware(app, stopping.request), connections, _SOCKET_GRACE_SECONDS): local,
        _Listener(AuthMiddleware(app, services, sign_in), connections, _PORT_GRACE_SECONDS, tls): port,
    }
    serving = [asyncio.create_task(listener.serve([sock])) for listener, sock in listeners.items()]
    on_ready()
    await asyncio.wait([asyncio.create_task(is_told_to_stop.wait()), *serving], return_when=asyncio.FIRST_COMPLETED)
    log.info("Afterword is stopping")
    services.llm_jobs.close()
    # Not ready, and still serving, until a balancer has noticed.
    await asyncio.sleep(services.settings.drain_seconds)
    on_closing()
    for listener in listeners:
        listener.closing.set()
    await asyncio.gather(*serving)


def _handle_loop_error(stopping: Stopping, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Log an error of the event loop's. A server with no memory to read a request stops, as nobody could ask it to."""
    if isinstance(context.get("exception"), MemoryError):
        stopping.request()
        log.error("There is not enough memory %s to read a request", describe_memory_limit())
    else:
        loop.default_exception_handler(context)


class _Listener(uvicorn.Server):
    """A uvicorn server for one socket, which stops when `closing` is set."""

    def __init__(
        self, app: ASGIApp, connections: OpenConnections, grace_seconds: int, tls: ssl.SSLContext | None = None
    ) -> None:
        config = uvicorn.Config(
            app,
            http=connections.protocol(),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=grace_seconds,
        )
        config.load()
        config.ssl = tls
        super().__init__(config)
        self.closing = asyncio.Event()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # There are two listeners, and the process has one set of signals.

    async def main_loop(self) -> None:
        await self.closing.wait()  # Uvicorn's own wakes ten times a second.
        for server in self.servers:
            server.close()
        if self.server_state.connections:
            # Uvicorn hangs up on one whose request it has not read yet, and a balancer cannot send a POST again.
            await asyncio.sleep(0.1)
