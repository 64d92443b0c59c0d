"""Hermes Agent. Recorded payloads are in tests/fixtures/hermes/."""

import json
from contextlib import suppress
from pathlib import Path

from afterword.agents.agent import Agent, folder_from
from afterword.agents.payload import Payload
from afterword.agents.tools import tool_call
from afterword.agents.wiring import HOOK_NAME, ConfigEdit, Item, Launchers, Member, Part, YamlEdit, mcp_server
from afterword.model.event import Action, Kind, RawEvent

NAME = "hermes"
HOOKS = {
    "on_session_start": Kind.START,
    "pre_llm_call": Kind.PROMPT,
    "post_tool_call": Kind.TOOL,
    "post_llm_call": Kind.REPLY,
    "on_session_finalize": Kind.END,
}
ACTIONS = {
    "terminal": Action.COMMAND,
    "read_file": Action.READ,
    **dict.fromkeys(("patch", "write_file"), Action.EDIT),
    "search_files": Action.SEARCH,
    "todo": Action.PLAN,
    "clarify": Action.QUESTION,
}


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    # No shell runs these.
    hooks = [Item(("hooks", hook), {"command": launchers.plain_command(NAME, hook)}, Part.HOOKS) for hook in HOOKS]
    entries: list[Member | Item] = [*hooks, mcp_server(launchers, "mcp_servers")]
    return [YamlEdit(folder / "config.yaml", "hooks and MCP server", entries)]


def consent_step(folder: Path) -> str:
    with suppress(OSError):
        if HOOK_NAME.encode() in (folder / "shell-hooks-allowlist.json").read_bytes():
            return ""
    return "Hermes skips hooks until you allow them: start `hermes`, and answer yes for each of Afterword's."


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    # This hook only starts the server. It cannot add context, so the brief comes with the first prompt.
    if kind is Kind.START:
        return []
    extra = payload["extra"]
    if extra.text("platform") in ("subagent", "cron"):  # No person wrote these prompts.
        return []
    event = RawEvent(
        kind=kind,
        session=payload.text("session_id"),
        folder=payload.text("cwd"),
        key=extra.text("tool_call_id"),
        stamp=extra.text("turn_id"),
        text=extra["assistant_response" if kind is Kind.REPLY else "user_message"].content(),
    )
    if kind is not Kind.TOOL:
        return [event]
    result = extra["result"].decoded()
    failed, code = extra.text("status") in ("error", "blocked"), result.number("exit_code")
    output = result.content() or result.text("error") or ("" if code is not None else extra.text("result"))
    name, arguments = payload.text("tool_name"), payload["tool_input"]
    return [tool_call(event, ACTIONS, name, arguments, output, failed=failed, exit_code=code)]


AGENT = Agent(
    name=NAME,
    label="Hermes",
    program="hermes",
    has_namesakes=True,
    config_folder=folder_from("HERMES_HOME", ".hermes"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
    reply=lambda hook, text: json.dumps({"context": text}) if hook == "pre_llm_call" else "",
    remaining_step=consent_step,
)
