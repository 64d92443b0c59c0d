"""The adapter for Factory Droid. Recorded payloads are in tests/fixtures/droid/."""

import dataclasses
import os
import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, hook_groups, mcp_server_entry
from afterword.agents.config.formats import WITH_COMMENTS
from afterword.agents.hook_settings import explain_if_switched_off
from afterword.agents.payload import Payload, recent_records
from afterword.agents.tool_calls import tool_call_event, user_command_event, with_exit_code
from afterword.model.event import Action, Kind, RawEvent

NAME = "droid"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "Stop": Kind.REPLY,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "Execute": Action.COMMAND,
    "Read": Action.READ,
    **dict.fromkeys(("Edit", "MultiEdit", "Create", "ApplyPatch"), Action.EDIT),
    **dict.fromkeys(("Grep", "Glob", "LS"), Action.SEARCH),
    **dict.fromkeys(("TodoWrite", "ExitSpecMode"), Action.PLAN),
    "AskUser": Action.QUESTION,
}
_FAILURE_HEADING = re.compile(r"\AError: Command failed \(exit code: \d+\)\n")
_EXIT_CODE = r"\s*\[Process exited with code (\d{1,9})\]"


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks = hook_groups(NAME, HOOKS, launchers)
    # A hooks.json hides the hooks in settings.json, so none is made, and one that is there gets ours too.
    own_file = JsonEdit(
        folder / "hooks.json",
        "hooks",
        [dataclasses.replace(each, keys=each.keys[1:]) for each in hooks],
        accepts=WITH_COMMENTS,
    )
    return [
        JsonEdit(folder / "settings.json", "hooks", hooks, accepts=WITH_COMMENTS),
        *([own_file] if os.path.exists(own_file.path) else []),
        JsonEdit(folder / "mcp.json", "MCP server", [mcp_server_entry(launchers, type="stdio")], accepts=WITH_COMMENTS),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = common_event(kind, payload)
    if kind is Kind.PROMPT and (ran := Payload.parse(event.text)).text("type") == "bash_result":
        return [user_command_event(event, ran.text("command"), ran.content(), ran.number("exitCode"))]
    if kind not in (Kind.TOOL, Kind.REPLY):
        return [replace(event, stamp=payload.text("message_id"))]
    turn = _Turn(event, recent_records(event.transcript))
    if kind is Kind.REPLY:
        return [*turn.unreported, replace(event, stamp=payload.text("message_id"), text=turn.reply)]
    name, arguments = payload.text("tool_name"), payload["tool_input"]
    same = (key for key, call in turn.running.items() if call["input"].value == arguments.value)
    return [
        *turn.unreported,
        _tool_event(replace(event, key=next(same, "")), name, arguments, payload["tool_response"]),
    ]


class _Turn:
    """What only the transcript has of the current turn: failed calls, the reply, and the prompt of `droid exec`."""

    def __init__(self, hook: RawEvent, records: list[Payload]) -> None:
        self.unreported: list[RawEvent] = []
        self.running: dict[str, Payload] = {}
        self.reply = ""
        has_prompt_hook = any(record["message"].text("hookEventName") == "UserPromptSubmit" for record in records)
        for record in records:
            message, key = record["message"], record.text("id")
            base = replace(hook, key=key, stamp="", time=record.time("timestamp"))
            words = "\n".join(filter(None, (block.text("text") for block in message["content"])))
            if message.text("role") == "assistant":
                self.reply = words
            elif Payload.parse(words).text("type") == "bash_result":
                continue  # A command that the person ran with `!` is no prompt.
            elif words and not key.startswith("context-") and not message["visibility"]:
                self.unreported = [] if has_prompt_hook else [replace(base, kind=Kind.PROMPT, text=words)]
                self.running = {}
            for block in message["content"]:
                self._track_call(base, block)

    def _track_call(self, base: RawEvent, block: Payload) -> None:
        """Note the start or the end of a tool call. One that failed is added to `unreported`."""
        if block.text("type") == "tool_use":
            self.running[block.text("id")] = block
            return
        call = self.running.pop(block.text("tool_use_id"), None)
        if call and block["is_error"]:
            base = replace(base, key=call.text("id"))
            self.unreported.append(_tool_event(base, call.text("name"), call["input"], block["content"], failed=True))


def _tool_event(base: RawEvent, name: str, arguments: Payload, result: Payload, *, failed: bool = False) -> RawEvent:
    output = _FAILURE_HEADING.sub("", result.content())
    return with_exit_code(tool_call_event(base, ACTIONS, name, arguments, output, failed=failed), _EXIT_CODE)


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    if (folder / "hooks.json").exists():
        return explain_if_switched_off("Factory Droid", [folder / "hooks.json"], "hooksDisabled", when=True)
    return explain_if_switched_off("Factory Droid", [folder / "settings.json"], "hooks", "hooksDisabled", when=True)


AGENT = Agent(
    name=NAME,
    label="Factory Droid",
    program="droid",
    config_folder=folder_from("FACTORY_HOME_OVERRIDE", "", ".factory"),
    hooks=HOOKS,
    config_edits=config_edits,
    remaining_step=why_hooks_are_off,
    read_hook=read_hook,
    caveat="A failed tool call fires no hook, so it is read from the transcript and gets no answer.",
)
