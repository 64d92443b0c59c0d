"""OpenClaw. Its plugin is openclaw.js. Recorded calls are in tests/fixtures/openclaw/."""

from pathlib import Path

from afterword.agents.agent import Agent, folder_from
from afterword.agents.plugin import plugin_event, plugin_file, plugin_hooks
from afterword.agents.tools import with_exit_code
from afterword.agents.wiring import SERVER_NAME, ConfigEdit, Json5Edit, Launchers, Member, OwnFile, Part
from afterword.model.event import Action, Kind

NAME = "openclaw"
ACTIONS = {
    "exec": Action.COMMAND,
    "read": Action.READ,
    **dict.fromkeys(("edit", "write", "apply_patch"), Action.EDIT),
    "update_plan": Action.PLAN,
}
_EXIT_CODE = r"\s*\(Command exited with code (\d{1,9})\)"
_PACKAGE = {"name": SERVER_NAME, "version": "1.0.0", "type": "module", "openclaw": {"extensions": ["./index.js"]}}
_MANIFEST = {"id": SERVER_NAME, "activation": {"onStartup": True}, "configSchema": {"type": "object"}}


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    plugin = folder / "extensions" / SERVER_NAME
    enabled = {"enabled": True, "hooks": {"allowConversationAccess": True}}
    entries = [
        Member(("plugins", "entries", SERVER_NAME), enabled, Part.HOOKS),
        Member(("mcp", "servers", SERVER_NAME), {"command": str(launchers.mcp), "args": []}),
    ]
    return [
        plugin_file(plugin / "index.js", NAME, launchers),
        OwnFile.of_json(plugin / "package.json", "plugin", _PACKAGE),
        OwnFile.of_json(plugin / "openclaw.plugin.json", "plugin", _MANIFEST),
        Json5Edit(folder / "openclaw.json", "MCP server, and the plugin's access to conversations", entries),
    ]


AGENT = Agent(
    name=NAME,
    label="OpenClaw",
    program="openclaw",
    config_folder=folder_from("OPENCLAW_STATE_DIR", ".openclaw"),
    hooks=plugin_hooks(Kind.COMPACTION, Kind.END),
    wiring=wiring,
    read_hook=lambda kind, payload: [with_exit_code(plugin_event(kind, payload, ACTIONS), _EXIT_CODE)],
    reply=lambda hook, text: "" if hook == "tool" else text,
    hears_only_the_user=False,
    caveat="The project is the agent's workspace. Messages from every chat channel count as prompts. "
    "Restart a running gateway; if you keep a `plugins.allow` list, add `afterword`.",
)
