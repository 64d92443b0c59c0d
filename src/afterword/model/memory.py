"""The `Memory` record, its parts, and the actors who write it."""

from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.model.episode_status import EpisodeStatus
from afterword.text.markdown import linked_page_ids, wikilink_names
from afterword.text.strings import digest

MAX_TEXT = 100_000
MAX_LINKS = 100
MAX_USES = 1_000_000


class MemoryType(StrEnum):
    SESSION = "session"
    EPISODE = "episode"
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


# Memories of these types are about a person, unless that person says otherwise.
PERSONAL_TYPES = (MemoryType.PREFERENCE, MemoryType.SESSION, MemoryType.EPISODE)
# Pages of these types sum up events. They claim nothing of their own.
SUMMARY_TYPES = (MemoryType.SESSION, MemoryType.EPISODE)


class Status(StrEnum):
    """Where a memory is in its life. Only active and stale ones are recalled."""

    ACTIVE = "active"
    STALE = "stale"
    SUPERSEDED = "superseded"
    ARCHIVED = "archived"
    # It may be a standing rule, and is none until a person accepts it or says it again.
    PROPOSED = "proposed"


# The statuses that are recalled.
LIVE = (Status.ACTIVE, Status.STALE)
RETIRED = (Status.SUPERSEDED, Status.ARCHIVED)


class Scope(StrEnum):
    """Who sees a memory."""

    PROJECT = "project"
    PERSONAL = "personal"
    TEAM = "team"


class Source(StrEnum):
    """How a memory is known: a person said so, or it was inferred."""

    INFERRED = "inferred"
    EXPLICIT = "explicit"


class Origin(StrEnum):
    """Who stands behind a text, from most to least trusted."""

    PERSON = "person"
    AGENT = "agent"
    TOOL = "tool"


class Actor(Struct, frozen=True, omit_defaults=True):
    """A user, or an agent or the server on their behalf. The origin comes from the channel, never from an argument."""

    user: str
    origin: Origin
    # The agent's, such as reviewer.
    role: str = ""
    # The working folder of a caller on this machine, by which a project can be split later.
    folder: str = ""


LOCAL_USER = "local"
PERSON = Actor(LOCAL_USER, Origin.PERSON)
AGENT = Actor(LOCAL_USER, Origin.AGENT)
SERVER = Actor(LOCAL_USER, Origin.TOOL)


class Edit(Struct, frozen=True):
    """The latest change to a memory's words."""

    by: Actor
    at: datetime
    # Who saved its first version.
    saved_by: Actor


class Anchor(Struct, frozen=True, omit_defaults=True):
    """A file, or a symbol in it, that a memory is about."""

    file: str
    symbol: str = ""
    # Of the file or the symbol, as it was when the memory was known to hold.
    hash: str = ""

    def __str__(self) -> str:
        return f"{self.symbol} in {self.file}" if self.symbol else self.file


class Trigger(Struct, frozen=True):
    """The failure beside which a lesson is shown."""

    program: str
    command: str
    error: str = ""
    fix: str = ""


class EpisodeFacts(Struct, frozen=True):
    """What an episode's page records of its episode."""

    # A turn of the episode: its first, when the page was made.
    id: str
    status: EpisodeStatus
    last_active: date
    # Of the title and the text as Afterword last wrote them.
    checksum: str = ""


class LinkType(StrEnum):
    SUPERSEDES = "supersedes"
    CONTRADICTS = "contradicts"
    FIXES = "fixes"
    DEPENDS_ON = "depends-on"
    RELATES_TO = "relates-to"


class Link(Struct, frozen=True):
    """A typed link from one memory to another."""

    type: LinkType
    # A memory's id, title or file name.
    to: str


class Use(Struct, frozen=True, omit_defaults=True, tag="use", tag_field="record"):
    """A record that someone asked to read a memory. Being shown it does not count."""

    memory: str
    times: Annotated[int, Meta(ge=1, le=MAX_USES)] = 1


class Repeat(Struct, frozen=True, tag="repeat", tag_field="record"):
    """A record that a memory was said, or confirmed by an event, again. One occasion counts once."""

    memory: str
    occasion: str
    event: str = ""


class Memory(Struct, frozen=True, kw_only=True):
    """A memory, which is stored as one markdown page."""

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
    links: tuple[Link, ...] = ()
    trigger: Trigger | None = None
    # A slot's name, and the characters that it may hold.
    slot: str | None = None
    max_length: int | None = None
    # Only on an episode's page.
    episode: EpisodeFacts | None = None
    # What it came from.
    session: str | None = None
    events: tuple[str, ...] = ()
    derived_from: tuple[str, ...] = ()
    # `tool:id`, if `import` or `bootstrap` brought it.
    imported_from: str | None = None
    created: datetime
    # The user and the agent role whose words it has. They come from the journal, never from its page.
    author: str = LOCAL_USER
    role: str = ""
    last_edit: Edit | None = None
    expires: datetime | None = None
    path: str = ""
    edited_by_hand: bool = False
    # A commit must carry the stored version plus one.
    version: int = 1

    @property
    def owner(self) -> str:
        """Return the one user who sees the memory, or an empty string if it is shared."""
        return self.author if self.scope is Scope.PERSONAL else ""

    @property
    def saved_by(self) -> Actor:
        """Return who saved the first version, at the time `created`."""
        return self.last_edit.saved_by if self.last_edit else Actor(self.author, self.origin, self.role)

    @property
    def is_shared_summary(self) -> bool:
        """Return whether it is a session's or an episode's page that its owner has shared.

        What they type afterwards is not added to it.
        """
        return self.type in SUMMARY_TYPES and self.session is not None and not self.owner

    @property
    def checksum(self) -> str:
        """Return a checksum of the title and the text."""
        return digest(self.title, self.text, length=8)

    def all_links(self) -> list[Link]:
        """Return the memory's links, with the [[wikilinks]] and the links to pages in its text."""
        written = (Link(LinkType.RELATES_TO, name) for names in self.link_names()[len(self.links) :] for name in names)
        return list(dict.fromkeys([*self.links, *written]))[:MAX_LINKS]

    def link_names(self) -> list[tuple[str, ...]]:
        """Return the names that each link may mean. A slash may be part of a title, or lead to a file."""
        written = dict.fromkeys(wikilink_names(self.text))
        return [
            *((link.to,) for link in self.links),
            *((name, name.rpartition("/")[2].removesuffix(".md")) for name in written),
            *((id,) for id in dict.fromkeys(linked_page_ids(self.text))),
        ]

    def as_it_was(self, then: "Memory") -> "Memory":
        """Return a next version that says what an earlier one said. It stays where it is, and stays shared if it is."""
        return replace(
            then,
            scope=self.scope if then.owner else then.scope,
            last_edit=self.last_edit,
            project=self.project,
            path=self.path,
            edited_by_hand=self.edited_by_hand,
            version=self.version + 1,
        )

    def revised(self, **changes: Any) -> "Memory":
        """Return the next version, with these changes."""
        return replace(self, version=self.version + 1, **changes)

    def is_live(self, at: datetime) -> bool:
        """Return whether the memory is recalled at this time: it is active or stale, and has not expired."""
        return self.status in LIVE and (self.expires is None or at < self.expires)


def profile_id(project: str) -> str:
    """Return the id of the memory that holds a project's profile."""
    return digest("profile", project, length=12)
