"""The adapter for Claude Code. Recorded payloads and transcripts are in tests/fixtures/claude-code/."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import as_still_running, completion_event, read_saved_output
from afterword.agents.claude_code_queue import PromptQueue
from afterword.agents.common_hooks import assigns_a_role, common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, ListItem, hook_groups, mcp_server_entry
from afterword.agents.config.formats import WITH_BOM, Accepts
from afterword.agents.hook_settings import explain_if_switched_off, project_settings_files
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.rewinds import MessageTree
from afterword.agents.tool_calls import as_declined, step_progress, tool_call_event, user_command_event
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
_PREVIEW_OPENING = re.compile(r"<persisted-output>\s*Output too large[^\n]*\s*(?:Preview \([^\n]*\n)?")
_NOTIFICATION = re.compile(r"<task-notification>\s*<task-id>(\w+)</task-id>")
_NOTIFIED_CALL = re.compile(r"<task-id>(\w+)</task-id>\s*<tool-use-id>([\w-]+)</tool-use-id>")
_OUTPUT_FILE = re.compile(r"<output-file>([^<\n]+)</output-file>")
_NOTIFIED_CODE = re.compile(r"exit code (\d{1,3})\)?</summary>")
# The tools that read a background command's output, in newer and older versions.
_POLLING_TOOLS = ("TaskOutput", "BashOutput")
_POLLED_CODE = re.compile(r"<exit_code>(\d{1,3})</exit_code>")
_POLLED_TAG = re.compile(r"</?(?:output|stdout|stderr)>")
# claude-mem runs sessions of its own, which only retell the person's.
_OBSERVER_FOLDER = "/.claude-mem/observer-sessions"
_OBSERVER_OPENINGS = ("You are a Claude-Mem", "Hello memory agent", "<observed_from_primary_session>")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    settings = [*hook_groups(NAME, HOOKS, launchers), ListItem(("permissions", "allow"), f"mcp__{SERVER_NAME}")]
    state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    return [
        JsonEdit(folder / "settings.json", "hooks, and permission for Afterword's tools", settings, accepts=_SETTINGS),
        JsonEdit(state, "MCP server", [mcp_server_entry(launchers, type="stdio")], accepts=WITH_BOM),
    ]


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    drop_ins = sorted(_MANAGED_FOLDER.glob("managed-settings.d/*.json"), reverse=True)
    managed = [*drop_ins, _MANAGED_FOLDER / "managed-settings.json"]
    project = project_settings_files(".claude/settings.local.json", ".claude/settings.json")
    return explain_if_switched_off(
        "Claude Code", managed, "allowManagedHooksOnly", when=True
    ) or explain_if_switched_off(
        "Claude Code", [*managed, *project, folder / "settings.json"], "disableAllHooks", when=True
    )


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = common_event(kind, payload)
    if event.folder.endswith(_OBSERVER_FOLDER):
        return []
    if kind is Kind.SUBAGENT and not payload.text("agent_type"):
        return []  # Compaction runs as a subagent without a type.
    if kind is Kind.PROMPT and _NOTIFICATION.match(event.text):
        return _completions_from_prompt(event)
    if kind is Kind.PROMPT and (typed := _USER_COMMAND.match(event.text)):
        return [user_command_event(event, typed[1], _USER_COMMAND_TAG.sub("\n", event.text[typed.end() :]))]
    if kind is not Kind.TOOL:
        return [event]
    response, error = payload["tool_response"], payload.text("error")
    event = _tool_event(
        event, payload.text("tool_name"), payload["tool_input"], error or response.content(), bool(error), response
    )
    return [as_declined(event) if payload["is_interrupt"] else event]


def _completions_from_prompt(notification: RawEvent) -> list[RawEvent]:
    """Return the completions of the background commands that a prompt hook notifies of.

    A notification does not name its command. The transcript has that, under the call's id.
    """
    running: dict[str, RawEvent] = {}
    for task, call_id in _NOTIFIED_CALL.findall(notification.text):
        for event in transcript_events(recent_records(notification.transcript, containing=call_id)):
            if event.action is Action.COMMAND and event.key == call_id:
                running[task] = replace(event, session=notification.session, transcript=notification.transcript)
    return list(_take_notified_completions(notification, notification.text, running))


def _tool_event(base: RawEvent, name: str, arguments: Payload, output: str, failed: bool, details: Payload) -> RawEvent:
    """Return the event for a tool call. `details` is its structured result."""
    code = None
    if failed and (heading := _EXIT_CODE.match(output)):
        code = int(heading[1])
        output = output[heading.end() :]
    event = tool_call_event(base, ACTIONS, name, arguments, output, failed=failed, exit_code=code)
    if event.action is Action.COMMAND and event.outcome is Outcome.OK:
        return _without_preview_wrapper(_with_command_result(event, details))
    if event.action is Action.COMMAND:
        event = _with_saved_output(event, details)
    event = _without_preview_wrapper(event)
    if name in _POLLING_TOOLS and not failed and "local_agent" not in output[:300] + details["task"].text("task_type"):
        # The command may be one that the rules exclude. Its output is kept with its completion, or not at all.
        return replace(event, text="")
    if failed and code is None:
        if output.startswith(_DECLINED):
            reason = _REASON.search(output)
            return as_declined(event, reason[1] if reason else "")
        if _BLOCKED.search(output[:500]):
            return replace(event, outcome=Outcome.BLOCKED)
    return _with_step_or_answers(event, arguments, details)


def _with_step_or_answers(event: RawEvent, arguments: Payload, details: Payload) -> RawEvent:
    """Return the call with the plan step that it set, or with the user's answers to its questions."""
    if event.action is Action.PLAN_STEP and (event.tool == "TaskCreate" or arguments["status"]):
        key = arguments.text("taskId") or details["task"].text("id")
        return replace(event, plan=(Step(arguments.text("subject"), step_progress(arguments.text("status")), key),))
    answers = details["answers"].value
    if event.action is Action.QUESTION and isinstance(answers, dict):
        return replace(event, text="; ".join(map(str, answers.values())))
    return event


