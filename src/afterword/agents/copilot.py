"""The adapter for GitHub Copilot CLI. Recorded payloads and transcripts are in tests/fixtures/copilot/."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import as_still_running, completion_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit, OwnFile
from afterword.agents.config.entries import Launchers, mcp_server_entry, timeout_seconds
from afterword.agents.config.formats import JSONC
from afterword.agents.copilot_todos import todo_steps
from afterword.agents.hook_settings import explain_if_switched_off, project_settings_files
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.plan_files import read_plan_file
from afterword.agents.request_errors import error_event
from afterword.agents.rules_files import Workspace, files_in, unscoped_files_in, with_imports
from afterword.agents.tool_calls import as_declined, tool_call_event
from afterword.model.event import Action, Kind, Outcome, RawEvent

NAME = "copilot"
HOOKS = {
    "sessionStart": Kind.START,
    "userPromptSubmitted": Kind.PROMPT,
    "postToolUse": Kind.TOOL,
    "postToolUseFailure": Kind.TOOL,
    "agentStop": Kind.REPLY,
    "subagentStop": Kind.SUBAGENT,
    "preCompact": Kind.COMPACTION,
    "sessionEnd": Kind.END,
}
ACTIONS = {
    "bash": Action.COMMAND,
    "view": Action.READ,
    **dict.fromkeys(("edit", "create", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("grep", "glob", "rg"), Action.SEARCH),
    "update_todo": Action.PLAN,
    "ask_user": Action.QUESTION,
}
_TRAILER = re.compile(r"\n?<[^<>\n]{0,80} with exit code (\d{1,9})>\s*\Z")
_STILL_RUNNING = re.compile(
    r"<command (?:with (?:shellId|id): (\S+) is still running|started in [\w ]{0,20}background with shellId: ([^\s>]+))"
    r"[^<>]*>\s*\Z"
)
_ANSWER_LABEL = re.compile(r"\AUser (?:selected|responded): ")
_SESSION_ID = re.compile(r"[\w-]{1,100}")
_TOO_LARGE = "Output too large to read at once"
# These return the output of a command that an earlier call left running.
_POLLING_TOOLS = ("read_bash", "write_bash", "stop_bash")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks = {
        hook: [{"type": "command", "bash": launchers.hook_command(NAME, hook), "timeoutSec": timeout_seconds(kind)}]
        for hook, kind in HOOKS.items()
    }
    return [
        OwnFile.of_json(folder / "hooks/afterword.json", "hooks", {"version": 1, "hooks": hooks}),
        JsonEdit(
            folder / "mcp-config.json",
            "MCP server",
            [mcp_server_entry(launchers, type="stdio", tools=["*"])],
            accepts=JSONC,
        ),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    # A subagent has a session id of its own, and fires the prompt and stop hooks as if a person had typed.
    parent = payload.text("parentAgentId")
    session = parent or payload.text("sessionId")
    event = RawEvent(
        kind=kind,
        session=session,
        transcript=payload.text("transcriptPath") or f"{AGENT.config_folder()}/session-state/{session}/events.jsonl",
        folder=payload.text("cwd"),
        stamp=str(payload.number("timestamp") or ""),
        subagent=payload.text("agentId") if parent else "",
        text=payload.text("prompt", "response", "source"),
    )
    if kind is Kind.REPLY and parent:
        return []
    if kind is Kind.REPLY:
        return [*_unread_completions(event), event]
    if kind is not Kind.TOOL:
        return [event]
    result, error = payload["toolResult"], payload.text("error")
    failed = bool(error) or result.text("resultType") == "failure"
    name, arguments = payload.text("toolName"), payload["toolArgs"].decoded() or payload["toolArgs"]
    shells = _Shells()
    if name in _POLLING_TOOLS:
        # Only the transcript says which command each shell is running.
        list(_read_records(recent_records(event.transcript, containing='"tool.'), shells))
    events = shells.read_call(event, name, arguments, error or result.text("textResultForLlm"), failed=failed)
    return [_in_session_of(each, event) for each in events]


def _unread_completions(stop: RawEvent) -> list[RawEvent]:
    """Return the completions of this turn's background commands.

    No hook says that a command ended, unless the agent reads its output. The transcript does.
    """
    this_turn: list[RawEvent] = []
    for event in transcript_events(recent_records(stop.transcript)):
        if event.kind is Kind.PROMPT:
            this_turn = []
        elif event.is_completion:
            this_turn.append(_in_session_of(event, stop))
    return this_turn


def _in_session_of(event: RawEvent, hook: RawEvent) -> RawEvent:
    """Return the event with the session, folder and transcript of the hook's event."""
    return replace(event, session=hook.session, folder=hook.folder, transcript=hook.transcript)


