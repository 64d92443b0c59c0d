"""Turns Copilot CLI's tool calls into events, from hooks and transcripts alike."""

import re

from msgspec.structs import replace

from afterword.agents.agent import folder_from
from afterword.agents.background import as_still_running, completion_event
from afterword.agents.copilot_todos import todo_steps
from afterword.agents.payload import Payload
from afterword.agents.plan_files import read_plan_file
from afterword.agents.tool_calls import as_declined, tool_call_event
from afterword.model.event import Action, Outcome, RawEvent

config_folder = folder_from("COPILOT_HOME", ".copilot")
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
    r"<command (?:with (?:shellId|id): (\S+) (?:is still running|moved to background)"
    r"|started in [\w ]{0,20}background with shellId: ([^\s>]+))[^<>]*>\s*\Z"
)
_ANSWER_LABEL = re.compile(r"\AUser (?:selected|responded): ")
_SESSION_ID = re.compile(r"[\w-]{1,100}")
_TOO_LARGE = "Output too large to read at once"
# These return the output of a command that an earlier call left running.
POLLING_TOOLS = ("read_bash", "write_bash", "stop_bash")
_PLAN_FEEDBACK = re.compile(
    r"Plan not approved\. User feedback:\s*(.*?)\s*(?:Please update the plan [^\n]*)?\Z", re.DOTALL
)
_NO_FEEDBACK = "User requested changes but did not provide specific feedback."
_DECLINED = ("The user rejected this tool call", "The tool call required approval from the user, but the user rejected")
# A hook's `resultType`, and a transcript's error code, for a call that was not allowed to run.
REFUSALS = ("rejected", "denied")


def as_refused(call: RawEvent, refusal: str, message: str) -> RawEvent:
    """Return a call that was not allowed to run as declined by the person, with their reason, or else as blocked."""
    call = replace(call, needs_no_hook=True)
    if call.tool == "exit_plan_mode":
        return _with_plan(replace(call, text=message))
    if refusal == "rejected" or message.startswith(_DECLINED):
        return as_declined(call, message.partition("User feedback: ")[2])
    return replace(call, outcome=Outcome.BLOCKED)


def _with_plan_or_answer(call: RawEvent, arguments: Payload) -> RawEvent:
    """Return the call with the todos that it set, the plan that it put to the user, or the user's answer."""
    if call.action is Action.QUESTION:
        is_refused = call.text.startswith(("User cancelled", "User declined"))
        return as_declined(call) if is_refused else replace(call, text=_ANSWER_LABEL.sub("", call.text))
    if call.tool == "sql" and (steps := tuple(todo_steps(arguments.text("query")))):
        return replace(call, action=Action.PLAN_STEP, plan=steps)
    return _with_plan(call) if call.tool == "exit_plan_mode" else call


def _with_plan(call: RawEvent) -> RawEvent:
    """Return the call that asks for a plan's approval, with the plan and what the person said to it."""
    if _SESSION_ID.fullmatch(call.session) and not call.plan_text:
        path = config_folder() / "session-state" / call.session / "plan.md"
        call = replace(call, plan_text=read_plan_file(path, call.time))
    if feedback := _PLAN_FEEDBACK.match(call.text):
        return as_declined(call, "" if feedback[1] == _NO_FEEDBACK else feedback[1])
    return replace(call, outcome=Outcome.OK if call.text.startswith("Plan approved") else Outcome.UNKNOWN)


def _editor_action(arguments: Payload) -> Action:
    """Return what a call of older versions' one tool for files does."""
    return Action.READ if arguments.text("command") == "view" else Action.EDIT


class Shells:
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
        shell = arguments.text("shellId", "sessionId")
        if name in POLLING_TOOLS and not failed:
            # The command may be one that the rules exclude, so its output goes with its completion or nowhere.
            if code is None or shell not in self._running:
                return [tool_call_event(base, ACTIONS, name, arguments, "")]
            self._notified.pop(shell, None)
            # Copilot may make this call itself, and then fires no hook.
            return [
                replace(completion_event(self._running[shell], base, code, output), is_cut=is_cut, needs_no_hook=True)
            ]
        actions = {name: _editor_action(arguments)} if name == "str_replace_editor" else ACTIONS
        event = replace(
            tool_call_event(base, actions, name, arguments, output, failed=failed, exit_code=code), is_cut=is_cut
        )
        if event.action is not Action.COMMAND:
            return [event if failed else _with_plan_or_answer(event, arguments)]
        # A command that is run again makes the older run's result moot.
        self._notified = {id: each for id, each in self._notified.items() if each.subject != event.subject}
        if left_running:
            event = as_still_running(event)
            self._running[left_running[1] or left_running[2]] = event
        else:
            self._running.pop(shell, None)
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
