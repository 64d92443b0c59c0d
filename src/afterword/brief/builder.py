"""Builds the brief, and the context for a query."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from afterword.brief.handoff_sources import with_senders_source, with_sources
from afterword.brief.recipient import Recipient
from afterword.brief.rendered import RenderedContext, memory_source, render_items
from afterword.embeddings.service import EmbeddingService
from afterword.episodes.dismissals import dismissed_quotations
from afterword.episodes.handoffs import Handoff
from afterword.episodes.render import handoff_items, sent_handoff_items
from afterword.learning.personal_profile import personal_profile
from afterword.memories.anchors import WorkingTree
from afterword.memories.dismissals import dismissed_memories
from afterword.memories.folders import folders_of, folders_said_in, overlaps
from afterword.memories.render import (
    MAX_MEMORY_CHARS,
    ORIGINS,
    describe_origin,
    is_from_repository,
    memory_line,
    provenance,
    saved_and_changed,
)
from afterword.memories.strength import strengths
from afterword.memories.warnings import WarningChecker
from afterword.model import conflict, lookup_keys
from afterword.model.memory import SUMMARY_TYPES, Memory, MemoryType, Origin, Status, profile_id
from afterword.model.native_memory import SOURCES, native_agent
from afterword.model.sent_handoff import SentHandoff
from afterword.projects.teams import team_project
from afterword.search import pipeline
from afterword.search.filters import CURATED, Filters
from afterword.search.query import Query
from afterword.search.results import build_results
from afterword.store.protocol import ScopedStore
from afterword.support.settings import Settings
from afterword.text.items import Item, Rank
from afterword.text.packing import BYTES_PER_TOKEN, FENCE_BYTES, MAX_BYTES, choose, pack, size_in_bytes
from afterword.text.prose import searchable_text
from afterword.text.strings import clip, keep_ends

# Hints bring the rest when they matter.
_MAX_MEMORIES = 15
_PREFERENCES, _LESSONS, _TEAM = "The user's preferences", "Lessons", "For the whole team"
_NATIVE, _OTHER_FOLDERS = "What other agents noted for themselves", "For other folders than this session's"
_HEADINGS = {MemoryType.PREFERENCE: _PREFERENCES, MemoryType.LESSON: _LESSONS}
# The most under each heading, and how many of those come before the handoff's details.
_SECTIONS = {
    _PREFERENCES: (12, 8),
    _LESSONS: (5, 2),
    "Memories": (_MAX_MEMORIES, 5),
    _NATIVE: (8, 3),
    _OTHER_FOLDERS: (3, 0),
}
_NEWEST_NATIVE = 5
_MAX_CANDIDATES = 40
_MAX_RELATED, _FIRST_RELATED = 8, 3
# Those with a key, or above the usual importance, come before the other related ones.
_MAX_LEADING = 10
_MAX_PINNED = 60
# The most of a brief that these can take from a handoff.
_RULES_SHARE, _MEMORIES_SHARE = 0.3, 0.15
# The most of a brief that `bootstrap`'s memories take, besides rules files. An agent can read the repository itself.
_REPOSITORY_SHARE = 0.1
_MAX_TEAM_MEMORIES = 8
# The time to embed a text grows with its length, and hooks wait for it.
MAX_TOPIC_CHARS = 300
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
    def dismissed(self) -> set[str]:
        """The ids of the memories that the user has marked as wrong or useless."""
        return dismissed_memories(self.store) | dismissed_quotations(self.store, self.project)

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
        most_important = self.store.curated_memories(self.project, self.at, _MAX_PINNED + _MAX_CANDIDATES)
        pinned = self._all_pinned(most_important)
        # The model embeds the topic while the rest is put together.
        has_a_choice = len([memory for memory in most_important if not memory.pinned]) > 1
        related = self.start_search(lambda: self._find_related(handoff, branch)) if has_a_choice else None
        items = list(self._pinned_items(pinned, budget_bytes // 2 if handoff or sent_handoff else budget_bytes))
        if sent_handoff:
            sent = sent_handoff_items(sent_handoff, self.at, budget_bytes // 2 if handoff else budget_bytes)
            items += with_senders_source(sent, sent_handoff)
        handoff_place = len(items)
        strongest = self._strongest(most_important)
        last = [
            *self._team_items(),
            *self._profile_items(),
            *personal_items(self.store, self.settings, self.project, self.at, self.recipient),
        ]
        candidates = _candidates(related() if related else [], strongest, self._newest_native())
        # A finding that is both pinned and shared is two memories with one text.
        said = {memory.text for memory in pinned}
        unsaid = [each.memory for each in candidates.values() if each.memory.text not in said]
        others = self._by_heading(unsaid, budget_bytes)
        for heading, memories in others.items():
            for position, (memory, line) in enumerate(zip(memories, self.lines(memories), strict=True)):
                # A lesson comes back when its command fails, and a habit is seldom worth a handoff's room.
                is_derived = handoff is not None and memory.origin is Origin.TOOL and not memory.edited_by_hand
                rank = Rank.IMPORTANT if position < _SECTIONS[heading][1] and not is_derived else Rank.USEFUL
                rank = Rank.BACKGROUND if heading == _OTHER_FOLDERS else rank
                source = memory_source(memory, candidates[memory.id].why)
                items.append(Item(heading, line, rank, memory.id, source=source))
        items += last
        if handoff:
            room = _room_for_handoff(items, budget_bytes - FENCE_BYTES)
            items[handoff_place:handoff_place] = with_sources(
                handoff_items(handoff, self.at, room, reader=reader), handoff
            )
        return render_items(items, budget_bytes)

    def context(self, query: str, budget_tokens: int) -> str:
        """Return the pinned memories, then the passages that answer the query best."""
        budget_bytes = budget_tokens * BYTES_PER_TOKEN
        most_important = self.store.curated_memories(self.project, self.at, _MAX_PINNED)
        pinned = self._all_pinned(most_important)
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

    def _all_pinned(self, most_important: list[Memory]) -> list[Memory]:
        """Return the slots, the pinned memories among `most_important`, and the pinned pages of past work."""
        slots = self.store.memories_by_key(self.project, [lookup_keys.SLOT], self.at, _MAX_PINNED)
        pages = [
            page
            for type in SUMMARY_TYPES
            for page in self.store.newest_memories(
                self.project, type=type, status=None, pinned=True, after="", limit=_MAX_PINNED
            )
        ]
        pinned = [
            *(slot for slot in reversed(slots) if slot.text),
            *self.new_to_recipient(each for each in most_important if each.pinned and not each.slot),
            *(page for page in pages if page.is_live(self.at)),
        ]
        return [memory for memory in pinned if memory.id not in self.dismissed]

    def new_to_recipient(self, memories: Iterable[Memory]) -> list[Memory]:
        """Return the memories that are not dismissed, and in neither the agent's rules files nor its native memory."""
        return [memory for memory in memories if memory.id not in self.dismissed and not self.recipient.has(memory)]

    def by_strength(self, memories: list[Memory]) -> list[Memory]:
        """Return the memories sorted by importance, confidence and strength together, highest first."""
        strength_of = strengths(self.store, self.settings.half_lives, memories, self.at)
        # Rounded, so that the hours between two memories do not outweigh their order.
        return sorted(
            memories, key=lambda m: -round(m.importance * strength_of[m.id].confidence * strength_of[m.id].strength, 2)
        )

    def _strongest(self, most_important: list[Memory]) -> list[Memory]:
        """Return the memories that a brief may show whatever its topic, strongest first."""
        # Those that were saved long ago, and still hold, are not among the newest.
        lasting = [
            memory
            for key in (lookup_keys.PREFERENCE, lookup_keys.LESSON, lookup_keys.KEYED)
            for memory in self.store.memories_by_key(self.project, [key], self.at, _MAX_CANDIDATES)
        ]
        candidates = (*most_important, *lasting)
        # What the user said holds until they say otherwise, though it may be the last to fit.
        fresh = {each.id: each for each in candidates if each.status is Status.ACTIVE or conflict.is_confirmed(each)}
        return self.by_strength(list(fresh.values()))

    def _newest_native(self) -> list[Memory]:
        """Return what the other agents last wrote into their native memory."""
        keys = [lookup_keys.of_native_memory(agent) for agent in SOURCES if agent != self.recipient.agent]
        newest = self.store.memories_by_key(self.project, keys, self.at, _NEWEST_NATIVE)
        return [memory for memory in newest if memory.status is Status.ACTIVE]

    def _by_heading(self, memories: list[Memory], budget_bytes: int) -> dict[str, list[Memory]]:
        """Return the memories to show under each heading.

        Each heading has a share of its own, so that a run of one kind does not push out the rest.
        """
        profile = profile_id(self.project)
        chosen: dict[str, list[Memory]] = {heading: [] for heading in _SECTIONS}
        candidates = self.new_to_recipient(
            each for each in memories if not (each.pinned or each.slot) and each.id != profile
        )
        surplus = self._beyond_repository_share(candidates, int(budget_bytes * _REPOSITORY_SHARE))
        for memory in candidates:
            if memory.id not in surplus:
                chosen[self._heading(memory)].append(memory)
        return {heading: own[: _SECTIONS[heading][0]] for heading, own in chosen.items()}

    def _heading(self, memory: Memory) -> str:
        if native_agent(memory):
            return _NATIVE
        if self._is_for_other_folders(memory):
            return _OTHER_FOLDERS
        is_teammates = memory.type is MemoryType.PREFERENCE and memory.author != self.store.visibility.user
        return "Memories" if is_teammates else _HEADINGS.get(memory.type, "Memories")

    def _is_for_other_folders(self, memory: Memory) -> bool:
        folders = folders_of(self.store, memory) if self.recipient.folder else []
        return bool(folders) and not overlaps(self.recipient.folder, folders)

    def _beyond_repository_share(self, memories: list[Memory], room: int) -> set[str]:
        """Return the ids of `bootstrap`'s memories that do not fit in `room` bytes. Rules files are not counted."""

        def priority(memory: Memory) -> tuple[bool, bool]:
            is_below = not self.recipient.folder and bool(folders_of(self.store, memory))
            return is_below, memory.type is not MemoryType.WORKFLOW

        surplus = set()
        counted = [each for each in memories if is_from_repository(each) and each.type is not MemoryType.NOTE]
        for memory in sorted(counted, key=priority):
            size = len(memory_line(memory).encode())
            if size > room or self._is_for_other_folders(memory):
                surplus.add(memory.id)
            else:
                room -= size
        return surplus

    def _team_items(self) -> list[Item]:
        team = team_project(self.store, self.project)
        memories = self.store.curated_memories(team, self.at, _MAX_TEAM_MEMORIES) if team else []
        memories = self.new_to_recipient(memories)
        # Their anchors are in no one repository.
        why = "It is among the most important memories of the whole team."
        return [
            Item(
                _TEAM,
                memory_line(each),
                Rank.IMPORTANT if each.pinned else Rank.USEFUL,
                source=memory_source(each, why),
            )
            for each in memories
        ]

    def _profile_items(self) -> list[Item]:
        page = self.store.memory(profile_id(self.project))
        if page is None or page.pinned or not page.is_live(self.at) or page.id in self.dismissed:
            return []
        is_derived = page.origin is Origin.TOOL and not page.edited_by_hand
        source = f"{ORIGINS[page.origin]}, id {page.id}" if is_derived else provenance(page)
        why = "It is the project's profile, which every brief has if there is room."
        return [Item(f"Project profile ({source})", page.text, Rank.USEFUL, page.id, source=memory_source(page, why))]

    def _find_related(self, handoff: Handoff | None, branch: str) -> list[Memory]:
        """Search for the memories that bear on the handoff and the branch's name."""
        about = [] if branch in ("", "main", "master") else [branch.replace("/", " ").replace("-", " ")]
        details = []
        if handoff:
            summary = handoff.summary
            said = filter(None, [summary.goal, summary.latest_request or next(reversed(summary.messages), None)])
            about += [clip(message.text, 150) for message in said]
            details = [*summary.changed[-8:], *(error for each in summary.failing for error in each.errors[:1])]
        topic = clip(" ".join(about), MAX_TOPIC_CHARS)
        if not topic and not details:
            return []
        vector = self.embedding.query(topic, for_a_hook=True)
        text = " ".join([topic, *details])
        query = Query(text=text, vector=vector, at=self.at, filters=Filters(types=CURATED), limit=_MAX_RELATED)
        hits = pipeline.search(self.store, self.settings, self.project, query)
        return [item for hit in hits if isinstance(item := hit.passage.item, Memory)]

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
            why = "It is a slot, and those are in every brief." if memory.slot else "It is pinned."
            yield Item("Pinned", line, rank, memory.id, source=memory_source(memory, why))

    def lines(self, memories: list[Memory]) -> list[str]:
        """Return a line for each memory, with its warnings."""
        warnings = self._warning_checker.warnings(memories)
        return [
            memory_line(each, warnings=warnings[each.id], said_in=folders_said_in(self.store, each))
            for each in memories
        ]


