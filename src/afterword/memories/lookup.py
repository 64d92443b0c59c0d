"""Finds the memory that a request names."""

from afterword.api.context import Context
from afterword.api.operation import Request
from afterword.model.errors import NotFound
from afterword.model.event import Event
from afterword.model.finding_ids import split_finding_id
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import Memory
from afterword.text.strings import clip


class MemoryRequest(Request, frozen=True):
    id: str


def existing_memory(context: Context, id: str) -> Memory:
    """Return the memory with this id, or with the only id that starts so. Raises NotFound if the caller sees none."""
    store = context.store
    if memory := store.memory(id):
        return memory
    is_event = bool(store.events_by_id(id))
    candidates = [] if is_event else map(Candidate.of, store.memories_by_prefix(id))
    if memory := store.memory(complete_id(id, candidates, context.actor.origin)):
        return memory
    if is_event or len(store.events_by_prefix(id)) == 1:
        fix = (
            f"If it is a finding, `afterword told --wrong {id}` stops it and `afterword told --undo {id}` brings it "
            "back. To hide a session's events, forget its page."
        )
        raise NotFound(f"{id} is an event, not a memory.", fix=fix)
    raise NotFound(f"There is no memory {clip(id, 80)!r}.", fix="Find its id with a search.")


def memory_or_event_id(context: Context, id: str) -> str:
    """Return the whole id of the memory or the event that `id` names or starts. If there is none, return `id`."""
    store = context.store
    if store.memory(id) or store.events_by_id(id):
        return id
    start, _ = split_finding_id(id)
    records: list[Memory | Event] = [*store.memories_by_prefix(id), *store.events_by_prefix(start)]
    whole = complete_id(start, map(Candidate.of, records), context.actor.origin)
    return whole if records else id
