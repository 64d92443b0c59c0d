"""The MCP tools: which operations agents get, and the words in which they are described."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from afterword.api.context import Context
from afterword.api.dependencies import Provider
from afterword.api.operation import Operation
from afterword.model.board import CheckpointKind, holder_line
from afterword.model.errors import Invalid
from afterword.model.memory import LinkType, MemoryType
from afterword.operations import (
    board,
    checkpoints,
    events,
    history,
    leases,
    memories,
    recall,
    revising,
    routines,
    signals,
    slots,
    snapshots,
    tasks,
)
from afterword.server import board_replies
from afterword.server import tool_replies as replies

CURATION, COORDINATION = "curation", "coordination"
_PROJECT = "Omit for the current repository."
_TTL = f"How long the lease holds. Default {leases.DEFAULT_SECONDS}."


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
    # What its `action` argument chooses from. `operation` is the default.
    actions: dict[str, Operation[Any]] = dataclasses.field(default_factory=dict)

    def call(self, provider: Provider, context: Context, arguments: dict[str, Any]) -> str:
        # Models send null for what they mean to leave out, and Gemini CLI adds an argument of its own.
        given = {name: value for name, value in arguments.items() if value is not None and name != "wait_for_previous"}
        operation = self._chosen(given.pop("action", "")) if self.actions else self.operation
        if unknown := sorted(given.keys() - self.arguments.keys()):
            raise Invalid(f"Unknown argument: {', '.join(unknown)}.", fix=f"It takes {', '.join(self.arguments)}.")
        if missing := [name for name in self.arguments if name in _required(operation.request) and name not in given]:
            fix = self._choice if self.actions else f"It takes {', '.join(self.arguments)}."
            raise Invalid(f"Missing argument: {', '.join(missing)}.", fix=fix)
        try:
            reply = operation.run(provider, context, given)
        except Invalid as error:
            if given.keys() <= set(operation.request.__struct_fields__):
                raise
            raise Invalid(str(error), fix=f"That is for another action. {self._choice}") from error
        if self.toolset != COORDINATION:
            return self.show(reply)
        holder = context.holder or board_replies.holder_given(reply)
        return f"{holder_line(holder)}\n{self.show(reply)}" if holder else self.show(reply)

    @property
    def _choice(self) -> str:
        return f"The actions are: {', '.join(self.actions)}."

    def _chosen(self, action: object) -> Operation[Any]:
        if action and not (isinstance(action, str) and action in self.actions):
            raise Invalid("There is no such action.", fix=self._choice)
        return self.actions[str(action)] if action else self.operation

    def input_schema(self) -> dict[str, Any]:
        """Plain types only: one schema that a model's API rejects fails every request of the session."""
        kinds = [each.request for each in self.actions.values() or [self.operation]]
        _, schemas = msgspec.json.schema_components(kinds)
        requests = [schemas[kind.__name__] for kind in kinds]
        properties: dict[str, Any] = {}
        if self.actions:
            default = next(name for name, each in self.actions.items() if each is self.operation)
            properties["action"] = {"type": "string", "enum": list(self.actions), "description": f"Default {default}."}
        for name, description in self.arguments.items():
            field = next(filter(None, (each["properties"].get(name) for each in requests)))
            field = next(option for option in field.get("anyOf", [field]) if option.get("type") != "null")
            plain = {"type": field.get("type", "string"), **({"items": _items(field)} if "items" in field else {})}
            properties[name] = {**plain, "description": description} if description else plain
        required = [name for name in self.arguments if all(name in each.get("required", []) for each in requests)]
        return {"type": "object", "properties": properties, "required": required}


@cache
def _required(request: type[msgspec.Struct]) -> set[str]:
    return {field.name for field in msgspec.structs.fields(request) if field.required}


