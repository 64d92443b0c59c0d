"""Builds the brief, and the context for a query."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TypeVar

from msgspec.structs import replace

from afterword.brief.handoff_sources import with_senders_source, with_sources
from afterword.brief.reasons import Why
from afterword.brief.recipient import Recipient
from afterword.brief.rendered import RenderedContext, memory_source, render_items
from afterword.brief.selection import LESSONS, MEMORIES, NATIVE, OTHER_FOLDERS, PREFERENCES, MemorySelector, Selected
from afterword.embeddings.service import EmbeddingService
from afterword.episodes.handoffs import Handoff
from afterword.episodes.render import handoff_items, sent_handoff_items
from afterword.memories.anchors import WorkingTree
from afterword.memories.folders import folders_said_in
from afterword.memories.render import (
    MAX_MEMORY_CHARS,
    ORIGINS,
    describe_origin,
    memory_line,
    provenance,
    saved_and_changed,
)
from afterword.memories.warnings import WarningChecker
from afterword.model.memory import SUMMARY_TYPES, Memory, Origin
from afterword.model.sent_handoff import SentHandoff
from afterword.projects.teams import team_project
from afterword.search import pipeline
from afterword.search.query import Query
from afterword.search.results import build_results
from afterword.store.protocol import ScopedStore
from afterword.support.settings import Settings
from afterword.text.items import Item, Rank
from afterword.text.packing import BYTES_PER_TOKEN, FENCE_BYTES, MAX_BYTES, choose, pack, size_in_bytes
from afterword.text.prose import searchable_text
from afterword.text.strings import keep_ends

_TEAM = "For the whole team"
_PERSONAL = "How the user works elsewhere (defaults only: this repository's own rules, as in AGENTS.md, come first)"
# How many under each heading come before the handoff's details.
_IMPORTANT_BY_HEADING = {PREFERENCES: 8, LESSONS: 2, MEMORIES: 5, NATIVE: 3}
# The most of a brief that these can take from a handoff.
_RULES_SHARE, _MEMORIES_SHARE = 0.3, 0.15
T = TypeVar("T")


@lru_cache(maxsize=16)
def _search_pool(project: str) -> ThreadPoolExecutor:
    """Return the project's own threads, so that hooks that wait for its corpus hold up no other project's."""
    return ThreadPoolExecutor(4, "searching")


@dataclass(frozen=True)
class BriefBuilder:
    """Builds briefs and hints for one caller and project, as of one moment."""

    store: ScopedStore
    settings: Settings
    embedding: EmbeddingService
    project: str
    at: datetime
    # Seconds to wait for a search. A large project's first one takes longer than a hook may.
    timeout: float | None = None
    tree: WorkingTree = WorkingTree("")  # noqa: RUF009
    recipient: Recipient = Recipient()  # noqa: RUF009

    @property
    def _warning_checker(self) -> WarningChecker:
        return WarningChecker(self.store, self.tree, self.at)

    @cached_property
    def selector(self) -> MemorySelector:
        return MemorySelector(self.store, self.settings, self.embedding, self.project, self.at, self.recipient)

    def brief(
        self,
        handoff: Handoff | None,
        sent_handoff: SentHandoff | None,
        *,
        branch: str = "",
        budget_tokens: int = 0,
        reader: str = "",
    ) -> RenderedContext:
        """Return the brief, which is empty if there is nothing to say. `reader` is the session that it is for."""
        budget_bytes = min((budget_tokens or self.settings.brief_tokens) * BYTES_PER_TOKEN, MAX_BYTES)
        selector = self.selector
        pinned = selector.pinned()
        # The model embeds the topic while the rest is put together.
        related = self.start_search(lambda: selector.related(handoff, branch)) if selector.has_a_choice() else list
        first = list(self._pinned_items(pinned, budget_bytes // 2 if handoff or sent_handoff else budget_bytes))
        if sent_handoff:
            sent = sent_handoff_items(sent_handoff, self.at, budget_bytes // 2 if handoff else budget_bytes)
            first += with_senders_source(sent, sent_handoff)
        strongest = selector.strongest()
        general = [*self._team_items(), *self._profile_items(), *self.personal_items()]
        by_heading = selector.by_heading(related(), strongest, pinned, budget_bytes)
        last = [*self._memory_items(by_heading, has_handoff=handoff is not None), *general]
        if handoff:
            room = _room_for_handoff([*first, *last], budget_bytes - FENCE_BYTES)
            first += with_sources(handoff_items(handoff, self.at, room, reader=reader), handoff)
        return render_items([*first, *last], budget_bytes)

    def context(self, query: str, budget_tokens: int) -> str:
        """Return the pinned memories, then the passages that answer the query best."""
        budget_bytes = budget_tokens * BYTES_PER_TOKEN
        pinned = self.selector.pinned()
        query = searchable_text(query)
        asked = Query(
            text=query,
            vector=self.embedding.query(query),
            at=self.at,
            limit=min(100, budget_tokens // 40 + 1),
            strict=True,
        )
        projects = (self.project, team_project(self.store, self.project))
        hits = pipeline.search_all(self.store, self.settings, projects, asked)
        items = list(self._pinned_items(pinned, budget_bytes // 2))
        for result in build_results(self.store, hits, lambda _: self._warning_checker, explain=None):
            # What scores far below the best is padding.
            if result.score >= hits[0].score / 3 and all(result.id != memory.id for memory in pinned):
                origin = describe_origin(result.saved_by.origin, result.saved_by.user, result.saved_by.role)
                dates = saved_and_changed(result.time, result.last_edit, result.origin)
                source = f"{result.type} {origin}, {dates}, id {result.id}"
                line = " ".join([f"- {result.text} ({source})", *result.warnings]).replace("\n", "\n  ")
                items.append(Item("Found", line, Rank.ESSENTIAL))
        return pack(items, budget_bytes).text

    def start_search(self, find: Callable[[], list[T]]) -> Callable[[], list[T]]:
        """Start a search, and return the function that waits for it.

        One that is too slow gives nothing, but still warms the caches.
        """
        if self.timeout is None:
            return find
        future = _search_pool(self.project).submit(find)

        def result() -> list[T]:
            try:
                return future.result(self.timeout)
            except TimeoutError:
                future.cancel()
                return []

        return result

    def lines(self, memories: list[Memory]) -> list[str]:
        """Return a line for each memory, with its warnings."""
        warnings = self._warning_checker.warnings(memories)
        return [
            memory_line(each, warnings=warnings[each.id], said_in=folders_said_in(self.store, each))
            for each in memories
        ]

    def personal_items(self) -> list[Item]:
        """Return the items for the user's preferences from other projects."""
        return [
            Item(_PERSONAL, memory_line(each), Rank.USEFUL, source=memory_source(each, Why.PERSONAL))
            for each in self.selector.personal()
        ]

    def _memory_items(self, by_heading: dict[str, list[Selected]], *, has_handoff: bool) -> Iterator[Item]:
        for heading, selected in by_heading.items():
            lines = self.lines([each.memory for each in selected])
            for position, ((memory, why), line) in enumerate(zip(selected, lines, strict=True)):
                rank = _rank(memory, heading, position, has_handoff=has_handoff)
                yield Item(heading, line, rank, memory.id, source=memory_source(memory, why))

    def _team_items(self) -> Iterator[Item]:
        """Yield the team's memories, without warnings: their anchors are in no one repository."""
        for memory in self.selector.of_team():
            rank = Rank.IMPORTANT if memory.pinned else Rank.USEFUL
            yield Item(_TEAM, memory_line(memory), rank, source=memory_source(memory, Why.TEAM))

    def _profile_items(self) -> Iterator[Item]:
        if page := self.selector.profile():
            origin = f"{ORIGINS[page.origin]}, id {page.id}" if _is_derived(page) else provenance(page)
            heading = f"Project profile ({origin})"
            yield Item(heading, page.text, Rank.USEFUL, page.id, source=memory_source(page, Why.PROFILE))

    def _pinned_items(self, memories: list[Memory], budget_bytes: int) -> Iterator[Item]:
        """Yield the pinned memories. They rank first, but beyond `budget_bytes` they must leave space for the rest."""
        warnings = self._warning_checker.warnings(memories)
        for memory in memories:
            fits = len(memory.text.encode()) < (budget_bytes if memory.slot else budget_bytes - 400)
            if memory.type in SUMMARY_TYPES and not fits and budget_bytes > 2 * MAX_MEMORY_CHARS:
                # Few of them would fit whole, and a title alone says too little.
                memory = replace(memory, text=keep_ends(memory.text, budget_bytes // 2))
                fits = True
            max_length = budget_bytes if fits else MAX_MEMORY_CHARS // 4
            line = memory_line(memory, max_length, warnings[memory.id], folders_said_in(self.store, memory))
            budget_bytes -= len(line.encode())
            rank = Rank.ESSENTIAL if budget_bytes > 0 or memory.slot else Rank.IMPORTANT
            why = Why.SLOT if memory.slot else Why.PINNED
            yield Item("Pinned", line, rank, memory.id, source=memory_source(memory, why))


def _rank(memory: Memory, heading: str, position: int, *, has_handoff: bool) -> Rank:
    """Return the rank of the memory at a position under a heading."""
    if heading == OTHER_FOLDERS:
        return Rank.BACKGROUND
    # A lesson comes back when its command fails, and a habit is seldom worth a handoff's room.
    if has_handoff and _is_derived(memory):
        return Rank.USEFUL
    return Rank.IMPORTANT if position < _IMPORTANT_BY_HEADING[heading] else Rank.USEFUL


def _is_derived(memory: Memory) -> bool:
    return memory.origin is Origin.TOOL and not memory.edited_by_hand


def _room_for_handoff(others: list[Item], budget_bytes: int) -> int:
    """Return the bytes that a brief's other items leave to its handoff.

    Pins keep their place, and the user's rules up to a share. Other saved memories get less: hints bring them later.
    """
    pins = [item for item in others if item.rank is Rank.ESSENTIAL]
    rules = [item for item in others if item.rank is Rank.IMPORTANT and item.heading in (PREFERENCES, _TEAM)]
    rest = [item for item in others if item.rank is Rank.IMPORTANT and item not in rules]
    room = budget_bytes - size_in_bytes(pins)
    kept = choose(rules, int(room * _RULES_SHARE)) + choose(rest, int(room * _MEMORIES_SHARE))
    return max(room - size_in_bytes(kept), budget_bytes // 4)
