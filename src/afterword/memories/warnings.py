"""What speaks against a memory: its status, its rivals, and the code that it is tied to."""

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
from afterword.store.protocol import Edge, ScopedStore

# More statements of one shape are a list, as in "version 1 is supported", "version 2 is supported".
_MAX_RIVALS = 3


class WarningKind(StrEnum):
    STATUS = "status"
    CONTRADICTION = "contradiction"
    ANCHOR = "anchor"


class MemoryWarning(NamedTuple):
    ground: WarningKind
    text: str
    rival: str = ""


@dataclass(frozen=True)
class WarningChecker:
    store: ScopedStore
    tree: WorkingTree
    at: datetime

    def warnings(self, memories: Sequence[Memory]) -> dict[str, list[str]]:
        return {id: [doubt.text for doubt in doubts] for id, doubts in self.about(memories).items()}

    def about(self, memories: Sequence[Memory]) -> dict[str, list[MemoryWarning]]:
        edges: dict[str, list[Edge]] = {memory.id: [] for memory in memories}
        for edge in self.store.edges(list(edges)) if edges else ():
            for end in edges.keys() & {edge.source, edge.target}:
                edges[end].append(edge)
        return {memory.id: list(dict.fromkeys(self._doubts(memory, edges[memory.id]))) for memory in memories}

    def _doubts(self, memory: Memory, edges: list[Edge]) -> Iterator[MemoryWarning]:
        if memory.status is not Status.ACTIVE:
            yield MemoryWarning(WarningKind.STATUS, f"It is {memory.status}.")
        linked = {memory.id}
        for edge in edges:
            is_incoming = edge.target == memory.id
            other = edge.source if is_incoming else edge.target
            linked.add(other)
            is_against = edge.type is LinkType.CONTRADICTS or (edge.type is LinkType.SUPERSEDES and is_incoming)
            if is_against and (rival := self.store.memory(other)) and rival.is_live(self.at):
                yield MemoryWarning(WarningKind.CONTRADICTION, f"Memory {other} {edge.type} it.", other)
        if memory.is_live(self.at):
            for rival in self._opposites(memory):
                if rival.id not in linked:
                    yield MemoryWarning(WarningKind.CONTRADICTION, f"Memory {rival.id} may contradict it.", rival.id)
        for source in map(self.store.memory, memory.derived_from):
            if source and source.status is Status.SUPERSEDED:
                yield MemoryWarning(WarningKind.CONTRADICTION, f"It draws on memory {source.id}, which is superseded.")
        for anchor in memory.anchors:
            if warning := self.tree.check(anchor).warning:
                yield MemoryWarning(WarningKind.ANCHOR, warning)

    def _opposites(self, memory: Memory) -> list[Memory]:
        # Pages that were written by hand, or imported, have not met each other as rivals.
        same_key = (
            self.store.memories_by_key(memory.project, [lookup_keys.of_key(memory.key)], self.at, _MAX_RIVALS + 1)
            if memory.key
            else []
        )
        if len(same_key) > 1 or not (frames := lookup_keys.of_frames(memory)):
            return same_key
        said, keys = statement(memory.text), {(memory.key or "").casefold(), ""}
        alike = self.store.memories_by_key(memory.project, frames, self.at, _MAX_RIVALS + 2)
        if len(alike) > _MAX_RIVALS + 1:
            return []
        return [
            other
            for other in alike
            if statement(other.text).words != said.words and (not memory.key or (other.key or "").casefold() in keys)
        ]


def warning_checker_for(context: Context, project: str) -> WarningChecker:
    """Return what finds the warnings on a project's memories, against the caller's checkout."""
    return WarningChecker(context.store, WorkingTree(checkout_root(context, project)), now())