def _with_plan_or_answer(call: RawEvent, arguments: Payload) -> RawEvent:
    """Return the call with the todos that it set, the plan that it put to the user, or the user's answer."""
    if call.action is Action.QUESTION:
        is_refused = call.text.startswith(("User cancelled", "User declined"))
        return as_declined(call) if is_refused else replace(call, text=_ANSWER_LABEL.sub("", call.text))
    if call.tool == "sql" and (steps := tuple(todo_steps(arguments.text("query")))):
        return replace(call, action=Action.PLAN_STEP, plan=steps)
    if call.tool == "exit_plan_mode" and _SESSION_ID.fullmatch(call.session):
        plan = read_plan_file(AGENT.config_folder() / "session-state" / call.session / "plan.md", call.time)
        outcome = Outcome.OK if call.text.startswith("Plan approved") else Outcome.UNKNOWN
        return replace(call, plan_text=plan, outcome=outcome)
    return call


class _Shells:
    """Follows the commands that were left running, by their shell's id."""

    def __init__(self) -> None:
        self._running: dict[str, RawEvent] = {}
        # A notice has the exit code alone, so it waits for the agent to read the output.
        self._notified: dict[str, RawEvent] = {}

    def read_call(self, base: RawEvent, name: str, arguments: Payload, output: str, *, failed: bool) -> list[RawEvent]:
        """Return the events for one tool call, and note a command that it left running."""
        code = None
        tail_start = max(0, len(output) - 500)
        left_running = _STILL_RUNNING.search(output, tail_start)
        if trailer := _TRAILER.search(output, tail_start):
            output, code = output[: trailer.start()], int(trailer[1])
        is_cut = output.startswith(_TOO_LARGE)
        if name in _POLLING_TOOLS and not failed:
            # The command may be one that the rules exclude, so its output goes with its completion or nowhere.
            events = [tool_call_event(base, ACTIONS, name, arguments, "")]
            if code is not None and (started := self._running.get(arguments.text("shellId"))):
                self._notified.pop(arguments.text("shellId"), None)
                events.append(replace(completion_event(started, base, code, output), is_cut=is_cut))
            return events
        event = replace(
            tool_call_event(base, ACTIONS, name, arguments, output, failed=failed, exit_code=code), is_cut=is_cut
        )
        if event.action is not Action.COMMAND:
            return [event if failed else _with_plan_or_answer(event, arguments)]
        # A command that is run again makes the older run's result moot.
        self._notified = {id: each for id, each in self._notified.items() if each.subject != event.subject}
        if left_running:
            event = as_still_running(event)
            self._running[left_running[1] or left_running[2]] = event
        else:
            self._running.pop(arguments.text("shellId"), None)
        return [event]

    def read_notice(self, base: RawEvent, notice: Payload) -> None:
        """Note that a running command has ended."""
        id, code = notice.text("shellId"), notice.number("exitCode")
        if id in self._running and code is not None:
            self._notified[id] = completion_event(self._running[id], base, code, None)

    def take_unread(self) -> list[RawEvent]:
        """Return the completions whose output the agent has not read, and forget them."""
        events = list(self._notified.values())
        self._notified = {}
        return events


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return record.text("type") == "session.start" and bool(record["data"].text("sessionId"))


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records.

    No hook carries the agent's words, and they reach the transcript only after the stop hook has run.
    """
    return _read_records(records, _Shells())


def _with_place(session: RawEvent, data: Payload) -> RawEvent:
    """Return the session's base event with the id, the folder and the branch that a record gives."""
    place = data["context"] or data
    id = session.session or data.text("sessionId")
    return replace(session, session=id, folder=place.text("cwd") or session.folder, branch=place.text("branch"))


