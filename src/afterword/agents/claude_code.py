"""Claude Code's config and hooks. Recorded payloads and transcripts are in tests/fixtures/claude-code/."""

import os
import re
import sys
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.claude_code_tools import (
    NOTIFICATION,
    NOTIFIED_CALL,
    USER_COMMAND,
    USER_COMMAND_TAG,
    take_notified_completions,
    tool_event,
)
from afterword.agents.claude_code_transcript import (
    OBSERVER_FOLDER,
    recognises,
    summary_text,
    transcript_events,
)
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, ListItem, hook_groups, mcp_server_entry
from afterword.agents.config.formats import WITH_BOM, Accepts
from afterword.agents.hook_settings import explain_if_switched_off, project_settings_files, read_settings
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.request_errors import error_event
from afterword.agents.rules_files import Workspace, cached_settings, files_in, unscoped_files_in, with_imports
from afterword.agents.tool_calls import as_declined, user_command_event
from afterword.agents.transcript_files import line_records
from afterword.exclusions.capture_rules import folder_and_parents
from afterword.model.event import Action, Kind, Outcome, RawEvent

NAME = "claude-code"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "PostToolUseFailure": Kind.TOOL,
    "Stop": Kind.REPLY,
    "StopFailure": Kind.ERROR,
    "SubagentStop": Kind.SUBAGENT,
    "PreCompact": Kind.COMPACTION,
    "PostCompact": Kind.SUMMARY,
    "SessionEnd": Kind.END,
}
_NEWER_HOOKS, _VERSION_OF_NEWER_HOOKS = ("StopFailure", "PostCompact"), (2, 1, 78)
_SETTINGS = Accepts(byte_order_mark=True, utf16=True)
_MANAGED_FOLDER = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    settings = [
        *hook_groups(NAME, _known_hooks(folder), launchers),
        ListItem(("permissions", "allow"), f"mcp__{SERVER_NAME}"),
    ]
    return [
        JsonEdit(folder / "settings.json", "hooks, and permission for Afterword's tools", settings, accepts=_SETTINGS),
        JsonEdit(_state_file(folder), "MCP server", [mcp_server_entry(launchers, type="stdio")], accepts=WITH_BOM),
    ]


