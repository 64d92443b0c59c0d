"""Loads the MCP SDK on first use, which may never come. It takes longer to import than all the rest."""

import asyncio
import importlib

from starlette.types import ASGIApp, Receive, Scope, Send

from afterword.server.http import in_thread
from afterword.server.services import Services


class LazyMcp:
    """The ASGI application for /mcp, which starts the SDK's server with its first request."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._app: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
        self._running: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._running is None:
            self._running = asyncio.create_task(self._run())
        app = await asyncio.shield(self._app)
        await app(scope, receive, send)

    async def _run(self) -> None:
        """Import the SDK and run its session manager until the event loop ends."""
        try:
            module = await in_thread(importlib.import_module, "afterword.server.mcp.sdk_server")
            manager = module.session_manager(self._services)
        except Exception as error:
            self._app.set_exception(error)
            return
        async with manager.run():
            self._app.set_result(manager.handle_request)
            await asyncio.Event().wait()