class _Candidate(NamedTuple):
    memory: Memory
    why: str


def _candidates(related: list[Memory], strongest: list[Memory], native: list[Memory]) -> dict[str, _Candidate]:
    """Return the memories that a brief may show, by id, in the order in which they get a place."""
    leading = [each for each in strongest if each.type not in _HEADINGS and (each.key or each.importance > 0.5)]
    found = "A search for the handoff's subject and the branch's name found it."
    groups = [
        (native, "It is among the newest notes in another agent's own memory."),
        (related[:_FIRST_RELATED], found),
        (leading[:_MAX_LEADING], "It has a key, or more than the usual importance."),
        (related, found),
        (strongest, "There was room, which goes to memories by their importance, confidence and recent use."),
    ]
    candidates: dict[str, _Candidate] = {}
    for memories, why in groups:
        for memory in memories:
            candidates.setdefault(memory.id, _Candidate(memory, why))
    return candidates


def _room_for_handoff(others: list[Item], budget_bytes: int) -> int:
    """Return the bytes that a brief's other items leave to its handoff.

    Pins keep their place, and the user's rules up to a share. Other saved memories get less: hints bring them later.
    """
    pins = [item for item in others if item.rank is Rank.ESSENTIAL]
    rules = [item for item in others if item.rank is Rank.IMPORTANT and item.heading in (_PREFERENCES, _TEAM)]
    rest = [item for item in others if item.rank is Rank.IMPORTANT and item not in rules]
    room = budget_bytes - size_in_bytes(pins)
    kept = choose(rules, int(room * _RULES_SHARE)) + choose(rest, int(room * _MEMORIES_SHARE))
    return max(room - size_in_bytes(kept), budget_bytes // 4)


def personal_items(
    store: ScopedStore, settings: Settings, project: str, at: datetime, recipient: Recipient
) -> list[Item]:
    """Return the user's preferences from other projects, if the settings allow it."""
    heading = "How the user works elsewhere (defaults only: this repository's own rules, as in AGENTS.md, come first)"
    memories = personal_profile(store, at, outside=project) if settings.personal_profile else []
    dismissed = dismissed_memories(store) if memories else set()
    wanted = [memory for memory in memories if memory.id not in dismissed and not recipient.has(memory)]
    why = (
        "You stated this preference for all projects, or in two others. The setting `personal_profile` brings it here."
    )
    return [Item(heading, memory_line(memory), Rank.USEFUL, source=memory_source(memory, why)) for memory in wanted]
