"""OpenClaw. Its plugin is openclaw.js. Recorded calls are in tests/fixtures/openclaw/."""

from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import completion, still_running
from afterword.agents.config.edits import SERVER_NAME, ConfigEdit, Json5Edit, Launchers, Member, OwnFile, Part
from afterword.agents.payload import Payload
from afterword.agents.pi import without_files
from afterword.agents.plugin import plugin_event, plugin_file, plugin_hooks
from afterword.agents.switches import settings_in, switched_off
from afterword.agents.tools import tool_call, with_exit_code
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


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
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
            started = tool_call(replace(event, key=call.text("id")), ACTIONS, "exec", call["args"], "")
            events.append(completion(started, event, event.exit_code, details.text("aggregated") or None))
        return events
    if event.action is Action.COMMAND and details.text("status") == "running":
        return [still_running(event)]
    if event.action is Action.COMMAND:  # The text for the model loses its end if it is long.
        event = replace(event, text=details.text("aggregated") or event.text)
    return [with_exit_code(event, _EXIT_CODE)]


def hooks_switched_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    path = folder / "openclaw.json"
    plugins = settings_in(path)["plugins"]
    allowed, denied = ([name.value for name in plugins[key]] for key in ("allow", "deny"))
    if SERVER_NAME in denied or (allowed and SERVER_NAME not in allowed):
        return f"OpenClaw does not load Afterword's plugin: allow `{SERVER_NAME}` under `plugins` in {path}."
    return switched_off("OpenClaw", [path], "plugins", "enabled", when=False)


AGENT = Agent(
    name=NAME,
    label="OpenClaw",
    program="openclaw",
    config_folder=folder_from("OPENCLAW_STATE_DIR", ".openclaw"),
    hooks=plugin_hooks(Kind.COMPACTION, Kind.END),
    wiring=wiring,
    remaining_step=hooks_switched_off,
    read_hook=read_hook,
    reply=lambda hook, text: "" if hook == "tool" else text,
    hears_only_the_user=False,
    caveat="The project is the agent's workspace. Messages from every chat channel count as prompts. "
    "Restart a running gateway; if you keep a `plugins.allow` list, add `afterword`.",
)
