"""Memories, and who writes them."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

MAX_TEXT = 100_000


class MemoryType(StrEnum):
    SESSION = "session"
    FACT = "fact"
    PREFERENCE = "preference"
    BELIEF = "belief"
    TASK = "task"
    DECISION = "decision"
    ARCHITECTURE = "architecture"
    PATTERN = "pattern"
    BUG = "bug"
    LESSON = "lesson"
    WORKFLOW = "workflow"
    NOTE = "note"


class Status(StrEnum):
    ACTIVE = "active"
    STALE = "stale"
    SUPERSEDED = "superseded"
    ARCHIVED = "archived"


class Scope(StrEnum):
    PROJECT = "project"
    PERSONAL = "personal"
    TEAM = "team"


class Source(StrEnum):
    INFERRED = "inferred"
    EXPLICIT = "explicit"


class Origin(StrEnum):
    """Who stands behind a text, from most to least trusted."""

    PERSON = "person"
    AGENT = "agent"
    TOOL = "tool"


class Actor(Struct, frozen=True):
    """Who acts. The origin comes from the channel, never from an argument."""

    user: str
    origin: Origin


LOCAL_USER = "local"
PERSON = Actor(LOCAL_USER, Origin.PERSON)
AGENT = Actor(LOCAL_USER, Origin.AGENT)
SERVER = Actor(LOCAL_USER, Origin.TOOL)


class Anchor(Struct, frozen=True):
    file: str


class Memory(Struct, frozen=True, kw_only=True):
    """One markdown page."""

    id: str
    project: str
    type: MemoryType = MemoryType.NOTE
    title: str
    text: str
    status: Status = Status.ACTIVE
    scope: Scope = Scope.PROJECT
    origin: Origin = Origin.PERSON
    source: Source = Source.INFERRED
    confidence: float = 0.8
    importance: float = 0.5
    key: str | None = None
    pinned: bool = False
    anchors: tuple[Anchor, ...] = ()
    session: str | None = None
    created: datetime
    expires: datetime | None = None
    path: str = ""
    edited_by_hand: bool = False
    # A commit must carry the stored version plus one.
    version: int = 1

    def is_live(self, at: datetime) -> bool:
        return self.status in (Status.ACTIVE, Status.STALE) and (self.expires is None or at < self.expires)
