"""GitHub Copilot CLI. Recorded payloads and transcripts are in tests/fixtures/copilot/."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.agents.tools import tool_call
from afterword.agents.wiring import ConfigEdit, JsonEdit, Launchers, OwnFile, mcp_server, timeout_seconds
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
    return [
        OwnFile.of_json(folder / "hooks/afterword.json", "hooks", {"version": 1, "hooks": hooks}),
        JsonEdit(folder / "mcp-config.json", "MCP server", [mcp_server(launchers, type="stdio", tools=["*"])]),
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
    failed = bool(error) or result.text("resultType") == "failure"
    return [
        _tool(event, payload.text("toolName"), payload["toolArgs"], error or result.text("textResultForLlm"), failed)
    ]


def _tool(base: RawEvent, name: str, arguments: Payload, output: str, failed: bool) -> RawEvent:
    code = None
    if trailer := _TRAILER.search(output, max(0, len(output) - 200)):
        output, code = output[: trailer.start()], int(trailer[1])
    return tool_call(base, ACTIONS, name, arguments.decoded() or arguments, output, failed=failed, exit_code=code)


def recognises(record: Payload) -> bool:
    return record.text("type") == "session.start" and bool(record["data"].text("sessionId"))


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """No hook carries the agent's words, and they reach the transcript only after the stop hook has run."""
    session = RawEvent(kind=Kind.PROMPT)
    calls: dict[str, Payload] = {}
    for record in records:
        data = record["data"]
        base = replace(session, key=record.text("id"), time=record.time("timestamp"), subagent=record.text("agentId"))
        match record.text("type"):
            case "session.start" | "session.resume" | "session.context_changed":
                place = data["context"] or data
                session = replace(
                    session,
                    session=session.session or data.text("sessionId"),
                    folder=place.text("cwd") or session.folder,
                    branch=place.text("branch"),
                )
            case "user.message":
                yield replace(base, text=data.text("content"))
            case "assistant.message":
                yield replace(base, kind=Kind.REPLY, text=data.text("content"))
            case "tool.execution_start":
                calls[data.text("toolCallId")] = data
            case "tool.execution_complete" if call := calls.pop(data.text("toolCallId"), None):
                output = data["error"].text("message") or data["result"].text("content")
                yield _tool(base, call.text("toolName"), call["arguments"], output, data["success"].value is False)
            case "session.compaction_complete":
                yield replace(base, kind=Kind.COMPACTION)
            case "abort":
                yield replace(base, kind=Kind.INTERRUPT)


AGENT = Agent(
    name=NAME,
    label="Copilot CLI",
    program="copilot",
    config_folder=folder_from("COPILOT_HOME", ".copilot"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable(
        "session-state", recognises, patterns=("*/events.jsonl", "*.jsonl"), hooks_give_call_ids=False
    ),
    reply=lambda _, text: json.dumps({"additionalContext": text}),
)
