"""Finds the proposals that have the same words as another memory."""

from collections.abc import Iterator

from afterword.model import lookup_keys, proposal
from afterword.model.event import now
from afterword.model.memory import Memory, Origin, Status
from afterword.model.statement import statement
from afterword.store.protocol import ScopedStore

MAX_COMPARED = 500


def waiting_with_words(store: ScopedStore, project: str, text: str) -> list[Memory]:
    """Return the proposals that say what the text says, and still wait."""
    return list(_with_words(store, project, text, Status.PROPOSED))


def rejected_with_words(store: ScopedStore, project: str, text: str) -> Memory | None:
    """Return a proposal that says what the text says and that a person rejected, unless a live memory says it too."""
    for memory in _with_words(store, project, text, Status.ARCHIVED):
        versions = store.versions(memory.id)
        is_rejected = versions[-1].by is Origin.PERSON and proposal.was_proposed(each.memory for each in versions)
        if is_rejected:
            return None if _is_in_force(store, project, text) else memory
    return None


def _is_in_force(store: ScopedStore, project: str, text: str) -> bool:
    stated = statement(text)
    alike = store.memories_by_key(project, [lookup_keys.of_gist(stated.gist)], now(), MAX_COMPARED)
    return any(statement(each.text).words == stated.words for each in alike)


def _with_words(store: ScopedStore, project: str, text: str, status: Status) -> Iterator[Memory]:
    """Yield the newest memories of a status that came from a person's message, and have the text's words."""
    words = statement(text).words
    for memory in store.newest_memories(project, type=None, status=status, pinned=False, after="", limit=MAX_COMPARED):
        if memory.events and memory.origin is Origin.PERSON and statement(proposal.words_of(memory)).words == words:
            yield memory