def _with_command_result(command: RawEvent, details: Payload) -> RawEvent:
    """Return the event of a command whose call succeeded, with its real outcome and its whole output.

    The call also succeeds if its command was moved to the background, or interrupted.
    """
    if _background_id(command.text, details) or details["interrupted"]:
        return as_still_running(command)
    command = _with_saved_output(command, details)
    # Claude Code has seen a failure that a pipe keeps from the exit code.
    if details["hiddenRunFailure"]:
        return replace(command, outcome=Outcome.UNKNOWN)
    # With an interpretation, as for grep's "no matches", the code was not 0.
    return command if details["returnCodeInterpretation"] else replace(command, exit_code=0)


def _with_saved_output(command: RawEvent, details: Payload) -> RawEvent:
    """Return the command with its whole output, if that was too large and Claude Code saved it to a file."""
    saved = _SAVED_TO.match(command.text)
    path = details.text("persistedOutputPath") or (saved[1] if saved else "")
    if not path:
        return command
    whole = read_saved_output(command.subject, path, "tool-results")
    return replace(command, is_cut=True) if whole is None else replace(command, text=whole)


def _without_preview_wrapper(call: RawEvent) -> RawEvent:
    """Return the call without what Claude Code puts around the start of a large output."""
    opening = _PREVIEW_OPENING.search(call.text, 0, 5000)
    if not opening:
        return call
    preview, _, rest = call.text[opening.end() :].partition("</persisted-output>")
    return replace(call, text=call.text[: opening.start()] + preview.rstrip().removesuffix("\n...") + rest, is_cut=True)


def _background_id(output: str, details: Payload) -> str:
    """Return the task id of a command that was moved to the background, or an empty string."""
    announced = _IN_BACKGROUND.match(output)
    return details.text("backgroundTaskId") or (announced[1] if announced else "")


def _take_notified_completions(base: RawEvent, text: str, running: dict[str, RawEvent]) -> Iterator[RawEvent]:
    """Yield a completion for each command that the notifications in `text` name, and remove it from `running`."""
    for notification in text.split("</task-notification>"):
        task = _NOTIFICATION.search(notification)
        started = running.pop(task[1], None) if task else None
        if started:
            code, file = _NOTIFIED_CODE.search(notification), _OUTPUT_FILE.search(notification)
            output = read_saved_output(started.subject, file[1], "tasks") if file else None
            if code:
                yield completion_event(started, base, int(code[1]), output)


