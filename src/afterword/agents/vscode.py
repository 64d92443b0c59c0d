"""The adapter for VS Code's Local harness, from its docs. It also runs the hooks of Claude Code and Copilot CLI.

VS Code's Copilot harness is Copilot CLI's runtime, with that agent's hooks and MCP file.
"""

from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, added_context_reply, application_folder
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit, OwnFile
from afterword.agents.config.entries import Launchers, Member, Part, mcp_server_entry, timeout_seconds
from afterword.agents.config.formats import JSONC
from afterword.agents.hook_settings import explain_if_switched_off, project_settings_files
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event, with_exit_code
from afterword.model.event import Action, Kind, RawEvent

NAME = "vscode"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "Stop": Kind.REPLY,
    "PreCompact": Kind.COMPACTION,
}
ACTIONS = {
    **dict.fromkeys(("run_in_terminal", "runTerminalCommand"), Action.COMMAND),
    "read_file": Action.READ,
    **dict.fromkeys(("create_file", "replace_string_in_file", "insert_edit_into_file", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("multi_replace_string_in_file", "editFiles", "createFile"), Action.EDIT),
    **dict.fromkeys(("grep_search", "file_search", "semantic_search", "list_dir"), Action.SEARCH),
}
# The setting takes no absolute path.
_HOOKS_FILE = "~/.vscode/afterword-hooks.json"


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks = {
        hook: [{"type": "command", "command": launchers.hook_command(NAME, hook), "timeout": timeout_seconds(kind)}]
        for hook, kind in HOOKS.items()
    }
    location = Member(("chat.hookFilesLocations", _HOOKS_FILE), True, Part.HOOKS)
    return [
        OwnFile.of_json(Path(_HOOKS_FILE).expanduser(), "hooks", {"hooks": hooks}),
        JsonEdit(folder / "settings.json", "where those hooks are", [location], accepts=JSONC),
        # With ${workspaceFolder}, the server would not start in a window that has no folder, or several.
        JsonEdit(
            folder / "mcp.json", "MCP server", [mcp_server_entry(launchers, "servers", type="stdio")], accepts=JSONC
        ),
    ]


def is_own_payload(payload: Payload) -> bool:
    """Return whether VS Code sent this payload.

    Early versions have a spelling of their own. Later ones differ only in where the transcript is.
    """
    is_early = bool(payload["hookEventName"] and payload["sessionId"])
    return is_early or "/github.copilot-chat/" in payload.text("transcript_path").lower()


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = replace(common_event(kind, payload), session=payload.text("session_id", "sessionId"))
    if kind is not Kind.TOOL:
        return [replace(event, text="startup") if kind is Kind.START else event]
    arguments = payload["tool_input"]
    event = tool_call_event(event, ACTIONS, payload.text("tool_name"), arguments, payload["tool_response"].content())
    listed = [file.text("filePath") or file.content() for file in arguments["replacements"] or arguments["files"]]
    event = replace(event, files=event.files or tuple(filter(None, listed)))
    return [with_exit_code(event, r"\s*Command exited with code (\d{1,9})")]


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    files = [*project_settings_files(".vscode/settings.json"), folder / "settings.json"]
    return explain_if_switched_off("VS Code", files, "chat.useHooks", when=False)


AGENT = Agent(
    name=NAME,
    label="VS Code Copilot",
    program="code",
    has_ambiguous_program=True,
    config_folder=application_folder("Code/User"),
    hooks=HOOKS,
    config_edits=config_edits,
    remaining_step=why_hooks_are_off,
    read_hook=read_hook,
    reply=lambda hook, text: "" if hook == "UserPromptSubmit" else added_context_reply(hook, text),
    is_own_payload=is_own_payload,
    shares_config_of=("copilot",),
    caveat=(
        "Its Copilot harness is recorded as Copilot CLI. The Local harness's hooks are a preview, "
        "do not carry the agent's words, and are wired only in the default profile."
    ),
)
