"""The adapter for Antigravity, from its docs and published recordings. Its CLI, app and editor share one config.

No hook carries a command's result, and only some versions' carry the prompt and the reply. The transcript has them.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, home_folder
from afterword.agents.background import as_still_running
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, Member, Part, mcp_server_entry, timeout_seconds
from afterword.agents.config.formats import WITH_COMMENTS
from afterword.agents.hook_settings import explain_if_switched_off
from afterword.agents.payload import Payload, recent_records
from afterword.agents.request_errors import error_event
from afterword.agents.tool_calls import as_declined, tool_call_event
from afterword.model.event import Action, Kind, RawEvent
from afterword.text.strings import FENCE

NAME = "antigravity"
# PreInvocation runs before each request to the model. PreToolUse is left out: any answer to it decides a permission.
HOOKS = {"SessionStart": Kind.START, "PreInvocation": Kind.PROMPT, "PostToolUse": Kind.TOOL, "Stop": Kind.REPLY}
ACTIONS = {
    "run_command": Action.COMMAND,
    **dict.fromkeys(("view_file", "read_file"), Action.READ),
    **dict.fromkeys(("write_to_file", "write_file"), Action.EDIT),
    **dict.fromkeys(("replace_file_content", "multi_replace_file_content"), Action.EDIT),
    **dict.fromkeys(("grep_search", "find_by_name", "list_dir"), Action.SEARCH),
}
_USUAL_ARGUMENT_NAMES = {
    "CommandLine": "command",
    "Cwd": "cwd",
    **dict.fromkeys(("AbsolutePath", "TargetFile", "Path", "SearchPath", "SearchDirectory", "DirectoryPath"), "path"),
    **dict.fromkeys(("Query", "Pattern"), "pattern"),
    "ReplacementContent": "new_string",
    "Url": "url",
}
_REQUEST = re.compile(r"\s*<USER_REQUEST>(.*)</USER_REQUEST>", re.DOTALL)
_RESULT = re.compile(
    r"(?:\s*(?:Created|Completed) At: [^\n]*\n)*\s*(?:The c|C)ommand "
    r"(?:completed successfully|(?:failed with exit code:|exited with code) (-?\d{1,9}))\.?\s*(?:Output:\s*)?"
)
# Each request looks again at this many of the turn's commands, in case the transcript was behind.
_RECENT_COMMANDS = 10


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks: dict[str, object] = {}
    for hook, kind in HOOKS.items():
        # Every hook must print an object, even one whose launcher is gone.
        command = launchers.plain_command(NAME, hook, "{}") + " || echo {}"
        handlers = [{"type": "command", "command": command, "timeout": timeout_seconds(kind)}]
        # An event in the other's shape makes Antigravity drop the whole file.
        hooks[hook] = [{"matcher": "*", "hooks": handlers}] if kind is Kind.TOOL else handlers
    return [
        JsonEdit(folder / "hooks.json", "hooks", [Member((SERVER_NAME,), hooks, Part.HOOKS)]),
        JsonEdit(folder / "mcp_config.json", "MCP server", [mcp_server_entry(launchers)], accepts=WITH_COMMENTS),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    base = RawEvent(
        kind=kind,
        session=payload.text("conversationId"),
        # Hooks run in the config folder, which says nothing of the project.
        folder=next((path.content() for path in payload["workspacePaths"]), ""),
    )
    start = replace(base, kind=Kind.START, key=base.session, text="startup")
    if kind is Kind.START:
        return [start]
    turn = _last_turn(recent_records(payload.text("transcriptPath")))
    if kind is Kind.TOOL:
        call = _tool_event(replace(base, key=_step_key(payload, "stepIdx")), payload["toolCall"], payload.text("error"))
        # The next hook finds the command in the transcript, with its result.
        return [] if not call.tool or (call.action is Action.COMMAND and turn) else [call]
    commands = list(_commands(base, turn))[-_RECENT_COMMANDS:]
    if kind is Kind.REPLY:
        return [*commands, _ending(base, payload, turn)]
    return _new_prompt(base, payload, turn) or commands or ([] if turn or payload["invocationNum"] else [start])


def _step_key(record: Payload, field: str) -> str:
    index = record.number(field)
    return "" if index is None else str(index)


def _last_turn(steps: list[Payload]) -> list[Payload]:
    """Return the steps from the person's last prompt on."""
    return steps[max((at for at, step in enumerate(steps) if _typed_text(step)), default=0) :]


