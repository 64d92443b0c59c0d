"""The adapter for Codex. Recorded payloads and transcripts are in tests/fixtures/codex/."""

import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.codex_rollouts import read_records
from afterword.agents.codex_tools import ACTIONS, MESSAGE_TOOL, parse_result, prompt_events, tool_event
from afterword.agents.codex_transcript import recognises, transcript_events
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit, TomlEdit
from afterword.agents.config.entries import HOOK_NAME, SERVER_NAME, Launchers, hook_groups
from afterword.agents.hook_settings import explain_if_switched_off, read_settings
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.rules_files import Workspace, files_in
from afterword.agents.tool_calls import tool_call_event, workdir_in
from afterword.model.event import Action, Kind, RawEvent
from afterword.support.files import signature

NAME = "codex"
# The default of `project_doc_max_bytes`.
_MAX_RULES_BYTES = 32 * 1024
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "Stop": Kind.REPLY,
    "Interrupt": Kind.INTERRUPT,
    "SubagentStop": Kind.SUBAGENT,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
_TOP_LEVEL_KEYS = (
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "profile", "profiles", "projects"),
    *("approval_policy", "sandbox_mode", "sandbox_workspace_write", "features", "notify", "web_search", "mcp_servers"),
)


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    # Codex passes an MCP server only the variables that are listed.
    variables = ["AFTERWORD_ROLE", "AFTERWORD_ROLE_MODE", "AFTERWORD_CAPTURE"]
    server = {"command": str(launchers.mcp), "default_tools_approval_mode": "approve", "env_vars": variables}
    purpose = "MCP server, and permission for its tools"
    return [
        JsonEdit(folder / "hooks.json", "hooks", hook_groups(NAME, HOOKS, launchers)),
        TomlEdit(folder / "config.toml", purpose, "mcp_servers", SERVER_NAME, server, _TOP_LEVEL_KEYS),
    ]


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    steps = (
        explain_if_switched_off("Codex", [folder / "config.toml"], "features", name, when=False)
        for name in ("hooks", "codex_hooks")
    )
    return next(filter(None, steps), "")


def trust_step(folder: Path) -> str:
    """Return how to trust Afterword's hooks, or an empty string if they are trusted.

    Codex stores its trust under each hook's position in hooks.json.
    """
    hooks, states = (
        read_settings(folder / "hooks.json")["hooks"],
        read_settings(folder / "config.toml")["hooks"]["state"],
    )
    with suppress(ValueError):
        position = [HOOK_NAME in str(group.value) for group in hooks["SessionStart"]].index(True)
        keys = states.value if isinstance(states.value, dict) else ()
        ours = [states[key] for key in keys if f"hooks.json:session_start:{position}:" in key]
        if any(state["trusted_hash"] and state["enabled"].value is not False for state in ours):
            return ""
    return "Codex skips hooks until you trust them: start `codex`, type /hooks, and trust Afterword's entries."


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = common_event(kind, payload)
    if kind is Kind.PROMPT:
        return prompt_events(event)
    if kind is not Kind.TOOL:
        return [event]
    name, output = payload.text("tool_name"), payload["tool_response"].content()
    if ACTIONS.get(name) is Action.COMMAND:
        result = _read_command_result(event)
        command = tool_call_event(
            event, ACTIONS, name, payload["tool_input"], output, exit_code=result.number("exit_code")
        )
        return [replace(command, workdir=workdir_in(result) or command.workdir)]
    return [] if name == MESSAGE_TOOL else [tool_event(event, name, payload["tool_input"], parse_result(output))]


def _read_command_result(event: RawEvent) -> Payload:
    """Read a command's result from the transcript, waiting briefly for it.

    The hook does not say where a command ran or how it ended. The transcript does, at about the same time.
    """
    if not event.key or not event.transcript:
        return Payload(None)
    for pause in (0, 0.02, 0.1):
        time.sleep(pause)
        for record in recent_records(event.transcript, containing=event.key):
            result = record["payload"]["item"] or record["payload"]
            if event.key in (result.text("id"), result.text("call_id")) and result.number("exit_code") is not None:
                return result
    return Payload(None)


def rules_files(config: Path, workspace: Workspace) -> list[str]:
    """Return the user's AGENTS.md, and those from the root to the working folder that Codex has room for."""
    names = ("AGENTS.override.md", "AGENTS.md")
    found, room = files_in([config], *names)[:1], _MAX_RULES_BYTES
    for folder in reversed(workspace.up_to_root()):
        for file in files_in([folder], *names)[:1]:
            room -= (signature(file) or (0, 0, 0))[2]
            if room >= 0:
                found.append(file)
    return found


AGENT = Agent(
    name=NAME,
    label="Codex",
    program="codex",
    config_folder=folder_from("CODEX_HOME", ".codex"),
    hooks=HOOKS,
    rules_files=rules_files,
    # One folder serves all projects.
    memory_folder=lambda config, _: f"{config}/memories",
    config_edits=config_edits,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable(
        "sessions",
        recognises,
        patterns=("**/*.jsonl", "rollout-*.json"),
        other_places=lambda config: [(config / "archived_sessions", "**/*.jsonl")],
        known_folders=lambda config: read_settings(config / "config.toml")["projects"].field_names(),
        read=read_records,
    ),
    remaining_step=lambda folder: why_hooks_are_off(folder) or trust_step(folder),
)
