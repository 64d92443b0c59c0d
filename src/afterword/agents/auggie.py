"""The adapter for Auggie, Augment's CLI, from the source of version 0.36."""

import dataclasses
import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, added_context_reply, home_folder
from afterword.agents.background import as_still_running
from afterword.agents.common_hooks import new_stamp
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, ListItem, Member, hook_groups, mcp_server_entry
from afterword.agents.config.formats import JSONC
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.model.event import Action, Kind, RawEvent

NAME = "auggie"
HOOKS = {
    "SessionStart": Kind.START,
    "PromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "Stop": Kind.REPLY,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "launch-process": Action.COMMAND,
    "view": Action.READ,
    **dict.fromkeys(("str-replace-editor", "save-file", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("grep-search", "codebase-retrieval"), Action.SEARCH),
}
_RESULT = re.compile(
    r"Here are the results from executing the command\.\n<return-code>\n(-?\d{1,9})\n</return-code>\n<output>\n"
)


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edit that adds the hooks and the MCP server."""
    entries: list[Member | ListItem] = [mcp_server_entry(launchers)]
    for group in hook_groups(NAME, HOOKS, launchers, per_second=1000):
        # Without this, Stop does not carry the reply.
        metadata = {"metadata": {"includeConversationData": True}} if group.keys[-1] == "Stop" else {}
        entries.append(dataclasses.replace(group, value=group.value | metadata))
    return [JsonEdit(folder / "settings.json", "hooks and MCP server", entries, accepts=JSONC)]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = RawEvent(
        kind=kind,
        session=payload.text("conversation_id"),
        folder=next((root.content() for root in payload["workspace_roots"]), ""),
        stamp=new_stamp(),
    )
    if kind is Kind.TOOL:
        return [_tool_event(event, payload)]
    if payload.text("agent_stop_cause") == "interrupted":
        return [replace(event, kind=Kind.INTERRUPT)]
    text = payload.text("user_prompt") or payload["conversation"].text("agentTextResponse")
    return [replace(event, text="startup" if kind is Kind.START else text)]


def _tool_event(base: RawEvent, payload: Payload) -> RawEvent:
    name, arguments, output = payload.text("tool_name"), payload["tool_input"], payload.text("tool_output")
    failed = bool(payload["tool_error"])
    if name.endswith(f"_{SERVER_NAME}"):  # An MCP tool's name ends with its server's.
        name = f"{SERVER_NAME}_{name}"
    if ACTIONS.get(name) is Action.COMMAND and (ended := _RESULT.match(output)):
        printed = output[ended.end() :].removesuffix("\n</output>")
        return tool_call_event(base, ACTIONS, name, arguments, printed, exit_code=int(ended[1]))
    call = tool_call_event(base, ACTIONS, name, arguments, output, failed=failed)
    if name == "str-replace-editor" and not failed:
        return replace(call, text="\n".join(change.text("content") for change in payload["file_changes"]))
    return as_still_running(call) if call.action is Action.COMMAND and not failed else call


AGENT = Agent(
    name=NAME,
    label="Auggie",
    program="auggie",
    config_folder=home_folder(".augment"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    # It drops what SessionStart prints.
    reply=lambda hook, text: added_context_reply(hook, text) if hook == "PostToolUse" else "",
    caveat="The brief comes with the first tool call.",
)
