"""Stores a memory together with what follows for others: key conflicts, version chains and superseding links."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from msgspec.structs import replace

from afterword.memories.strength import strengths
from afterword.model import conflict, lookup_keys
from afterword.model.decay import HalfLives
from afterword.model.event import now
from afterword.model.memory import Actor, Link, LinkType, Memory, MemoryType, Origin, Source, Status
from afterword.model.statement import Likeness, jaccard, likeness, statement
from afterword.store.conflict_resolution import MAX_RIVALS, confirm_winners, may_conflict
from afterword.store.protocol import ScopedStore

# What a close restatement must reach: both of the first two, or without a model the third.
_MIN_JACCARD, _MIN_COSINE, _MIN_JACCARD_ALONE = 0.4, 0.8, 0.6
_TRUST = list(Origin)
# The cosine of two texts; None without a model.
Similarity = Callable[[str, str], float | None]


class MemoryWriter:
    def __init__(self, store: ScopedStore, half_lives: HalfLives, similarity: Similarity) -> None:
        self._store, self._half_lives, self._similarity = store, half_lives, similarity

    def with_store(self, store: ScopedStore) -> "MemoryWriter":
        return MemoryWriter(store, self._half_lives, self._similarity)

    def lock(self, project: str, key: str | None, text: str) -> AbstractContextManager[object]:
        """Hold it from reading to keeping, or two rivals that come at once would not see each other."""
        kind, subject = ("key", key.casefold()) if key else ("gist", statement(text).gist)
        return self._store.exclusively(kind, project, subject)

    def find_duplicate(self, memory: Memory) -> Memory | None:
        """A live memory in the very same words."""
        same = (old for old, degree in self._alike(memory) if degree is Likeness.SAME)
        return next((old for old in same if may_conflict(self._store, memory, old)), None)

    def save(self, memory: Memory, actor: Actor, *, retiring: Sequence[str] = (), contest: bool = True) -> Memory:
        """`memory` is as stored, or its next version. Raises Conflict if any memory concerned has moved.

        Without `contest`, others under its key are left alone.
        """
        stored = self._store.memory(memory.id)
        if contest and memory.is_live(now()):
            # The server speaks for a person when it learns from what they typed.
            origin = memory.origin if actor.origin is Origin.TOOL else actor.origin
            memory, others = self._settled(memory, retiring, origin, is_new=stored is None)
        else:
            others = []
        if actor.origin is Origin.PERSON:
            others += self._winners([memory, *others])
        is_unchanged = stored is not None and replace(memory, version=stored.version) == stored
        if stored and not is_unchanged and memory.version == stored.version:
            memory = memory.revised()
        self._store.commit(others if is_unchanged else [memory, *others], actor)
        return self._store.memory(memory.id) or memory

    def _winners(self, changed: list[Memory]) -> list[Memory]:
        """Return the next versions of the other memories whose conflicts a person's changes settle."""
        winners: dict[str, Memory] = {}
        for after in changed:
            if before := self._store.memory(after.id):
                winners |= {each.id: each for each in confirm_winners(self._store, before, after)}
        return [winner for id, winner in winners.items() if all(id != each.id for each in changed)]

    def _settled(
        self, memory: Memory, retiring: Sequence[str], origin: Origin, *, is_new: bool
    ) -> tuple[Memory, list[Memory]]:
        by_person = origin is Origin.PERSON
        named = [old for old in map(self._store.memory, retiring) if old and old.is_live(now()) and old.id != memory.id]
        named = [old for old in named if may_conflict(self._store, memory, old)]
        named = [old for old in named if origin is not Origin.TOOL or not conflict.is_backed_by_person(old)]
        restated = [old for old, _ in self._alike(memory) if _may_replace(memory, old)] if is_new else []
        rivals = self._rivals(memory)
        open_to_doubt = [old for old in rivals if not conflict.outranks(old, memory, by_person=by_person)]
        left = strengths(self._store, self._half_lives, open_to_doubt, now())
        beaten = [old for old in open_to_doubt if conflict.supersedes(memory, left[old.id].confidence)]
        if by_person and any(old.pinned for old in (*named, *restated, *beaten)):
            memory = replace(memory, pinned=True)
        for old in restated:
            memory = replace(memory, source=Source.EXPLICIT) if conflict.is_confirmed(old) else memory
            memory = replace(memory, importance=max(memory.importance, old.importance))
            memory = replace(memory, anchors=memory.anchors or old.anchors, key=memory.key or old.key)
        changed = {old.id: old.revised(status=Status.SUPERSEDED) for old in (*named, *restated, *beaten)}
        links = [link for link in memory.links if link.type is not LinkType.CONTRADICTS or link.to not in changed]
        links += [Link(LinkType.SUPERSEDES, id) for id in changed]
        for old in rivals:
            if old.id not in changed and not _contradict(memory, old):
                links.append(Link(LinkType.CONTRADICTS, old.id))
                if old in open_to_doubt:
                    changed[old.id] = old.revised(confidence=conflict.contested(old.confidence))
        return replace(memory, links=tuple(dict.fromkeys(links))), list(changed.values())

    def _rivals(self, memory: Memory) -> list[Memory]:
        if not memory.key:
            return []
        same_key = self._store.memories_by_key(memory.project, [lookup_keys.of_key(memory.key)], now(), MAX_RIVALS)
        return [old for old in same_key if old.id != memory.id and may_conflict(self._store, memory, old)]

    def _alike(self, memory: Memory) -> Iterator[tuple[Memory, Likeness]]:
        if memory.slot or memory.type is MemoryType.SESSION:
            return
        said = statement(memory.text)
        linked = {memory.id, *(link.to for link in memory.links)}
        for old in self._store.memories_by_key(
            memory.project, [*map(lookup_keys.of_gist, said.shorter_gists())], now(), MAX_RIVALS
        ):
            degree = likeness(statement(old.text), said)
            is_comparable = degree is not Likeness.DIFFERENT and old.id not in linked and _same_subject(memory, old)
            if is_comparable and (degree is Likeness.SAME or self._is_close(old.text, memory.text)):
                yield old, degree

    def _is_close(self, older: str, newer: str) -> bool:
        overlap = jaccard(statement(older).words, statement(newer).words)
        if (cosine := self._similarity(older, newer)) is None:
            return overlap >= _MIN_JACCARD_ALONE
        return overlap >= _MIN_JACCARD and cosine >= _MIN_COSINE


def is_less_trusted(memory: Memory, than: Memory) -> bool:
    """Return whether `memory` has a less trusted origin. What a person confirmed counts as theirs."""
    other = Origin.PERSON if conflict.is_backed_by_person(than) else than.origin
    return _TRUST.index(memory.origin) > _TRUST.index(other)


def _same_subject(new: Memory, old: Memory) -> bool:
    files = [{str(anchor) for anchor in each.anchors} for each in (new, old)]
    keys = {each.key.casefold() for each in (new, old) if each.key}
    return len(keys) < 2 and (files[0] == files[1] or not all(files)) and new.trigger == old.trigger


def _may_replace(new: Memory, old: Memory) -> bool:
    lasts_as_long = new.expires is None or (old.expires is not None and new.expires >= old.expires)
    return lasts_as_long and new.scope is old.scope and not is_less_trusted(new, old)


def _contradict(first: Memory, second: Memory) -> bool:
    return any(Link(LinkType.CONTRADICTS, b.id) in a.links for a, b in ((first, second), (second, first)))
