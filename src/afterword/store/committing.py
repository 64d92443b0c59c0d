"""Helpers for commits that another writer may get ahead of."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from afterword.model.errors import Conflict, Invalid
from afterword.model.memory import Actor, Memory
from afterword.store.protocol import ScopedStore

T = TypeVar("T")
_BATCH_SIZE = 50
_MAX_RETRIES = 20


def retry_on_conflict(attempt: Callable[[], T]) -> T:
    """Run a read-then-commit until no other writer comes in between."""
    for _ in range(_MAX_RETRIES):
        try:
            return attempt()
        except Conflict:
            continue
    return attempt()


def commit_each(store: ScopedStore, memories: Iterable[Memory], actor: Actor) -> dict[str, str]:
    """Commit the memories, and return why each refused one was refused, by id.

    They go in batches, so that hooks can write in between.
    """
    waiting = list(memories)
    refused = {}
    for start in range(0, len(waiting), _BATCH_SIZE):
        batch = waiting[start : start + _BATCH_SIZE]
        try:
            store.commit(batch, actor)
        except (Conflict, Invalid):
            for memory in batch:
                try:
                    store.commit([memory], actor)
                except (Conflict, Invalid) as error:
                    refused[memory.id] = str(error)
    return refused
