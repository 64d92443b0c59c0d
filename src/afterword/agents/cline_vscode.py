"""The adapter for Cline's extension for VS Code, from its docs and source.

A hook is an executable that is named after its event. Versions that run on Cline's SDK have the CLI's tools, and drop
what any hook but a tool call's adds.
"""

import json
import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import cline
from afterword.agents.agent import Agent, application_folder
from afterword.agents.config.edits import SCRIPT_HEADER, ConfigEdit, JsonEdit, Script
from afterword.agents.config.entries import Launchers, mcp_server_entry
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.model.event import Action, Kind, Outcome, RawEvent

NAME = "cline-vscode"
HOOKS = {
    "TaskStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "TaskComplete": Kind.REPLY,
    "TaskCancel": Kind.INTERRUPT,
    "PreCompact": Kind.COMPACTION,
}
ACTIONS = {
    **cline.ACTIONS,
    "execute_command": Action.COMMAND,
    "read_file": Action.READ,
    **dict.fromkeys(("write_to_file", "replace_in_file", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("search_files", "list_files"), Action.SEARCH),
    "ask_followup_question": Action.QUESTION,
}
# The SDK's tools take lists. Each stands with the usual name for one of its items.
_LISTS = {"commands": "command", "files": "path", "queries": "pattern"}
# What JavaScript makes of a result that is not a string.
_LOST_RESULT = re.compile(r"(?:\[object Object\],?)+")
_CONTINUE_REPLY = '{"cancel":false}'


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    scripts = [
        Script(
            Path.home() / "Documents/Cline/Hooks" / hook,
            "hook",
            f"{SCRIPT_HEADER}{launchers.plain_command(NAME, hook, _CONTINUE_REPLY)} || echo '{_CONTINUE_REPLY}'\n",
        )
        for hook in HOOKS
    ]
    return [
        *scripts,
        JsonEdit(folder / "settings/cline_mcp_settings.json", "MCP server", [mcp_server_entry(launchers)]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    # The CLI runs these files too, under other names for the events. Its plugin reports its sessions.
    if payload.text("hookName") not in HOOKS:
        return []
    event = RawEvent(
        kind=kind,
        session=payload.text("taskId"),
        folder=next((root.content() for root in payload["workspaceRoots"]), ""),
        stamp=payload.text("timestamp"),
        text=payload["taskComplete"]["taskMetadata"].text("result"),
    )
    if kind is Kind.START:  # The SDK sends it before every prompt. Without a stamp, the repeats are dropped.
        return [replace(event, text="startup", stamp="")]
    if kind is Kind.PROMPT:
        return [replace(event, text=cline.typed_prompt(payload["userPromptSubmit"].text("prompt")))]
    if kind is not Kind.TOOL:
        return [event]
    call = payload["postToolUse"]
    name, arguments = call.text("toolName"), call["parameters"]
    if name == "use_mcp_tool":
        name = f"mcp__{arguments.text('server_name')}__{arguments.text('tool_name')}"
    failed = call["success"].value is False
    if not _LOST_RESULT.fullmatch(call.text("result")):
        return [tool_call_event(event, ACTIONS, name, arguments, call.text("result"), failed=failed)]
    events = [
        tool_call_event(replace(event, key=f"{event.stamp}/{number}"), ACTIONS, name, each, "", failed=failed)
        for number, each in enumerate(_single_calls(arguments))
    ]
    # The call counts as a success even if its command failed.
    is_unknown = not failed and ACTIONS.get(name) is Action.COMMAND
    return [replace(each, outcome=Outcome.UNKNOWN) for each in events] if is_unknown else events


def _single_calls(arguments: Payload) -> list[Payload]:
    """Return the arguments of each command, file or search of a call. Their list is JSON in a string."""
    for key, name in _LISTS.items():
        if arguments[key]:
            listed = list(arguments[key].decoded()) or [arguments[key]]
            return [Payload({name: _one_argument(each, name)}) for each in listed]
    return [arguments]


def _one_argument(item: Payload, name: str) -> str:
    """Return a list item's command line, path or pattern, be it a string or an object."""
    words = [each.content() for each in item["args"]]
    return f"{item.text(name)} {shlex.join(words)}" if words else item.text(name) or item.content()


def reply(hook: str, text: str) -> str:
    """Return what a hook prints to add text to the context, or an empty string if it cannot."""
    return json.dumps({"cancel": False, "contextModification": text}) if hook == "PostToolUse" else ""


AGENT = Agent(
    name=NAME,
    label="Cline in VS Code",
    program="code",
    has_ambiguous_program=True,
    config_folder=application_folder("Code/User/globalStorage/saoudrizwan.claude-dev"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=reply,
    # Its MCP servers have moved to the CLI's file.
    shares_config_of=(cline.NAME,),
    caveat=(
        "Switch hooks on in its settings. The brief comes with the first tool call, and commands' results are "
        "not reported. An event for which you have a hook file of your own is not recorded."
    ),
)
