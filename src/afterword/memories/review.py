"""Finds what waits for a person's decision: proposals, conflicts, and memories that are stale or whose code changed."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from afterword.api.context import Context
from afterword.memories.anchors import WorkingTree
from afterword.memories.warnings import MemoryWarning, WarningChecker, WarningKind, warning_checker_for
from afterword.model import lookup_keys, proposal
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import SUMMARY_TYPES, Memory, MemoryType, Origin, Scope, Status
from afterword.projects import registry
from afterword.projects.resolve import callers_checkout
from afterword.store.conflict_resolution import may_conflict
from afterword.store.protocol import ScopedStore
from afterword.store.values import Measure
from afterword.text.strings import keep_ends

# How many contested memories, and how many anchored ones, `summarise_waiting` checks.
_MAX_SAMPLED = 20
# So short that git is never asked where code went.
_NO_TIME = 1e-9
_MAX_SAID_CHARS = 1000


class ReviewKind(StrEnum):
    """Why a memory waits, in the order of a review."""

    PROPOSAL = "proposal"
    CONFLICT = "conflict"
    STALE = "stale"


class ReviewedMemory(Struct, kw_only=True):
    """A memory, as a person needs to see it to decide on it."""

    id: str
    version: int
    type: MemoryType
    text: Annotated[str, Meta(description="Of a proposal, only the person's words.")]
    answered: Annotated[str, Meta(description="What the agent had said or done before a proposal's words.")]
    said: Annotated[str, Meta(description="The message that a proposal's words are from, or its start and end.")]
    time: Annotated[datetime, Meta(description="When it was said or saved.")]
    agent: Annotated[str, Meta(description="In whose session, if it came from one.")]
    session: Annotated[str, Meta(description="That session, if it is yours.")]
    event: Annotated[str, Meta(description="The last of its events that the memory came from.")]
    scope: Scope
    origin: Origin
    author: str


class ReviewItem(ReviewedMemory, kw_only=True):
    """One decision that waits."""

    kind: ReviewKind
    warnings: list[str]
    rivals: Annotated[list[ReviewedMemory], Meta(description="The other side of a conflict.")]


class Waiting(Struct):
    """What waits for review in one project."""

    project: str
    proposals: int
    has_others: Annotated[bool, Meta(description="Whether a quick check found a conflict or a stale memory.")]


def list_items(context: Context, project: str) -> list[ReviewItem]:
    """Return all that waits in a project, by kind and then newest first. A conflict is listed once."""
    memories = context.store.memories_to_check(project)
    items = []
    conflicts: set[frozenset[str]] = set()
    for item in items_for(context, project, memories):
        pairs = {frozenset((item.id, rival.id)) for rival in item.rivals}
        if not pairs or pairs - conflicts:
            items.append(item)
        conflicts |= pairs
    return sorted(items, key=lambda item: list(ReviewKind).index(item.kind))


def items_for(context: Context, project: str, memories: Sequence[Memory]) -> list[ReviewItem]:
    """Return an item for each of these memories that waits."""
    candidates = [each for each in memories if _may_wait(each)]
    warnings = warning_checker_for(context, project).check(candidates)
    return [item for each in candidates if (item := _item(context.store, each, warnings[each.id]))]


def _may_wait(memory: Memory) -> bool:
    return memory.type not in SUMMARY_TYPES and (memory.status is Status.PROPOSED or memory.is_live(now()))


def _item(store: ScopedStore, memory: Memory, warnings: list[MemoryWarning]) -> ReviewItem | None:
    """Return the decision that a memory with these warnings waits for, if any."""
    rivals = _rivals(store, memory, warnings)
    if memory.status is Status.PROPOSED:
        kind = ReviewKind.PROPOSAL
    elif rivals:
        kind = ReviewKind.CONFLICT
    elif memory.status is Status.STALE or any(each.kind is WarningKind.ANCHOR for each in warnings):
        kind = ReviewKind.STALE
    else:
        return None
    return ReviewItem(
        **asdict(_describe(store, memory)),
        kind=kind,
        warnings=[each.text for each in warnings if each.kind is not WarningKind.STATUS and not each.rival],
        rivals=[_describe(store, rival) for rival in rivals],
    )


def _rivals(store: ScopedStore, memory: Memory, warnings: list[MemoryWarning]) -> list[Memory]:
    """Return the memories that the warnings name as rivals. A personal memory is no rival of a team's."""
    if memory.status is Status.PROPOSED:
        return []
    named = map(store.memory, dict.fromkeys(each.rival for each in warnings if each.rival))
    return [rival for rival in named if rival and may_conflict(store, memory, rival)]


def _describe(store: ScopedStore, memory: Memory) -> ReviewedMemory:
    is_proposal = memory.status is Status.PROPOSED
    sources = [event for id in memory.events[-1:] for event in store.events_by_id(id)]
    sources.sort(key=lambda event: event.project != memory.project)
    return ReviewedMemory(
        id=memory.id,
        version=memory.version,
        type=memory.type,
        text=proposal.words_of(memory) if is_proposal else memory.text,
        answered=proposal.answered_by(memory) if is_proposal else "",
        said=keep_ends(sources[0].text, _MAX_SAID_CHARS) if is_proposal and sources else "",
        time=memory.created,
        agent=sources[0].agent if sources else "",
        session=sources[0].session if sources else "",
        event=sources[0].id if sources else "",
        scope=memory.scope,
        origin=memory.origin,
        author=memory.author,
    )


def summarise_waiting(context: Context) -> list[Waiting]:
    """Return the projects in which something waits. It goes by counters and a sample, so its cost is bounded."""
    store = context.store
    contested = store.memories_by_key(None, [lookup_keys.CONTESTED], now(), _MAX_SAMPLED)
    needing_checks = {each.project for each in contested if _has_rival(store, each)} | _with_changed_code(context)
    found = []
    for project in store.projects():
        totals = store.measure_totals(project.id, Measure.MEMORIES)
        proposals, stale = (
            sum(count for type, count in totals.get(status, {}).items() if type != MemoryType.SESSION)
            for status in (Status.PROPOSED, Status.STALE)
        )
        has_others = stale > 0 or project.id in needing_checks
        if proposals or has_others:
            found.append(Waiting(project.name, proposals, has_others))
    return found


def _has_rival(store: ScopedStore, memory: Memory) -> bool:
    warnings = WarningChecker(store, WorkingTree(""), now()).check([memory])
    return bool(_rivals(store, memory, warnings[memory.id]))


def _with_changed_code(context: Context) -> set[str]:
    """Return the id of the caller's project if the code of one of its newest anchored memories has changed."""
    try:
        checkout = callers_checkout(context) if context.folder else None
    except Invalid:
        return set()
    if checkout is None or (project := registry.find_project(context.store, checkout)) is None:
        return set()
    tree = WorkingTree(checkout.root, _NO_TIME)
    anchored = context.store.memories_by_key(project.id, [lookup_keys.ANCHORED], now(), _MAX_SAMPLED)
    has_changed = any(tree.check(anchor).warning for memory in anchored for anchor in memory.anchors)
    return {project.id} if has_changed else set()
