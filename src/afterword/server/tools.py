"""The MCP tools: which operations agents get, and the words in which they are described."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from afterword.model.errors import Invalid
from afterword.model.memory import LinkType, MemoryType
from afterword.operations import events, history, memories, recall, slots, snapshots
from afterword.operations.context import Context
from afterword.operations.operation import Operation
from afterword.server import tool_replies as replies

CURATION = "curation"
_PROJECT = "Omit for the current repository."


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    operation: Operation[Any]
    # The fields of the operation's request that an agent may set, each with a word on it.
    arguments: dict[str, str]
    show: Callable[[Any], str]
    writes: bool = False
    # Empty for the tools that every agent gets.
    toolset: str = ""

    def call(self, context: Context, arguments: dict[str, Any]) -> str:
        # Models send null for what they mean to leave out, and Gemini CLI adds an argument of its own.
        given = {name: value for name, value in arguments.items() if value is not None and name != "wait_for_previous"}
        if unknown := sorted(given.keys() - self.arguments.keys()):
            raise Invalid(f"Unknown argument: {', '.join(unknown)}.", fix=f"It takes {', '.join(self.arguments)}.")
        return self.show(self.operation.run(context, given))

    def input_schema(self) -> dict[str, Any]:
        """Plain types only: one schema that a model's API rejects fails every request of the session."""
        (_,), schemas = msgspec.json.schema_components([self.operation.request])
        request = schemas[self.operation.request.__name__]
        properties = {}
        for name, description in self.arguments.items():
            field = request["properties"][name]
            field = next(option for option in field.get("anyOf", [field]) if option.get("type") != "null")
            plain = {"type": field.get("type", "string"), **({"items": _items(field)} if "items" in field else {})}
            properties[name] = {**plain, "description": description} if description else plain
        return {"type": "object", "properties": properties, "required": request.get("required", [])}


def _items(field: dict[str, Any]) -> dict[str, Any]:
    if field["items"] != {"$ref": "#/$defs/Link"}:
        return dict(field["items"])
    link = {"type": {"type": "string", "enum": list(LinkType)}, "to": {"type": "string", "description": "Its id."}}
    return {"type": "object", "properties": link, "required": list(link)}


_TYPES = ", ".join(label for label in MemoryType if label is not MemoryType.SESSION)
TOOLS = {
    tool.name: tool
    for tool in (
        Tool(
            "search",
            "Search this project's memory: saved notes, and what earlier sessions were asked, ran and said.",
            recall.search,
            {
                "query": "A question, keywords, an identifier, a path or error text. It may name a date.",
                "type": "Only this memory type, or prompt, reply or tool.",
                "limit": "Default 10.",
                "project": _PROJECT,
            },
            replies.show_results,
        ),
        Tool(
            "remember",
            "Save a lasting fact, decision or preference that the code does not show. Sessions are recorded anyway.",
            memories.remember,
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
                "project": _PROJECT,
            },
            replies.show_saved,
            writes=True,
        ),
        Tool(
            "read",
            "Read a memory or an event in full.",
            events.read,
            {"id": "From a search result, a timeline or the brief.", "project": _PROJECT},
            replies.show_item,
        ),
        Tool(
            "forget",
            "Archive a memory that is wrong or outdated. It leaves search and briefs; its page is kept.",
            memories.forget,
            {"id": ""},
            lambda memory: f"Archived {memory.id}.",
            writes=True,
        ),
        Tool(
            "handoff",
            "Where work left off: the goal, the user's corrections, files changed, what failed, and the next step.",
            recall.handoff,
            {"session": "A session's id. Default: the latest work.", "project": _PROJECT},
            lambda handoff: handoff.context or "There is no recent work to hand off.",
        ),
        Tool(
            "timeline",
            "List recent sessions, one session's last events, or the events around one.",
            events.timeline,
            {"session": "A session's id.", "around": "An event's id.", "limit": "Default 30.", "project": _PROJECT},
            replies.show_timeline,
        ),
        Tool(
            "file_events",
            "What is known about a file, and what earlier sessions did to it.",
            history.file_history,
            {"path": "Absolute, or from the repository's root.", "limit": "Default 20.", "project": _PROJECT},
            replies.show_file,
        ),
        Tool(
            "slots",
            "List the slots: named texts that are in every brief.",
            slots.list_slots,
            {"project": _PROJECT},
            replies.show_slots,
            toolset=CURATION,
        ),
        Tool(
            "write_slot",
            "Replace a slot's text, or add a line to it. Only the user can make a slot.",
            slots.write_slot,
            {"name": "", "text": "", "append": "Add a line instead of replacing.", "project": _PROJECT},
            lambda slot: f"Saved: {len(slot.text)} of {slot.max_length} characters.",
            writes=True,
            toolset=CURATION,
        ),
        Tool(
            "history",
            "A memory's earlier versions, and the memories that it replaced or that replaced it.",
            history.history,
            {"id": ""},
            replies.show_history,
            toolset=CURATION,
        ),
        Tool(
            "why",
            "The events that a memory came from, or the session and prompt behind a git commit.",
            history.why_anything,
            {"id": "A memory's id, or a commit's hash."},
            replies.show_reasons,
            toolset=CURATION,
        ),
        Tool(
            "graph",
            "The memories within two links of one.",
            history.graph,
            {"id": ""},
            replies.show_graph,
            toolset=CURATION,
        ),
        Tool(
            "snapshots",
            "List the named snapshots of all memories.",
            snapshots.list_snapshots,
            {},
            replies.show_snapshots,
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
            replies.show_differences,
            toolset=CURATION,
        ),
    )
}


def offered(toolsets: str) -> dict[str, Tool]:
    return {name: tool for name, tool in TOOLS.items() if tool.toolset in toolsets}
