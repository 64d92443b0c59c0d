"""Reads a chat from Cursor's database, saved as one JSON document of its rows: `head`, and `bubbles` in order."""

from collections.abc import Iterator

from msgspec.structs import replace

from afterword.agents.payload import Payload
from afterword.agents.tool_calls import as_declined, tool_call_event
from afterword.model.event import Action, Kind, RawEvent

_ACTIONS = {
    "run_terminal_command_v2": Action.COMMAND,
    "read_file_v2": Action.READ,
    "edit_file_v2": Action.EDIT,
    **dict.fromkeys(("glob_file_search", "ripgrep_raw_search"), Action.SEARCH),
}
_FROM_THE_USER = 1


def is_chat(document: Payload) -> bool:
    """Return whether the document is such a chat."""
    return bool(document["head"].text("composerId") and document["bubbles"])


def chat_events(document: Payload) -> Iterator[RawEvent]:
    """Yield the chat's prompts, replies and tool calls."""
    head = document["head"]
    for bubble in document["bubbles"]:
        base = RawEvent(
            kind=Kind.PROMPT if bubble.number("type") == _FROM_THE_USER else Kind.REPLY,
            session=head.text("composerId"),
            folder=head["workspaceIdentifier"]["uri"].text("fsPath"),
            key=bubble.text("bubbleId"),
            time=bubble.time("createdAt"),
        )
        yield replace(base, text=bubble.text("text"))
        if call := bubble["toolFormerData"]:
            yield _tool_event(base, call)


def _tool_event(base: RawEvent, call: Payload) -> RawEvent:
    arguments, result = call["params"].decoded(), call["result"].decoded()
    failed = "error" in (call.text("status"), call["additionalData"].text("status"))
    event = tool_call_event(
        base, _ACTIONS, call.text("name"), arguments, result.text("output", "contents"), failed=failed
    )
    if path := arguments.text("targetFile", "relativeWorkspacePath"):
        event = replace(event, files=(path,))
    return as_declined(event) if result["rejected"] else event
