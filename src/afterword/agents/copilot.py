"""GitHub Copilot CLI. Recorded payloads are in tests/fixtures/copilot/."""

import json
import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.payload import Payload, recent_records
from afterword.agents.tools import tool_call
from afterword.agents.wiring import SERVER_NAME, ConfigEdit, JsonEdit, Launchers, Member, OwnFile, timeout_seconds
from afterword.model.event import Action, Kind, RawEvent

NAME = "copilot"
HOOKS = {
    "sessionStart": Kind.START,
    "userPromptSubmitted": Kind.PROMPT,
    "postToolUse": Kind.TOOL,
    "postToolUseFailure": Kind.TOOL,
    "agentStop": Kind.REPLY,
    "subagentStop": Kind.SUBAGENT,
    "preCompact": Kind.COMPACTION,
    "sessionEnd": Kind.END,
}
ACTIONS = {
    "bash": Action.COMMAND,
    "view": Action.READ,
    **dict.fromkeys(("edit", "create", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("grep", "glob", "rg"), Action.SEARCH),
    "update_todo": Action.PLAN,
    "ask_user": Action.QUESTION,
}
_TRAILER = re.compile(r"\n?<[^<>\n]{0,80} with exit code (\d{1,9})>\s*\Z")


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    hooks = {
        hook: [{"type": "command", "bash": launchers.hook_command(NAME, hook), "timeoutSec": timeout_seconds(kind)}]
        for hook, kind in HOOKS.items()
    }
    server = {"type": "stdio", "command": str(launchers.mcp), "args": [], "tools": ["*"]}
    return [
        OwnFile(folder / "hooks/afterword.json", "hooks", json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"),
        JsonEdit(folder / "mcp-config.json", "MCP server", [Member(("mcpServers", SERVER_NAME), server)]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    # A subagent has a session id of its own, and fires the prompt and stop hooks as if a person had typed.
    parent = payload.text("parentAgentId")
    event = RawEvent(
        kind=kind,
        session=parent or payload.text("sessionId"),
        folder=payload.text("cwd"),
        stamp=str(payload.number("timestamp") or ""),
        subagent=payload.text("agentId") if parent else "",
        text=payload.text("prompt", "response", "source"),
    )
    if kind is Kind.REPLY:
        return [] if parent else [replace(event, text=_last_reply(payload.text("transcriptPath")))]
    if kind is not Kind.TOOL:
        return [event]
    result, error = payload["toolResult"], payload.text("error")
    output, code = error or result.text("textResultForLlm"), None
    if trailer := _TRAILER.search(output, max(0, len(output) - 200)):
        output, code = output[: trailer.start()], int(trailer[1])
    failed = bool(error) or result.text("resultType") == "failure"
    arguments = payload["toolArgs"].decoded() or payload["toolArgs"]
    return [tool_call(event, ACTIONS, payload.text("toolName"), arguments, output, failed=failed, exit_code=code)]


def _last_reply(transcript: str) -> str:
    """The stop hook does not carry it."""
    for record in reversed(recent_records(transcript, holding='.message"')):
        if not record["agentId"] and record.text("type") in ("assistant.message", "user.message"):
            return record["data"].text("content") if record.text("type") == "assistant.message" else ""
    return ""


AGENT = Agent(
    name=NAME,
    label="Copilot CLI",
    program="copilot",
    config_folder=folder_from("COPILOT_HOME", ".copilot"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
    reply=lambda _, text: json.dumps({"additionalContext": text}),
)
