"""OpenCode. It has no command hooks, so a plugin, opencode.js, runs ours."""

import json
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.payload import Payload
from afterword.agents.tools import tool_call
from afterword.agents.wiring import SERVER_NAME, ConfigEdit, JsonEdit, Launchers, Member, OwnFile
from afterword.model.event import Action, Kind, RawEvent

HOOKS = {
    "sessionStart": Kind.START,
    "prompt": Kind.PROMPT,
    "tool": Kind.TOOL,
    "reply": Kind.REPLY,
    "compaction": Kind.COMPACTION,
    "sessionEnd": Kind.END,
}
ACTIONS = {
    "bash": Action.COMMAND,
    "read": Action.READ,
    **dict.fromkeys(("edit", "multiedit", "write", "patch", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("grep", "glob", "list"), Action.SEARCH),
    "todowrite": Action.PLAN,
    "question": Action.QUESTION,
}


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    template = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    plugin = template.replace('"HOOK_LAUNCHER"', json.dumps(str(launchers.hook)))
    server = Member(("mcp", SERVER_NAME), {"type": "local", "command": [str(launchers.mcp)]})
    # OpenCode merges this file with an opencode.jsonc beside it.
    return [
        OwnFile(folder / "plugins/afterword.js", "plugin", plugin),
        JsonEdit(folder / "opencode.json", "MCP server", [server]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    event = RawEvent(
        kind=kind,
        session=payload.text("session"),
        folder=payload.text("cwd"),
        key=payload.text("id"),
        subagent=payload.text("subagent"),
        text=payload.text("text"),
    )
    if kind is Kind.PROMPT:
        return [replace(event, text=_unquoted(event.text))]
    if kind is not Kind.TOOL:
        return [event]
    error, code = payload.text("error"), payload.number("exit")
    output = error or payload["output"].content()
    return [
        tool_call(event, ACTIONS, payload.text("tool"), payload["args"], output, failed=bool(error), exit_code=code)
    ]


def _unquoted(prompt: str) -> str:
    """`opencode run` quotes an argument that has spaces."""
    inner = prompt[1:-1]
    is_quoted = len(prompt) > 2 and prompt[0] == prompt[-1] == '"' and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else prompt


AGENT = Agent(
    name="opencode",
    label="OpenCode",
    program="opencode",
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "opencode"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
    reply=lambda _, text: text,
)
