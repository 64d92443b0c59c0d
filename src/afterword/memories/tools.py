"""The MCP tools for memories."""

from afterword.api.tool import CURATION, PROJECT_HELP, Tool
from afterword.memories.ops import edit, history, read, remember, slots, snapshots
from afterword.memories.ops.slots import Slots
from afterword.memories.render import (
    describe_actor,
    event_line,
    memory_line,
    provenance,
    short_memory_line,
)
from afterword.memories.warnings import ONLY_PROPOSED
from afterword.model.event import Event
from afterword.model.memory import SUMMARY_TYPES, LinkType, Memory, MemoryType, Status
from afterword.text.fence import fenced
from afterword.text.strings import clip, counted, keep_ends

MAX_READ_CHARS = 40_000
MAX_LISTED = 50


def show_item(item: Memory | Event) -> str:
    """Render a memory or an event in full."""
    if isinstance(item, Memory):
        warning = f" {ONLY_PROPOSED}" if item.status is Status.PROPOSED else ""
        heading = f"{item.title} ({item.status} {provenance(item)}){warning}"
        return fenced(f"{heading}\n\n{keep_ends(item.text, MAX_READ_CHARS)}")
    parts = [f"{event_line(item)}, session {item.session}", item.command or item.title, item.commit, item.text]
    return fenced("\n".join(filter(None, parts)))


def show_saved(memory: Memory) -> str:
    """Render the reply to `remember`, with what the memory supersedes or contradicts."""
    outcomes = {
        LinkType.SUPERSEDES: "It supersedes {}.",
        LinkType.CONTRADICTS: "It contradicts {}, and both stay active. Forget the wrong one, or ask the user.",
    }
    notes = [outcomes[link.type].format(link.to) for link in memory.links if link.type in outcomes]
    return " ".join([f"Saved, id {memory.id}.", *notes])


def show_slots(found: Slots) -> str:
    """Render the slots, each with how full it is."""
    lines = [f"{memory_line(slot, 5000)} [{len(slot.text)} of {slot.max_length} characters]" for slot in found.slots]
    return fenced("\n".join(lines)) if lines else "There are no slots. The user makes one with `afterword slot`."


def show_history(past: history.MemoryHistory) -> str:
    """Render a memory's versions, and the memories that replaced one another."""
    lines = [
        f"- version {each.memory.version}, {each.since:%Y-%m-%d}, by {describe_actor(each.actor)}, "
        f"{each.memory.status}: {clip(each.memory.text, 300)}"
        for each in past.versions[-MAX_LISTED:]
    ]
    if len(past.chain) > 1:
        lines += ["", "Replaced one another, oldest first:", *map(short_memory_line, past.chain)]
    return fenced("\n".join(lines))


def show_graph(graph: history.MemoryGraph) -> str:
    """Render linked memories, then their links."""
    links = [f"{edge.source} {edge.type} {edge.target}" for edge in graph.links] or ["It has no links."]
    return fenced("\n".join([*map(short_memory_line, graph.memories), "", *links]))


def show_snapshots(found: snapshots.Snapshots) -> str:
    """Render the latest snapshots as a list."""
    lines = [f"- {each.name} ({each.time:%Y-%m-%d %H:%M})" for each in found.snapshots[-MAX_LISTED:]]
    return "\n".join(lines) or "There are no snapshots."


def show_differences(found: snapshots.Differences) -> str:
    """Render the memories that differ from a snapshot, each with what it said then."""
    lines = [
        f"{short_memory_line(each.now)}\n  "
        + (f"was {each.then.status}: {clip(each.then.text, 200)}" if each.then else "is new")
        for each in found.differences[:MAX_LISTED]
    ]
    return fenced("\n".join([f"{counted(len(found.differences), 'memory differs', 'memories differ')}.", *lines]))


_TYPES = ", ".join(label for label in MemoryType if label not in SUMMARY_TYPES)
MEMORY_TOOLS = (
    Tool(
        "remember",
        "Save a lasting fact, decision or preference that the code does not show. Sessions are recorded anyway.",
        remember.remember,
        {
            "text": "One self-contained statement, with its reason.",
            "type": f"One of: {_TYPES}.",
            "key": "For a value that can change, such as db.port. One memory holds under a key.",
            "confidence": "0 to 1, default 0.8.",
            "scope": "personal, to keep it from teammates; or team, if it holds in all their projects.",
            "source": "explicit, if the text is the user's own words.",
            "files": "Files that it is about. It gets a warning when they change.",
            "symbol": "A function or class in the first file, to watch only that.",
            "links": "Memories that it bears on. Superseding one retires it.",
            "project": PROJECT_HELP,
        },
        show_saved,
        writes=True,
    ),
    Tool(
        "read",
        "Read a memory or an event in full.",
        read.read,
        {"id": "From a search result, a timeline or the brief.", "project": PROJECT_HELP},
        show_item,
    ),
    Tool(
        "edit",
        "Correct a memory's text or title. One that is the user's own changes only if they asked.",
        edit.edit,
        {"id": "", "text": "The whole new text.", "title": ""},
        lambda memory: f"Saved {memory.id} as version {memory.version}.",
        writes=True,
        toolset=CURATION,
    ),
    Tool(
        "slots",
        "List the slots: named texts that are in every brief.",
        slots.list_slots,
        {"project": PROJECT_HELP},
        show_slots,
        toolset=CURATION,
    ),
    Tool(
        "write_slot",
        "Replace a slot's text, or add a line to it. Only the user can make a slot.",
        slots.write_slot,
        {"name": "", "text": "", "append": "Add a line instead of replacing.", "project": PROJECT_HELP},
        lambda slot: f"Saved: {len(slot.text)} of {slot.max_length} characters.",
        writes=True,
        toolset=CURATION,
    ),
    Tool(
        "history",
        "A memory's earlier versions, and the memories that it replaced or that replaced it.",
        history.history,
        {"id": ""},
        show_history,
        toolset=CURATION,
    ),
    Tool(
        "graph",
        "The memories within two links of one.",
        history.graph,
        {"id": ""},
        show_graph,
        toolset=CURATION,
    ),
    Tool(
        "snapshots",
        "List the named snapshots of all memories.",
        snapshots.list_snapshots,
        {},
        show_snapshots,
        toolset=CURATION,
    ),
    Tool(
        "take_snapshot",
        "Name the present state of all memories. The user can roll back to it.",
        snapshots.take_snapshot,
        {"name": "Letters, digits, dots and hyphens."},
        lambda taken: f"Took the snapshot {taken.name}.",
        writes=True,
        toolset=CURATION,
    ),
    Tool(
        "diff_snapshot",
        "The memories that changed since a snapshot.",
        snapshots.diff_snapshot,
        {"name": ""},
        show_differences,
        toolset=CURATION,
    ),
)
