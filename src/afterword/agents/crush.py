"""The adapter for Crush.

Its one hook, known from its docs, runs before a tool call and says nothing of prompts or results.
"""

import json
from pathlib import Path

from afterword.agents.agent import Agent, folder_from
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, ListItem, Member, Part, mcp_server_entry
from afterword.agents.payload import Payload
from afterword.model.event import Kind, RawEvent

NAME = "crush"
_HOOK = "PreToolUse"


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hook and the MCP server."""
    hook = ListItem(("hooks", _HOOK), {"command": launchers.hook_command(NAME, _HOOK), "timeout": 5}, Part.HOOKS)
    entries: list[Member | ListItem] = [hook, mcp_server_entry(launchers, "mcp", type="stdio")]
    return [JsonEdit(folder / "crush.json", "hook and MCP server", entries)]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return a session's start. Every call gives the same event, so only the first gets the brief."""
    session = payload.text("session_id")
    return [RawEvent(kind=kind, session=session, folder=payload.text("cwd"), key=session, text="startup")]


AGENT = Agent(
    name=NAME,
    label="Crush",
    program="crush",
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "crush"),
    hooks={_HOOK: Kind.START},
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda _, text: json.dumps({"context": text}),
    caveat="The brief comes with the first tool call.",
)
