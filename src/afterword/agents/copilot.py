"""GitHub Copilot CLI. Recorded payloads are in tests/fixtures/copilot/."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from afterword.agents.agent import Agent, folder_from
from afterword.agents.payload import Payload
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
    session = parent or payload.text("sessionId")
    event = RawEvent(
        kind=kind,
        session=session,
        transcript=payload.text("transcriptPath") or f"{AGENT.config_folder()}/session-state/{session}/events.jsonl",
        folder=payload.text("cwd"),
        stamp=str(payload.number("timestamp") or ""),
        subagent=payload.text("agentId") if parent else "",
        text=payload.text("prompt", "response", "source"),
    )
    if kind is Kind.REPLY and parent:
        return []
    if kind is not Kind.TOOL:
        return [event]
    result, error = payload["toolResult"], payload.text("error")
    output, code = error or result.text("textResultForLlm"), None
    if trailer := _TRAILER.search(output, max(0, len(output) - 200)):
        output, code = output[: trailer.start()], int(trailer[1])
    failed = bool(error) or result.text("resultType") == "failure"
    arguments = payload["toolArgs"].decoded() or payload["toolArgs"]
    return [tool_call(event, ACTIONS, payload.text("toolName"), arguments, output, failed=failed, exit_code=code)]


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """No hook carries the agent's words, and they reach the transcript only after the stop hook has run."""
    kinds = {"user.message": Kind.PROMPT, "assistant.message": Kind.REPLY}
    for record in records:
        if (kind := kinds.get(record.text("type"))) and not record["agentId"]:
            yield RawEvent(
                kind=kind, key=record.text("id"), time=record.time("timestamp"), text=record["data"].text("content")
            )


AGENT = Agent(
    name=NAME,
    label="Copilot CLI",
    program="copilot",
    config_folder=folder_from("COPILOT_HOME", ".copilot"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
    read_transcript=transcript_events,
    reply=lambda _, text: json.dumps({"additionalContext": text}),
)
