"""Reads agentmemory 0.9: what its export route and `memory_export` give, and its store for use without a server."""

import json
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import claude_code_tools
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.importers.note_status import status_in_fields
from afterword.importers.peers.peer import (
    ImportedEvent,
    ImportedMemory,
    Peer,
    Place,
    Record,
    Skipped,
    anchors,
    bullets,
    first_time,
    memory_type,
    paragraphs,
    record_id,
    strings,
)
from afterword.importers.peers.storage import read_export
from afterword.importers.upsert import Draft
from afterword.model.event import Kind, Outcome, RawEvent
from afterword.model.memory import MemoryType
from afterword.text.strings import digest

NAME = "agentmemory"
_STORE = "mem:memories"
_NOTES = ("memories", "lessons", "summaries", "semanticMemories", "proceduralMemories", "insights", "crystals")
_READ = {*_NOTES, "actions", "routines", "sessions", "observations", "pagination", _STORE}
_DERIVED = ("profiles", "graphNodes", "graphEdges", "accessLogs")


def recognises(path: Path) -> bool:
    """Return whether the file is an export or the store of agentmemory."""
    data = read_export(path).data
    is_export = data.text("version") and any(isinstance(data[key].value, list) for key in ("memories", "sessions"))
    has_its_keys = data["exportedAt"] or any(each["createdAt"] for each in data["memories"])
    return bool(is_export and has_its_keys) or isinstance(data[_STORE].value, dict)


def read(path: Path) -> Iterator[Record]:
    """Yield the file's observations as events, its notes as memories, and the rest as skipped."""
    data, damage = read_export(path)
    yield from damage
    sessions = {each.text("id"): each for each in data["sessions"]}
    folders: dict[str, set[str]] = {}
    for each in sessions.values():
        folders.setdefault(each.text("project"), set()).add(each.text("cwd"))

    def place(record: Payload) -> Place:
        own = [record.text("sessionId"), *strings(record["sessionIds"]), *strings(record["sourceSessionIds"])]
        if session := next(filter(None, map(sessions.get, filter(None, own))), None):
            return Place(session.text("project"), (session.text("cwd"),))
        name = record.text("project")
        return Place(name, tuple(sorted(folders.get(name, ()))) if name else ())

    for session, observations in _members(data["observations"]):
        for each in observations:
            event = _event(each, session, sessions.get(session, Payload(None)).text("cwd"))
            if event:
                yield ImportedEvent(place(Payload({"sessionId": session})), NAME, event)
            else:
                yield _skipped_as_unknown("observations")
    memories = [*data["memories"], *(each for _, each in _members(data[_STORE]))]
    texts = {record_id(each): each.text("content") for each in memories}
    for kind in (*_NOTES, "actions", "routines"):
        # Of two in the same words, the first is kept.
        for each in sorted(memories, key=_is_outdated) if kind == "memories" else data[kind]:
            if each["deleted"] or each.text("status") in ("done", "cancelled"):
                yield Skipped(kind, "Deleted or finished there.")
            elif (draft := _draft(kind, each)).text:
                older = (id for id in strings(each["supersedes"]) if texts.get(id, draft.text) != draft.text)
                yield ImportedMemory(place(each), replace(draft, replaces=tuple(older)), session=each.text("sessionId"))
            else:
                yield _skipped_as_unknown(kind)
    for kind, rest in _members(data):
        why = "Derived from the rest." if kind in _DERIVED else "Afterword has nothing like it."
        yield from (Skipped(kind, why) for _ in rest if kind not in _READ)


def _members(record: Payload) -> list[tuple[str, Payload]]:
    return [(key, record[key]) for key in record.value] if isinstance(record.value, dict) else []


def _skipped_as_unknown(kind: str) -> Skipped:
    return Skipped(kind, "Empty, or of an unknown shape.")