def _state_file(config: Path) -> Path:
    return (config if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def _other_transcript_places(_config: Path) -> list[tuple[Path, str]]:
    """Return where some releases of 1.0 kept transcripts, and where the Claude Code inside Xcode does."""
    folders = (
        folder_from("XDG_CONFIG_HOME", ".config", "claude")(),
        Path.home() / ".config/claude",
        Path.home() / "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig",
    )
    return [(folder / "projects", "**/*.jsonl") for folder in folders]


def _known_hooks(folder: Path) -> dict[str, Kind]:
    """Return the hooks that the version which wrote the newest transcript knows.

    An older one rejects its whole settings file over a hook that it does not know. Transcripts have what those report.
    """
    with suppress(OSError, ValueError):
        project = max((each for each in (folder / "projects").iterdir() if each.is_dir()), key=os.path.getmtime)
        transcript = max(project.glob("*.jsonl"), key=os.path.getmtime)
        *_, last = recent_records(str(transcript), containing='"version"')
        if tuple(map(int, last.text("version").split("."))) < _VERSION_OF_NEWER_HOOKS:
            return {hook: kind for hook, kind in HOOKS.items() if hook not in _NEWER_HOOKS}
    return HOOKS


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    drop_ins = sorted(_MANAGED_FOLDER.glob("managed-settings.d/*.json"), reverse=True)
    managed = [*drop_ins, _MANAGED_FOLDER / "managed-settings.json"]
    project = project_settings_files(".claude/settings.local.json", ".claude/settings.json")
    return explain_if_switched_off(
        "Claude Code", managed, "allowManagedHooksOnly", when=True
    ) or explain_if_switched_off(
        "Claude Code", [*managed, *project, folder / "settings.json"], "disableAllHooks", when=True
    )


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = common_event(kind, payload)
    if event.folder.endswith(OBSERVER_FOLDER):
        return []
    if kind is Kind.SUBAGENT and not payload.text("agent_type"):
        return []  # Compaction runs as a subagent without a type.
    if kind is Kind.PROMPT and NOTIFICATION.match(event.text):
        return _completions_from_prompt(event)
    if kind is Kind.PROMPT and (typed := USER_COMMAND.match(event.text)):
        return [user_command_event(event, typed[1], USER_COMMAND_TAG.sub("\n", event.text[typed.end() :]))]
    if kind is not Kind.TOOL:
        return [with_summary_or_error(event, payload)]
    response, error = payload["tool_response"], payload.text("error")
    event = tool_event(
        event, payload.text("tool_name"), payload["tool_input"], error or response.content(), bool(error), response
    )
    return [as_declined(event) if payload["is_interrupt"] else event]


def with_summary_or_error(event: RawEvent, payload: Payload) -> RawEvent:
    """Return the event with what a PostCompact or StopFailure hook says. Any other stays as it is."""
    if event.kind is Kind.SUMMARY:
        return replace(event, text=summary_text(payload.text("compact_summary")))
    if event.kind is Kind.ERROR:
        return error_event(event, payload.text("last_assistant_message", "error_details"), payload.text("error"))
    return event


def _completions_from_prompt(notification: RawEvent) -> list[RawEvent]:
    """Return the completions of the background commands that a prompt hook notifies of.

    A notification does not name its command. The transcript has that, under the call's id.
    """
    running: dict[str, RawEvent] = {}
    for task, call_id in NOTIFIED_CALL.findall(notification.text):
        for event in transcript_events(recent_records(notification.transcript, containing=call_id)):
            # One that ends just as it is moved to the background is notified of too, but its call has its result.
            if event.action is Action.COMMAND and event.key == call_id and event.outcome is Outcome.UNKNOWN:
                running[task] = replace(event, session=notification.session, transcript=notification.transcript)
    return list(take_notified_completions(notification, notification.text, running))


def subagent_task(transcript: str, subagent: str) -> str:
    """Return the first message of a subagent's own transcript. No hook's payload has it while the subagent runs."""
    path = Path(transcript.removesuffix(".jsonl"), "subagents", f"agent-{subagent}.jsonl")
    with suppress(OSError, ValueError):
        if transcript and "/" not in subagent and path.is_file():
            first = next(line_records(path), None)
            return first["message"]["content"].content() if first else ""
    return ""


def rules_files(config: Path, workspace: Workspace) -> list[str]:
    """Return the CLAUDE.md files up to the top of the disk, or else the AGENTS.md files, with imports and rules."""
    folders = list(folder_and_parents(workspace.folder))
    users = files_in([config], "CLAUDE.md")
    own = [each for each in files_in(folders, "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md") if each not in users]
    found = [
        *with_imports(users, config),
        # An import from outside the working folder needs the user's approval.
        *with_imports(own or files_in(folders, "AGENTS.md"), workspace.folder),
        *unscoped_files_in([config], "rules"),
        *unscoped_files_in(folders, ".claude/rules"),
    ]
    if not found:
        return []
    settings = files_in([config, f"{workspace.folder}/.claude"], "settings.json", "settings.local.json")
    excluded = [each.content() for file in settings for each in cached_settings(file)["claudeMdExcludes"]]
    return [file for file in found if not any(fnmatchcase(file, pattern) for pattern in excluded)]


def memory_folder(config: Path, workspace: Workspace) -> str:
    """Return the folder of Claude Code's notes, which all of a clone's worktrees and subfolders share."""
    return f"{config}/projects/{encoded_path(workspace.main_root)}/memory"


def encoded_path(path: str) -> str:
    """Return the name of the folder in which Claude Code keeps what belongs to this path."""
    return re.sub("[^a-zA-Z0-9]", "-", path)


AGENT = Agent(
    name=NAME,
    label="Claude Code",
    program="claude",
    config_folder=folder_from("CLAUDE_CONFIG_DIR", ".claude"),
    hooks=HOOKS,
    rules_files=rules_files,
    memory_folder=memory_folder,
    config_edits=config_edits,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable(
        "projects",
        recognises,
        other_places=_other_transcript_places,
        known_folders=lambda config: read_settings(_state_file(config))["projects"].field_names(),
    ),
    subagent_task=subagent_task,
    remaining_step=why_hooks_are_off,
)
