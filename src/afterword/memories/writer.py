"""Stores a memory together with what follows for others: key conflicts, version chains and superseding links."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from msgspec.structs import replace

from afterword.memories.strength import strengths
from afterword.model import conflict, lookup_keys
from afterword.model.decay import HalfLives
from afterword.model.event import now
from afterword.model.memory import SUMMARY_TYPES, Actor, Link, LinkType, Memory, Origin, Source, Status
from afterword.model.statement import Likeness, jaccard, likeness, statement
from afterword.store.conflict_resolution import MAX_RIVALS, confirm_winners, may_conflict
from afterword.store.protocol import ScopedStore

# What a close restatement must reach: both of the first two, or without a model the third.
_MIN_JACCARD, _MIN_COSINE, _MIN_JACCARD_ALONE = 0.4, 0.8, 0.6
_ORIGINS_BY_TRUST = list(Origin)
# The cosine of two texts; None without a model.
Similarity = Callable[[str, str], float | None]


class MemoryWriter:
    """The writer through which memories are saved, so that their conflicts are resolved."""

    def __init__(self, store: ScopedStore, half_lives: HalfLives, similarity: Similarity) -> None:
        self._store = store
        self._half_lives = half_lives
        self._similarity = similarity

    def with_store(self, store: ScopedStore) -> "MemoryWriter":
        """Return the same writer for another view of the store."""
        return MemoryWriter(store, self._half_lives, self._similarity)

    def lock(self, project: str, key: str | None, text: str) -> AbstractContextManager[object]:
        """Return the lock on a key, or without one on a text's gist.

        Hold it from reading to saving, or two rivals that come at once would not see each other.
        """
        kind, subject = ("key", key.casefold()) if key else ("gist", statement(text).gist)
        return self._store.exclusively(kind, project, subject)

    def find_duplicate(self, memory: Memory) -> Memory | None:
        """Return a live memory in the very same words, if there is one."""
        same = (old for old, degree in self._similar(memory) if degree is Likeness.SAME)
        return next((old for old in same if may_conflict(self._store, memory, old)), None)

    def save(self, memory: Memory, actor: Actor, *, retiring: Sequence[str] = (), contest: bool = True) -> Memory:
        """Commit a memory with the changes that follow for others, and return it as stored.

        `memory` is as stored, or its next version. Raises Conflict if any memory concerned has moved.

        Without `contest`, others under its key are left alone.
        """
        stored = self._store.memory(memory.id)
        if contest and memory.is_live(now()):
            # The server speaks for a person when it learns from what they typed.
            origin = memory.origin if actor.origin is Origin.TOOL else actor.origin
            memory, others = self._resolve_conflicts(memory, retiring, origin, is_new=stored is None)
        else:
            others = []
        if actor.origin is Origin.PERSON:
            others += self._confirmed_winners([memory, *others] if stored else others)
        is_unchanged = stored is not None and replace(memory, version=stored.version) == stored
        if stored and not is_unchanged and memory.version == stored.version:
            memory = memory.revised()
        self._store.commit(others if is_unchanged else [memory, *others], actor)
        return self._store.memory(memory.id) or memory

    def _confirmed_winners(self, changed: list[Memory]) -> list[Memory]:
        """Return the next versions of the other memories whose conflicts a person's changes settle."""
        winners: dict[str, Memory] = {}
        for after in changed:
            if before := self._store.memory(after.id):
                winners |= {each.id: each for each in confirm_winners(self._store, before, after)}
        return [winner for id, winner in winners.items() if all(id != each.id for each in changed)]

    def _resolve_conflicts(
        self, memory: Memory, retiring: Sequence[str], origin: Origin, *, is_new: bool
    ) -> tuple[Memory, list[Memory]]:
        """Return the memory with its links to others, and the next versions of those that it changes.

        It supersedes those that `retiring` names, those that it restates if it is new, and the rivals under its key
        that it beats. It contradicts the other rivals.
        """
        by_person = origin is Origin.PERSON
        named = self._retirable(memory, retiring, origin)
        restated = [old for old, _ in self._similar(memory) if _may_replace(memory, old)] if is_new else []
        rivals = self._rivals(memory)
        challenged = [old for old in rivals if not conflict.outranks(old, memory, by_person=by_person)]
        current = strengths(self._store, self._half_lives, challenged, now())
        beaten = [old for old in challenged if conflict.supersedes(memory, current[old.id].confidence)]

        superseded = [*named, *restated, *beaten]
        if by_person and any(old.pinned for old in superseded):
            memory = replace(memory, pinned=True)
        for old in restated:
            memory = _inheriting_from(memory, old)
        return _with_conflict_links(memory, superseded, rivals, challenged)

    def _retirable(self, memory: Memory, ids: Sequence[str], origin: Origin) -> list[Memory]:
        """Return the live memories among `ids` that this one may supersede. A tool may not supersede a person."""
        live = [old for old in map(self._store.memory, ids) if old and old.is_live(now()) and old.id != memory.id]
        allowed = [old for old in live if may_conflict(self._store, memory, old)]
        return [old for old in allowed if origin is not Origin.TOOL or not conflict.is_backed_by_person(old)]

    def _rivals(self, memory: Memory) -> list[Memory]:
        """Return the other live memories under the same key."""
        if not memory.key:
            return []
        same_key = self._store.memories_by_key(memory.project, [lookup_keys.of_key(memory.key)], now(), MAX_RIVALS)
        return [old for old in same_key if old.id != memory.id and may_conflict(self._store, memory, old)]

    def _similar(self, memory: Memory) -> Iterator[tuple[Memory, Likeness]]:
        """Yield the live memories that this one repeats or closely restates, each with how nearly."""
        if memory.slot or memory.type in SUMMARY_TYPES:
            return
        new = statement(memory.text)
        linked = {memory.id, *(link.to for link in memory.links)}
        gists = [lookup_keys.of_gist(gist) for gist in new.shorter_gists()]
        for old in self._store.memories_by_key(memory.project, gists, now(), MAX_RIVALS):
            degree = likeness(statement(old.text), new)
            is_comparable = (
                degree is not Likeness.DIFFERENT and old.id not in linked and _have_same_subject(memory, old)
            )
            if is_comparable and (degree is Likeness.SAME or self._is_close(old.text, memory.text)):
                yield old, degree

    def _is_close(self, older: str, newer: str) -> bool:
        """Return whether two texts share enough words and, if there is a model, enough meaning."""
        overlap = jaccard(statement(older).words, statement(newer).words)
        if (cosine := self._similarity(older, newer)) is None:
            return overlap >= _MIN_JACCARD_ALONE
        return overlap >= _MIN_JACCARD and cosine >= _MIN_COSINE


