"""Claude Code. Recorded payloads and transcripts are in tests/fixtures/claude-code/."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import completion, saved_output, still_running
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import (
    SERVER_NAME,
    ConfigEdit,
    JsonEdit,
    Launchers,
    ListItem,
    hook_groups,
    mcp_server,
)
from afterword.agents.config.formats import WITH_BOM, Accepts
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.switches import in_working_folder, switched_off
from afterword.agents.tools import declined, progress, tool_call, users_command
from afterword.model.event import Action, Kind, Outcome, RawEvent, Step

NAME = "claude-code"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "PostToolUseFailure": Kind.TOOL,
    "Stop": Kind.REPLY,
    "SubagentStop": Kind.SUBAGENT,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "Bash": Action.COMMAND,
    "Read": Action.READ,
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit"), Action.EDIT),
    **dict.fromkeys(("Grep", "Glob", "LS", "ToolSearch"), Action.SEARCH),
    **dict.fromkeys(("TodoWrite", "ExitPlanMode"), Action.PLAN),
    **dict.fromkeys(("TaskCreate", "TaskUpdate"), Action.PLAN_STEP),
    "AskUserQuestion": Action.QUESTION,
}
_SETTINGS = Accepts(byte_order_mark=True, utf16=True)
_MANAGED_FOLDER = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
_EXIT_CODE = re.compile(r"Exit code (\d{1,3})\n?")
_DECLINED = "The user doesn't want to"
_REASON = re.compile(r"(?:reason for the rejection|the user said):\s*(.*?)(?:\n\nNote: |\Z)", re.DOTALL)
_BLOCKED = re.compile(r"requested permissions? to|requires? approval|was blocked\. For security|Permission to use ")
_USER_COMMAND = re.compile(r"<bash-input>(.*?)</bash-input>\s*", re.DOTALL)
_USER_COMMAND_TAG = re.compile(r"</?bash-std(?:out|err)>")
_IN_BACKGROUND = re.compile(r"Command [^\n]{0,80}? background(?:ed by user)? (?:with |\()ID: (\w+)")
_SAVED_TO = re.compile(r"<persisted-output>\s*Output too large[^\n]{0,40}? saved to: ([^\n]+)")
_NOTIFICATION = re.compile(r"<task-notification>\s*<task-id>(\w+)</task-id>")
_NOTIFIED_CALL = re.compile(r"<task-id>(\w+)</task-id>\s*<tool-use-id>([\w-]+)</tool-use-id>")
_OUTPUT_FILE = re.compile(r"<output-file>([^<\n]+)</output-file>")
_NOTIFIED_CODE = re.compile(r"exit code (\d{1,3})\)?</summary>")
# The tools that read a background command's output, in newer and older versions.
_POLLING = ("TaskOutput", "BashOutput")
_POLLED_CODE = re.compile(r"<exit_code>(\d{1,3})</exit_code>")
_POLLED_TAG = re.compile(r"</?(?:output|stdout|stderr)>")


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    settings = [*hook_groups(NAME, HOOKS, launchers), ListItem(("permissions", "allow"), f"mcp__{SERVER_NAME}")]
    state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    return [
        JsonEdit(folder / "settings.json", "hooks, and permission for Afterword's tools", settings, accepts=_SETTINGS),
        JsonEdit(state, "MCP server", [mcp_server(launchers, type="stdio")], accepts=WITH_BOM),
    ]


def hooks_switched_off(folder: Path) -> str:
    drop_ins = sorted(_MANAGED_FOLDER.glob("managed-settings.d/*.json"), reverse=True)
    managed = [*drop_ins, _MANAGED_FOLDER / "managed-settings.json"]
    project = in_working_folder(".claude/settings.local.json", ".claude/settings.json")
    return switched_off("Claude Code", managed, "allowManagedHooksOnly", when=True) or switched_off(
        "Claude Code", [*managed, *project, folder / "settings.json"], "disableAllHooks", when=True
    )


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    event = common_event(kind, payload)
    if kind is Kind.SUBAGENT and not payload.text("agent_type"):
        return []  # Compaction runs as a subagent without a type.
    if kind is Kind.PROMPT and _NOTIFICATION.match(event.text):
        return _notified_by_hook(event)
    if kind is Kind.PROMPT and (typed := _USER_COMMAND.match(event.text)):
        return [users_command(event, typed[1], _USER_COMMAND_TAG.sub("\n", event.text[typed.end() :]))]
    if kind is not Kind.TOOL:
        return [event]
    response, error = payload["tool_response"], payload.text("error")
    event = _tool(
        event, payload.text("tool_name"), payload["tool_input"], error or response.content(), bool(error), response
    )
    return [declined(event) if payload["is_interrupt"] else event]


def _notified_by_hook(notification: RawEvent) -> list[RawEvent]:
    """A notification does not name its command. The transcript has that, under the call's id."""
    running: dict[str, RawEvent] = {}
    for task, call_id in _NOTIFIED_CALL.findall(notification.text):
        for event in transcript_events(recent_records(notification.transcript, holding=call_id)):
            if event.action is Action.COMMAND and event.key == call_id:
                running[task] = replace(event, session=notification.session, transcript=notification.transcript)
    return list(_notified(notification, notification.text, running))


