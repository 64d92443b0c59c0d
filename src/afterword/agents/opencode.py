"""The adapter for OpenCode 1 and 2. They have no command hooks, so one plugin, which both load, runs ours."""

from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, Member
from afterword.agents.config.formats import JSONC
from afterword.agents.importable import Importable
from afterword.agents.opencode_events import background_end_event, call_event, prompt_event, shell_event, stop_events
from afterword.agents.opencode_history import database_records, read_records
from afterword.agents.opencode_transcript import recognises, transcript_events
from afterword.agents.payload import Payload
from afterword.agents.plugin import base_event, plugin_file, plugin_hooks
from afterword.agents.rules_files import files_in
from afterword.model.event import Kind, RawEvent

NAME = "opencode"
HOOKS = plugin_hooks(Kind.COMPACTION, Kind.SUMMARY, Kind.ERROR, Kind.INTERRUPT, Kind.END)
_SCRIPTS = ("opencode", "opencode_1", "opencode_2")


def config_edits(folder: Path, launchers: Launchers, agent: str = NAME) -> list[ConfigEdit]:
    """Return the edits that add the plugin and the MCP server. `agent` may name one that is built on OpenCode."""
    server = Member(("mcp", SERVER_NAME), {"type": "local", "command": [str(launchers.mcp)]})
    # The agent merges this file with a .jsonc beside it.
    return [
        plugin_file(folder / "plugins/afterword.js", agent, launchers, scripts=_SCRIPTS),
        JsonEdit(folder / f"{agent}.json", "MCP server", [server], accepts=JSONC),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = base_event(kind, payload)
    match kind:
        case Kind.ERROR:
            return list(stop_events(event, payload["error"]))
        case Kind.PROMPT:
            return [prompt_event(event, event.text)]
        case Kind.INTERRUPT if payload["undone"]:
            return [replace(event, kind=Kind.PROMPT, is_taken_back=True)]
        case Kind.TOOL if payload["shell"]:
            return [shell_event(event, payload["shell"], payload["output"])]
        case Kind.TOOL:
            event = replace(event, by_user=bool(payload["byUser"]))
            call = call_event(
                event, payload.text("tool"), payload["args"], payload["output"], payload["error"], payload
            )
            return [background_end_event(call, call, payload["notice"]) if payload["notice"] else call]
    return [event]


AGENT = Agent(
    name=NAME,
    label="OpenCode",
    program="opencode",
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "opencode"),
    hooks=HOOKS,
    rules_files=lambda config, workspace: files_in([config, *workspace.up_to_root()], "AGENTS.md"),
    config_edits=config_edits,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable(
        folder_from("XDG_DATA_HOME", ".local/share", "opencode"),
        recognises,
        patterns=("opencode*.db", "storage/session/*/ses_*.json"),
        read=read_records,
        read_changed=database_records,
    ),
    reply=lambda _, text: text,
)
