"""Finds the memory that a request names."""

from afterword.api.context import Context
from afterword.api.operation import Request
from afterword.model.errors import NotFound
from afterword.model.memory import Memory
from afterword.text.strings import clip


class MemoryRequest(Request, frozen=True):
    id: str


def existing_memory(context: Context, id: str) -> Memory:
    """Return the memory with this id. Raises NotFound if the caller sees none."""
    if memory := context.store.memory(id):
        return memory
    if context.store.events_by_id(id):
        raise NotFound(f"{id} is an event, not a memory.", fix="To hide a session's events, forget its page.")
    raise NotFound(f"There is no memory {clip(id, 80)!r}.", fix="Find its id with a search.")
