"""Dependencies that operations share, but that are made or implemented further up."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from afterword.api.context import Context
from afterword.model.project import Project

# How long an operation that must see every event, such as a purge, waits for the spool to be stored.
FULL_DRAIN_SECONDS = 60
Reply = TypeVar("Reply")
Reply_co = TypeVar("Reply_co", covariant=True)


class Provider(Protocol):
    """Supplies what an operation names in its signature. The server implements it."""

    def provide(self, kind: type, context: Context) -> Any:
        """Return the dependency of this type, for this caller."""


class Route(Protocol[Reply_co]):
    """An operation, as another server is asked for it."""

    @property
    def method(self) -> str: ...

    @property
    def path(self) -> str: ...

    @property
    def reply(self) -> type[Reply_co]: ...


class Upstream(Protocol):
    """The other servers that this one shares projects with. `sharing` implements it."""

    @property
    def team_server_url(self) -> str:
        """The URL of the team server that this machine is connected to, or an empty string."""

    def ask_team_server(self, route: Route[Reply], context: Context, request: Struct) -> Reply:
        """Send a request to the team server, and return its reply."""

    def forward(self, route: Route[Reply], context: Context, project: Project, request: Struct) -> Reply | None:
        """Send a request to the project's upstream server, and return its reply. Return None if it has none."""

    def pause_sync(self) -> AbstractContextManager[None]:
        """Hold back all syncing while the returned context manager is open."""

    def has_synced(self, project: str) -> bool:
        """Return whether the project has been synced since this server started."""

    def has_received_since(self, project: str, since: datetime) -> bool:
        """Return whether a sync has brought changes to the project since that time."""


class SpoolDrainer(Protocol):
    """Stores the hook calls that still wait in the spool. The server implements it."""

    def drain_spool(self, seconds: float) -> None:
        """Store what waits, for at most this long."""


@dataclass
class ServerInfo:
    """What the running server knows of itself."""

    # The owner's token.
    token: str = ""
    url: str = ""
    warnings: list[str] = field(default_factory=list)
