"""The adapter for Cursor, the editor and its CLI, from its docs. It also runs Claude Code's hooks."""

import json
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import cursor_transcript
from afterword.agents.agent import Agent, application_folder, home_folder
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, ListItem, Part, mcp_server_entry
from afterword.agents.config.formats import WITH_COMMENTS
from afterword.agents.cursor_transcript import ACTIONS
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.agents.rules_files import files_in
from afterword.agents.tool_calls import as_declined, tool_call_event
from afterword.hook.workspace import WORKSPACE_VARIABLE
from afterword.model.event import Kind, Outcome, RawEvent
from afterword.text.strings import FENCE

NAME = "cursor"
HOOKS = {
    "sessionStart": Kind.START,
    "beforeSubmitPrompt": Kind.PROMPT,
    "postToolUse": Kind.TOOL,
    "postToolUseFailure": Kind.TOOL,
    "afterAgentResponse": Kind.REPLY,
    "stop": Kind.REPLY,
    "subagentStop": Kind.SUBAGENT,
    "preCompact": Kind.COMPACTION,
    "sessionEnd": Kind.END,
}
_DEFAULT_REPLIES = {"beforeSubmitPrompt": '{"continue":true}'}
_OUR_WRITING_TOOLS = ("remember", "forget")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    # Only exit status 2 blocks Cursor, so a launcher that is gone needs no `|| true`.
    commands = {hook: launchers.plain_command(NAME, hook, _DEFAULT_REPLIES.get(hook, "{}")) for hook in HOOKS}
    hooks = [ListItem(("hooks", hook), {"command": command}, Part.HOOKS) for hook, command in commands.items()]
    # Cursor starts the user's MCP servers in the home folder.
    server = mcp_server_entry(launchers, env={WORKSPACE_VARIABLE: "${workspaceFolder}"})
    return [
        JsonEdit(folder / "hooks.json", "hooks", hooks, blank='{\n  "version": 1\n}\n', accepts=WITH_COMMENTS),
        JsonEdit(folder / "mcp.json", "MCP server", [server], accepts=WITH_COMMENTS),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = RawEvent(
        kind=kind,
        session=payload.text("conversation_id", "session_id"),
        folder=payload.text("cwd") or next((root.content() for root in payload["workspace_roots"]), ""),
        key=payload.text("tool_use_id"),
        stamp=payload.text("generation_id"),
        subagent=payload.text("subagent_type"),
        text="startup" if kind is Kind.START else payload.text("prompt", "text", "summary"),
    )
    if kind is Kind.REPLY and not event.text:
        return [replace(event, kind=Kind.INTERRUPT)] if payload.text("status") == "aborted" else []
    if kind is not Kind.TOOL:
        return [event]
    error, result = payload.text("error_message"), payload["tool_output"].decoded()
    output = error or (result if isinstance(result.value, dict) else payload["tool_output"]).content()
    name, arguments = payload.text("tool_name"), payload["tool_input"].decoded() or payload["tool_input"]
    # An MCP tool comes without its server's name, so our own are known by what they answer.
    if name.startswith("MCP:") and (FENCE in output or name.removeprefix("MCP:") in _OUR_WRITING_TOOLS):
        return []
    event = tool_call_event(
        event, ACTIONS, name, arguments, output, failed=bool(error), exit_code=result.number("exitCode")
    )
    if payload["is_interrupt"]:
        return [as_declined(event)]
    if payload.text("failure_type") == "permission_denied":
        return [replace(event, outcome=Outcome.BLOCKED)]
    return [cursor_transcript.with_plan(event, arguments)]


AGENT = Agent(
    name=NAME,
    label="Cursor",
    program="cursor-agent",
    config_folder=home_folder(".cursor"),
    hooks=HOOKS,
    rules_files=lambda _, workspace: files_in([workspace.root], "AGENTS.md"),
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda hook, text: "" if hook == "beforeSubmitPrompt" else json.dumps({"additional_context": text}),
    is_own_payload=lambda payload: bool(payload["cursor_version"]),
    read_transcript=cursor_transcript.transcript_events,
    importable=Importable(
        "projects",
        cursor_transcript.recognises,
        patterns=("*/agent-transcripts/**/*.jsonl", "*/agent-transcripts/*.txt"),
        other_places=lambda _: [(application_folder("Cursor")(), "User/globalStorage/state.vscdb")],
        read=cursor_transcript.read_records,
        hooks_give_call_ids=False,
        rewrites_sessions=True,
    ),
    caveat="Some versions are reported to drop added context. Its transcripts hold no tool results.",
)
