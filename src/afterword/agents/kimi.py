"""The adapter for Kimi Code. Recorded payloads are in tests/fixtures/kimi/."""

import glob
import json
import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import as_still_running
from afterword.agents.common_hooks import common_event, new_stamp
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, Part, mcp_server_entry, timeout_seconds
from afterword.agents.config.toml_lists import TomlListEdit
from afterword.agents.payload import Payload, recent_records
from afterword.agents.request_errors import error_event
from afterword.agents.tool_calls import tool_call_event, with_exit_code, with_implied_exit_code
from afterword.model.event import Action, Kind, RawEvent

NAME = "kimi"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "PostToolUseFailure": Kind.TOOL,
    "Stop": Kind.REPLY,
    "StopFailure": Kind.ERROR,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "Bash": Action.COMMAND,
    "Read": Action.READ,
    **dict.fromkeys(("Edit", "Write"), Action.EDIT),
    **dict.fromkeys(("Grep", "Glob"), Action.SEARCH),
    "TodoList": Action.PLAN,
    "AskUserQuestion": Action.QUESTION,
}
# A hook gets only this much of a successful call's output, in UTF-16.
_MAX_OUTPUT_BYTES = 4000
_MOVED_TO_BACKGROUND = re.compile(r"task_id: \S+\npid: ")
_config_folder = folder_from("KIMI_CODE_HOME", ".kimi-code")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks = [
        {"event": hook, "command": launchers.hook_command(NAME, hook), "timeout": timeout_seconds(kind)}
        for hook, kind in HOOKS.items()
    ]
    return [
        TomlListEdit(folder / "config.toml", "hooks", "hooks", hooks, Part.HOOKS),
        JsonEdit(folder / "mcp.json", "MCP server", [mcp_server_entry(launchers)]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = replace(common_event(kind, payload), stamp=new_stamp())
    match kind:
        case Kind.PROMPT:
            return [replace(event, text=payload["prompt"].content())]
        case Kind.TOOL:
            return [_tool_event(replace(event, key=payload.text("tool_call_id")), payload)]
        case Kind.REPLY:
            return _closing_reply(event)
        case Kind.ERROR:
            return [error_event(event, payload.text("error_message"))]
        case Kind.END:  # The transcript may have been behind at the turn's end.
            return [*_closing_reply(event), event]
    return [event]


def _tool_event(base: RawEvent, payload: Payload) -> RawEvent:
    name, output, error = payload.text("tool_name"), payload.text("tool_output"), payload["error"]
    call = tool_call_event(
        base, ACTIONS, name, payload["tool_input"], error.text("message") or output, failed=bool(error)
    )
    if error:
        return with_exit_code(call, r"\s*Command failed with exit code: (-?\d{1,9})\.")
    if call.action is Action.COMMAND and _MOVED_TO_BACKGROUND.match(output):
        return as_still_running(call)
    is_cut = len(output.encode("utf-16-le", "surrogatepass")) >= _MAX_OUTPUT_BYTES
    return with_implied_exit_code(replace(call, is_cut=is_cut))


def _closing_reply(base: RawEvent) -> list[RawEvent]:
    """Return the reply that ends the main agent's transcript. There is none if it was a subagent that stopped."""
    sessions = _config_folder() / "sessions"
    pattern = f"{glob.escape(str(sessions))}/*/{base.session}/agents/main/wire.jsonl"
    transcripts = glob.glob(pattern) if re.fullmatch(r"[\w-]{1,100}", base.session) else []
    step, parts = "", list[str]()
    for record in recent_records(transcripts[0] if transcripts else "", containing='"context.append_'):
        event = record["event"]
        if event.text("type") == "content.part":
            step, parts = event.text("stepUuid"), [*parts, event["part"].text("text")]
        elif event.text("type") != "step.end":
            parts = []
    return [replace(base, kind=Kind.REPLY, key=step, text="".join(parts))] if any(parts) else []


AGENT = Agent(
    name=NAME,
    label="Kimi Code",
    program="kimi",
    has_ambiguous_program=True,
    config_folder=_config_folder,
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda hook, text: json.dumps({"message": text}) if hook == "UserPromptSubmit" else "",
    caveat="It shows the brief on the screen too, and reports only the start of a passing command's output.",
)