def _items(field: dict[str, Any]) -> dict[str, Any]:
    if field["items"] != {"$ref": "#/$defs/Link"}:
        return {"type": field["items"].get("type", "string")}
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
            "file_history",
            "What is known about a file, and what earlier sessions did to it.",
            history.file_history,
            {"path": "Absolute, or from the repository's root.", "limit": "Default 20.", "project": _PROJECT},
            replies.show_file,
        ),
        Tool(
            "edit",
            "Correct a memory's text or title. One that is the user's own changes only if they asked.",
            revising.edit,
            {"id": "", "text": "The whole new text.", "title": ""},
            lambda memory: f"Saved {memory.id} as version {memory.version}.",
            writes=True,
            toolset=CURATION,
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
        Tool(
            "board",
            "What agents on this project are doing: tasks and what blocks them, leases, checkpoints and routines.",
            board.read_board,
            {"id": "With read: a task's, to see it in full.", "project": _PROJECT},
            board_replies.show,
            toolset=COORDINATION,
            actions={"list": board.read_board, "read": tasks.read_task},
        ),
        Tool(
            "next_task",
            "Take the most pressing task that is ready for you, with its lease; or only peek at it.",
            tasks.take_task,
            {"ttl_seconds": _TTL, "project": _PROJECT},
            board_replies.show,
            writes=True,
            toolset=COORDINATION,
            actions={"take": tasks.take_task, "peek": tasks.next_task},
        ),
        Tool(
            "task",
            "Add a task to the shared board, change or close one, or add the tasks of a routine.",
            tasks.add_task,
            {
                "id": "The task's.",
                "title": "",
                "text": "Details.",
                "priority": "1 to 10, highest first. Default 5.",
                "role": "Only agents in this role get it.",
                "needs": "Ids of tasks that must be done first.",
                "gates": "Ids of checkpoints that must pass first.",
                "result": "With finish or cancel: what came of it.",
                "name": "The routine's.",
                "project": _PROJECT,
            },
            board_replies.show,
            writes=True,
            toolset=COORDINATION,
            actions={
                "add": tasks.add_task,
                "edit": tasks.edit_task,
                "finish": tasks.finish_task,
                "cancel": tasks.cancel_task,
                "reopen": tasks.reopen_task,
                "run_routine": routines.run_routine,
            },
        ),
        Tool(
            "lease",
            "Claim a task, file, folder or name for a while. Other agents are refused it, and told if they edit it.",
            leases.take_lease,
            {
                "resource": "A task's id, a path from the repository's root, or a name such as deploy:staging.",
                "ttl_seconds": _TTL,
                "note": "What you are doing with it.",
                "project": _PROJECT,
            },
            board_replies.show,
            writes=True,
            toolset=COORDINATION,
            actions={"take": leases.take_lease, "renew": leases.renew_lease, "release": leases.release_lease},
        ),
        Tool(
            "checkpoint",
            "Make tasks wait for something outside the board, or say how it went. Only the user can approve.",
            checkpoints.add_checkpoint,
            {
                "title": "",
                "kind": f"One of: {', '.join(CheckpointKind)}.",
                "tasks": "Ids of the tasks that wait for it.",
                "wait_seconds": "For a timer.",
                "id": "With resolve: the checkpoint's.",
                "passed": "With resolve.",
                "note": "With resolve.",
                "project": _PROJECT,
            },
            board_replies.show,
            writes=True,
            toolset=COORDINATION,
            actions={"add": checkpoints.add_checkpoint, "resolve": checkpoints.resolve_checkpoint},
        ),
        Tool(
            "signal",
            "Send other agents or users a short message, or read yours. New ones also arrive by themselves.",
            signals.send_signal,
            {
                "text": "",
                "to": "everyone (the default), user:NAME, role:NAME or holder:ID.",
                "reply_to": "A signal's id. The reply goes to its sender.",
                "ttl_seconds": "Default 86400.",
                "thread": "With read: a signal's id, for its whole thread.",
                "project": _PROJECT,
            },
            board_replies.show,
            writes=True,
            toolset=COORDINATION,
            actions={"send": signals.send_signal, "read": signals.read_signals},
        ),
    )
}


def offered(toolsets: str) -> dict[str, Tool]:
    return {name: tool for name, tool in TOOLS.items() if tool.toolset in toolsets}
