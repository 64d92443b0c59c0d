"""Gemini CLI's config and hooks. Recorded payloads and transcripts are in tests/fixtures/gemini/."""

import os
import sys
from pathlib import Path

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import HOOK_NAME, Launchers, ListItem, Member, hook_groups, mcp_server_entry
from afterword.agents.config.formats import WITH_COMMENTS
from afterword.agents.gemini_chats import CHAT_PATTERNS, listed_folders, read_records, sandbox_places
from afterword.agents.gemini_tools import hook_call_events, user_message_events
from afterword.agents.gemini_transcript import last_compaction, recognises, transcript_events
from afterword.agents.hook_settings import explain_if_switched_off, project_settings_files, read_settings
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.agents.rules_files import Workspace, cached_settings, files_in, with_imports
from afterword.model.event import Kind, RawEvent

NAME = "gemini"
# No PreCompress: it fires before every request, whether or not anything is compacted.
HOOKS = {
    "SessionStart": Kind.START,
    "BeforeAgent": Kind.PROMPT,
    "AfterTool": Kind.TOOL,
    "AfterAgent": Kind.REPLY,
    "SessionEnd": Kind.END,
}
_SYSTEM_SETTINGS = (
    "/Library/Application Support/GeminiCli/settings.json"
    if sys.platform == "darwin"
    else "/etc/gemini-cli/settings.json"
)


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    server = mcp_server_entry(launchers, trust=True)
    entries: list[Member | ListItem] = [*hook_groups(NAME, HOOKS, launchers, per_second=1000), server]
    return [
        JsonEdit(
            folder / "settings.json", "hooks, MCP server, and permission for its tools", entries, accepts=WITH_COMMENTS
        )
    ]


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or _SYSTEM_SETTINGS)
    files = [system, *project_settings_files(".gemini/settings.json"), folder / "settings.json"]
    for path in files:
        if any(HOOK_NAME in name.content() for name in read_settings(path)["hooksConfig"]["disabled"]):
            return f"Gemini CLI skips the hooks in `hooksConfig.disabled` in {path}. Take Afterword's out of that list."
    return explain_if_switched_off("Gemini CLI", files, "hooksConfig", "enabled", when=False) or _trust_step(folder)


def _trust_step(folder: Path) -> str:
    """Return what to do if the user chose not to trust the working folder, or an empty string.

    Gemini CLI asks about a folder that it does not know, so only a refusal stops the hooks.
    """
    choices = read_settings(folder / "trustedFolders.json")
    for here in project_settings_files(""):
        nearest = next((each for each in (here, *here.parents) if choices[str(each)]), None)
        if choices[str(nearest)].value == "DO_NOT_TRUST":
            return f"Gemini CLI runs no hooks in {nearest}, which you chose not to trust. Type /permissions there."
    return ""


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = common_event(kind, payload)
    if kind is Kind.PROMPT:
        return [*last_compaction(event), *user_message_events(event)]
    return hook_call_events(event, payload) if kind is Kind.TOOL else [event]


def rules_files(config: Path, workspace: Workspace) -> list[str]:
    """Return the GEMINI.md files, and those that the settings name, with their imports."""
    settings = map(cached_settings, (f"{workspace.folder}/.gemini/settings.json", f"{config}/settings.json"))
    named = next(filter(None, (each["context"]["fileName"] for each in settings)), Payload(None))
    names = ["GEMINI.md", *(each.value for each in (named, *named) if isinstance(each.value, str))]
    own = files_in(workspace.up_to_root(), *names)
    return [*with_imports(files_in([config], *names), config), *with_imports(own, workspace.root)]


def memory_folders(config: Path) -> dict[str, str]:
    """Return the folder of Gemini CLI's private notes for each working folder that it has been started in."""
    projects = cached_settings(config / "projects.json")["projects"].value
    listed = projects.items() if isinstance(projects, dict) else ()
    return {folder: f"{config}/tmp/{name}/memory" for folder, name in listed}


AGENT = Agent(
    name=NAME,
    label="Gemini CLI",
    program="gemini",
    config_folder=folder_from("GEMINI_CLI_HOME", "", ".gemini"),
    hooks=HOOKS,
    rules_files=rules_files,
    memory_folder=lambda config, workspace: memory_folders(config).get(workspace.folder, ""),
    config_edits=config_edits,
    read_hook=read_hook,
    remaining_step=why_hooks_are_off,
    read_transcript=transcript_events,
    importable=Importable(
        "tmp",
        recognises,
        patterns=CHAT_PATTERNS,
        other_places=sandbox_places,
        known_folders=listed_folders,
        read=read_records,
        hooks_give_call_ids=False,
        hooks_join_replies=True,
    ),
)
