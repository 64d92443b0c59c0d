"""The adapter for Hermes Agent. Recorded payloads are in tests/fixtures/hermes/."""

import json
import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import as_still_running, completion_event
from afterword.agents.config.edits import ConfigEdit, YamlEdit
from afterword.agents.config.entries import HOOK_NAME, Launchers, ListItem, Member, Part, mcp_server_entry
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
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
_ATTACHED_FILES = re.compile(r"\n\n--- (?:Attached Context|Context Warnings) ---\n")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    # No shell runs these.
    hooks = [ListItem(("hooks", hook), {"command": launchers.plain_command(NAME, hook)}, Part.HOOKS) for hook in HOOKS]
    entries: list[Member | ListItem] = [*hooks, mcp_server_entry(launchers, "mcp_servers")]
    return [YamlEdit(folder / "config.yaml", "hooks and MCP server", entries)]


def consent_step(folder: Path) -> str:
    """Return how to allow Afterword's hooks, or an empty string if they are allowed."""
    with suppress(OSError):
        if HOOK_NAME.encode() in (folder / "shell-hooks-allowlist.json").read_bytes():
            return ""
    return "Hermes skips hooks until you allow them: start `hermes`, and answer yes for each of Afterword's."


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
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
    if kind is Kind.PROMPT:
        return [replace(event, text=_ATTACHED_FILES.split(event.text, maxsplit=1)[0])]
    if kind is not Kind.TOOL:
        return [event]
    result = extra["result"].decoded()
    failed = extra.text("status") in ("error", "blocked")
    code = result.number("exit_code")
    name, arguments = payload.text("tool_name"), payload["tool_input"]
    if name == "process":
        return _process_events(event, arguments, result)
    output = result.content() or result.text("error", "matches_text")
    if not output and code is None:
        output = extra.text("result")
    call = tool_call_event(event, ACTIONS, name, arguments, output, failed=failed, exit_code=code)
    # A command that is left running gets a session, and an exit code of 0 for having started.
    return [as_still_running(call) if call.action is Action.COMMAND and result["session_id"] and not code else call]


def _process_events(base: RawEvent, arguments: Payload, result: Payload) -> list[RawEvent]:
    """Return the events for a call of the `process` tool, which reports on a background command.

    The process may be one that the rules exclude, so its output goes with its completion or nowhere.
    """
    events = [tool_call_event(base, ACTIONS, "process", arguments, "")]
    code = result.number("exit_code")
    if result.text("status") == "exited" and code is not None:
        started = tool_call_event(replace(base, key=arguments.text("session_id")), ACTIONS, "terminal", result, "")
        events.append(completion_event(started, base, code, result.text("output", "output_preview")))
    return events


AGENT = Agent(
    name=NAME,
    label="Hermes",
    program="hermes",
    has_ambiguous_program=True,
    config_folder=folder_from("HERMES_HOME", ".hermes"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda hook, text: json.dumps({"context": text}) if hook == "pre_llm_call" else "",
    remaining_step=consent_step,
)
