"""Turns hits into the results that the API gives."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct

from afterword.memories.warnings import WarningChecker
from afterword.model.event import WRITTEN_BY_AGENT, Event, Kind
from afterword.model.memory import LOCAL_USER, SUMMARY_TYPES, Actor, Edit, Memory, Origin
from afterword.model.speaker import amendment_id, is_typed_prompt
from afterword.search.query import EpisodeName, Hit
from afterword.sessions.dismissals import wrong_findings
from afterword.store.protocol import ScopedStore
from afterword.text.strings import headline
from afterword.text.terms import matching_words


class Explanation(Struct, frozen=True, omit_defaults=True):
    parts: dict[str, float]
    # The link or entity that led to it.
    via: str = ""
    # The words of its text that the query's words match.
    matched: list[str] = []


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A memory, or an event. For an event, `type` is its kind. `text` is what answers, or else what matched."""

    id: str
    type: str
    title: str
    text: str
    session: str | None
    score: float
    warnings: list[str]
    project: str
    project_name: str
    origin: Origin
    time: datetime
    agent: str = ""
    episode: EpisodeName | None = None
    author: str = LOCAL_USER
    role: str = ""
    scope: str = ""
    last_edit: Edit | None = None
    explanation: Explanation | None = None

    @property
    def saved_by(self) -> Actor:
        """Return who first saved it, whoever has edited it since."""
        return self.last_edit.saved_by if self.last_edit else Actor(self.author, self.origin, self.role)


def build_results(
    store: ScopedStore, hits: list[Hit], checker_for: Callable[[str], WarningChecker], *, explain: str | None
) -> list[Result]:
    """Return the hits as the API gives them, with their warnings.

    `checker_for` returns a project's warning checker. `explain` is the query, if scores are to be explained.
    """
    memories = [item for hit in hits if isinstance(item := hit.passage.item, Memory)]
    warnings: dict[str, list[str]] = {}
    for project in {memory.project for memory in memories}:
        warnings |= checker_for(project).warnings([memory for memory in memories if memory.project == project])
    names = {id: found.name for id in {hit.passage.item.project for hit in hits} if (found := store.project(id))}
    return [_result(store, hit, names, warnings, explain) for hit in hits]


def _event_origin(store: ScopedStore, event: Event) -> Origin:
    """Return whose words an event holds. A prompt that was taken back is no longer the person's."""
    if is_typed_prompt(event):
        return Origin.TOOL if store.events_by_id(amendment_id(event.id)) else Origin.PERSON
    return Origin.AGENT if event.kind in (Kind.PROMPT, *WRITTEN_BY_AGENT) else Origin.TOOL


def _result(
    store: ScopedStore, hit: Hit, names: dict[str, str], warnings: dict[str, list[str]], explain: str | None
) -> Result:
    item = hit.passage.item
    parts = {name: round(value, 4) for name, value in hit.parts.items() if round(value, 4)}
    return Result(
        id=item.id,
        type=item.type if isinstance(item, Memory) else item.kind,
        title=title_of(hit),
        text=hit.passage.text,
        session=item.session,
        score=round(hit.score, 4),
        warnings=[*warnings[item.id], *_later_change_warnings(store, item), *_wrong_source_warnings(store, item)]
        if isinstance(item, Memory)
        else hit.warnings,
        project=item.project,
        project_name=names.get(item.project, ""),
        origin=item.origin if isinstance(item, Memory) else _event_origin(store, item),
        time=item.created if isinstance(item, Memory) else item.time,
        agent=item.agent if isinstance(item, Event) else "",
        episode=hit.episode,
        author=item.author if isinstance(item, Memory) else store.visibility.user or LOCAL_USER,
        role=item.role,
        last_edit=item.last_edit if isinstance(item, Memory) else None,
        scope=item.scope if isinstance(item, Memory) else "",
        explanation=None if explain is None else Explanation(parts, hit.via, matching_words(explain, hit.passage.text)),
    )


def title_of(hit: Hit) -> str:
    """Return the first of a hit's possible titles that is not just the start of its text, if there is one."""
    item, text = hit.passage
    own = item.title or headline(item.text)
    if isinstance(item, Memory) or item.kind is Kind.TOOL:
        return own
    titles = (hit.asked, item.title, hit.episode.title if hit.episode else "")
    return next((title for title in titles if title and not headline(text).startswith(title[:40].rstrip("…"))), own)


def _wrong_source_warnings(store: ScopedStore, memory: Memory) -> list[str]:
    """Return a warning if a page that is no longer generated may still quote a finding that is marked as wrong."""
    if memory.type not in SUMMARY_TYPES or not (memory.edited_by_hand or memory.is_shared_summary):
        return []

    def is_source(event: Event) -> bool:
        session = store.session(event.project, event.session)
        return session is not None and session.page_id in (memory.id, *memory.derived_from)

    events = (event for id in sorted(wrong_findings(store, memory.project)) for event in store.events_by_id(id))
    return [f"It may quote {event.id}, which is marked as wrong." for event in events if is_source(event)]


def _later_change_warnings(store: ScopedStore, memory: Memory) -> list[str]:
    """Return a warning if a memory that was found as of an earlier time has changed since."""
    if (current := store.memory(memory.id)) is None or current.version == memory.version:
        return []
    if current.status is not memory.status:
        return [f"It has since become {current.status}."]
    return ["It has since been changed."] if current.text != memory.text else []