def _is_outdated(memory: Payload) -> bool:
    """Return whether agentmemory has retired the memory.

    It goes by the overlap of words, and so also retires notes on other subjects.
    """
    return memory["isLatest"].value is False


def _content(kind: str, record: Payload) -> tuple[str, str, MemoryType]:
    """Return a record's title, text and type, which each kind of record keeps in other fields."""
    title = record.text("title", "name")
    text = record.text("content", "fact", "narrative", "description")
    label = memory_type(record.text("type"), MemoryType.FACT)
    match kind:
        case "memories":
            title = "" if text.startswith(title) else title
        case "lessons":
            label, text = MemoryType.LESSON, paragraphs(text, record.text("context"))
        case "summaries" | "crystals":
            points = (point for key in ("keyDecisions", "keyOutcomes", "lessons") for point in strings(record[key]))
            label, text = MemoryType.SESSION, paragraphs(text, bullets(tuple(points)))
        case "proceduralMemories" | "routines":
            steps = [": ".join(filter(None, map(step.text, ("title", "description")))) for step in record["steps"]]
            listed = "\n".join(f"{at}. {step}" for at, step in enumerate(strings(record["steps"]) or steps, 1))
            label = MemoryType.WORKFLOW
            text = paragraphs(text, record.text("triggerCondition"), listed, record.text("expectedOutcome"))
        case "insights":
            label = MemoryType.BELIEF
        case "actions":
            label, text = MemoryType.TASK, text or title
    return title, text, label


def _draft(kind: str, record: Payload) -> Draft:
    title, text, label = _content(kind, record)
    confidence = record["confidence"].value
    is_saved = kind in ("memories", "actions", "routines") or record.text("source") == "manual"
    return Draft(
        id=record_id(record) or f"{kind}/{record.text('sessionId') or digest(text)}",
        title=title,
        text=text,
        type=label,
        time=first_time(record, "updatedAt", "createdAt"),
        expires=first_time(record, "forgetAfter"),
        is_derived=not is_saved or bool(record["sourceObservationIds"]) or record["origin"].text("channel") == "tool",
        is_outdated=_is_outdated(record),
        # An action's status is how far the work has come.
        status="" if kind == "actions" else status_in_fields(record),
        confidence=min(confidence, 0.8) if type(confidence) is float and 0 <= confidence <= 1 else 0.8,
        anchors=anchors(record["files"] or record["filesModified"] or record["filesAffected"]),
    )


def _event(observation: Payload, session: str, folder: str) -> RawEvent | None:
    """Return an observation as a prompt or a tool call, or None if it is empty."""
    title, narrative = observation.text("title"), observation.text("narrative")
    if not (title or narrative):
        return None
    key = record_id(observation) or digest(title, narrative)
    time = first_time(observation, "timestamp")
    event = RawEvent(kind=Kind.PROMPT, session=session, folder=folder, key=key, time=time, text=narrative)
    if title == "prompt_submit":
        return event
    # Without an LLM, it keeps `arguments | output`, cut to a length.
    try:
        arguments, end = json.JSONDecoder().raw_decode(narrative) if narrative.startswith("{") else (None, 0)
    except (ValueError, RecursionError):
        arguments, end = None, 0
    if arguments:
        event = tool_call_event(
            event, claude_code_tools.ACTIONS, title, Payload(arguments), narrative[end:].removeprefix(" | ")
        )
    else:
        text = paragraphs(narrative, bullets(strings(observation["facts"])))
        files = strings(observation["files"])
        subject = narrative if narrative.startswith("{") else observation.text("subtitle")
        event = replace(event, kind=Kind.TOOL, tool=title, subject=subject, text=text, files=files)
    return replace(event, outcome=Outcome.FAILED) if observation.text("type") == "error" else event


PEER = Peer(
    name=NAME,
    label="an agentmemory export",
    recognises=recognises,
    read=read,
    places=lambda: [Path.home() / ".agentmemory/standalone.json"],
)