def _tool(base: RawEvent, name: str, arguments: Payload, output: str, failed: bool, details: Payload) -> RawEvent:
    code = _EXIT_CODE.match(output) if failed else None
    output = output[code.end() :] if code else output
    event = tool_call(base, ACTIONS, name, arguments, output, failed=failed, exit_code=int(code[1]) if code else None)
    if event.action is Action.COMMAND and event.outcome is Outcome.OK:
        return _unfailed_command(event, details)
    if name in _POLLING and not failed and "local_agent" not in output[:300] + details["task"].text("task_type"):
        # The command may be one that the rules exclude. Its output is kept with its completion, or not at all.
        return replace(event, text="")
    if failed and not code and output.startswith(_DECLINED):
        reason = _REASON.search(output)
        return declined(event, reason[1] if reason else "")
    if failed and not code and _BLOCKED.search(output[:500]):
        return replace(event, outcome=Outcome.BLOCKED)
    if event.action is Action.PLAN_STEP and (name == "TaskCreate" or arguments["status"]):
        key = arguments.text("taskId") or details["task"].text("id")
        return replace(event, plan=(Step(arguments.text("subject"), progress(arguments.text("status")), key),))
    if event.action is Action.QUESTION and isinstance(answers := details["answers"].value, dict):
        return replace(event, text="; ".join(map(str, answers.values())))
    return event


def _unfailed_command(command: RawEvent, details: Payload) -> RawEvent:
    """The call also succeeds if its command was moved to the background, or interrupted."""
    if _background_id(command.text, details) or details["interrupted"]:
        return still_running(command)
    saved = _SAVED_TO.match(command.text)
    if path := details.text("persistedOutputPath") or (saved and saved[1]):
        whole = saved_output(command.subject, path, "tool-results")
        command = replace(command, is_cut=True) if whole is None else replace(command, text=whole)
    # Claude Code has seen a failure that a pipe keeps from the exit code.
    if details["hiddenRunFailure"]:
        return replace(command, outcome=Outcome.UNKNOWN)
    # With an interpretation, as for grep's "no matches", the code was not 0.
    return command if details["returnCodeInterpretation"] else replace(command, exit_code=0)


def _background_id(output: str, details: Payload) -> str:
    announced = _IN_BACKGROUND.match(output)
    return details.text("backgroundTaskId") or (announced[1] if announced else "")


def _notified(base: RawEvent, text: str, running: dict[str, RawEvent]) -> Iterator[RawEvent]:
    for notification in text.split("</task-notification>"):
        if (task := _NOTIFICATION.search(notification)) and (started := running.pop(task[1], None)):
            code, file = _NOTIFIED_CODE.search(notification), _OUTPUT_FILE.search(notification)
            output = saved_output(started.subject, file[1], "tasks") if file else None
            if code:
                yield completion(started, base, int(code[1]), output)


def _polled(base: RawEvent, arguments: Payload, result: str, running: dict[str, RawEvent]) -> Iterator[RawEvent]:
    code = _POLLED_CODE.search(result, 0, 500)
    if code and (started := running.pop(arguments.text("task_id", "bash_id"), None)):
        yield completion(started, base, int(code[1]), "".join(_POLLED_TAG.split(result)[1:-1]))


def recognises(record: Payload) -> bool:
    kind = record.text("type")
    return bool(kind and (record["sessionId"] or record["leafUuid"])) or kind == "file-history-snapshot"


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    calls: dict[str, Payload] = {}
    running: dict[str, RawEvent] = {}
    user_command = ""
    for record in records:
        if (role := record.text("type")) not in ("user", "assistant", "attachment"):
            continue
        base = RawEvent(
            kind=Kind.PROMPT,
            session=record.text("sessionId"),
            folder=record.text("cwd"),
            key=record.text("uuid"),
            time=record.time("timestamp"),
            branch=record.text("gitBranch"),
            subagent=(record.text("agentId") or "subagent") if record["isSidechain"] else "",
        )
        if record["isCompactSummary"]:
            yield replace(base, kind=Kind.COMPACTION)
            continue
        # What a person types while the agent works reaches it as an attachment.
        if role == "attachment" and record["attachment"].text("type") == "queued_command":
            queued = record["attachment"]["prompt"].content()
            yield from _notified(base, queued, running) if _NOTIFICATION.match(queued) else [replace(base, text=queued)]
        if role == "attachment" or record["isMeta"] or record["isApiErrorMessage"]:
            continue
        content = record["message"]["content"]
        spoken = []
        for block in content:
            if (part := block.text("type")) == "tool_use":
                calls[block.text("id")] = block
            elif part == "tool_result" and (call := calls.pop(block.text("tool_use_id"), None)):
                called = replace(base, key=call.text("id"))
                output, failed = block["content"].content(), bool(block["is_error"])
                event = _tool(called, call.text("name"), call["input"], output, failed, record["toolUseResult"])
                yield event
                if event.action is Action.COMMAND and (task := _background_id(output, record["toolUseResult"])):
                    running[task] = event
                elif event.tool in _POLLING:
                    yield from _polled(base, call["input"], output, running)
            elif part in ("text", "image", "document"):
                spoken.append(block.value)
        text = Payload(spoken if isinstance(content.value, list) else content.value).content()
        if not text or record["message"].text("model") == "<synthetic>":
            continue
        if role == "assistant":
            yield replace(base, kind=Kind.REPLY, text=text)
        elif text.startswith("[Request interrupted by user"):
            yield replace(base, kind=Kind.INTERRUPT)
        elif _NOTIFICATION.match(text):
            yield from _notified(base, text, running)
        elif (typed := _USER_COMMAND.match(text)) or _USER_COMMAND_TAG.match(text):
            # The command and its output are one record, or two.
            user_command, output = (typed[1], text[typed.end() :]) if typed else (user_command, text)
            if output:
                event = users_command(base, user_command.strip(), _USER_COMMAND_TAG.sub("\n", output))
                yield replace(event, is_cut="<persisted-output>" in output)
                user_command = ""
        else:
            yield replace(base, text=text)


AGENT = Agent(
    name=NAME,
    label="Claude Code",
    program="claude",
    config_folder=folder_from("CLAUDE_CONFIG_DIR", ".claude"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable("projects", recognises),
    remaining_step=hooks_switched_off,
)
