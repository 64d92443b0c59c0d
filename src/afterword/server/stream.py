"""GET /v1/stream: server-sent events that resume after a drop."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from afterword.model.memory import PERSON
from afterword.operations.context import Context, Services
from afterword.operations.following import happening
from afterword.server.http import explained, in_thread, problem
from afterword.store.protocol import Store

MOST_STREAMS = 32
_BATCH = 200
_POLL_SECONDS, _HEARTBEAT_SECONDS = 0.2, 15


class Stream:
    def __init__(self, services: Services, is_stopping: Callable[[], bool]) -> None:
        self._services, self._is_stopping = services, is_stopping
        self._open = 0

    async def answer(self, request: Request) -> Response:
        if self._open >= MOST_STREAMS:
            return problem(429, f"{MOST_STREAMS} streams are open already. Close one.")
        try:
            named = request.query_params.get("project", "")
            project = await in_thread(Context(self._services, PERSON).project_to_read, named) if named else None
        except Exception as error:
            return problem(explained(error).status, str(explained(error)))
        cursor = request.headers.get("last-event-id") or request.query_params.get("after", "")
        messages = self._messages(project.id if project else "", cursor)
        return StreamingResponse(messages, media_type="text/event-stream", headers={"Cache-Control": "no-store"})

    async def _messages(self, project: str, cursor: str) -> AsyncIterator[bytes]:
        store, seen, last_sent = self._services.store, None, time.monotonic()
        self._open += 1
        try:
            yield b"retry: 1000\n\n"
            while not self._is_stopping():
                if (head := store.head()) != seen:
                    cursor, messages, is_more = await in_thread(_next_messages, store, project, cursor)
                    seen, last_sent = None if is_more else head, time.monotonic()
                    yield messages
                elif time.monotonic() - last_sent > _HEARTBEAT_SECONDS:
                    last_sent = time.monotonic()
                    yield b":\n\n"
                else:
                    await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._open -= 1


def _next_messages(store: Store, project: str, cursor: str) -> tuple[str, bytes, bool]:
    changes, messages = store.changes(cursor, _BATCH), []
    for change in changes:
        if (told := happening(store, change)) and (not project or told.project in ("", project)):
            messages.append(b"id: %s\ndata: %s\n\n" % (change.cursor.encode(), msgspec.json.encode(told)))
    cursor = changes[-1].cursor if changes else cursor
    # An id by itself moves the client's place on, past what it was not shown.
    moved = [b"id: %s\n\n" % cursor.encode()] if changes else [b":\n\n"]
    return cursor, b"".join(messages + moved), len(changes) == _BATCH
