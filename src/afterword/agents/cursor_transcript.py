"""Reads Cursor's transcripts: projects/SLUG/agent-transcripts/ID/ID.jsonl, with subagents/ID.jsonl beside it.

A line has a role and a message, and no id, folder or tool result. Only a prompt has a time, to the minute.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import cursor_chat
from afterword.agents.compressed_files import uncompressed_name
from afterword.agents.cursor_database import DATABASE_KEY, database_records
from afterword.agents.cursor_text import text_records
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.agents.transcript_files import file_records, read_document
from afterword.model.event import Action, Kind, Outcome, RawEvent

ACTIONS = {
    "Shell": Action.COMMAND,
    **dict.fromkeys(("Read", "ReadFile"), Action.READ),
    **dict.fromkeys(("Write", "StrReplace", "Edit", "ApplyPatch", "Delete"), Action.EDIT),
    **dict.fromkeys(("Grep", "Glob", "SemanticSearch"), Action.SEARCH),
    "TodoWrite": Action.PLAN,
    "AskQuestion": Action.QUESTION,
}
_TIME = re.compile(r"<timestamp>\w+, ([^<(]{10,40}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>")
# The key of a first record of our own: only the file's place says which session it is.
_FILE_KEY = "afterword_file"
_PUNCTUATION = re.compile(r"[^A-Za-z0-9]+")


def read_records(path: Path) -> Iterator[Payload]:
    """Yield a database's chats, or else a record that holds the file's path and then the file's own records."""
    if path.suffix == ".vscdb":
        yield from database_records(path)
        return
    is_text = path.suffix == ".txt" and path.parent.name == "agent-transcripts"
    # Cursor has written such a chat again as JSONL, which is then the only one to count.
    newer = (path.with_suffix(".jsonl"), path.parent / path.stem / f"{path.stem}.jsonl") if is_text else ()
    path = next(filter(os.path.isfile, newer), path)
    yield Payload({_FILE_KEY: path})
    yield from text_records(read_document(path)) if is_text and path.suffix == ".txt" else file_records(path)


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    if record[DATABASE_KEY] or cursor_chat.is_chat(record):
        return True
    return record.text("role") in ("user", "assistant") and bool(record["message"]["content"]) and not record["type"]


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records, or in a saved chat."""
    session = RawEvent(kind=Kind.PROMPT)
    prompt_time = None
    for line, record in enumerate(records):
        if isinstance(file := record[_FILE_KEY].value, Path):
            session = _session_base(file)
        elif cursor_chat.is_chat(record):
            yield from cursor_chat.chat_events(record)
        content = record["message"]["content"]
        if record.text("role") == "user":
            prompt_time = _prompt_time(content.content()) or prompt_time
        # Within a minute, only the order of the lines is known.
        time = prompt_time + timedelta(milliseconds=line) if prompt_time else None
        base = replace(session, key=f"{session.subagent}/{line}", time=time)
        if record.text("role") == "user":
            yield replace(base, text=_user_query(_without_tool_results(content).content()))
        elif record.text("role") == "assistant":
            yield replace(base, kind=Kind.REPLY, text=content.content().replace("[REDACTED]", ""))
            for position, block in enumerate(content):
                if block.text("type") == "tool_use":
                    yield _tool_event(replace(base, key=f"{base.key}/{position}"), block.text("name"), block["input"])


def _tool_event(base: RawEvent, name: str, arguments: Payload) -> RawEvent:
    if name in ("CallMcpTool", "CallDynamicTool"):
        server = arguments.text("server", "namespace").removeprefix("user-")
        name = arguments.text("toolName") if server == "cursor" else f"mcp__{server}__{arguments.text('toolName')}"
        arguments = arguments["arguments"]
    # By the name that hooks give it, so that a call which they delivered is known again.
    event = tool_call_event(base, ACTIONS, "Write" if name == "StrReplace" else name, arguments, "")
    return replace(event, outcome=Outcome.UNKNOWN) if event.action is Action.COMMAND else with_plan(event, arguments)


def with_plan(call: RawEvent, arguments: Payload) -> RawEvent:
    """Return the call with the plan that it proposes, if it does. Nothing records whether the user approves."""
    if call.tool != "CreatePlan":
        return call
    return replace(call, plan_text=arguments.text("plan"), outcome=Outcome.UNKNOWN)


def _without_tool_results(content: Payload) -> Payload:
    if not isinstance(content.value, list):
        return content
    return Payload([block.value for block in content if block.text("type") != "tool_result"])


def _user_query(text: str) -> str:
    """Return what the user typed, without the context that Cursor puts around it."""
    _, tag, rest = text.partition("<user_query>")
    return (rest.rpartition("</user_query>")[0] or rest) if tag else text


def _prompt_time(text: str) -> datetime | None:
    """Return the time in a prompt's timestamp tag, in UTC."""
    with suppress(ValueError, OverflowError):
        if found := _TIME.search(text):
            offset = timedelta(hours=int(found[3] or 0), minutes=int(found[4] or 0))
            local = datetime.strptime(found[1], "%b %d, %Y, %I:%M %p").replace(tzinfo=UTC)
            return local + offset if found[2] == "-" else local - offset
    return None


def _session_base(file: Path) -> RawEvent:
    """Return an event with the session, folder and subagent that the file's path shows."""
    slug = next((folder.parent.name for folder in file.parents if folder.name == "agent-transcripts"), "")
    project_folder = (_find_folder("/", slug) or _deleted_worktree(slug) or f"/{slug}") if slug else ""
    id = Path(uncompressed_name(file)).stem
    session = RawEvent(kind=Kind.PROMPT, session=id, folder=project_folder)
    is_subagent = file.parent.name == "subagents"
    return replace(session, session=file.parent.parent.name, subagent=id) if is_subagent else session


def _deleted_worktree(slug: str) -> str:
    """Return the folder of one of Cursor's own worktrees that has this slug, or an empty string."""
    worktrees = Path.home() / ".cursor/worktrees"
    prefix = _PUNCTUATION.sub("-", str(worktrees)).lstrip("-") + "-"
    repository, _, name = slug.removeprefix(prefix).rpartition("-")
    return str(worktrees / repository / name) if slug.startswith(prefix) and repository else ""


def _find_folder(parent: str, slug: str) -> str:
    """Return the folder below `parent` that has this slug, or an empty string.

    A slug is a path with dashes for all its punctuation, so only the disk can say which path.
    """
    with suppress(OSError):
        for name in sorted(os.listdir(parent)):
            part, path = _PUNCTUATION.sub("-", name).strip("-"), Path(parent, name)
            if part == slug and path.is_dir():
                return str(path)
            if part and slug.startswith(f"{part}-"):
                found = _find_folder(str(path), slug[len(part) + 1 :])
                if found:
                    return found
    return ""
