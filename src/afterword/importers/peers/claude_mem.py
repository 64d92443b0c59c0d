"""Reads claude-mem 13: its database, or what its export script writes. A table or a column may be missing."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import AGENTS, claude_code, claude_code_tools
from afterword.agents.agent import folder_from
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.importers.documents import read_text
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
from afterword.importers.peers.storage import is_database, open_database, read_export
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid
from afterword.model.event import Kind, RawEvent
from afterword.model.memory import MemoryType

NAME = "claude-mem"
_DATA_DIR = "CLAUDE_MEM_DATA_DIR"
_IN_EXPORT = {"sdk_sessions": "sessions", "session_summaries": "summaries", "user_prompts": "prompts"}
_SUMMARY_COLUMNS = ("investigated", "learned", "completed", "next_steps", "notes")
# Each with its name in older schemas.
_AGENT_SESSION_COLUMNS = ("content_session_id", "claude_session_id")
_OWN_SESSION_COLUMNS = ("memory_session_id", "sdk_session_id")


def recognises(path: Path) -> bool:
    """Return whether the file is a database or an export of claude-mem."""
    if is_database(path):
        with open_database(path) as opened:
            return bool(opened.columns("sdk_sessions") and opened.columns("observations"))
    data = read_export(path).data
    return bool(data["exportedAt"]) and not data["version"] and isinstance(data["observations"].value, list)


def read(path: Path) -> Iterator[Record]:
    """Yield the prompts and tool calls as events, and the observations and summaries as memories."""
    if is_database(path):
        with open_database(path) as opened:
            yield from _records(opened.rows)
    else:
        data, damage = read_export(path)
        yield from damage
        yield from _records(lambda table: data[_IN_EXPORT.get(table, table)])


def _records(rows: Callable[[str], Iterable[Payload]]) -> Iterator[Record]:
    """Yield the records of all tables. `rows` returns a table's rows by its name."""
    sessions = {each.text(*_AGENT_SESSION_COLUMNS): each for each in rows("sdk_sessions")}
    by_own_id = {
        each.text(*_OWN_SESSION_COLUMNS): id for id, each in sessions.items() if each.text(*_OWN_SESSION_COLUMNS)
    }
    # Only tool calls name a folder.
    started_in: dict[str, str] = {}
    folders: dict[str, set[str]] = {}
    for call in rows("tool_uses"):
        if folder := call.text("cwd"):
            folders.setdefault(call.text("project"), set()).add(
                started_in.setdefault(call.text(*_AGENT_SESSION_COLUMNS), folder)
            )

    def place(row: Payload, session: str) -> Place:
        merged = row.text("merged_into_project")
        name = merged or row.text("project") or sessions.get(session, row).text("project")
        is_known = session in started_in and not merged
        return Place(name, (started_in[session],) if is_known else tuple(sorted(folders.get(name, ()))))

    for row in heapq.merge(rows("user_prompts"), rows("tool_uses"), key=lambda row: row.text("created_at")):
        session = row.text(*_AGENT_SESSION_COLUMNS)
        agent = _agent_name(sessions.get(session, row).text("platform_source"))
        yield ImportedEvent(place(row, session), agent, _event(row, session))
    for table, make_draft in (("observations", _observation_draft), ("session_summaries", _summary_draft)):
        for row in rows(table):
            # Two machines' databases number their rows alike.
            draft = make_draft(row, f"{table}/{record_id(row)}@{row.text('created_at')}")
            if draft.text or draft.title:
                session = by_own_id.get(row.text(*_OWN_SESSION_COLUMNS), "")
                yield ImportedMemory(place(row, session), draft, strings(row["files_read"]), session=session)
            else:
                yield Skipped(table, "Empty, or of an unknown shape.")


def _agent_name(platform: str) -> str:
    if platform in ("", "claude"):
        return claude_code.NAME
    return platform if platform in AGENTS else NAME


def _event(row: Payload, session: str) -> RawEvent:
    event = RawEvent(
        kind=Kind.PROMPT,
        session=session,
        folder=row.text("cwd"),
        key=row.text("tool_use_id") or f"{record_id(row)}@{row.text('created_at')}",
        time=first_time(row, "created_at"),
        subagent=row.text("agent_id"),
        text=row.text("prompt_text"),
    )
    if not (tool := row.text("tool_name")):
        return event
    response = row["tool_response"].decoded()
    output = row.text("tool_response") if response.value is None else response.content()
    arguments = row["tool_input"].decoded()
    if arguments.value is None:
        # Arguments that were cut short may still name a file that must stay out.
        return replace(event, kind=Kind.TOOL, tool=tool, subject=row.text("tool_input"), text=output)
    return tool_call_event(event, claude_code_tools.ACTIONS, tool, arguments, output)


def _observation_draft(row: Payload, id: str) -> Draft:
    is_saved = row.text("subtitle") == "Manual memory"
    narrative = row.text("narrative", "text")
    facts = tuple(fact for fact in strings(row["facts"]) if fact not in narrative)
    return Draft(
        id=id,
        title=row.text("title"),
        text=paragraphs(narrative or ("" if is_saved else row.text("subtitle")), bullets(facts)),
        type=memory_type(row.text("type")),
        time=first_time(row, "created_at"),
        is_derived=not is_saved,
        # Its LLM writes several for each prompt.
        importance=0.5 if is_saved else 0.3,
        anchors=anchors(row["files_modified"]),
    )


def _summary_draft(row: Payload, id: str) -> Draft:
    parts = (f"{key.replace('_', ' ').capitalize()}: {row.text(key)}" for key in _SUMMARY_COLUMNS if row.text(key))
    return Draft(
        id=id,
        title=row.text("request"),
        text=paragraphs(row.text("request"), *parts),
        type=MemoryType.SESSION,
        time=first_time(row, "created_at"),
        is_derived=True,
        anchors=anchors(row["files_edited"]),
    )


def _database() -> Path:
    """Return where claude-mem keeps its database: by its variable, else by its settings, which may be under `env`."""
    folder = ".claude-mem"
    with suppress(Invalid):
        settings = Payload.parse(read_text(Path.home() / folder / "settings.json"))
        folder = os.path.expanduser((settings["env"] or settings).text(_DATA_DIR)) or folder
    return folder_from(_DATA_DIR, folder, "claude-mem.db")()


PEER = Peer(
    name=NAME,
    label="claude-mem's data",
    recognises=recognises,
    read=read,
    places=lambda: [_database()],
)
