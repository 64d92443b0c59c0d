"""Sends a caller's request on to the server that has to answer it."""

from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import TypeVar
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.dependencies import Route
from afterword.model.errors import AfterwordError, Forbidden, Unavailable
from afterword.model.memory import LOCAL_USER
from afterword.model.project import Project
from afterword.sharing.relay import Relay
from afterword.sharing.remotes import Remote, Remotes

# How long another server has to answer while someone waits.
_TIMEOUT_SECONDS = 10.0
Reply = TypeVar("Reply")


class Forwarder:
    """The implementation of `api.dependencies.Upstream`, whose docstrings apply."""

    def __init__(self, remotes: Remotes, relay: Relay) -> None:
        self._remotes, self._relay = remotes, relay

    @property
    def team_server_url(self) -> str:
        return self._remotes.team.url if self._remotes.team else ""

    def ask_team_server(self, route: Route[Reply], context: Context, request: Struct) -> Reply:
        if (team := self._remotes.team) is None:
            raise Unavailable("The team server was disconnected just now.", fix="Try again.")
        return _send(team, route, context, request)

    def forward(self, route: Route[Reply], context: Context, project: Project, request: Struct) -> Reply | None:
        if (sharing := context.store.sharing(project.id)) is None:
            return None
        if context.actor.user != LOCAL_USER:
            raise Forbidden(f"The project {project.name} is at home on {sharing.home}.", fix="Ask there.")
        remote = self._remotes.at(sharing.home)
        try:
            reply = _send(remote, route, context, replace(request, project=project.id))
        except Unavailable as error:
            raise Unavailable(f"Only the project's home can do this, and {error}") from error
        with suppress(AfterwordError):  # So that the next read here shows it.
            self._relay.exchange(sharing, seconds=0)
        return reply

    def pause_sync(self) -> AbstractContextManager[None]:
        return self._relay.paused()

    def has_synced(self, project: str) -> bool:
        return self._relay.has_exchanged(project)

    def has_received_since(self, project: str, since: datetime) -> bool:
        return self._relay.has_received_since(project, since)


def _send(remote: Remote, route: Route[Reply], context: Context, request: Struct) -> Reply:
    """Call the route on another server, with the headers that make it take the caller for the same agent."""
    headers = {
        "Afterword-Role": quote(context.actor.role),
        "Afterword-Role-Mode": "isolated" if context.isolated else "shared",
        "Afterword-Holder": quote(context.holder),
        "Afterword-Origin": context.actor.origin,
    }
    return remote.call(route.method, route.path, request, route.reply, headers=headers, timeout=_TIMEOUT_SECONDS)
