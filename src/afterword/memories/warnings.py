"""Finds the warnings on a memory: from its status, its rivals, and changes to the code that it is about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from afterword.api.context import Context
from afterword.memories.anchors import WorkingTree
from afterword.model import lookup_keys
from afterword.model.event import now
from afterword.model.memory import LinkType, Memory, Status
from afterword.model.statement import statement
from afterword.projects.resolve import checkout_root
from afterword.store.protocol import ScopedStore
from afterword.store.values import Edge
from afterword.text.strings import clip

# More statements of one shape are a list, as in "version 1 is supported", "version 2 is supported".
_MAX_RIVALS = 3
_MAX_TITLE_CHARS = 100
ONLY_PROPOSED = "It is only proposed. It is no rule until the user accepts it."


class WarningKind(StrEnum):
    STATUS = "status"
    CONTRADICTION = "contradiction"
    ANCHOR = "anchor"


class MemoryWarning(NamedTuple):
    """One reason not to rely on a memory. `rival` is the id of a memory that conflicts with it."""

    kind: WarningKind
    text: str
    rival: str = ""


@dataclass(frozen=True)
class WarningChecker:
    """A finder of warnings, for one checkout and one time."""

    store: ScopedStore
    tree: WorkingTree
    at: datetime
    # A brief names a rival by its id alone, so that no agent's claim stands in the line of a person's rule.
    with_titles: bool = False

    def warnings(self, memories: Sequence[Memory]) -> dict[str, list[str]]:
        """Return the texts of each memory's warnings, by id."""
        return {id: [warning.text for warning in found] for id, found in self.check(memories).items()}

    def check(self, memories: Sequence[Memory]) -> dict[str, list[MemoryWarning]]:
        """Return each memory's warnings, by id."""
        self.tree.expect(anchor for memory in memories for anchor in memory.anchors)
        edges: dict[str, list[Edge]] = {memory.id: [] for memory in memories}
        for edge in self.store.edges(list(edges)) if edges else ():
            for end in edges.keys() & {edge.source, edge.target}:
                edges[end].append(edge)
        return {memory.id: list(dict.fromkeys(self._warnings_on(memory, edges[memory.id]))) for memory in memories}

    def _warnings_on(self, memory: Memory, edges: list[Edge]) -> Iterator[MemoryWarning]:
        if memory.status is Status.PROPOSED:
            yield MemoryWarning(WarningKind.STATUS, ONLY_PROPOSED)
        elif memory.status is not Status.ACTIVE:
            yield MemoryWarning(WarningKind.STATUS, f"It is {memory.status}.")
        linked = {memory.id}
        for edge in edges:
            is_incoming = edge.target == memory.id
            other = edge.source if is_incoming else edge.target
            linked.add(other)
            is_against = edge.type is LinkType.CONTRADICTS or (edge.type is LinkType.SUPERSEDES and is_incoming)
            rival = self.store.memory(other) if is_against else None
            if rival and rival.is_live(self.at):
                yield MemoryWarning(WarningKind.CONTRADICTION, f"Memory {self._name(rival)} {edge.type} it.", other)
        if memory.is_live(self.at):
            for rival in self._opposites(memory):
                if rival.id not in linked:
                    text = f"Memory {self._name(rival)} may contradict it."
                    yield MemoryWarning(WarningKind.CONTRADICTION, text, rival.id)
        for source in map(self.store.memory, memory.derived_from):
            if source and source.status is Status.SUPERSEDED:
                text = f"It draws on memory {self._name(source)}, which is superseded."
                yield MemoryWarning(WarningKind.CONTRADICTION, text)
        for anchor in memory.anchors:
            if warning := self.tree.check(anchor).warning:
                yield MemoryWarning(WarningKind.ANCHOR, warning)

    def _name(self, memory: Memory) -> str:
        return id_and_title(memory) if self.with_titles else memory.id

    def _opposites(self, memory: Memory) -> list[Memory]:
        """Return the memories under the same key, or else those that differ only in a negation or a value."""
        # Pages that were written by hand, or imported, have not met each other as rivals.
        same_key = []
        if memory.key:
            lookup_key = lookup_keys.of_key(memory.key)
            same_key = self.store.memories_by_key(memory.project, [lookup_key], self.at, _MAX_RIVALS + 1)
        if len(same_key) > 1:
            return same_key
        frames = lookup_keys.of_frames(memory)
        if not frames:
            return same_key
        words = statement(memory.text).words
        keys = {(memory.key or "").casefold(), ""}
        alike = self.store.memories_by_key(memory.project, frames, self.at, _MAX_RIVALS + 2)
        if len(alike) > _MAX_RIVALS + 1:
            return []
        return [
            other
            for other in alike
            if statement(other.text).words != words and (not memory.key or (other.key or "").casefold() in keys)
        ]


def id_and_title(memory: Memory) -> str:
    """Return how a warning names another memory. The viewer makes a link of this form."""
    return f"{memory.id} “{clip(memory.title, _MAX_TITLE_CHARS)}”"


def warning_checker_for(context: Context, project: str) -> WarningChecker:
    """Return what finds the warnings on a project's memories, against the caller's checkout."""
    return WarningChecker(context.store, WorkingTree(checkout_root(context, project)), now(), with_titles=True)
