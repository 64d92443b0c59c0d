"""Serves GET /v1/stream: the change feed as server-sent events, which resume after a drop."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from afterword.access.tokens import check_valid
from afterword.api.context import Context
from afterword.model.access import Token
from afterword.model.errors import ErrorCode, Unauthorized, Unavailable
from afterword.model.event import now
from afterword.model.memory import Origin
from afterword.projects.resolve import project_to_read
from afterword.server.http import CALLER, error_response, in_thread, problem_response, request_context
from afterword.server.services import Services
from afterword.server.sign_in import check_not_signed_out
from afterword.server.stream_messages import StreamMessage, access_message, stream_message
from afterword.store.protocol import ScopedStore
from afterword.store.values import Change

MAX_STREAMS = 32
_BATCH_SIZE = 200
_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 15


class Stream:
    """The ASGI application for the stream."""

    def __init__(self, services: Services, is_stopping: Callable[[], bool]) -> None:
        self._services, self._is_stopping = services, is_stopping
        self._store = services.system.unrestricted
        self._open: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve one stream. It counts from before its first wait, so many that come at once cannot all get in."""
        user = scope[CALLER].user
        self._open[user] += 1
        try:
            if self._open[user] > MAX_STREAMS:
                response = problem_response(
                    429, ErrorCode.TOO_MANY, f"{MAX_STREAMS} streams are open already. Close one."
                )
            else:
                response = await self._answer(Request(scope, receive))
            await response(scope, receive, send)
        finally:
            self._open[user] -= 1

    async def _answer(self, request: Request) -> Response:
        try:
            project_name = request.query_params.get("project", "")
            context = await in_thread(self._context, request)  # It fails if the store is away.
            project = await in_thread(project_to_read, context, project_name) if project_name else None
        except Exception as error:
            return error_response(error)
        cursor = request.headers.get("last-event-id") or request.query_params.get("after", "")
        messages = self._messages(request, project.id if project else "", cursor)
        return StreamingResponse(messages, media_type="text/event-stream", headers={"Cache-Control": "no-store"})

    def _context(self, request: Request) -> Context:
        """Check the caller again and return their context.

        This is done for each batch, since a token can be revoked and access taken away while a stream is open.
        """
        caller = request.scope[CALLER]
        if caller.login:
            check_not_signed_out(self._store, caller.login)
        if token := self._store.get_record(Token, caller.token):
            check_valid(self._store, token)
        return request_context(self._services, request, Origin.PERSON, afresh=True)

    async def _messages(self, request: Request, project: str, cursor: str) -> AsyncIterator[bytes]:
        """Yield new messages and heartbeats until the server stops or the caller loses access."""
        seen_head = None
        last_sent = time.monotonic()

        def read(after: str) -> tuple[str, bytes, bool]:
            return _next_messages(self._context(request).store, project, after)

        try:
            yield b"retry: 1000\n\n"
            while not self._is_stopping():
                if (head := self._store.head()) != seen_head:
                    cursor, messages, is_more = await in_thread(read, cursor)
                    seen_head = None if is_more else head
                    last_sent = time.monotonic()
                    yield messages
                elif time.monotonic() - last_sent > _HEARTBEAT_SECONDS:
                    last_sent = time.monotonic()
                    yield b":\n\n"
                else:
                    await asyncio.sleep(_POLL_SECONDS)
        except (Unauthorized, Unavailable):
            return


def _next_messages(store: ScopedStore, project: str, cursor: str) -> tuple[str, bytes, bool]:
    """Return the next cursor, one batch of encoded messages, and whether more may follow."""
    changes = store.changes(cursor, _BATCH_SIZE)
    messages = _encoded(store, project, changes)
    if project and not cursor and len(messages) < _BATCH_SIZE:
        # The latest changes may all be those of other projects.
        earliest = min((change.time for change in changes), default=now())
        past = store.past_changes(project, earliest, _BATCH_SIZE - len(messages))
        messages = _encoded(store, project, past) + messages
    if times := [change.time for change in changes if change.affects_access]:
        messages.append(_server_sent_event(access_message(times[-1])))
    cursor = changes[-1].cursor if changes else cursor
    # An id by itself moves the client's place on, past what it was not shown.
    moved = [b"id: %s\n\n" % cursor.encode()] if changes else [b":\n\n"]
    return cursor, b"".join(messages + moved), len(changes) == _BATCH_SIZE


def _encoded(store: ScopedStore, project: str, changes: list[Change]) -> list[bytes]:
    """Return a server-sent event for each change that has a message, and concerns the project if one is given."""
    found = []
    for change in changes:
        message = stream_message(store, change)
        if message and (not project or message.project in ("", project)):
            found.append(_server_sent_event(message, change.cursor))
    return found


def _server_sent_event(message: StreamMessage, cursor: str = "") -> bytes:
    id_line = b"id: %s\n" % cursor.encode() if cursor else b""
    return id_line + b"data: %s\n\n" % msgspec.json.encode(message)