def _read_records(records: Iterable[Payload], shells: _Shells) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records, and keep `shells` up to date."""
    session = RawEvent(kind=Kind.PROMPT)
    calls: dict[str, Payload] = {}
    for record in records:
        data = record["data"]
        base = replace(session, key=record.text("id"), time=record.time("timestamp"), subagent=record.text("agentId"))
        match record.text("type"):
            case "session.start" | "session.resume" | "session.context_changed":
                session = _with_place(session, data)
            case "user.message" if not data.text("source").startswith("skill"):
                by_machine = data.text("source") not in ("", "user") or bool(data["isAutopilotContinuation"])
                yield replace(base, text=data.text("content"), by_machine=by_machine)
            case "system.notification":
                shells.read_notice(base, data["kind"])
            case "assistant.message":
                if not data["toolRequests"]:
                    yield from shells.take_unread()
                yield replace(base, kind=Kind.REPLY, text=data.text("content"), is_mid_turn=bool(data["toolRequests"]))
            case "tool.execution_start" | "tool.user_requested":
                calls[data.text("toolCallId")] = data
            case "tool.execution_complete" if call := calls.pop(data.text("toolCallId"), None):
                output = data["error"].text("message") or data["result"].text("content")
                name, arguments = call.text("toolName"), call["arguments"].decoded() or call["arguments"]
                if data["isUserRequested"] and arguments["command"]:
                    name = "bash"
                    base = replace(base, by_user=True)
                yield from shells.read_call(base, name, arguments, output, failed=data["success"].value is False)
            case "session.compaction_complete":
                yield replace(base, kind=Kind.COMPACTION)
                yield replace(base, kind=Kind.SUMMARY, text=data.text("summaryContent"))
            case "session.error":
                cause = data.text("errorType")
                yield error_event(base, data.text("message"), "" if cause == "query" else cause)
            case "abort":
                yield replace(base, kind=Kind.INTERRUPT)
    yield from shells.take_unread()


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    project = project_settings_files(".github/copilot/settings.local.json", ".github/copilot/settings.json")
    files = [*project, folder / "settings.json", folder / "config.json"]
    return explain_if_switched_off("Copilot CLI", files, "disableAllHooks", when=True)


def rules_files(config: Path, workspace: Workspace) -> list[str]:
    """Return Copilot's own instructions files, and the other agents' that it reads too."""
    folders = workspace.up_to_root()
    return [
        *files_in([config], "copilot-instructions.md"),
        *with_imports(files_in(folders, "AGENTS.md", "CLAUDE.md"), workspace.root),
        *files_in(folders, "GEMINI.md", ".github/copilot-instructions.md"),
        *unscoped_files_in(folders, ".github/instructions", ".instructions.md"),
        *unscoped_files_in(folders, ".claude/rules"),
    ]


AGENT = Agent(
    name=NAME,
    label="Copilot CLI",
    program="copilot",
    config_folder=folder_from("COPILOT_HOME", ".copilot"),
    hooks=HOOKS,
    rules_files=rules_files,
    config_edits=config_edits,
    remaining_step=why_hooks_are_off,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable(
        "session-state", recognises, patterns=("*/events.jsonl", "*.jsonl"), hooks_give_call_ids=False
    ),
    reply=lambda _, text: json.dumps({"additionalContext": text}),
)
