"""Reads a chat from Cursor's database, given as one JSON document of its rows: `head`, and `bubbles` in order."""

from collections.abc import Iterator
from datetime import timedelta

from msgspec.structs import replace

from afterword.agents.payload import Payload
from afterword.agents.tool_calls import as_declined, tool_call_event
from afterword.model.event import Action, Kind, RawEvent

_ACTIONS = {
    **dict.fromkeys(("run_terminal_cmd", "run_terminal_command_v2"), Action.COMMAND),
    **dict.fromkeys(("read_file", "read_file_v2"), Action.READ),
    **dict.fromkeys(("edit_file", "edit_file_v2", "search_replace", "write", "delete_file"), Action.EDIT),
    **dict.fromkeys(
        ("glob_file_search", "ripgrep_raw_search", "grep", "grep_search", "codebase_search"), Action.SEARCH
    ),
}
_FROM_THE_USER = 1


def is_chat(document: Payload) -> bool:
    """Return whether the document is such a chat."""
    return bool(document["head"].text("composerId") and document["bubbles"])


def chat_events(document: Payload) -> Iterator[RawEvent]:
    """Yield the chat's prompts, replies and tool calls."""
    head = document["head"]
    time = head.ms_time("createdAt")
    for bubble in document["bubbles"]:
        # Older versions give only the chat a time.
        time = bubble.time("createdAt") or (time + timedelta(milliseconds=1) if time else None)
        base = RawEvent(
            kind=Kind.PROMPT if bubble.number("type") == _FROM_THE_USER else Kind.REPLY,
            session=head.text("composerId"),
            folder=head["workspaceIdentifier"]["uri"].text("fsPath"),
            key=bubble.text("bubbleId"),
            time=time,
        )
        yield replace(base, text=bubble.text("text"))
        if call := bubble["toolFormerData"]:
            yield _tool_event(base, call)


def _tool_event(base: RawEvent, call: Payload) -> RawEvent:
    arguments, result = call["params"].decoded() or call["rawArgs"].decoded(), call["result"].decoded()
    failed = "error" in (call.text("status"), call["additionalData"].text("status"))
    output, code = result.text("output", "contents"), result.number("exitCodeV2") or result.number("exitCode")
    event = tool_call_event(base, _ACTIONS, call.text("name"), arguments, output, failed=failed, exit_code=code)
    if path := arguments.text("targetFile", "relativeWorkspacePath", "target_file"):
        event = replace(event, files=(path,))
    return as_declined(event) if result["rejected"] else event
