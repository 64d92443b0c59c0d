"""The operations that read a memory or an event by its id."""

from typing import Annotated

from msgspec import Meta

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.memories.lookup import MemoryRequest, existing_memory, memory_or_event_id
from afterword.memories.read_counts import ReadCounter
from afterword.model.errors import NotFound
from afterword.model.event import Event
from afterword.model.memory import Memory
from afterword.projects.resolve import project_to_read
from afterword.text.strings import clip


class ReadRequest(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(description="From a search result or the brief.")]
    project: ProjectName = ""


@operation("POST", "/local/read", Need.READ)
def read(context: Context, request: ReadRequest, reads: ReadCounter) -> Memory | Event:
    """Read a memory or an event in full."""
    return read_item(context, request, reads)


def read_item(context: Context, request: ReadRequest, reads: ReadCounter) -> Memory | Event:
    """Return the memory or the event with that id, and count a memory as read."""
    id = memory_or_event_id(context, request.id)
    if memory := context.store.memory(id):
        reads.count(memory.id, context.actor)
        return memory
    events = context.store.events_by_id(id)
    if len(events) > 1 and (project := project_to_read(context, request.project)):
        events = [event for event in events if event.project == project.id] or events
    if not events:
        raise NotFound(f"There is no memory or event {clip(request.id, 80)!r}.", fix="Find its id with a search.")
    return events[0]


@operation("GET", "/v1/memories/{id}", Need.READ)
def read_memory(context: Context, request: MemoryRequest) -> Memory:
    """Read a memory, whatever its status. `path` is its page, relative to the data dir."""
    return existing_memory(context, request.id)
