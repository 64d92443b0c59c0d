"""The LLM's jobs for idle times: `reflect` sums up recent sessions in a slot, and `dream` merges faded notes."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from afterword.learning.llm.client import BudgetedLlm, LlmTask, SourceText, render_points, sources_that_fit
from afterword.memories import slots
from afterword.memories.strength import strengths
from afterword.model.errors import Conflict, Invalid
from afterword.model.event import now
from afterword.model.memory import SERVER, SUMMARY_TYPES, Link, LinkType, Memory, MemoryType, Origin, Scope
from afterword.model.statement import jaccard
from afterword.sessions.pages import compacted_page
from afterword.store.authorization import is_shared
from afterword.store.protocol import ScopedStore
from afterword.support.settings import Settings
from afterword.text.strings import clip, digest, headline
from afterword.text.terms import query_terms

SLOT = "reflection"
_MAX_SESSIONS = 6
_FADED_BELOW_STRENGTH = 0.5
_MIN_CLUSTER_NOTES, _MAX_CLUSTER_NOTES = 3, 8
_MIN_OVERLAP = 0.15
_MAX_NOTE_CHARS = 800
_MAX_NOTES_COMPARED = 500
_MAX_PAGES_PER_RUN = 3
_REFLECT = LlmTask(
    "reflect",
    "These are a project's latest sessions. Say what the work is about now, and what keeps going wrong.",
    max_points=3,
)
_DREAM = LlmTask(
    "dream",
    "Rewrite these old notes as one page that keeps every fact and repeats none. Give it a short title.",
    max_points=8,
    wants_title=True,
)


def reflect(store: ScopedStore, llm: BudgetedLlm, settings: Settings, project: str) -> int:
    """Sum up a project's latest sessions in its reflection slot. Return how many slots were written: one or none.

    A slot that a person has written or removed is theirs.
    """
    if is_shared(store, project):  # A slot is shared, and session pages are not.
        return 0
    old = slots.find_slot(store, project, SLOT)
    if old and (old.origin is not Origin.TOOL or old.edited_by_hand or not old.is_live(now())):
        return 0
    sessions = store.sessions(project, limit=_MAX_SESSIONS)
    pages = [page for each in sessions if (page := store.memory(each.page_id)) and page.is_live(now())]
    if len(pages) < 2 or (old and store.versions(old.id)[-1].since > sessions[0].last_stored):
        return 0
    sources = [
        SourceText(clip(compacted_page(page.text).replace("#", ""), 1000), (page.id,)) for page in reversed(pages)
    ]
    points = llm.ask(_REFLECT, sources_that_fit(sources)).points
    while len(text := "\n".join(f"- {point.text}" for point in points)) > slots.DEFAULT_LENGTH:
        points.pop()
    with suppress(Conflict, Invalid):
        slot = slots.next_version(
            store, project, SLOT, text, Origin.TOOL, length=None, budget_bytes=settings.slot_bytes
        )
        sourced = replace(slot, derived_from=tuple(dict.fromkeys(id for point in points for id in point.ids)))
        return store.commit([sourced] if points else [], SERVER)
    return 0


def dream(store: ScopedStore, llm: BudgetedLlm, settings: Settings, project: str) -> int:
    """Merge each cluster of faded notes into one page, and return how many were written.

    Their sources stay as they are.
    """
    written = 0
    for cluster in islice(_clusters(_faded_notes(store, settings, project)), _MAX_PAGES_PER_RUN):
        page = llm.ask(_DREAM, [SourceText(clip(note.text, _MAX_NOTE_CHARS), (note.id,)) for note in cluster])
        used = [note for note in cluster if any(note.id in point.ids for point in page.points)]
        if len(used) < 2:
            continue
        memory = Memory(
            id=digest("dream", *sorted(note.id for note in used), length=12),
            project=project,
            title=page.title or headline(page.points[0].text),
            text=render_points(page.points),
            origin=Origin.TOOL if any(note.origin is Origin.TOOL for note in used) else Origin.AGENT,
            scope=Scope.PERSONAL if any(note.scope is Scope.PERSONAL for note in used) else Scope.PROJECT,
            confidence=min(note.confidence for note in used),
            importance=0.3,
            links=tuple(Link(LinkType.RELATES_TO, note.id) for note in used),
            derived_from=tuple(note.id for note in used),
            created=now(),
        )
        with suppress(Conflict):
            written += store.commit([memory], SERVER)
    return written


def _faded_notes(store: ScopedStore, settings: Settings, project: str) -> list[Memory]:
    """Return the short, faded memories that no page has been made of yet."""
    curated = [memory for memory in store.memories(project) if memory.type not in SUMMARY_TYPES]
    if is_shared(store, project):
        curated = [] if store.sharing(project) else [memory for memory in curated if not memory.owner]
    merged = {id for memory in curated for id in memory.derived_from}
    notes = [
        memory
        for memory in curated
        if memory.is_live(now()) and memory.id not in merged and len(memory.text) <= _MAX_NOTE_CHARS
        if not (memory.derived_from or memory.trigger or memory.expires or memory.type is MemoryType.PREFERENCE)
    ]
    strength_of = strengths(store, settings.half_lives, notes, now())
    faded = [note for note in notes if strength_of[note.id].strength < _FADED_BELOW_STRENGTH]
    # In another order each day, so that a cluster that the model fails at does not hold up the rest.
    random.Random(str(now().date())).shuffle(faded)
    return faded[:_MAX_NOTES_COMPARED]


def _clusters(notes: Sequence[Memory]) -> Iterator[list[Memory]]:
    """Yield groups of notes that share terms, each oldest first. No note is in two."""
    terms = {note.id: set(query_terms(note.text)) for note in notes}
    for seed in notes:
        if seed.id in terms:
            near = [
                note for note in notes if note.id in terms and jaccard(terms[seed.id], terms[note.id]) >= _MIN_OVERLAP
            ]
            if len(cluster := near[:_MAX_CLUSTER_NOTES]) >= _MIN_CLUSTER_NOTES:
                for note in cluster:
                    del terms[note.id]
                yield sorted(cluster, key=lambda note: note.created)