def _typed_text(step: Payload) -> str:
    """Return what the person typed, or an empty string if the step is no prompt of theirs."""
    if step.text("type") != "USER_INPUT" or step.text("source") != "USER_EXPLICIT":
        return ""
    text = _without_metadata(step.text("content"))
    return "" if text.startswith(f"<{FENCE}>") else text


def _without_metadata(prompt: str) -> str:
    request = _REQUEST.match(prompt)
    return (request[1] if request else prompt).strip()


def _new_prompt(base: RawEvent, payload: Payload, turn: list[Payload]) -> list[RawEvent]:
    """Return the prompt that the model is about to see for the first time, if there is one."""
    written = _typed_text(turn[0]) if turn else ""
    if written and not any(step.text("type") == "PLANNER_RESPONSE" for step in turn):
        return [replace(base, key=_step_key(turn[0], "step_index"), text=written)]
    # A turn that a background task began repeats the last prompt here.
    sent = _without_metadata(payload.text("lastUserInput"))
    is_new = sent and sent != written and not payload["invocationNum"]
    return [replace(base, key=sent, text=sent)] if is_new else []


def _tool_event(base: RawEvent, call: Payload, error: str) -> RawEvent:
    """Return a tool call without its result, and so a command without an outcome."""
    name, arguments = call.text("name"), _with_usual_names(call["args"])
    if name == "call_mcp_tool":
        name = f"mcp__{arguments.text('ServerName')}__{arguments.text('ToolName')}"
        arguments = arguments["Arguments"].decoded()
    event = tool_call_event(base, ACTIONS, name, arguments, error, failed=bool(error))
    if "user denied permission" in error:
        return as_declined(event)
    return as_still_running(event) if event.action is Action.COMMAND and not error else event


def _with_usual_names(arguments: Payload) -> Payload:
    """Return a call's arguments under the names that other agents give them."""
    keys = arguments.value if isinstance(arguments.value, dict) else ()
    renamed = {_USUAL_ARGUMENT_NAMES.get(key, key): _unquoted(arguments[key]) for key in keys}
    if chunks := arguments["ReplacementChunks"].decoded():
        renamed["edits"] = [{"new_string": chunk.text("ReplacementContent")} for chunk in chunks]
    return Payload(renamed)


def _unquoted(argument: Payload) -> object:
    """Return an argument's value. Some versions encode each text as JSON a second time."""
    inner = argument.decoded().value
    return inner if isinstance(inner, str) else argument.value


def _commands(base: RawEvent, turn: list[Payload]) -> Iterator[RawEvent]:
    """Yield the turn's commands that have a result. The steps after a response are its calls' results, in order."""
    by_index = {step.number("step_index"): step for step in turn}
    for response in turn:
        for index, call in enumerate(response["tool_calls"], (response.number("step_index") or 0) + 1):
            result = by_index.get(index, Payload(None))
            if call.text("name") == "run_command" and result.text("type") in ("RUN_COMMAND", "GENERIC"):
                yield _command_event(replace(base, key=str(index)), call, result)


def _command_event(base: RawEvent, call: Payload, result: Payload) -> RawEvent:
    content = result.text("content")
    if ended := _RESULT.match(content):
        output, code = content[ended.end() :], int(ended[1] or 0)
        return tool_call_event(base, ACTIONS, "run_command", _with_usual_names(call["args"]), output, exit_code=code)
    return _tool_event(base, call, result.text("error", "content") if result.text("status") == "ERROR" else "")


def _ending(base: RawEvent, payload: Payload, turn: list[Payload]) -> RawEvent:
    """Return the turn's last reply, or the error that ended it."""
    responses = [step for step in turn if step.text("type") == "PLANNER_RESPONSE"]
    last = responses[-1] if responses else Payload(None)
    ending = replace(base, stamp=f"{payload.number('executionNum')} {last.number('step_index')}")
    if error := payload.text("error"):
        return error_event(ending, error)
    return replace(
        ending, text=payload.text("finalModelOutput") or ("" if last["tool_calls"] else last.text("content"))
    )


def reply(hook: str, text: str) -> str:
    """Return what a hook prints to add text. An ephemeral message would be gone after one request."""
    return json.dumps({"injectSteps": [{"userMessage": text}]}) if hook == "PreInvocation" else ""


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    return explain_if_switched_off("Antigravity", [folder / "hooks.json"], SERVER_NAME, "enabled", when=False)


AGENT = Agent(
    name=NAME,
    label="Antigravity",
    program="agy",
    config_folder=home_folder(".gemini/config"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=reply,
    remaining_step=why_hooks_are_off,
    caveat="`agy -p` is recorded only with `--add-dir`. With an API key, some versions are reported to run no hooks.",
)
