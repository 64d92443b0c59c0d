"""Fitting whole items into a token budget, and the words in which a memory is shown."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from afterword.consolidate.outline import Item, Rank, render
from afterword.model.memory import LOCAL_USER, Actor, Edit, Memory, Origin
from afterword.model.text import counted
from afterword.recall.fence import defused, fenced

# Claude Code and Codex cut what a hook adds at 10,000 bytes.
MAX_BYTES = 9_800
BYTES_PER_TOKEN = 4
LONGEST_MEMORY = 600
ORIGINS = {Origin.PERSON: "from the user", Origin.AGENT: "from an agent", Origin.TOOL: "from captured events"}


def tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / BYTES_PER_TOKEN)


class Packed(NamedTuple):
    text: str
    # The ids of the memories whose items found room.
    memory_ids: tuple[str, ...]


def pack(items: Sequence[Item], room: int) -> Packed:
    """Choose whole items by rank for as long as they fit in `room` bytes, and render them in their given order."""
    room -= len(fenced("").encode())
    chosen: set[int] = set()
    headings: set[str] = set()
    for index in sorted(range(len(items)), key=lambda index: items[index].rank):
        item = items[index]
        addition = f"\n{item.text}" if item.heading in headings else f"\n\n## {item.heading}\n{item.text}"
        size = len(defused(addition).encode())
        if item.rank < Rank.PAGE_ONLY and size <= room:
            room -= size
            chosen.add(index)
            headings.add(item.heading)
    kept = [items[index] for index in sorted(chosen)]
    text = fenced(render(kept, level=2)) if kept else ""
    return Packed(text, tuple(item.memory_id for item in kept if item.memory_id))


def memory_line(memory: Memory, longest: int = LONGEST_MEMORY, warnings: Sequence[str] = ()) -> str:
    text = memory.text if 0 < len(memory.text) <= longest else f"{memory.title} [read it by its id]"
    indented = (f"{memory.slot}: {text}" if memory.slot else text).replace("\n", "\n  ")
    return " ".join([f"- {indented} ({provenance(memory)})", *warnings])


def whence(origin: Origin, author: str, role: str) -> str:
    """A teammate's word is not the user's."""
    others = {Origin.PERSON: f"from {author}", Origin.AGENT: f"from an agent of {author}'s"}
    words = ORIGINS[origin] if author == LOCAL_USER else others.get(origin, f"from captured events of {author}'s")
    return f"{words} in the role {role}" if role else words


def provenance(memory: Memory) -> str:
    saver = memory.saved_by
    if not (memory.imported_from or "").startswith("bootstrap:"):
        source = whence(saver.origin, saver.user, saver.role)
    elif saver.user == LOCAL_USER:
        source = "from the repository"
    else:
        source = f"from {saver.user}'s copy of the repository"
    dates = saved_and_changed(memory.created, memory.last_edit, memory.origin)
    return f"{'slot' if memory.slot else memory.type} {source}, {dates}, id {memory.id}"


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
    if actor.user == LOCAL_USER:
        names = {Origin.PERSON: "the user", Origin.AGENT: "an agent", Origin.TOOL: "Afterword"}
    else:
        user = actor.user
        names = {Origin.PERSON: user, Origin.AGENT: f"an agent of {user}'s", Origin.TOOL: f"Afterword for {user}"}
    return f"{names[actor.origin]} in the role {actor.role}" if actor.role else names[actor.origin]


def ago(moment: datetime, at: datetime) -> str:
    minutes = int((at - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 120:
        return f"{counted(minutes, 'minute')} ago"
    hours = minutes // 60
    return f"{counted(hours, 'hour')} ago" if hours < 48 else f"{counted(hours // 24, 'day')} ago"
