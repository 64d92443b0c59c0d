"""Selects the memories that a brief may show, and the heading that each goes under."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from afterword.brief.reasons import Why
from afterword.brief.recipient import Recipient
from afterword.embeddings.service import EmbeddingService
from afterword.episodes.dismissals import dismissed_quotations
from afterword.episodes.handoffs import Handoff
from afterword.learning.personal_profile import personal_profile
from afterword.memories.dismissals import dismissed_memories
from afterword.memories.folders import folders_of, overlaps
from afterword.memories.render import is_from_repository, memory_line
from afterword.memories.strength import strengths
from afterword.model import conflict, lookup_keys
from afterword.model.memory import SUMMARY_TYPES, Memory, MemoryType, Status, profile_id
from afterword.model.native_memory import SOURCES, native_agent
from afterword.projects.teams import team_project
from afterword.search import pipeline
from afterword.search.filters import CURATED, Filters
from afterword.search.query import Query
from afterword.store.protocol import ScopedStore
from afterword.support.settings import Settings
from afterword.text.strings import clip

PREFERENCES, LESSONS, MEMORIES = "The user's preferences", "Lessons", "Memories"
NATIVE, OTHER_FOLDERS = "What other agents noted for themselves", "For other folders than this session's"
_HEADINGS = {MemoryType.PREFERENCE: PREFERENCES, MemoryType.LESSON: LESSONS}
# The most under each heading, in the headings' order. Hints bring the rest when they matter.
_MAX_BY_HEADING = {PREFERENCES: 12, LESSONS: 5, MEMORIES: 15, NATIVE: 8, OTHER_FOLDERS: 3}
_NEWEST_NATIVE = 5
_MAX_CANDIDATES = 40
_MAX_RELATED, _FIRST_RELATED = 8, 3
# Those with a key, or above the usual importance, come before the other related ones.
_MAX_LEADING = 10
_MAX_PINNED = 60
# The most of a brief that `bootstrap`'s memories take, besides rules files. An agent can read the repository itself.
_REPOSITORY_SHARE = 0.1
_MAX_TEAM_MEMORIES = 8
# The time to embed a text grows with its length, and hooks wait for it.
MAX_TOPIC_CHARS = 300


class Selected(NamedTuple):
    """A memory, and why it was selected."""

    memory: Memory
    why: Why


@dataclass(frozen=True)
class MemorySelector:
    """Selects memories for one recipient and project, as of one moment."""

    store: ScopedStore
    settings: Settings
    embedding: EmbeddingService
    project: str
    at: datetime
    recipient: Recipient

    @cached_property
    def dismissed(self) -> set[str]:
        """The ids of the memories that the user has marked as wrong or useless."""
        return dismissed_memories(self.store) | dismissed_quotations(self.store, self.project)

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

    def pinned(self) -> list[Memory]:
        """Return the slots, the pinned memories, and the pinned pages of past work."""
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
            *self.new_to_recipient(each for each in self._most_important if each.pinned and not each.slot),
            *(page for page in pages if page.is_live(self.at)),
        ]
        return [memory for memory in pinned if memory.id not in self.dismissed]

    def has_a_choice(self) -> bool:
        """Return whether there are several memories besides the pinned ones, so that `related` can tell them apart."""
        return len([memory for memory in self._most_important if not memory.pinned]) > 1

    def related(self, handoff: Handoff | None, branch: str) -> list[Memory]:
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

    def strongest(self) -> list[Memory]:
        """Return the memories that a brief may show whatever its topic, strongest first."""
        # Those that were saved long ago, and still hold, are not among the newest.
        lasting = [
            memory
            for key in (lookup_keys.PREFERENCE, lookup_keys.LESSON, lookup_keys.KEYED)
            for memory in self.store.memories_by_key(self.project, [key], self.at, _MAX_CANDIDATES)
        ]
        candidates = (*self._most_important, *lasting)
        # What the user said holds until they say otherwise, though it may be the last to fit.
        fresh = {each.id: each for each in candidates if each.status is Status.ACTIVE or conflict.is_confirmed(each)}
        return self.by_strength(list(fresh.values()))

    def by_heading(
        self, related: list[Memory], strongest: list[Memory], pinned: list[Memory], budget_bytes: int
    ) -> dict[str, list[Selected]]:
        """Return the memories to show under each heading, besides the pinned ones.

        Each heading has a share of its own, so that a run of one kind does not push out the rest.
        """
        candidates = _in_order(related, strongest, self._newest_native())
        # A finding that is both pinned and shared is two memories with one text.
        said, profile = {memory.text for memory in pinned}, profile_id(self.project)
        memories = self.new_to_recipient(
            memory
            for memory, _ in candidates.values()
            if not (memory.pinned or memory.slot or memory.text in said or memory.id == profile)
        )
        surplus = self._beyond_repository_share(memories, int(budget_bytes * _REPOSITORY_SHARE))
        selected: dict[str, list[Selected]] = {heading: [] for heading in _MAX_BY_HEADING}
        for memory in memories:
            if memory.id not in surplus:
                selected[self._heading(memory)].append(candidates[memory.id])
        return {heading: own[: _MAX_BY_HEADING[heading]] for heading, own in selected.items()}

    def of_team(self) -> list[Memory]:
        """Return the most important memories of the project's team."""
        team = team_project(self.store, self.project)
        return self.new_to_recipient(self.store.curated_memories(team, self.at, _MAX_TEAM_MEMORIES) if team else [])

    def profile(self) -> Memory | None:
        """Return the project's profile, unless it is among the pinned memories, or is not to be shown."""
        page = self.store.memory(profile_id(self.project))
        return page if page and page.is_live(self.at) and not (page.pinned or page.id in self.dismissed) else None

    def personal(self) -> list[Memory]:
        """Return the user's preferences from other projects, if the settings allow it."""
        if not self.settings.personal_profile:
            return []
        return self.new_to_recipient(personal_profile(self.store, self.at, outside=self.project))

    @cached_property
    def _most_important(self) -> list[Memory]:
        return self.store.curated_memories(self.project, self.at, _MAX_PINNED + _MAX_CANDIDATES)

    def _newest_native(self) -> list[Memory]:
        """Return what the other agents last wrote into their native memory."""
        keys = [lookup_keys.of_native_memory(agent) for agent in SOURCES if agent != self.recipient.agent]
        newest = self.store.memories_by_key(self.project, keys, self.at, _NEWEST_NATIVE)
        return [memory for memory in newest if memory.status is Status.ACTIVE]

    def _heading(self, memory: Memory) -> str:
        if native_agent(memory):
            return NATIVE
        if self._is_for_other_folders(memory):
            return OTHER_FOLDERS
        is_teammates = memory.type is MemoryType.PREFERENCE and memory.author != self.store.visibility.user
        return MEMORIES if is_teammates else _HEADINGS.get(memory.type, MEMORIES)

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


def _in_order(related: list[Memory], strongest: list[Memory], native: list[Memory]) -> dict[str, Selected]:
    """Return the memories that a brief may show, by id, in the order in which they get a place."""
    leading = [each for each in strongest if each.type not in _HEADINGS and (each.key or each.importance > 0.5)]
    groups = [
        (native, Why.NATIVE),
        (related[:_FIRST_RELATED], Why.RELATED),
        (leading[:_MAX_LEADING], Why.LEADING),
        (related, Why.RELATED),
        (strongest, Why.STRONG),
    ]
    candidates: dict[str, Selected] = {}
    for memories, why in groups:
        for memory in memories:
            candidates.setdefault(memory.id, Selected(memory, why))
    return candidates
