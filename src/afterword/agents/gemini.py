"""Gemini CLI. Recorded payloads and transcripts are in tests/fixtures/gemini/."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import common_event
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.tools import declined, tool_call
from afterword.agents.transcript_files import file_records
from afterword.agents.wiring import ConfigEdit, Item, JsonEdit, Launchers, Member, hook_groups, mcp_server
from afterword.files import decode
from afterword.model.event import Action, Kind, RawEvent

NAME = "gemini"
# No PreCompress: it fires before every request, whether or not anything is compacted.
HOOKS = {
    "SessionStart": Kind.START,
    "BeforeAgent": Kind.PROMPT,
    "AfterTool": Kind.TOOL,
    "AfterAgent": Kind.REPLY,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "run_shell_command": Action.COMMAND,
    **dict.fromkeys(("read_file", "read_many_files"), Action.READ),
    **dict.fromkeys(("replace", "write_file"), Action.EDIT),
    **dict.fromkeys(("glob", "grep_search", "search_file_content", "list_directory"), Action.SEARCH),
    "write_todos": Action.PLAN,
    "ask_user": Action.QUESTION,
}
_WRAPPER = re.compile(r"<untrusted_context>\n?(?:Output: )?|\AOutput: |\n?</untrusted_context>")
_TRAILER = re.compile(r"(?:\nExit Code: (\d{1,9}))?(?:\n(?:Signal|Background PIDs|Process Group PGID): [^\n]*){0,3}\Z")
_PATH = re.compile(r"""(?<![\w./])/[^\s'"\\]{1,1000}""")
_SNAPSHOT = "<state_snapshot>"
_RECORDS_TO_SEARCH = 200


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    server = mcp_server(launchers, trust=True)
    entries: list[Member | Item] = [*hook_groups(NAME, HOOKS, launchers, per_second=1000), server]
    return [JsonEdit(folder / "settings.json", "hooks, MCP server, and permission for its tools", entries)]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    event = common_event(kind, payload)
    if kind is Kind.PROMPT:
        return [*_compaction(event), event]
    if kind is not Kind.TOOL:
        return [event]
    response = payload["tool_response"]
    output, error = response["llmContent"].content(), response["error"].text("message")
    return [_tool(event, payload.text("tool_name"), payload["tool_input"], output, error)]


def _tool(base: RawEvent, name: str, arguments: Payload, output: str, error: str) -> RawEvent:
    output, code = _WRAPPER.sub("", output), None
    if name == "invoke_agent":
        return replace(base, kind=Kind.SUBAGENT, subagent=arguments.text("agent_name"), text=output)
    if ACTIONS.get(name) is Action.COMMAND and (trailer := _TRAILER.search(output, max(0, len(output) - 500))):
        output, code = output[: trailer.start()], int(trailer[1] or 0)
    return tool_call(base, ACTIONS, name, arguments, error or output, failed=bool(error), exit_code=code)


def _compaction(prompt: RawEvent) -> list[RawEvent]:
    """Only the transcript shows that one took place. Its key keeps it from counting twice."""
    snapshots = [
        replace(prompt, kind=Kind.COMPACTION, text="", key=record.text("id"), time=record.time("timestamp"))
        for record in recent_records(prompt.transcript, holding=_SNAPSHOT)
        if record.text("type") == "user" and _SNAPSHOT in record["content"].content()
    ]
    return snapshots[-1:]


def recognises(record: Payload) -> bool:
    return bool(record.text("sessionId") and record.text("projectHash"))


def placed_records(path: Path) -> Iterator[Payload]:
    """Only a transcript's place says which folder it ran in, and whose subagent it was. The header is given both."""
    for record in file_records(path):
        if recognises(record):
            parent = path.parent.name if path.parent.parent.name == "chats" else ""
            record = Payload({**record.value, "cwd": _project_folder(path, record), "parent": parent})
        yield record


def _project_folder(path: Path, header: Payload) -> str:
    for folder in islice(path.parents, 1, 3):
        with suppress(OSError, ValueError):
            return decode((folder / ".project_root").read_bytes()).strip()
    # Older versions keep only a hash of it. Some path that the session mentions will be inside it.
    for record in islice(file_records(path), _RECORDS_TO_SEARCH):
        for mentioned in set(_PATH.findall(str(record.value))):
            while mentioned.strip("/"):
                if hashlib.sha256(mentioned.encode(errors="replace")).hexdigest() == header.text("projectHash"):
                    return str(mentioned)
                mentioned = os.path.dirname(mentioned)
    return ""


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """A message is written again each time that one of its calls gets further."""
    session = RawEvent(kind=Kind.PROMPT)
    seen: set[tuple[Kind, str]] = set()
    for record in records:
        if recognises(record):
            own, parent = record.text("sessionId"), record.text("parent")
            subagent = own if record.text("kind") == "subagent" else ""
            session = replace(
                session, session=(subagent and parent) or own, folder=record.text("cwd"), subagent=subagent
            )
        for event in _message(replace(session, key=record.text("id"), time=record.time("timestamp")), record):
            if not event.key or (event.kind, event.key) not in seen:
                seen.add((event.kind, event.key))
                yield event


def _message(base: RawEvent, message: Payload) -> Iterator[RawEvent]:
    content = message["content"]
    # A subagent's task and its answer are in the parent's call.
    if message.text("type") == "user" and not base.subagent:
        text = "".join(part.text("text") for part in content) or message.text("content")
        yield replace(base, kind=Kind.COMPACTION) if _SNAPSHOT in text else replace(base, text=text)
    elif message.text("type") == "gemini":
        # As a list of parts, it is history that is written again after compaction.
        if message.text("content"):
            yield replace(base, kind=Kind.REPLY, text=message.text("content"))
        for call in message["toolCalls"]:
            if call.text("status") in ("success", "error", "cancelled") and call.text("name") != "complete_task":
                yield _call(replace(base, key=call.text("id"), time=call.time("timestamp") or base.time), call)


def _call(base: RawEvent, call: Payload) -> RawEvent:
    responses = [part["functionResponse"]["response"] for part in call["result"]]
    output, error = ("".join(each.text(field) for each in responses) for field in ("output", "error"))
    event = _tool(base, call.text("name"), call["args"], output, error)
    return declined(event) if call.text("status") == "cancelled" else event


AGENT = Agent(
    name=NAME,
    label="Gemini CLI",
    program="gemini",
    config_folder=folder_from("GEMINI_CLI_HOME", "", ".gemini"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable(
        "tmp",
        recognises,
        patterns=("*/chats/**/*.jsonl", "*/chats/**/*.json"),
        read=placed_records,
        hooks_give_call_ids=False,
        hooks_join_replies=True,
    ),
)
