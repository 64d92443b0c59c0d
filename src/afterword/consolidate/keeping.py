"""Stores a memory together with what follows for others: key conflicts, version chains and superseding links."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from msgspec.structs import replace

from afterword.consolidate.standing import standings
from afterword.model import conflict, cues
from afterword.model.event import now
from afterword.model.fading import HalfLives
from afterword.model.memory import Actor, Link, LinkType, Memory, MemoryType, Origin, Status
from afterword.model.statement import Likeness, jaccard, likeness, statement
from afterword.store.guard import has_company
from afterword.store.protocol import View

# What a close restatement must reach: both of the first two, or without a model the third.
_LEAST_JACCARD, _LEAST_COSINE, _LEAST_JACCARD_ALONE = 0.4, 0.8, 0.6
_MOST_RIVALS = 50
_TRUST = list(Origin)
# The cosine of two texts; None without a model.
Similarity = Callable[[str, str], float | None]


class Keeper:
    def __init__(self, store: View, half_lives: HalfLives, similarity: Similarity) -> None:
        self._store, self._half_lives, self._similarity = store, half_lives, similarity

    def on(self, store: View) -> "Keeper":
        return Keeper(store, self._half_lives, self._similarity)

    def turn(self, project: str, key: str | None, text: str) -> AbstractContextManager[object]:
        """Hold it from reading to keeping, or two rivals that come at once would not see each other."""
        kind, subject = ("key", key.casefold()) if key else ("gist", statement(text).gist)
        return self._store.exclusively(kind, project, subject)

    def twin(self, memory: Memory) -> Memory | None:
        """A live memory in the very same words."""
        same = (old for old, degree in self._alike(memory) if degree is Likeness.SAME)
        return next((old for old in same if self._may_meet(memory, old)), None)

    def keep(self, memory: Memory, actor: Actor, *, retiring: Sequence[str] = (), contest: bool = True) -> Memory:
        """`memory` is as stored, or its next version. Raises Conflict if any memory concerned has moved.

        Without `contest`, others under its key are left alone.
        """
        stored = self._store.memory(memory.id)
        if contest and memory.is_live(now()):
            memory, others = self._settled(memory, retiring, is_new=stored is None)
        else:
            others = []
        is_unchanged = stored is not None and replace(memory, version=stored.version) == stored
        if stored and not is_unchanged and memory.version == stored.version:
            memory = memory.revised()
        self._store.commit(others if is_unchanged else [memory, *others], actor)
        return self._store.memory(memory.id) or memory

    def _settled(self, memory: Memory, retiring: Sequence[str], *, is_new: bool) -> tuple[Memory, list[Memory]]:
        named = [old for old in map(self._store.memory, retiring) if old and old.is_live(now()) and old.id != memory.id]
        named = [old for old in named if self._may_meet(memory, old)]
        restated = [old for old, _ in self._alike(memory) if _may_replace(memory, old)] if is_new else []
        rivals = self._rivals(memory)
        left = standings(self._store, self._half_lives, rivals, now())
        beaten = [old for old in rivals if conflict.supersedes(memory, left[old.id].confidence)]
        for old in (*restated, *beaten):
            memory = replace(memory, pinned=memory.pinned or (old.pinned and memory.origin is Origin.PERSON))
        for old in restated:
            memory = replace(memory, importance=max(memory.importance, old.importance))
            memory = replace(memory, anchors=memory.anchors or old.anchors, key=memory.key or old.key)
        changed = {old.id: old.revised(status=Status.SUPERSEDED) for old in (*named, *restated, *beaten)}
        links = [link for link in memory.links if link.type is not LinkType.CONTRADICTS or link.to not in changed]
        links += [Link(LinkType.SUPERSEDES, id) for id in changed]
        for old in rivals:
            if old.id not in changed and not _contradict(memory, old):
                changed[old.id] = old.revised(confidence=conflict.contested(old.confidence))
                links.append(Link(LinkType.CONTRADICTS, old.id))
        return replace(memory, links=tuple(dict.fromkeys(links))), list(changed.values())

    def _rivals(self, memory: Memory) -> list[Memory]:
        if not memory.key:
            return []
        same_key = self._store.cued(memory.project, [cues.of_key(memory.key)], now(), _MOST_RIVALS)
        return [old for old in same_key if old.id != memory.id and self._may_meet(memory, old)]

    def _may_meet(self, new: Memory, old: Memory) -> bool:
        """What is personal to one of a team neither retires nor yields to what they share."""
        return bool(new.owner) == bool(old.owner) or not has_company(self._store, new.project)

    def _alike(self, memory: Memory) -> Iterator[tuple[Memory, Likeness]]:
        if memory.slot or memory.type is MemoryType.SESSION:
            return
        said = statement(memory.text)
        linked = {memory.id, *(link.to for link in memory.links)}
        for old in self._store.cued(memory.project, [*map(cues.of_gist, said.shorter_gists())], now(), _MOST_RIVALS):
            degree = likeness(statement(old.text), said)
            is_comparable = degree is not Likeness.DIFFERENT and old.id not in linked and _same_subject(memory, old)
            if is_comparable and (degree is Likeness.SAME or self._is_close(old.text, memory.text)):
                yield old, degree

    def _is_close(self, older: str, newer: str) -> bool:
        overlap = jaccard(statement(older).words, statement(newer).words)
        if (cosine := self._similarity(older, newer)) is None:
            return overlap >= _LEAST_JACCARD_ALONE
        return overlap >= _LEAST_JACCARD and cosine >= _LEAST_COSINE


def is_less_trusted(memory: Memory, than: Memory) -> bool:
    return _TRUST.index(memory.origin) > _TRUST.index(than.origin)


def _same_subject(new: Memory, old: Memory) -> bool:
    files = [{str(anchor) for anchor in each.anchors} for each in (new, old)]
    keys = {each.key.casefold() for each in (new, old) if each.key}
    return len(keys) < 2 and (files[0] == files[1] or not all(files)) and new.trigger == old.trigger


def _may_replace(new: Memory, old: Memory) -> bool:
    lasts_as_long = new.expires is None or (old.expires is not None and new.expires >= old.expires)
    return lasts_as_long and new.scope is old.scope and not is_less_trusted(new, old)


def _contradict(first: Memory, second: Memory) -> bool:
    return any(Link(LinkType.CONTRADICTS, b.id) in a.links for a, b in ((first, second), (second, first)))
