"""Keeps a finding as a memory that quotes it: pinned for its owner, or shared with the project."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from afterword.agents import agent_label
from afterword.api.context import Context
from afterword.memories.writer import MemoryWriter
from afterword.model import lookup_keys
from afterword.model.errors import NotFound
from afterword.model.event import Event, Kind, now
from afterword.model.finding_ids import finding_id, split_finding_id
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import Memory, MemoryType, Origin, Scope, Source, Status
from afterword.projects.resolve import project_to_read
from afterword.sessions.findings import findings_in, may_hold_findings, plan_passages
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore
from afterword.text import prose
from afterword.text.strings import clip, digest, headline

_MAX_QUOTATIONS = 1000
_ATTRIBUTION = "\n\nQuoted from "
_SOURCES = {
    Kind.REPLY: "a reply",
    Kind.SUBAGENT: "a subagent's report",
    Kind.SUMMARY: "a summary",
    Kind.COMMIT: "a commit's message",
    Kind.PLAN: "a plan",
    Kind.PROMPT: "a plan",
}


class Purpose(StrEnum):
    """What a finding is quoted for. Each has its own memory, so that one person's pin is not everyone's."""

    PIN = "pin"
    SHARE = "share"


class FindingInfo(Struct, kw_only=True):
    id: str
    text: str
    pinned: Annotated[str, Meta(description="The id of the pinned memory that quotes it; or empty.")]
    shared: Annotated[str, Meta(description="The id of the shared memory that quotes it; or empty.")]


def _quotation_id(event: str, time: datetime, text: str, purpose: Purpose) -> str:
    """Return the id of the memory that quotes a finding.

    An event's id is unique only in its project, which a merger changes. So its time stands in for that.
    """
    return digest("quotation", purpose, event, str(time.timestamp()), text, length=12)


def find_finding(context: Context, project_name: str, id: str) -> tuple[Event, str]:
    """Return the event that has the finding, and the finding's text. Raise NotFound if the caller sees none.

    The start of either part of the id will do.
    """
    store = context.store
    event_id, hash = split_finding_id(id.strip())
    events = store.events_by_id(event_id) or store.events_by_prefix(event_id)
    if len(events) > 1 and (named := project_to_read(context, project_name)):
        # Of two with one id, the later takes the other's place below.
        events.sort(key=lambda event: event.project == named.id)
    found = {
        finding_id(event.id, text): (event, text)
        for event in filter(may_hold_findings, events)
        for text in passages_of(event)
    }
    candidates = [Candidate(each, "finding", text) for each, (_, text) in found.items() if _has_hash(each, hash)]
    if (whole := complete_id(event_id, candidates, context.actor.origin)) in found:
        return found[whole]
    fix = "`afterword episodes show ID` lists an episode's findings, with their ids."
    raise NotFound(f"There is no finding {clip(id, 80)!r}.", fix=fix)


def _has_hash(id: str, start: str) -> bool:
    return split_finding_id(id)[1].startswith(start)


def passages_of(event: Event) -> list[str]:
    """Return the texts of an event's findings."""
    if event.kind in (Kind.PLAN, Kind.PROMPT):
        plan = prose.plan_in(event.text) if event.kind is Kind.PROMPT else event.text
        return [text for text, _ in plan_passages(plan)]
    return [finding.text for finding in findings_in(event, follows_evidence=True)]


def live_quotations(store: ScopedStore, project: str, events: list[str]) -> dict[str, Memory]:
    """Return the live memories that quote these events, by id."""
    keys = [lookup_keys.of_source(event) for event in events]
    return {each.id: each for each in store.memories_by_key(project, keys, now(), _MAX_QUOTATIONS)} if keys else {}


def _quotation_among(
    memories: Iterable[Memory], event: str, time: datetime, text: str, purpose: Purpose
) -> Memory | None:
    """Return the memory that was made to quote a finding. After a split or a purge, only its words show that."""
    id = _quotation_id(event, time, text, purpose)
    for memory in memories:
        is_copy = memory.events == (event,) and memory.text.startswith(text + _ATTRIBUTION)
        if memory.id == id or (is_copy and bool(memory.owner) is (purpose is Purpose.PIN)):
            return memory
    return None