def _take_polled_completion(
    base: RawEvent, arguments: Payload, result: str, running: dict[str, RawEvent]
) -> Iterator[RawEvent]:
    """Yield the completion of a command that a polling tool found ended, and remove it from `running`."""
    code = _POLLED_CODE.search(result, 0, 500)
    if code and (started := running.pop(arguments.text("task_id", "bash_id"), None)):
        yield completion_event(started, base, int(code[1]), "".join(_POLLED_TAG.split(result)[1:-1]))


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    kind = record.text("type")
    return bool(kind and (record["sessionId"] or record["leafUuid"])) or kind == "file-history-snapshot"


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records."""
    reader = _TranscriptReader()
    for record in records:
        if _is_from_observer(record):
            return
        yield from reader.read(record)
    yield from reader.taken_back()


def _is_headless(record: Payload) -> bool:
    return record.text("entrypoint").startswith("sdk")


def _is_from_observer(record: Payload) -> bool:
    """Return whether the record shows that its session is one of claude-mem's."""
    if record.text("cwd").endswith(_OBSERVER_FOLDER):
        return True
    prompt = record["message"].text("content") if record.text("type") == "user" else ""
    return _is_headless(record) and prompt.lstrip().startswith(_OBSERVER_OPENINGS)


def _with_sender(prompt: RawEvent, record: Payload, *, is_first: bool = False) -> RawEvent:
    """Return the prompt with who sent it, where its message or attachment says."""
    origin = record["origin"].text("kind") or record.text("origin")
    source = record.text("promptSource")
    is_generated = bool(record["planContent"] or record["scheduledTaskId"] or record["isMeta"]) or source == "system"
    if is_generated or origin not in ("", "human") or record.text("commandMode") == "task-notification":
        return replace(prompt, by_machine=True)
    if source == "typed":
        return replace(prompt, by_user=True)
    # A person can be behind `claude -p`, and behind the later prompts of an app that is built on the SDK.
    is_from_sdk = not origin and record.text("entrypoint") in ("sdk-py", "sdk-ts")
    return replace(prompt, by_machine=is_first and is_from_sdk and assigns_a_role(prompt.text))


def _starts_a_turn(meta: Payload) -> bool:
    """Return whether a record that the person is not shown is another agent's message or a scheduled prompt."""
    return meta["origin"].text("kind") in ("peer", "coordinator", "channel") or bool(meta["scheduledTaskId"])


