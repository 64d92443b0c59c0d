"""The adapter for Cline's CLI. Its hook files cannot add context to a prompt, so it gets a plugin, cline.js.

Recorded calls are in tests/fixtures/cline/.
"""

import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, mcp_server_entry
from afterword.agents.payload import Payload
from afterword.agents.plugin import plugin_event, plugin_file, plugin_hooks
from afterword.model.event import Action, Kind, Outcome, RawEvent

NAME = "cline"
ACTIONS = {
    "run_commands": Action.COMMAND,
    "read_files": Action.READ,
    **dict.fromkeys(("editor", "apply_patch"), Action.EDIT),
    "search_codebase": Action.SEARCH,
    "ask_question": Action.QUESTION,
}
_WRAPPER = re.compile(r"\A<user_input[^<>]{0,100}>|</user_input>\s*\Z")
_SUBMITTED = re.compile(r"\ASubmission recorded \(\w+\): ")
_EXIT_CODE = re.compile(r"\A\[Command exited with code (\d{1,9})\]\n")
_LINES = re.compile(r":\d+-(?:\d+|EOF)\Z")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the plugin and the MCP server."""
    return [
        plugin_file(folder / "plugins/afterword.js", NAME, launchers),
        JsonEdit(folder / "data/settings/cline_mcp_settings.json", "MCP server", [mcp_server_entry(launchers)]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = plugin_event(kind, payload, ACTIONS)
    if kind is Kind.PROMPT:
        return [replace(event, text=typed_prompt(event.text))]
    if kind is Kind.REPLY:
        return [replace(event, text=_SUBMITTED.sub("", event.text))]
    # The agent's last words in an unattended run. They come again as the reply.
    if event.tool == "submit_and_exit":
        return []
    # One call can run several commands, or read several files.
    results = list(payload["output"]) or [payload["output"]]
    if kind is not Kind.TOOL or not results[0].text("query"):
        return [event]
    return [
        _event_for_result(replace(event, key=f"{event.key}/{number}"), result) for number, result in enumerate(results)
    ]


def typed_prompt(text: str) -> str:
    """Return a prompt without the tag that Cline puts around it."""
    return _WRAPPER.sub("", text)


def _event_for_result(call: RawEvent, result: Payload) -> RawEvent:
    """Return the event for one of a call's several commands, files or searches."""
    output, query = result["result"].content() or result.text("error"), result.text("query")
    outcome = Outcome.OK if result["success"] else Outcome.FAILED
    if call.action is Action.COMMAND:
        code = 0 if result["success"] else None
        if found := _EXIT_CODE.match(output):
            code = int(found[1])
        output = _EXIT_CODE.sub("", output).replace("\n[stderr]\n", "", 1)
        return replace(call, subject=query, text=output, outcome=outcome, exit_code=code)
    if call.action is Action.READ:
        return replace(call, files=(_LINES.sub("", query),), text=output, outcome=outcome)
    if call.action is Action.EDIT:
        return call if outcome is Outcome.OK else replace(call, text=output, outcome=outcome)
    return replace(call, subject=query, text=output, outcome=outcome)


AGENT = Agent(
    name=NAME,
    label="Cline CLI",
    program="cline",
    config_folder=folder_from("CLINE_DIR", ".cline"),
    hooks=plugin_hooks(Kind.INTERRUPT),
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda _, text: text,
)
