"""The journal's lines. These are the stored format: a field may be added, but never renamed or given a new meaning."""

import hashlib
import zlib
from datetime import datetime
from pathlib import PurePosixPath

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from afterword.model.audit import AuditEvent
from afterword.model.authorship import credit
from afterword.model.board import ReadReceipt
from afterword.model.event import Event
from afterword.model.memory import LOCAL_USER, Actor, Edit, Memory, Origin, Status
from afterword.model.project import Merger, Renaming, Split
from afterword.model.retention import without_output
from afterword.model.sent_handoff import SentHandoff
from afterword.model.sharing import CacheReset, MergeBase
from afterword.model.telling import Telling
from afterword.model.titles import is_earlier_first_line, title_after_edit
from afterword.store import page as pages
from afterword.store.records import Verbatim
from afterword.text.conflict_markers import adds_markers
from afterword.text.strings import headline

WIKI = "wiki"
# Where the wiki is only a mirror, no page is ever synced.
_MAX_UNSYNCED = 50


class PageChange(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="page", tag_field="record"):
    """A memory's whole new page."""

    id: str
    project: str
    # Relative to the wiki.
    path: str
    page: str
    # The hash of the file that this replaces.
    base: str = ""
    # The hash of the file that this was read from. Without one, the server wrote the page.
    found: str = ""
    # The file holds secrets or private text, which `page` does not.
    redacted: bool = False
    deleted: bool = False
    # It was found in another data dir's wiki.
    by_hand: bool = False
    # The file is one that Afterword generated earlier, and so no person's edit.
    put_back: bool = False
    # Set if the change was made on another server. Otherwise it follows from the entry's actor and time.
    last_edit: Edit | UnsetType | None = UNSET


class PagesSynced(Struct, frozen=True, tag="synced", tag_field="record"):
    """A note that these pages (id to hash) are safely on disk. From here on, a missing one was deleted by a person."""

    pages: dict[str, str]


Journaled = Verbatim | PageChange | PagesSynced | Renaming | Merger | Split


# Stored sync cursors hold a checksum of a record's class name. Add a class here when you rename it.
_STORED_NAMES: dict[type, str] = {
    AuditEvent: "Deed",
    CacheReset: "Clearing",
    MergeBase: "Agreement",
    ReadReceipt: "Receipt",
    SentHandoff: "Gift",
}


class Entry(Struct, frozen=True):
    """One line of the journal: a record, with when and by whom it was committed."""

    time: datetime
    actor: Actor
    data: Journaled

    @property
    def checksum(self) -> str:
        """A checksum of `identity`, for cursors."""
        return f"{zlib.crc32(repr(self.identity).encode()):08x}"

    @property
    def may_hold_output(self) -> bool:
        return isinstance(self.data, Event | Telling)

    def without_output(self) -> "Entry":
        """Return the entry without any raw tool output. What an agent was told may quote some anywhere."""
        if isinstance(self.data, Telling):
            return replace(self, data=replace(self.data, parts=()))
        return replace(self, data=without_output(self.data)) if isinstance(self.data, Event) else self

    @property
    def identity(self) -> tuple[str, ...]:
        """The values that distinguish this line from others. Retention and merging do not change them."""
        own = (getattr(self.data, name, "") for name in ("id", "memory", "session"))
        return self.time.isoformat(), _STORED_NAMES.get(type(self.data), type(self.data).__name__), *own


class PageState(Struct, frozen=True, kw_only=True):
    """A memory with its page, and what the journal knows of its file."""

    memory: Memory
    page: str
    # The hash of the file when last synced or read; empty if there is none.
    on_disk: str
    # The hashes of pages that the server has written, or is to write, since then.
    unsynced: tuple[str, ...] = ()
    redacted: bool = False

    @property
    def path(self) -> str:
        """The file's path, relative to the wiki."""
        return self.memory.path.removeprefix(f"{WIKI}/")

    @property
    def expected(self) -> str:
        """The hash that the file has once all writes have reached it; empty if there is no file."""
        return self.unsynced[-1] if self.unsynced else self.on_disk


def file_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def after_change(before: PageState | None, change: PageChange, at: datetime, by: Actor) -> PageState:
    """Return a page's state after a change: its memory, and what its file is expected to hold."""
    if before and change.found and adds_markers(change.page, before.page):
        # Journals of format 1 hold such pages. The last good version stays, and the scanner reports the file.
        return replace(before, memory=before.memory.revised())
    memory = _changed_memory(before, change, at, by)
    if change.deleted:
        return PageState(memory=replace(memory, status=Status.ARCHIVED), page=change.page, on_disk="")
    if _is_edit_by_hand(before, change, memory, by):
        memory = replace(memory, edited_by_hand=True)
    # An episode's page is Afterword's again once its words are taken out, or put back as they were.
    if memory.episode and (not memory.text or memory.checksum == memory.episode.checksum):
        memory = replace(memory, edited_by_hand=False)
    if change.found:
        return PageState(memory=memory, page=change.page, on_disk=change.found, redacted=change.redacted)
    if memory.owner not in ("", LOCAL_USER) and not (before and before.expected):
        # A team shares the wiki, so what is personal to one of them has no file.
        return PageState(memory=memory, page=change.page, on_disk="")
    unsynced = (*(before.unsynced[-_MAX_UNSYNCED:] if before else ()), file_hash(change.page.encode()))
    return PageState(memory=memory, page=change.page, on_disk=before.on_disk if before else "", unsynced=unsynced)


def _changed_memory(before: PageState | None, change: PageChange, at: datetime, by: Actor) -> Memory:
    """Return the memory that the changed page holds."""
    blank = Memory(
        id=change.id,
        project=change.project,
        title=PurePosixPath(change.path).stem,
        text="",
        created=before.memory.created if before else at,
        path=f"{WIKI}/{change.path}",
        author=before.memory.author if before else by.user,
        role=before.memory.role if before else by.role,
        last_edit=before.memory.last_edit if before else None,
        version=before.memory.version + 1 if before else 1,
        edited_by_hand=bool(before and before.memory.edited_by_hand),
    )
    memory = pages.parse(change.page, blank)
    if before and _leaves_title_as_typed(before, change, memory):
        memory = replace(memory, title=title_after_edit(before.memory, memory.text))
    elif _is_new_text_by_hand(before, change, memory) and is_earlier_first_line(memory.title, memory.text):
        memory = replace(memory, title=headline(memory.text))
    if before:
        memory = credit(before.memory, memory, by, at)
    if change.last_edit is not UNSET:
        memory = replace(memory, last_edit=change.last_edit)
    return memory


def _is_edit_by_hand(before: PageState | None, change: PageChange, memory: Memory, by: Actor) -> bool:
    is_new_page = before is None or before.page != change.page
    if change.put_back:
        return False
    if change.found:
        return is_new_page
    is_reworded = before is not None and (memory.title, memory.text) != (before.memory.title, before.memory.text)
    return (is_reworded and by.origin is Origin.PERSON) or (change.by_hand and is_new_page)


def _is_new_text_by_hand(before: PageState | None, change: PageChange, memory: Memory) -> bool:
    return bool(change.found or change.by_hand) and (before is None or memory.text != before.memory.text)


def _leaves_title_as_typed(before: PageState, change: PageChange, memory: Memory) -> bool:
    """Return whether the page's `title` line is as it was, although an edit by hand may have outdated it."""
    if memory.text != before.memory.text and not _is_new_text_by_hand(before, change, memory):
        return False
    declared = pages.declared(change.page, "title")
    return bool(declared) and declared == pages.declared(before.page, "title")