def _repeats(memory: Memory, event: Event) -> bool:
    """Return whether the memory was made to quote one of the event's findings, and still has those words."""
    kept = (text for text in passages_of(event) if text in memory.text)
    return any(_quotation_among([memory], event.id, event.order, text, each) for text in kept for each in Purpose)


def quotations_of(store: ScopedStore, event: Event) -> list[Memory]:
    """Return the live memories that pin or share an event's findings, but for those that a person has reworded."""
    return [each for each in live_quotations(store, event.project, [event.id]).values() if _repeats(each, event)]


def quoted_event(store: ScopedStore, memory: Memory) -> Event | None:
    """Return the event whose finding the memory pins or shares word for word, if the user sees it."""
    events = store.events_by_id(memory.events[0]) if len(memory.events) == 1 else []
    own = (each for each in events if each.project == memory.project and may_hold_findings(each))
    return next((each for each in own if _repeats(memory, each)), None)


def describe_finding(event: str, time: datetime, text: str, live: Mapping[str, Memory]) -> FindingInfo:
    """Return a finding with the memories among `live` that quote it."""
    pin, share = (_quotation_among(live.values(), event, time, text, each) for each in (Purpose.PIN, Purpose.SHARE))
    return FindingInfo(
        id=finding_id(event, text),
        text=text,
        pinned=pin.id if pin and pin.pinned else "",
        shared=share.id if share else "",
    )


def quote(context: Context, writer: MemoryWriter, event: Event, text: str, purpose: Purpose) -> None:
    """Save the memory that quotes a finding, or bring it back with any edits that it has had."""
    where = f"{_SOURCES[event.kind]} by {agent_label(event.agent)} of {event.time:%Y-%m-%d}"
    new = Memory(
        id=_quotation_id(event.id, event.order, text, purpose),
        project=event.project,
        type=MemoryType.NOTE,
        title=headline(text),
        text=f"{text}{_ATTRIBUTION}{where}.",
        scope=Scope.PERSONAL if purpose is Purpose.PIN else Scope.PROJECT,
        pinned=purpose is Purpose.PIN,
        # A person chose the words, and an agent wrote them.
        origin=Origin.AGENT,
        source=Source.EXPLICIT,
        author=context.actor.user,
        # So that a purge or a split of the session takes it along.
        session=event.session,
        events=(event.id,),
        created=now(),
    )

    def attempt() -> None:
        old = _live_quotation(context.store, event, text, purpose) or context.store.memory(new.id)
        memory = old.revised(status=Status.ACTIVE, expires=None, pinned=old.pinned or new.pinned) if old else new
        writer.save(memory, context.actor, contest=False)

    retry_on_conflict(attempt)


def withdraw(context: Context, writer: MemoryWriter, event: Event, text: str, purpose: Purpose) -> None:
    """Archive the memory that quotes a finding, if there is a live one."""

    def attempt() -> None:
        if memory := _live_quotation(context.store, event, text, purpose):
            _archive(context, writer, memory)

    retry_on_conflict(attempt)


def withdraw_all(context: Context, writer: MemoryWriter, event: Event) -> int:
    """Archive the memories that pin or share an event's findings word for word, and return how many there were."""

    def attempt() -> int:
        memories = quotations_of(context.store, event)
        for memory in memories:
            _archive(context, writer, memory)
        return len(memories)

    return retry_on_conflict(attempt)


def _live_quotation(store: ScopedStore, event: Event, text: str, purpose: Purpose) -> Memory | None:
    live = live_quotations(store, event.project, [event.id])
    return _quotation_among(live.values(), event.id, event.order, text, purpose)


def _archive(context: Context, writer: MemoryWriter, memory: Memory) -> None:
    writer.save(memory.revised(status=Status.ARCHIVED, pinned=False), context.actor)
