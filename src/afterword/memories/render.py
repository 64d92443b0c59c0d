"""Renders memories and events, and who wrote them, as text for an agent."""

from collections.abc import Sequence
from datetime import datetime

from afterword.agents import agent_label
from afterword.model.event import Event, Outcome
from afterword.model.memory import LOCAL_USER, SUMMARY_TYPES, Actor, Edit, Memory, Origin
from afterword.model.native_memory import native_agent
from afterword.text.strings import clip, code

MAX_MEMORY_CHARS = 600
ORIGINS = {Origin.PERSON: "from the user", Origin.AGENT: "from an agent", Origin.TOOL: "from captured events"}


def memory_line(
    memory: Memory, max_chars: int = MAX_MEMORY_CHARS, warnings: Sequence[str] = (), said_in: Sequence[str] = ()
) -> str:
    """Return a memory as a list item, with its provenance and warnings. A long one shows only its title or start.

    `said_in` has the folders that its "here" means.
    """
    text = memory.text
    if native_agent(memory) and len(text) > max_chars:  # Its title may be a mere file name.
        text = f"{clip(text, max_chars // 2)} [read it by its id]"
    elif not 0 < len(text) <= max_chars:
        text = f"{memory.title} [read it by its id]"
    if said_in:
        text = f"Said in {' and '.join(code(f'{folder}/') for folder in said_in)}: {text}"
    indented = (f"{memory.slot}: {text}" if memory.slot else text).replace("\n", "\n  ")
    return " ".join([f"- {indented} ({provenance(memory)})", *warnings])


def describe_origin(origin: Origin, author: str, role: str) -> str:
    """Return where a text came from, as in "from the user". A teammate's word is not the user's."""
    others = {Origin.PERSON: f"from {author}", Origin.AGENT: f"from an agent of {author}'s"}
    words = ORIGINS[origin] if author == LOCAL_USER else others.get(origin, f"from captured events of {author}'s")
    return f"{words} in the role {role}" if role else words


def provenance(memory: Memory) -> str:
    """Return a memory's type, source, dates and id."""
    saver = memory.saved_by
    if agent := native_agent(memory):
        whose = "" if saver.user == LOCAL_USER else f" on {saver.user}'s machine"
        source = f"from {agent_label(agent)}'s own memory{whose}"
    elif not is_from_repository(memory):
        source = describe_origin(saver.origin, saver.user, saver.role)
    elif saver.user == LOCAL_USER:
        source = "from the repository"
    else:
        source = f"from {saver.user}'s copy of the repository"
    dates = saved_and_changed(memory.created, memory.last_edit, memory.origin)
    return f"{'slot' if memory.slot else memory.type} {source}, {dates}, id {memory.id}"


def is_from_repository(memory: Memory) -> bool:
    """Return whether `bootstrap` made the memory."""
    return (memory.imported_from or "").startswith("bootstrap:")


def saved_and_changed(created: datetime, edit: Edit | None, origin: Origin) -> str:
    """Return the day on which a memory was saved, and who last changed it and when, unless that adds nothing.

    `origin` is that of its text as it is now.
    """
    parts = [f"{created:%Y-%m-%d}"]
    if edit is None:
        return parts[0]
    is_routine = edit.by.origin is Origin.TOOL or edit.at.date() == created.date()
    if edit.by != edit.saved_by or not is_routine:
        parts.append(f"changed by {describe_actor(edit.by)} on {edit.at:%Y-%m-%d}")
    # Such as what an agent added to the user's slot, before the user added more.
    if origin not in (Origin.PERSON, edit.by.origin, edit.saved_by.origin):
        parts.append(f"with words {ORIGINS[origin]}")
    return ", ".join(parts)


def describe_actor(actor: Actor) -> str:
    """Return an actor in words, as in "an agent of dana's"."""
    if actor.user == LOCAL_USER:
        names = {Origin.PERSON: "the user", Origin.AGENT: "an agent", Origin.TOOL: "Afterword"}
    else:
        user = actor.user
        names = {Origin.PERSON: user, Origin.AGENT: f"an agent of {user}'s", Origin.TOOL: f"Afterword for {user}"}
    return f"{names[actor.origin]} in the role {actor.role}" if actor.role else names[actor.origin]


def event_line(event: Event) -> str:
    """Return an event's time, agent, kind and id."""
    outcome = "" if event.outcome is Outcome.OK else f" ({event.outcome})"
    sender = " (not typed by the user)" if event.by_machine else ""
    return f"{event.time:%Y-%m-%d %H:%M} {event.agent} {event.kind}{outcome}{sender}, id {event.id}"


def short_memory_line(memory: Memory) -> str:
    """Return a memory as a list item with its status and the start of its text."""
    text = memory.title if memory.type in SUMMARY_TYPES else memory.text
    return f"- {clip(text, 200)} ({memory.status} {provenance(memory)})"


def event_list_item(event: Event) -> str:
    """Return an event as a list item with the start of its text."""
    return f"- {event_line(event)}: {clip(f'{event.title} {event.text}', 240)}"
