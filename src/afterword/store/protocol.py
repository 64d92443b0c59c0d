"""What features may ask of a store."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Protocol, TypeVar

from msgspec import Struct

from afterword.model.errors import Conflict
from afterword.model.event import Event
from afterword.model.memory import Actor, Memory
from afterword.model.project import Alias, Project
from afterword.model.query import Term
from afterword.model.session import Briefing, Claim, Consolidation, Session

Record = Event | Memory | Project | Alias | Briefing | Claim | Consolidation
T = TypeVar("T")


class Candidate(Struct, frozen=True):
    item: Memory | Event
    relevance: float


class Counts(Struct, frozen=True):
    events: int
    memories: int
    sessions: int
    backlog: int


class Store(Protocol):
    def commit(self, records: Sequence[Record], actor: Actor) -> int:
        """Store all of the records or none, durably, and say how many were new.

        A repeated event is skipped. Other records name the state that they expect, and raise Conflict if it moved.
        """

    def project(self, name_or_id: str) -> Project | None: ...

    def projects(self) -> list[Project]: ...

    def alias_target(self, key: str) -> str | None: ...

    def aliases(self, project: str) -> list[str]: ...

    def session(self, project: str, session: str) -> Session | None: ...

    def project_of_session(self, agent: str, session: str) -> str | None: ...

    def sessions(self, project: str, *, owner: str, limit: int) -> list[Session]:
        """Those with a prompt, most recently active first."""

    def unconsolidated(self) -> list[Session]: ...

    def events(self, project: str, session: str) -> list[Event]:
        """Oldest first."""

    def events_by_id(self, event: str) -> list[Event]:
        """An id is unique only within its project."""

    def file_events(self, project: str, path: str, limit: int) -> list[Event]:
        """Newest first."""

    def memory(self, memory: str) -> Memory | None: ...

    def curated_memories(self, project: str, at: datetime, limit: int) -> list[Memory]:
        """Live memories other than session pages: pinned first, then by importance, then newest."""

    def candidates(self, terms: Sequence[Term], project: str | None, at: datetime, limit: int) -> list[Candidate]:
        """Events and live memories that hold any term, most relevant first."""

    def counts(self) -> Counts: ...

    def problems(self) -> list[str]:
        """What a person should put right, each with its fix."""

    def check_writable(self) -> None:
        """Raise Unavailable if a commit would fail."""

    def maintain(self) -> None:
        """Do the work that follows commits. Called often, from one thread."""

    def reindex(self) -> None: ...


def retrying(attempt: Callable[[], T]) -> T:
    """Run a read-then-commit until no other writer comes in between."""
    for _ in range(20):
        try:
            return attempt()
        except Conflict:
            continue
    return attempt()
