"""The /health and /metrics routes, and the measuring of requests."""

import time
from collections.abc import Callable
from contextlib import suppress

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Scope, Send

from afterword.model.access import UserRole
from afterword.model.errors import Forbidden, Invalid, Unavailable
from afterword.model.memory import Origin
from afterword.server.http import error_response, in_thread, json_response, request_context
from afterword.server.services import Services
from afterword.support.metrics import Metrics

PROBES = ("live", "ready")


def is_probe(scope: Scope) -> bool:
    """Return whether the request is a liveness or readiness probe.

    Its answer is only yes or no, so it may name any host.
    """
    return scope["path"] == "/health" and QueryParams(scope["query_string"]).get("probe") in PROBES


async def health(services: Services, is_stopping: Callable[[], bool], request: Request) -> Response:
    """Answer GET /health: 200 if the server can write and is not stopping, or for `live` if it runs at all."""
    probe = request.query_params.get("probe")
    try:
        if probe not in (None, *PROBES):
            raise Invalid("There is no such probe.", fix="Ask for `?probe=live` or `?probe=ready`.")
        # Liveness takes no thread: all of them may be waiting for the database, and a restart would not help.
        if probe != "live":
            if is_stopping():
                raise Unavailable("This server is stopping.", fix="Try again.")
            await in_thread(services.system.check_writable)
    except Exception as error:
        if probe == "ready" and isinstance(error, Unavailable):  # A probe may name any host, so it gets no cause.
            return error_response(Unavailable("This server is not ready.", fix="`GET /health` says why."))
        return error_response(error)
    return json_response({"status": "ok"})


def metrics(services: Services, request: Request, body: bytes) -> Response:
    """Answer GET /metrics for an admin. It counts only what waits, so it costs no more on a large store."""
    if request_context(services, request, Origin.PERSON).rights.account.role is not UserRole.ADMIN:
        raise Forbidden("Metrics take the role admin.", fix="Use an admin's token, or the owner's.")
    readings = {"cpu_seconds_total": time.process_time(), "store_writable": 0}
    if services.cache:
        readings["cache_up"] = not services.cache.problem()
    if services.settings.embedding != "none":
        readings["embedding_up"] = not services.embedding.problem()
    with suppress(Unavailable):
        services.system.check_writable()
        readings["store_writable"] = 1
        readings["waiting_sessions"] = len(services.system.unconsolidated())
        if readings.get("embedding_up"):
            readings["waiting_passages"] = services.embedding.status().waiting
    return Response(services.metrics.text(readings), media_type="text/plain; version=0.0.4")


def with_request_metrics(metrics: Metrics, scope: Scope, send: Send) -> Send:
    """Wrap `send` so that it records the request's route, status and duration.

    The router notes its choice in `scope`. A request that was refused before routing has no route.
    """
    started = time.monotonic()

    async def measured(message: Message) -> None:
        if message["type"] == "http.response.start":
            route = getattr(scope.get("route"), "path", "none")
            metrics.count("requests_total", route=route, status=message["status"])
            metrics.observe("request_seconds", time.monotonic() - started, route=route)
        await send(message)

    return measured
