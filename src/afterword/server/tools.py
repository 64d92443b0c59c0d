"""The MCP tools: which operations agents get, and the words in which they are described and answered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from afterword.consolidate.pages import byline
from afterword.model.errors import Invalid
from afterword.model.event import Event, Outcome
from afterword.model.memory import LinkType, Memory, MemoryType
from afterword.model.text import clip, keep_ends
from afterword.operations import events, memories, recall
from afterword.operations.context import Context
from afterword.operations.operation import Operation
from afterword.recall.fence import fenced
from afterword.recall.packing import provenance

MAX_READ = 40_000
_PROJECT = "Omit for the current repository."


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    operation: Operation
    # The fields of the operation's request that an agent may set, each with a word on it.
    arguments: dict[str, str]
    show: Callable[[Any], str]
    writes: bool = False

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
        return {"type": "object", "properties": properties, "required": request["required"]}


def _items(field: dict[str, Any]) -> dict[str, Any]:
    if field["items"] != {"$ref": "#/$defs/Link"}:
        return dict(field["items"])
    link = {"type": {"type": "string", "enum": list(LinkType)}, "to": {"type": "string", "description": "Its id."}}
    return {"type": "object", "properties": link, "required": list(link)}


def show_results(found: recall.Results) -> str:
    lines = []
    for result in found.results:
        session = f", session {result.session}" if result.session else ""
        title = "" if result.title.removeprefix("$ ")[:20] in " ".join(result.text.split()) else f"{result.title}: "
        text = f"{title}{result.text} {' '.join(result.warnings)}".strip().replace("\n", "\n  ")
        lines.append(
            f"- {text}\n  ({result.type}, origin {result.origin}, {result.time:%Y-%m-%d}{session}, id {result.id})"
        )
    return fenced("\n".join(lines)) if lines else "Nothing matches. Try other words, or fewer."


def show_item(item: Memory | Event) -> str:
    if isinstance(item, Memory):
        return fenced(f"{item.title} ({item.status} {provenance(item)})\n\n{keep_ends(item.text, MAX_READ)}")
    return fenced("\n".join(filter(None, [f"{_event_line(item)}, session {item.session}", item.command, item.text])))


def show_timeline(timeline: events.Timeline) -> str:
    sessions = [
        f"- {line.session.last_active:%Y-%m-%d %H:%M} {byline(line.session)}: {clip(line.title, 120)} "
        f"(session {line.session.id})"
        for line in timeline.sessions
    ]
    happened = [f"- {_event_line(event)}: {clip(f'{event.title} {event.text}', 240)}" for event in timeline.events]
    return fenced("\n".join(sessions + happened)) if sessions or happened else "Nothing is recorded."


def _event_line(event: Event) -> str:
    outcome = "" if event.outcome is Outcome.OK else f" ({event.outcome})"
    return f"{event.time:%Y-%m-%d %H:%M} {event.agent} {event.kind}{outcome}, id {event.id}"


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
            show_results,
        ),
        Tool(
            "remember",
            "Save a lasting fact, decision or preference that the code does not show. Sessions are recorded anyway.",
            memories.remember,
            {
                "text": "One self-contained statement, with its reason.",
                "type": f"One of: {_TYPES}.",
                "files": "Files that it is about.",
                "links": "Memories that it bears on. Superseding one retires it.",
                "project": _PROJECT,
            },
            lambda memory: f"Saved, id {memory.id}.",
            writes=True,
        ),
        Tool(
            "read",
            "Read a memory or an event in full.",
            events.read,
            {"id": "From a search result, a timeline or the brief.", "project": _PROJECT},
            show_item,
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
            show_timeline,
        ),
        Tool(
            "file_events",
            "What agents did to a file in earlier sessions.",
            events.file_events,
            {"path": "Absolute, or from the repository's root.", "limit": "Default 20.", "project": _PROJECT},
            show_timeline,
        ),
    )
}
