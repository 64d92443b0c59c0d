"""The values that a store's methods take and return, besides records."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from afterword.model.audit import AuditLine
from afterword.model.event import Event
from afterword.model.memory import LOCAL_USER, Actor, LinkType, Memory, Origin
from afterword.model.project import Merger, Renaming, Split
from afterword.model.session import Claim
from afterword.store.records import Record, UpstreamRecord


class Edge(Struct, frozen=True):
    """A link from one memory to another."""

    source: str
    type: LinkType
    target: str


class EmbeddingBatch(Struct, frozen=True):
    """Texts to embed, by their hash, and the cursor that marks them as done."""

    texts: dict[int, str]
    cursor: tuple[str, int, int]
    # Its passages, if they lie beyond the cursor, which an open transaction holds back.
    ahead: tuple[int, ...] = ()


class Version(Struct, frozen=True):
    """One version of a memory, with when and by whom it was written."""

    since: datetime
    # Who wrote it. `tool` is Afterword itself.
    by: Origin
    memory: Memory
    user: str = LOCAL_USER
    role: str = ""
    # Where on this machine it was written from, if that is known.
    folder: str = ""

    @property
    def actor(self) -> Actor:
        return Actor(self.user, self.by, self.role)


class ChangeBatch(Struct, frozen=True):
    """What a project has gained since a cursor. Each thing comes after all that it builds on."""

    cursor: str
    # The cursor was not known, so this starts from the beginning.
    is_anew: bool = False
    is_more: bool = False
    events: list[Event] = []
    claims: list[Claim] = []
    # As they stand.
    memories: list[Memory] = []
    records: list[UpstreamRecord] = []


class Change(Struct, frozen=True):
    """One entry of the journal, with its cursor."""

    cursor: str
    time: datetime
    actor: Actor
    # A memory is as it stands now. None for the store's own bookkeeping.
    record: Record | Renaming | Merger | Split | AuditLine | None
    # Whether it may have changed what the reader is allowed, even if they may not see the record.
    affects_access: bool = False


class StoredTurnLog(Struct, frozen=True):
    """A session's turn log and its segments, both encoded, as of its first `events` events."""

    project: str
    session: str
    events: int
    segments: bytes
    data: bytes


class SessionVersion(NamedTuple):
    """What a session's place among the episodes depends on."""

    id: str
    events: int
    # The turn, or else the session, whose handoff it took.
    continues: str


class SessionTotals(NamedTuple):
    """Totals of one user's sessions in a project. They differ once the pages of their episodes may have to."""

    project: str
    owner: str
    sessions: int
    consolidated_events: int
    underived_events: int
    # The number of the project's last changed memory.
    last_memory: int


class Measure(StrEnum):
    """A kind of running total."""

    EVENTS = "events"  # By day and agent.
    MEMORIES = "memories"  # By status and type.
    RECALLED = "told"  # Tokens by day, as briefs or hints.
    SPENT = "spent"  # An LLM's tokens by day and use, under the empty project.


class JobState(Struct, frozen=True):
    """When a background job first and last ran, and how that ended."""

    first_run: datetime
    last_run: datetime
    outcome: str


class Counts(Struct, frozen=True):
    """How much a store holds, and how much work waits."""

    events: int
    memories: int
    sessions: int
    backlog: int


class Verification(Struct, frozen=True):
    """The result of checking a store against its journal."""

    # The journal's line count.
    lines: int
    problems: list[str]
