"""Limits what an HTTP connection may cost before any route has seen it. Uvicorn sets no such limits."""

import asyncio
import resource
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from afterword.model.errors import ErrorCode
from afterword.server.http import RETRY_SECONDS, problem_response

MAX_HEAD = 64 * 1024
MAX_CONNECTIONS = 4096
MAX_PIPELINED = 100
# Of all the request bodies that are being read or answered.
MAX_HELD = 256 * 1024 * 1024
# Seconds for a request's head to arrive, and between two parts of its body.
READ_TIMEOUT = 30.0
# Most clients send all of a request before they read its refusal, so this much is read and dropped.
MAX_DROPPED = 128 * 1024 * 1024
# File descriptors that are left for the store.
_RESERVED_DESCRIPTORS = 256


@cache
def _connection_limit() -> int:
    """Raise the process's limit on descriptors, and return how many connections it allows."""
    wanted = 2 * MAX_CONNECTIONS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MAX_CONNECTIONS if soft < 0 else min(MAX_CONNECTIONS, max(soft - _RESERVED_DESCRIPTORS, soft // 2))


@dataclass
class OpenConnections:
    """One server's open connections, and the request bytes that they hold.

    Its listeners share it, and only their event loop uses it.
    """

    # The one that was last answered is last.
    by_age: dict["Connection", None] = field(default_factory=dict)
    held_bytes: int = 0

    def protocol(self) -> type[asyncio.Protocol]:
        """Return the value for uvicorn's `http` option."""
        return cast(type[asyncio.Protocol], partial(Connection, self))


class Connection(HttpToolsProtocol):
    """Uvicorn's HTTP protocol, with limits. It uses uvicorn's internals, so pyproject.toml pins the minor version."""

    def __init__(self, open_connections: OpenConnections, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._open = open_connections

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = self._held_bytes = self._dropped_bytes = self._unsent_bytes = 0
        self._is_refused = False
        self._last_progress = time.monotonic()
        self._timer = self.loop.call_later(READ_TIMEOUT, self._check_timeout)
        self._open.by_age[self] = None
        if len(self._open.by_age) > _connection_limit():
            # Idle ones make way, so that opening many locks nobody out. If none is, that is this one.
            idle = (each for each in self._open.by_age if each._is_idle)
            evicted = next((each for each in idle if not each.transport.get_write_buffer_size()), self)
            evicted._refuse(
                503,
                ErrorCode.UNAVAILABLE,
                f"This server has {_connection_limit():,} connections open, which is its limit. Try again.",
            )
            evicted._abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._open.by_age.pop(self, None)
        self._hold(-self._held_bytes)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data and not self._is_refused and not self.transport.is_closing():
            allowed = MAX_HEAD - self._head_bytes
            part, data = data[:allowed], data[allowed:]
            self._head_bytes += len(part)
            super().data_received(part)
            if self._head_bytes >= MAX_HEAD:
                self._refuse(
                    431, ErrorCode.TOO_LARGE, f"The request's URL and headers are larger than {MAX_HEAD >> 10} KiB."
                )
            elif self._open.held_bytes > MAX_HELD and self._held_bytes > MAX_HEAD:
                # Small requests still get through.
                self._refuse(
                    503,
                    ErrorCode.UNAVAILABLE,
                    f"This server is taking in {MAX_HELD >> 20} MiB of requests already. Try again.",
                )
            elif len(self.pipeline) > MAX_PIPELINED:
                self._abort()
        self._dropped_bytes += len(data)
        if self._dropped_bytes > MAX_DROPPED:
            self._abort()

    def on_headers_complete(self) -> None:
        self._head_bytes = self._dropped_bytes = 0
        self._last_progress = time.monotonic()
        super().on_headers_complete()
        if not self.cycle.keep_alive:
            self.cycle.transport = cast(asyncio.Transport, _LingeringTransport(self))

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self.cycle.response_complete:
            self._dropped_bytes += len(body)
        else:
            self._last_progress = time.monotonic()
            self._hold(len(body))
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._last_progress = time.monotonic()
        self._hold(-self._held_bytes)
        if self in self._open.by_age:
            self._open.by_age[self] = self._open.by_age.pop(self)
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, ErrorCode.INVALID, "This is not a valid HTTP request.")

    @property
    def _is_idle(self) -> bool:
        return self._is_refused or self.cycle is None or self.cycle.response_complete

    def _check_timeout(self) -> None:
        """Close the connection if the client has kept it waiting too long, or else schedule the next check."""
        unsent = self.transport.get_write_buffer_size()
        if unsent != self._unsent_bytes:  # An answer is being read, if slowly.
            self._unsent_bytes, self._last_progress = unsent, time.monotonic()
        is_awaited = self._is_idle or (self.cycle.more_body and not self.flow.read_paused)
        left = self._last_progress + READ_TIMEOUT - time.monotonic()
        if left > 0 or not is_awaited:
            self._timer = self.loop.call_later(left if left > 0 else READ_TIMEOUT, self._check_timeout)
        else:
            self._refuse(408, ErrorCode.REQUEST_TIMEOUT, f"The request did not arrive within {READ_TIMEOUT:.0f} s.")
            self._abort()

    def _hold(self, size: int) -> None:
        """Add to the count of body bytes in memory. A negative size releases them."""
        self._held_bytes += size
        self._open.held_bytes += size

    def _refuse(self, status: int, code: ErrorCode, detail: str) -> None:
        """Send a problem response unless an answer has begun, and take no more requests."""
        if self._is_refused or self.transport.is_closing():
            return
        if self.pipeline:  # The answers that are owed would come after it.
            self._abort()
            return
        cycle = self.cycle
        is_answered = cycle is not None and cycle.response_started and (cycle.more_body or not cycle.response_complete)
        if cycle is not None:
            cycle.disconnected, cycle.waiting_for_100_continue = True, False
            cycle.message_event.set()
        if not is_answered:
            body = bytes(problem_response(status, code, detail).body)
            fields = f"content-type: application/problem+json\r\ncontent-length: {len(body)}\r\nconnection: close\r\n"
            retry = f"retry-after: {RETRY_SECONDS}\r\n" if status == 503 else ""
            self.transport.write(STATUS_LINE[status] + f"{fields}{retry}\r\n".encode() + body)
        self.linger()

    def linger(self) -> None:
        """Stop writing, but go on reading: closing with bytes unread could make the client lose the answer."""
        self._is_refused = True
        self._hold(-self._held_bytes)
        self.flow.resume_reading()
        if self.transport.can_write_eof():
            with suppress(OSError):
                self.transport.write_eof()

    def _abort(self) -> None:
        self._open.by_age.pop(self, None)
        self.transport.abort()

    def shutdown(self) -> None:
        if self._is_refused:
            self._abort()
        else:
            super().shutdown()


class _LingeringTransport:
    """The transport of a connection's last request, which may be answered before all of it has come."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.write, self.is_closing = connection.transport.write, connection.transport.is_closing

    def close(self) -> None:
        if self._connection.cycle.more_body:
            self._connection.linger()
        else:
            self._connection.transport.close()
