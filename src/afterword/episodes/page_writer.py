"""Writes the pages of one user's episodes in one project.

A page that a person edited or shared keeps its words, and one that they archived or deleted stays so.
"""

from collections.abc import Sequence
from datetime import UTC
from itertools import count

from msgspec.structs import replace

from afterword.episodes.episode import Episode
from afterword.episodes.handoffs import MAX_SESSIONS, edited_title
from afterword.episodes.index import EpisodeIndex
from afterword.episodes.page_edits import find_page_edits, without_replaced
from afterword.episodes.page_lookup import begins, episode_page, pages_beginning_in, pages_of
from afterword.episodes.page_text import PageSource, page_text
from afterword.model.memory import (
    LIVE,
    MAX_TEXT,
    Actor,
    EpisodeFacts,
    Link,
    LinkType,
    Memory,
    MemoryType,
    Origin,
    Scope,
    Status,
)
from afterword.model.purge import Purge
from afterword.model.session import Session
from afterword.model.visibility import Visibility
from afterword.projects.forge import forge_of
from afterword.sessions.dismissals import dismissed_findings, without_dismissed
from afterword.sessions.summary import Work, summarise
from afterword.store.protocol import SystemStore
from afterword.text.strings import digest, keep_ends

_REGROUPED = "This work is now told on the page of the episode that it became part of."
_FORGOTTEN = "This work is no longer recalled."


class PageWriter:
    """The writer of one user's episode pages in one project. Each method raises Conflict if a page has moved on."""

    def __init__(self, system: SystemStore, index: EpisodeIndex, project: str, owner: str) -> None:
        self._unrestricted = system.unrestricted
        self.store = system.scoped_to(Visibility(owner))
        self._index = index
        self._project, self._owner = project, owner
        # The id and the version of each page that it has stored.
        self.written: set[tuple[str, int]] = set()

    def update(self, episode: Episode, related: Sequence[Episode], *, may_create: bool) -> None:
        """Bring the episode's pages up to date, and retire those of the episodes that have become part of it."""
        pages = pages_of(self.store, self._project, episode)
        for page in filter(_is_kept, pages):
            self._save(page, _following(page, episode))
        own = None
        generated = [page for page in pages if not _is_kept(page)]
        if not any(_is_kept(page) and begins(page, episode) for page in pages) and (generated or may_create):
            own = self._write(episode, related, generated)
        own = own or next((page for page in pages if _is_kept(page) and begins(page, episode)), None)
        for page in generated:
            if own and page.id != own.id:
                self._retire(page, _REGROUPED, (Link(LinkType.RELATES_TO, own.id),))

    def retire_orphans(self, turn: str) -> None:
        """Retire the pages that begin with a turn which is in no episode any more, as when its session is forgotten."""
        for page in pages_beginning_in(self.store, self._project, [turn]):
            if not _is_kept(page) and self.is_captured_here(page.session or ""):
                self._retire(page, _FORGOTTEN, ())

    def is_captured_here(self, session: str) -> bool:
        """Return whether this server captured the session. Only that one writes its pages, so that two never vie."""
        return any(not event.relayed for event in self.store.events(self._project, session, limit=1))

    def _write(self, episode: Episode, related: Sequence[Episode], generated: Sequence[Memory]) -> Memory | None:
        """Store the episode's generated page, in place of one of `generated` if it can, and return it."""
        works = self._index.works(self.store, self._project, episode, MAX_SESSIONS)
        if not works:
            return None
        works.sort(key=lambda each: each[1].turns[0].started)
        new = self._generate(episode, works, related)
        # A page's role decides which isolated agents see it, and cannot change.
        alike = (page for page in generated if begins(page, episode) and page.role == new.role)
        if (old := min(alike, key=lambda page: page.id, default=None)) is None:
            new = replace(new, id=self._free_id(episode))
            self._commit(new)
            return new
        # Its history still quotes the sessions that have left the episode, so a purge of those must take it.
        sources = tuple(dict.fromkeys([*old.derived_from, *new.derived_from]))
        changes = {"title": new.title, "text": new.text, "episode": new.episode, "links": new.links}
        self._save(old, replace(old, **changes, derived_from=sources, status=Status.ACTIVE))
        return old

    def _generate(self, episode: Episode, works: Sequence[tuple[Session, Work]], related: Sequence[Episode]) -> Memory:
        """Return the episode's page as it would be stored now, without an id."""
        store, project = self.store, self._project
        dismissed = dismissed_findings(store, project)
        works = [(session, without_dismissed(store, work, dismissed)) for session, work in works]
        edits = [edit for edit in find_page_edits(store, works) if not edit.page.episode]
        title = edited_title(store, project, episode) or episode.title
        summary = without_replaced(summarise([work for _, work in works]), edits)
        forge = forge_of(store, project, episode.latest.worktree)
        source = PageSource(episode, title, [work for _, work in works], summary, edits, forge, self._text_of)
        session_pages = tuple(session.page_id for session, _ in works)
        related_pages = (page.id for each in related if (page := episode_page(store, project, each)))
        page = Memory(
            id="",
            project=project,
            type=MemoryType.EPISODE,
            title=title,
            text=keep_ends(page_text(source), MAX_TEXT),
            scope=Scope.PERSONAL,
            origin=Origin.TOOL,
            importance=0.3,
            links=tuple(Link(LinkType.RELATES_TO, id) for id in (*session_pages, *related_pages)),
            session=episode.segments[0].session,
            derived_from=session_pages,
            created=episode.started,
            role="+".join(sorted({session.role for session, _ in works} - {""})),
        )
        last_active = episode.last_active.astimezone(UTC).date()
        return replace(page, episode=EpisodeFacts(episode.id, episode.status, last_active, page.checksum))

    def _text_of(self, event: str) -> str:
        return next((each.text for each in self.store.events_by_id(event)), "")

    def _free_id(self, episode: Episode) -> str:
        """Return an id for a new page. It is the same on every server and in any project, unless that is taken."""
        purged = {id for purge in self._unrestricted.list_records(Purge) for id in purge.memories}
        session = episode.segments[0].session
        ids = (digest("episode", session, episode.id, str(attempt), length=12) for attempt in count())
        return next(id for id in ids if id not in purged and self._unrestricted.memory(id) is None)

    def _retire(self, page: Memory, text: str, links: tuple[Link, ...]) -> None:
        """Supersede a page. Its file stays, so that links to it still lead somewhere."""
        retired = replace(page, status=Status.SUPERSEDED, text=text, links=links)
        if page.episode:
            self._save(page, replace(retired, episode=replace(page.episode, checksum=retired.checksum)))

    def _save(self, old: Memory, new: Memory) -> None:
        if new != old:
            self._commit(new.revised())

    def _commit(self, page: Memory) -> None:
        self.store.commit([page], Actor(self._owner, Origin.TOOL, page.role))
        self.written.add((page.id, page.version))


def _is_kept(page: Memory) -> bool:
    """Return whether a person has made the page theirs, by editing, sharing or archiving it."""
    return page.edited_by_hand or not page.owner or page.status is Status.ARCHIVED


def _following(page: Memory, episode: Episode) -> Memory:
    """Return a kept page with its episode's status, so that no index lists finished work as open.

    Unless it is shared, it also gets the day of the last work, and a title that a person has given the episode since.
    """
    if page.episode is None or page.status not in LIVE:
        return page
    facts = replace(page.episode, status=episode.status)
    if not page.owner:
        return replace(page, episode=facts)
    title = episode.given_title if episode.was_renamed_since(page) else page.title
    return replace(page, title=title, episode=replace(facts, last_active=episode.last_active.astimezone(UTC).date()))
