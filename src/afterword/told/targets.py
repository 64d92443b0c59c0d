"""Finds what an id names among the things that can be dismissed, and dismisses it."""

from dataclasses import dataclass
from typing import Protocol

from afterword.api.context import Context
from afterword.episodes.dismissals import dismiss_finding, dismissed_handoffs
from afterword.episodes.episode import Episode
from afterword.episodes.grouping import Grouping
from afterword.episodes.index import EpisodeIndex
from afterword.episodes.page_lookup import episode_page
from afterword.episodes.quotations import passages_of, quoted_event
from afterword.episodes.sent_handoffs import sent_to_user
from afterword.memories.lookup import memory_or_event_id
from afterword.memories.writer import MemoryWriter
from afterword.model.dismissal import HANDOFF_PREFIX, Dismissal, Reason, dismissal_id
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.model.event import Event, Kind, now
from afterword.model.finding_ids import split_finding_id
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import LIVE, SUMMARY_TYPES, Memory, MemoryType, Scope, Status
from afterword.model.sent_handoff import SentHandoff
from afterword.projects.resolve import project_to_read
from afterword.sessions.dismissals import LastWord, last_words, store_dismissal
from afterword.sessions.findings import may_hold_findings
from afterword.store.protocol import ScopedStore
from afterword.text.quoting import plain_lines
from afterword.text.strings import clip, counted

_MAX_TITLE_CHARS = 120
_TOLD_AGAIN = "Agents may be told it again."


