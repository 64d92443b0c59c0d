"""What features may ask of a store."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date, datetime
from typing import TYPE_CHECKING, Protocol, TypeVar

from msgspec import Struct

from afterword.model.errors import Conflict
from afterword.model.event import Event
from afterword.model.memory import Actor, LinkType, Memory, Use
from afterword.model.project import Alias, Project
from afterword.model.session import Briefing, Claim, Consolidation, Hinting, Session

if TYPE_CHECKING:  # The spooler imports this module, and has no time for numpy.
    from afterword.model.vectors import Floats
    from afterword.store.corpus import Corpus

Record = Event | Memory | Project | Alias | Briefing | Hinting | Claim | Consolidation | Use
T = TypeVar("T")


class Edge(Struct, frozen=True):
    source: str
    type: LinkType
    target: str


class Unembedded(Struct, frozen=True):
    """Texts by their hash, and the store's own note of how far they take it."""

    texts: dict[int, str]
    cursor: tuple[str, int, int]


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

    def corpus(self, project: str) -> AbstractContextManager["Corpus"]:
        """With every write that was acknowledged before the call."""

    def edges(self, memories: Sequence[str]) -> list[Edge]:
        """The links from and to these memories."""

    def uses(self, memories: Sequence[str]) -> dict[str, int]: ...

    def unembedded(self, space: str, tier: int, limit: int) -> Unembedded | None:
        """The next passages that wait for a vector, less those whose text has one already. None if none wait."""

    def save_vectors(self, space: str, batch: Unembedded, vectors: Mapping[int, "Floats"]) -> None: ...

    def count_unembedded(self, space: str) -> int: ...

    def drop_other_spaces(self, space: str) -> None: ...

    def spend(self, day: date, tokens: int) -> int:
        """Add to the day's embedding tokens, and return its total."""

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