class _TranscriptReader:
    """Turns a transcript's records into events, in order. It holds what began in one record and ends in a later one."""

    def __init__(self) -> None:
        # The tool calls that have no result yet, by their id.
        self._calls: dict[str, Payload] = {}
        # The commands in the background, by their task's id.
        self._running: dict[str, RawEvent] = {}
        # A command that the user ran with `!`, until its output comes.
        self._user_command = ""
        self._has_replied = False
        self._queue = PromptQueue()
        self._trees: defaultdict[str, MessageTree] = defaultdict(MessageTree)

    def read(self, record: Payload) -> Iterator[RawEvent]:
        """Yield the events in a record, and note its place in the conversation."""
        kind = record.text("type")
        if kind == "queue-operation":
            self._queue.read(record)
            return
        events = self._read_record(record) if kind in ("user", "assistant", "attachment") else ()
        # A fork that takes back a copied turn does not take it back in the parent.
        if record["isSidechain"] or record["forkedFrom"]:
            yield from events
            return
        tree, id, parent = self._trees[record.text("sessionId")], record.text("uuid"), record.text("parentUuid")
        for event in events:
            if event.kind is Kind.PROMPT and id not in tree:
                is_local = event.text.startswith(("<command-name>", "<local-command-"))
                if event.is_queued or event.by_machine or is_local:
                    tree.add_to_turn(event, parent)
                else:
                    tree.start_turn(event, parent)
            yield event
        is_message = kind in ("user", "assistant") and not record["isMeta"]
        tree.add_record(id, parent, is_message=is_message or record.text("subtype") == "compact_boundary")

    def taken_back(self) -> Iterator[RawEvent]:
        """Yield the events that take back the prompts which the person replaced."""
        for tree in self._trees.values():
            yield from tree.taken_back()

    def _read_record(self, record: Payload) -> Iterator[RawEvent]:
        """Yield the events in a message or an attachment."""
        base = RawEvent(
            kind=Kind.PROMPT,
            session=record.text("sessionId"),
            folder=record.text("cwd"),
            key=record.text("uuid"),
            time=record.time("timestamp"),
            branch=record.text("gitBranch"),
            subagent=(record.text("agentId") or "subagent") if record["isSidechain"] else "",
            copied_from=record["forkedFrom"].text("sessionId"),
        )
        # By now a queued prompt has its own record, if it ever gets one.
        if record.text("type") == "assistant" and not base.subagent:
            self._has_replied = True
            for prompt in self._queue.take_absorbed(base.time):
                yield replace(prompt, session=base.session, folder=base.folder, branch=base.branch)
        if record["isCompactSummary"]:
            yield replace(base, kind=Kind.COMPACTION)
        elif record.text("type") == "attachment":
            yield from self._read_attachment(base, record["attachment"])
        elif (not record["isMeta"] or _starts_a_turn(record)) and not record["isApiErrorMessage"]:
            yield from self._read_message(base, record)

    def _read_attachment(self, base: RawEvent, attachment: Payload) -> Iterator[RawEvent]:
        # What a person types while the agent works reaches it as an attachment.
        if attachment.text("type") != "queued_command":
            return
        queued = attachment["prompt"].content()
        if _NOTIFICATION.match(queued):
            yield from _take_notified_completions(base, queued, self._running)
        elif self._queue.note_delivery(queued):
            yield _with_sender(replace(base, text=queued, is_queued=True), attachment)

    def _read_message(self, base: RawEvent, record: Payload) -> Iterator[RawEvent]:
        content = record["message"]["content"]
        text_blocks = []
        for block in content:
            block_type = block.text("type")
            if block_type == "tool_use":
                self._calls[block.text("id")] = block
            elif block_type == "tool_result":
                yield from self._read_tool_result(base, block, record["toolUseResult"])
            elif block_type in ("text", "image", "document"):
                text_blocks.append(block.value)
        text = Payload(text_blocks if isinstance(content.value, list) else content.value).content()
        if not text or record["message"].text("model") == "<synthetic>":
            return
        if record.text("type") == "assistant":
            yield replace(base, kind=Kind.REPLY, text=text)
        else:
            yield from self._read_user_text(base, text, record)

    def _read_tool_result(self, base: RawEvent, result: Payload, details: Payload) -> Iterator[RawEvent]:
        call = self._calls.pop(result.text("tool_use_id"), None)
        if not call:
            return
        output = result["content"].content()
        failed = bool(result["is_error"])
        event = _tool_event(
            replace(base, key=call.text("id")), call.text("name"), call["input"], output, failed, details
        )
        yield event
        if event.action is Action.COMMAND and (task := _background_id(output, details)):
            self._running[task] = event
        elif event.tool in _POLLING_TOOLS:
            yield from _take_polled_completion(base, call["input"], output, self._running)

    def _read_user_text(self, base: RawEvent, text: str, record: Payload) -> Iterator[RawEvent]:
        if text.startswith("[Request interrupted by user"):
            yield replace(base, kind=Kind.INTERRUPT)
        elif _NOTIFICATION.match(text):
            yield from _take_notified_completions(base, text, self._running)
        # A command and its output are one record, or two.
        elif typed := _USER_COMMAND.match(text):
            self._user_command = typed[1]
            if output := text[typed.end() :]:
                yield self._finish_user_command(base, output)
        elif _USER_COMMAND_TAG.match(text):
            yield self._finish_user_command(base, text)
        elif self._queue.note_delivery(text):
            self._queue.end_turn()
            yield _with_sender(replace(base, text=text), record, is_first=not self._has_replied)

    def _finish_user_command(self, base: RawEvent, output: str) -> RawEvent:
        event = user_command_event(base, self._user_command.strip(), _USER_COMMAND_TAG.sub("\n", output))
        self._user_command = ""
        return _without_preview_wrapper(replace(event, is_cut="<persisted-output>" in output))


AGENT = Agent(
    name=NAME,
    label="Claude Code",
    program="claude",
    config_folder=folder_from("CLAUDE_CONFIG_DIR", ".claude"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable("projects", recognises),
    remaining_step=why_hooks_are_off,
)
