"""The brief: what a session is told, within a token budget."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from afterword.consolidate.handoffs import Handoff
from afterword.consolidate.outline import Item, Rank, outline, render
from afterword.consolidate.pages import byline
from afterword.model.memory import Memory, Origin
from afterword.model.session import Session
from afterword.model.text import counted
from afterword.recall.fence import defused, fenced
from afterword.store.protocol import Store

# Claude Code and Codex cut what a hook adds at 10,000 bytes.
MAX_BYTES = 9_800
BYTES_PER_TOKEN = 4
_LONGEST_MEMORY = 600
_CURATED = 60
_RECENT_SESSIONS = 3
_ORIGINS = {Origin.PERSON: "from the user", Origin.AGENT: "from an agent", Origin.TOOL: "from captured events"}


def tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def brief(
    store: Store, project: str, owner: str, handoff: Handoff | None, *, budget: int, at: datetime, reader: str = ""
) -> str:
    """Empty if there is nothing to say. `reader` is the session that it is for."""
    room = min(budget * BYTES_PER_TOKEN, MAX_BYTES)
    memories = store.curated_memories(project, at, _CURATED)
    items = list(_pinned([memory for memory in memories if memory.pinned], room // 2 if handoff else room))
    if handoff:
        items += handoff_items(handoff, at, is_own=handoff.session.id == reader)
    for position, memory in enumerate(memory for memory in memories if not memory.pinned):
        rank = Rank.IMPORTANT if position < 5 else Rank.USEFUL if position < 15 else Rank.BACKGROUND
        items.append(Item("Memories", _memory_line(memory, _LONGEST_MEMORY), rank))
    shown = {reader, *([handoff.session.id, handoff.worker.id] if handoff else [])}
    items += _recent(store, store.sessions(project, owner=owner, limit=_RECENT_SESSIONS + len(shown)), shown, at)
    return packed(items, room)


def handoff_items(handoff: Handoff, at: datetime, *, is_own: bool = False) -> list[Item]:
    worker = handoff.worker
    heading = "Where this session stands" if is_own else "Handoff"
    about = f"{byline(worker)}, last active {ago(worker.last_active, at)} (session {worker.id})."
    if not is_own and handoff.offer is None and handoff.session.has_open_handoff and worker.worktree:
        about += f" It worked in {worker.worktree}."
    return [Item(heading, about, Rank.ESSENTIAL), *outline(handoff.summary, reply_length=800)]


def packed(items: Sequence[Item], room: int) -> str:
    """Whole items by rank, for as long as they fit, in their given order."""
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
    return fenced(render((items[index] for index in sorted(chosen)), level=2)) if chosen else ""


def ago(moment: datetime, at: datetime) -> str:
    minutes = int((at - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 120:
        return f"{counted(minutes, 'minute')} ago"
    return f"{counted(minutes // 60, 'hour') if minutes < 48 * 60 else counted(minutes // 1440, 'day')} ago"


def provenance(memory: Memory) -> str:
    return f"{memory.type} {_ORIGINS[memory.origin]}, {memory.created:%Y-%m-%d}, id {memory.id}"


def _pinned(memories: list[Memory], share: int) -> Iterator[Item]:
    """They come first, but beyond their share they must leave room for the handoff."""
    for memory in memories:
        line = _memory_line(memory, share if len(memory.text.encode()) < share - 400 else _LONGEST_MEMORY // 4)
        share -= len(line.encode())
        yield Item("Pinned", line, Rank.ESSENTIAL if share > 0 else Rank.IMPORTANT)


def _memory_line(memory: Memory, longest: int) -> str:
    text = memory.text if 0 < len(memory.text) <= longest else f"{memory.title} [read it by its id]"
    indented = text.replace("\n", "\n  ")
    return f"- {indented} ({provenance(memory)})"


def _recent(store: Store, sessions: list[Session], shown: set[str], at: datetime) -> Iterator[Item]:
    for session in [session for session in sessions if session.id not in shown][:_RECENT_SESSIONS]:
        if (page := store.memory(session.page_id)) and page.is_live(at):
            line = f"- {page.title} ({byline(session)}, {ago(session.last_active, at)}, id {page.id})"
            yield Item("Earlier sessions", line, Rank.BACKGROUND)
