"""The adapter for OpenClaw. Its plugin is openclaw.js. Recorded calls are in tests/fixtures/openclaw/."""

from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import as_still_running, completion_event
from afterword.agents.config.edits import ConfigEdit, Json5Edit, OwnFile
from afterword.agents.config.entries import SERVER_NAME, Launchers, Member, Part
from afterword.agents.hook_settings import explain_if_switched_off, read_settings
from afterword.agents.payload import Payload
from afterword.agents.pi import without_files
from afterword.agents.plugin import plugin_event, plugin_file, plugin_hooks
from afterword.agents.tool_calls import tool_call_event, with_exit_code
from afterword.model.event import Action, Kind, Outcome, RawEvent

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


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the plugin and the MCP server."""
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


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = plugin_event(kind, payload, ACTIONS)
    details = payload["output"]["details"]
    if kind is Kind.PROMPT:
        return [replace(event, text=without_files(event.text))]
    if event.tool == "process":
        # The process may be one that the rules exclude, so its output goes with its completion or nowhere.
        events = [replace(event, text="", outcome=Outcome.OK, exit_code=None)]
        call = payload["started"]
        if call and event.exit_code is not None:
            started = tool_call_event(replace(event, key=call.text("id")), ACTIONS, "exec", call["args"], "")
            events.append(completion_event(started, event, event.exit_code, details.text("aggregated") or None))
        return events
    if event.action is Action.COMMAND and details.text("status") == "running":
        return [as_still_running(event)]
    if event.action is Action.COMMAND:  # The text for the model loses its end if it is long.
        event = replace(event, text=details.text("aggregated") or event.text)
    return [with_exit_code(event, _EXIT_CODE)]


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    path = folder / "openclaw.json"
    plugins = read_settings(path)["plugins"]
    allowed, denied = ([name.value for name in plugins[key]] for key in ("allow", "deny"))
    if SERVER_NAME in denied or (allowed and SERVER_NAME not in allowed):
        return f"OpenClaw does not load Afterword's plugin: allow `{SERVER_NAME}` under `plugins` in {path}."
    return explain_if_switched_off("OpenClaw", [path], "plugins", "enabled", when=False)


AGENT = Agent(
    name=NAME,
    label="OpenClaw",
    program="openclaw",
    config_folder=folder_from("OPENCLAW_STATE_DIR", ".openclaw"),
    hooks=plugin_hooks(Kind.COMPACTION, Kind.END),
    config_edits=config_edits,
    remaining_step=why_hooks_are_off,
    read_hook=read_hook,
    reply=lambda hook, text: "" if hook == "tool" else text,
    only_user_prompts=False,
    caveat="The project is the agent's workspace. Messages from every chat channel count as prompts. "
    "Restart a running gateway; if you keep a `plugins.allow` list, add `afterword`.",
)
