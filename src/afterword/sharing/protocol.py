"""The sync protocol's messages, and checks on what arrives. Versions may differ, so fields are only ever added."""

from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.capture.events import MAX_FILES, MAX_MESSAGE, MAX_NAME, MAX_STEPS
from afterword.model.board import RecoverableRecord
from afterword.model.errors import Invalid
from afterword.model.event import Event
from afterword.model.memory import Actor, Memory
from afterword.model.purge import Purge
from afterword.model.session import Claim
from afterword.redaction.cleaning import clean
from afterword.text.strings import digest, map_strings

MAX_ITEMS = 1000
MAX_PURGES = 10
_MAX_TEXT_CHARS = 1024 * 1024
_LOCAL_FIELDS = ("project", "path", "version", "author", "role", "last_edit", "edited_by_hand")
CONTENT = tuple(name for name in Memory.__struct_fields__ if name not in _LOCAL_FIELDS)
S = TypeVar("S", bound=Struct)


class MemoryCopy(Struct, frozen=True):
    memory: Memory
    # Who wrote this version.
    by: Actor


class Proposal(MemoryCopy, frozen=True):
    # The upstream version that it builds on; 0 for none.
    at_home: int = 0
    # Fingerprints, oldest first: up to that version, and of the sender's own since. One of those may have arrived.
    before: Annotated[list[str], Meta(max_length=MAX_ITEMS)] = []
    since: Annotated[list[str], Meta(max_length=MAX_ITEMS)] = []
    # If not, it is sent only in case upstream has lost it.
    is_changed: bool = True


class SyncBatch(Struct, kw_only=True, omit_defaults=True):
    """What a server sends to its project's upstream server."""

    events: Annotated[list[Event], Meta(max_length=MAX_ITEMS)] = []
    claims: Annotated[list[Claim], Meta(max_length=MAX_ITEMS)] = []
    memories: Annotated[list[Proposal], Meta(max_length=MAX_ITEMS)] = []
    # A given handoff's id, and the session that claims it.
    gifts: Annotated[dict[str, str], Meta(max_length=MAX_ITEMS)] = {}
    # When each memory was last used, so that it does not fade upstream.
    used: Annotated[dict[str, Annotated[datetime, Meta(tz=True)]], Meta(max_length=MAX_ITEMS)] = {}
    # The sender's copy of the board, if upstream may have lost part of it.
    board: Annotated[list[RecoverableRecord], Meta(max_length=MAX_ITEMS)] = []
    # They are carried out before the rest is taken.
    purges: Annotated[list[Purge], Meta(max_length=MAX_PURGES)] = []

    def __bool__(self) -> bool:
        return any((self.events, self.claims, self.memories, self.gifts, self.used, self.board, self.purges))


class ProjectPlace(Struct, frozen=True, kw_only=True):
    """A project's id, name and team on its upstream server. A rename or a merger there changes them."""

    id: str
    name: str
    # The one that holds its team's memories, if the user is in that team.
    team_id: str = ""
    team_name: str = ""
    restricted: bool = False


class SyncReply(Struct, kw_only=True):
    cursor: str
    is_anew: bool
    is_more: bool
    # If not, nothing in the batch was taken.
    may_write: bool
    place: ProjectPlace | None = None
    # How each proposed memory now stands, unless it was refused.
    answers: list[MemoryCopy] = []
    # By a memory's id, or a session's.
    conflicts: dict[str, str] = {}
    refusals: dict[str, str] = {}
    events: list[Event] = []
    claims: list[Claim] = []
    memories: list[MemoryCopy] = []
    # Left as they are, since a newer server may have kinds of its own.
    cards: list[Any] = []
    # Those that the caller lacks. If there are any, nothing else was exchanged.
    purges: list[Purge]


def fingerprint(memory: Memory) -> str:
    """Return a hash of the memory's content, which is the same on every server."""
    # Stored fingerprints were made before memories had this field.
    names = (name for name in CONTENT if name != "episode" or memory.episode)
    return digest(msgspec.json.encode([getattr(memory, name) for name in names]).decode())


def sanitised_event(event: Event, project: str) -> Event:
    """Return another server's event, redacted again and without its transcript's path. Raises Invalid if malformed."""
    names = (event.id, event.session, event.agent, event.role, event.subagent, event.branch, event.fingerprint)
    is_small = len(event.files) <= MAX_FILES and len(event.plan) <= MAX_STEPS and max(map(len, names)) <= MAX_NAME
    is_dated = is_valid_time(event.time) and is_valid_time(event.order)
    if not (is_small and event.id and event.session and len(event.text) <= 2 * MAX_MESSAGE and is_dated):
        raise Invalid("One of its events is malformed or too large.")
    return replace(_redacted(event), project=project, transcript="", relayed=True)


def sanitised_memory(memory: Memory, project: str) -> Memory:
    """Return another server's memory, redacted again and without its page's path. Raises Invalid if malformed."""
    times = (memory.created, memory.expires, memory.last_edit.at if memory.last_edit else None)
    is_dated = all(map(is_valid_time, filter(None, times)))
    is_named = memory.id.isascii() and memory.id.isalnum() and len(memory.id) <= 64
    if not (is_dated and is_named and len(memory.text) <= _MAX_TEXT_CHARS):
        raise Invalid("It is malformed or too large.")
    return replace(_redacted(memory), project=project, path="")


def is_valid_time(time: datetime) -> bool:
    """Return whether a time has a zone and a year that the store can hold."""
    return time.tzinfo is not None and 1970 <= time.year <= 9000


def _redacted(value: S) -> S:
    return msgspec.convert(map_strings(msgspec.to_builtins(value, builtin_types=(datetime,)), clean), type(value))