class Target(Protocol):
    """Something that can be dismissed."""

    @property
    def id(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def title(self) -> str: ...

    def set_reason(self, reason: Reason | None) -> None:
        """Dismiss it or, without a reason, undo that. A repeat changes nothing."""

    def effect(self, reason: Reason | None) -> str:
        """Return what its dismissal does or, without a reason, undoing that, for the person."""


def find_target(context: Context, project_name: str, id: str, index: EpisodeIndex, writer: MemoryWriter) -> Target:
    """Return the memory, the finding or the handoff that `id` names or starts. Raise NotFound for none."""
    store = context.store
    project = project_to_read(context, project_name) if project_name or context.folder else None
    id = _whole_id(context, project.id if project else "", id)
    if memory := store.memory(id):
        # A finding's pin, its share and the finding itself would each take the others' place in a brief.
        quoted = quoted_event(store, memory)
        return _FindingTarget(context, writer, index, quoted) if quoted else _MemoryTarget(context, writer, memory)
    if project and (sent := store.get_record(SentHandoff, id, project.id)):
        return _SentHandoffTarget(context, sent)
    events = store.events_by_id(id.removeprefix(HANDOFF_PREFIX))
    # The id of one passage stands for its event.
    events = events or store.events_by_id(split_finding_id(id)[0])
    events.sort(key=lambda each: project is None or each.project != project.id)
    for event in events:
        if may_hold_findings(event) and not id.startswith(HANDOFF_PREFIX):
            return _FindingTarget(context, writer, index, event)
        if event.kind is Kind.PROMPT or id.startswith(HANDOFF_PREFIX):
            grouping = index.of(store, event.project, now())
            if episode := grouping.holding(event.id):
                return _HandoffTarget(context, event.project, grouping, episode)
    fix = "`afterword told` shows the id of each part that can be marked."
    if events:
        raise Invalid(f"{id} is an event that holds no finding.", fix=fix)
    raise NotFound(f"There is no finding, memory or handoff {clip(id, 80)!r}.", fix=fix)


def _whole_id(context: Context, project: str, id: str) -> str:
    start = id.removeprefix(HANDOFF_PREFIX)
    if start != id:
        return HANDOFF_PREFIX + memory_or_event_id(context, start)
    sent = (Candidate(each.id, "handoff", f"from {each.giver}") for each in sent_to_user(context.store, project, now()))
    return complete_id(memory_or_event_id(context, id), sent, context.actor.origin)


def dismissed_in(store: ScopedStore, project: str, index: EpisodeIndex) -> list[tuple[str, Reason]]:
    """Return the id of each dismissed thing that the project's sessions could be told, and why, newest first."""
    marks = last_words(store, project)
    found = {id: last for id, last in marks.items() if not id.startswith(HANDOFF_PREFIX)}
    if len(found) < len(marks):
        handoffs = dismissed_handoffs(store, project, index.of(store, project, now()))
        found |= {HANDOFF_PREFIX + id: last for id, last in handoffs.items()}
    for dismissal in store.list_records(Dismissal):
        memory = store.memory(dismissal.target)
        if (
            not memory
            or memory.project == project
            or memory.scope is Scope.TEAM
            or memory.type is MemoryType.PREFERENCE
        ):
            found[dismissal.target] = LastWord(reason_for_memory(dismissal, memory), dismissal.time)
    newest_first = sorted(found.items(), key=lambda pair: pair[1].time, reverse=True)
    return [(id, last.reason) for id, last in newest_first if last.reason]


def reason_for_memory(dismissal: Dismissal | None, memory: Memory | None) -> Reason | None:
    """Return why a memory or a sent handoff is dismissed, or None if it is not."""
    if dismissal is None or (dismissal.has_archived and memory and memory.status is not Status.ARCHIVED):
        return None
    return dismissal.reason


@dataclass
class _FindingTarget:
    context: Context
    writer: MemoryWriter
    index: EpisodeIndex
    event: Event
    # How many pins and shares `set_reason` has archived.
    withdrawn: int = 0
    kind = "finding"

    @property
    def id(self) -> str:
        return self.event.id

    @property
    def title(self) -> str:
        return clip(" ".join(plain_lines(self.event.text)), _MAX_TITLE_CHARS)

    def set_reason(self, reason: Reason | None) -> None:
        self.withdrawn = dismiss_finding(self.context, self.writer, self.event, reason)

    def effect(self, reason: Reason | None) -> str:
        if reason is None:
            return f"{_TOLD_AGAIN} Any pins and shares that the mark archived stay archived."
        count = len(passages_of(self.event))
        archived = counted(
            self.withdrawn, "memory that pinned or shared it is", "memories that pinned or shared it are"
        )
        pages = self._shared_pages() if reason is Reason.WRONG else []
        sentences = [
            "From now on, no brief or hint quotes that message of the agent's.",
            f"The mark covers the whole message, with all {count} of its findings." if count > 1 else "",
            "Search shows it with that mark." if reason is Reason.WRONG else "Search still finds it.",
            f"{archived} archived." if self.withdrawn else "",
            *(f"The shared page {id} keeps its words, and others do not see the mark: edit it." for id in pages),
        ]
        return " ".join(filter(None, sentences))

    def _shared_pages(self) -> list[str]:
        """Return the ids of the live, shared pages of the event's session and episode."""
        store, event = self.context.store, self.event
        session = store.session(event.project, event.session)
        episode = self.index.of(store, event.project, now()).during(event.session, event.order)
        pages = [
            store.memory(session.page_id) if session else None,
            episode_page(store, event.project, episode) if episode else None,
        ]
        return [page.id for page in pages if page and page.is_shared_summary and page.status in LIVE]


@dataclass(frozen=True)
class _HandoffTarget:
    context: Context
    project: str
    grouping: Grouping
    episode: Episode
    kind = "handoff"

    @property
    def id(self) -> str:
        return HANDOFF_PREFIX + self.episode.id

    @property
    def title(self) -> str:
        return self.episode.title

    def set_reason(self, reason: Reason | None) -> None:
        last = dismissed_handoffs(self.context.store, self.project, self.grouping).get(self.episode.id)
        if (last.reason if last else None) is not reason:
            store_dismissal(self.context, self.project, self.episode.segments[0].session, self.id, reason)

    def effect(self, reason: Reason | None) -> str:
        return "From now on, no brief tells of this work, until you go on with it." if reason else _TOLD_AGAIN


@dataclass(frozen=True)
class _SentHandoffTarget:
    context: Context
    sent: SentHandoff
    kind = "handoff"

    @property
    def id(self) -> str:
        return self.sent.id

    @property
    def title(self) -> str:
        return f"Handoff from {self.sent.giver}"

    def set_reason(self, reason: Reason | None) -> None:
        if reason_for_memory(_stored(self.context, self.id), None) is not reason:
            _store(self.context, self.id, reason, has_archived=False)

    def effect(self, reason: Reason | None) -> str:
        return "From now on, no brief of yours has it." if reason else _TOLD_AGAIN


@dataclass(frozen=True)
class _MemoryTarget:
    context: Context
    writer: MemoryWriter
    memory: Memory
    kind = "memory"

    @property
    def id(self) -> str:
        return self.memory.id

    @property
    def title(self) -> str:
        return self.memory.title

    def set_reason(self, reason: Reason | None) -> None:
        stored = _stored(self.context, self.id)
        current = reason_for_memory(stored, self.memory)
        if current is reason:
            return
        if current and stored and stored.has_archived:
            self._unarchive()
        has_archived = reason is Reason.WRONG and self._archive()
        _store(self.context, self.id, reason, has_archived=has_archived)

    def effect(self, reason: Reason | None) -> str:
        if reason is None:
            return _TOLD_AGAIN
        if (stored := _stored(self.context, self.id)) and stored.has_archived:
            return "It is archived: it has left briefs, hints and search, for all who could see it."
        return "From now on, no brief or hint of yours has it. Search still finds it."

    def _archive(self) -> bool:
        """Archive the memory if the caller may, and return whether that was done."""
        # Archiving a session's page would take all of its events out of search.
        if self.memory.type in SUMMARY_TYPES or self.memory.status not in LIVE:
            return False
        try:
            self.writer.save(self.memory.revised(status=Status.ARCHIVED), self.context.actor)
        except Forbidden:
            return False
        return True

    def _unarchive(self) -> None:
        """Give the memory back its last status. Unlike `restore`, this does not say that it is true."""
        statuses = [each.memory.status for each in self.context.store.versions(self.id) if each.memory.status in LIVE]
        self.writer.save(self.memory.revised(status=statuses[-1] if statuses else Status.ACTIVE), self.context.actor)


def _stored(context: Context, target: str) -> Dismissal | None:
    return context.store.get_record(Dismissal, dismissal_id(context.actor.user, target))


def _store(context: Context, target: str, reason: Reason | None, *, has_archived: bool) -> None:
    user = context.actor.user
    dismissal = Dismissal(
        id=dismissal_id(user, target), user=user, target=target, time=now(), reason=reason, has_archived=has_archived
    )
    context.store.commit([dismissal.replacing(_stored(context, target))], context.actor)
