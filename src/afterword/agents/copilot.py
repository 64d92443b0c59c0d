"""GitHub Copilot CLI's config and hooks. Recorded payloads and transcripts are in tests/fixtures/copilot/."""

import json
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent
from afterword.agents.config.edits import ConfigEdit, JsonEdit, OwnFile
from afterword.agents.config.entries import Launchers, mcp_server_entry, timeout_seconds
from afterword.agents.config.formats import JSONC
from afterword.agents.copilot_older_sessions import older_places, read_records
from afterword.agents.copilot_tools import POLLING_TOOLS, REFUSALS, config_folder
from afterword.agents.copilot_transcript import recognises, shells_after, transcript_events
from afterword.agents.hook_settings import explain_if_switched_off, project_settings_files
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.rules_files import Workspace, files_in, unscoped_files_in, with_imports
from afterword.model.event import Kind, RawEvent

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


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks = {
        hook: [{"type": "command", "bash": launchers.hook_command(NAME, hook), "timeoutSec": timeout_seconds(kind)}]
        for hook, kind in HOOKS.items()
    }
    return [
        OwnFile.of_json(folder / "hooks/afterword.json", "hooks", {"version": 1, "hooks": hooks}),
        JsonEdit(
            folder / "mcp-config.json",
            "MCP server",
            [mcp_server_entry(launchers, type="stdio", tools=["*"])],
            accepts=JSONC,
        ),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    # A subagent has a session id of its own, and fires the prompt and stop hooks as if a person had typed.
    parent = payload.text("parentAgentId")
    session = parent or payload.text("sessionId")
    event = RawEvent(
        kind=kind,
        session=session,
        transcript=payload.text("transcriptPath") or f"{config_folder()}/session-state/{session}/events.jsonl",
        folder=payload.text("cwd"),
        stamp=str(payload.number("timestamp") or ""),
        subagent=payload.text("agentId") if parent else "",
        text=payload.text("prompt", "response", "source"),
    )
    if kind is Kind.REPLY and parent:
        return []
    if kind is Kind.REPLY:
        return [*_unread_completions(event), event]
    if kind is not Kind.TOOL:
        return [event]
    result, error = payload["toolResult"], payload.text("error")
    if result.text("resultType") in REFUSALS:  # Not every version reports these, so they come from the transcript.
        return []
    failed = bool(error) or result.text("resultType") == "failure"
    name, arguments = payload.text("toolName"), payload["toolArgs"].decoded() or payload["toolArgs"]
    # Only the transcript says which command each shell is running.
    shells = shells_after(recent_records(event.transcript, containing='"tool.') if name in POLLING_TOOLS else ())
    events = shells.read_call(event, name, arguments, error or result.text("textResultForLlm"), failed=failed)
    return [_in_session_of(each, event) for each in events]


def _unread_completions(stop: RawEvent) -> list[RawEvent]:
    """Return the completions of this turn's background commands.

    No hook says that a command ended, unless the agent reads its output. The transcript does.
    """
    this_turn: list[RawEvent] = []
    for event in transcript_events(recent_records(stop.transcript)):
        if event.kind is Kind.PROMPT and not event.is_queued:
            this_turn = []
        elif event.is_completion:
            this_turn.append(_in_session_of(event, stop))
    return this_turn


def _in_session_of(event: RawEvent, hook: RawEvent) -> RawEvent:
    """Return the event with the session, folder and transcript of the hook's event."""
    return replace(event, session=hook.session, folder=hook.folder, transcript=hook.transcript)


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    project = project_settings_files(".github/copilot/settings.local.json", ".github/copilot/settings.json")
    files = [*project, folder / "settings.json", folder / "config.json"]
    return explain_if_switched_off("Copilot CLI", files, "disableAllHooks", when=True)


def rules_files(config: Path, workspace: Workspace) -> list[str]:
    """Return Copilot's own instructions files, and the other agents' that it reads too."""
    folders = workspace.up_to_root()
    return [
        *files_in([config], "copilot-instructions.md"),
        *with_imports(files_in(folders, "AGENTS.md", "CLAUDE.md"), workspace.root),
        *files_in(folders, "GEMINI.md", ".github/copilot-instructions.md"),
        *unscoped_files_in(folders, ".github/instructions", ".instructions.md"),
        *unscoped_files_in(folders, ".claude/rules"),
    ]


AGENT = Agent(
    name=NAME,
    label="Copilot CLI",
    program="copilot",
    config_folder=config_folder,
    hooks=HOOKS,
    rules_files=rules_files,
    config_edits=config_edits,
    remaining_step=why_hooks_are_off,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable(
        "session-state",
        recognises,
        patterns=("*/events.jsonl", "*.jsonl"),
        other_places=older_places,
        read=read_records,
        hooks_give_call_ids=False,
    ),
    reply=lambda _, text: json.dumps({"additionalContext": text}),
)