def is_less_trusted(memory: Memory, than: Memory) -> bool:
    """Return whether `memory` has a less trusted origin. What a person confirmed counts as theirs."""
    other = Origin.PERSON if conflict.is_backed_by_person(than) else than.origin
    return _ORIGINS_BY_TRUST.index(memory.origin) > _ORIGINS_BY_TRUST.index(other)


def _inheriting_from(memory: Memory, restated: Memory) -> Memory:
    """Return the memory with the confirmation, importance, anchors and key of one that it restates."""
    return replace(
        memory,
        source=Source.EXPLICIT if conflict.is_confirmed(restated) else memory.source,
        importance=max(memory.importance, restated.importance),
        anchors=memory.anchors or restated.anchors,
        key=memory.key or restated.key,
    )


def _with_conflict_links(
    memory: Memory, superseded: list[Memory], rivals: list[Memory], challenged: list[Memory]
) -> tuple[Memory, list[Memory]]:
    """Return the memory with links to what it supersedes or contradicts, and the next versions of those.

    A challenged rival that stays loses confidence, once.
    """
    changed = {old.id: old.revised(status=Status.SUPERSEDED) for old in superseded}
    links = [link for link in memory.links if link.type is not LinkType.CONTRADICTS or link.to not in changed]
    links += [Link(LinkType.SUPERSEDES, id) for id in changed]
    for old in rivals:
        if old.id not in changed and not _are_linked_as_contradicting(memory, old):
            links.append(Link(LinkType.CONTRADICTS, old.id))
            if old in challenged:
                changed[old.id] = old.revised(confidence=conflict.contested(old.confidence))
    return replace(memory, links=tuple(dict.fromkeys(links))), list(changed.values())


def _have_same_subject(new: Memory, old: Memory) -> bool:
    """Return whether the two do not differ in key, anchors or trigger. A missing key or anchor is no difference."""
    files = [{str(anchor) for anchor in each.anchors} for each in (new, old)]
    keys = {each.key.casefold() for each in (new, old) if each.key}
    return len(keys) < 2 and (files[0] == files[1] or not all(files)) and new.trigger == old.trigger


def _may_replace(new: Memory, old: Memory) -> bool:
    """Return whether a restatement lasts as long as the old memory, has its scope, and is as trusted."""
    lasts_as_long = new.expires is None or (old.expires is not None and new.expires >= old.expires)
    return lasts_as_long and new.scope is old.scope and not is_less_trusted(new, old)


def _are_linked_as_contradicting(first: Memory, second: Memory) -> bool:
    return any(Link(LinkType.CONTRADICTS, b.id) in a.links for a, b in ((first, second), (second, first)))
