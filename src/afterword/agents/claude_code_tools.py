"""Turns Claude Code's tool calls into events, from hooks and transcripts alike."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from afterword.agents.background import as_still_running, completion_event, read_saved_output
from afterword.agents.payload import Payload
from afterword.agents.questions import questions_in, with_answers
from afterword.agents.tool_calls import as_declined, step_progress, tool_call_event
from afterword.model.event import Action, Outcome, RawEvent, Step
from afterword.text.lazy_regex import lazy_regex

ACTIONS = {
    "Bash": Action.COMMAND,
    "Read": Action.READ,
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit"), Action.EDIT),
    **dict.fromkeys(("Grep", "Glob", "LS", "ToolSearch"), Action.SEARCH),
    **dict.fromkeys(("TodoWrite", "ExitPlanMode"), Action.PLAN),
    **dict.fromkeys(("TaskCreate", "TaskUpdate"), Action.PLAN_STEP),
    "AskUserQuestion": Action.QUESTION,
}
_EXIT_CODE = lazy_regex(r"Exit code (\d{1,3})\n?")
_DECLINED = "The user doesn't want to"
_REASON = lazy_regex(r"(?:reason for the rejection|the user said):\s*(.*?)(?:\n\nNote: |\Z)", re.DOTALL)
_BLOCKED = lazy_regex(
    r"requested permissions? to|requires? approval|was blocked\. For security|Permission (?:to use|for this action) "
)
# It never ran, since a call beside it failed.
_CANCELLED = ("<tool_use_error>Cancelled", "<tool_use_error>Sibling tool call errored")
USER_COMMAND = lazy_regex(r"<bash-input>(.*?)</bash-input>\s*", re.DOTALL)
USER_COMMAND_TAG = lazy_regex(r"</?bash-std(?:out|err)>")
_IN_BACKGROUND = lazy_regex(r"Command [^\n]{0,80}? background(?:ed by user)? (?:with |\()ID: (\w+)")
_SAVED_TO = lazy_regex(r"<persisted-output>\s*Output too large[^\n]{0,40}? saved to: ([^\n]+)")
_PREVIEW_OPENING = lazy_regex(r"<persisted-output>\s*Output too large[^\n]*\s*(?:Preview \([^\n]*\n)?")
NOTIFICATION = lazy_regex(r"<task-notification>\s*<task-id>(\w+)</task-id>")
NOTIFIED_CALL = lazy_regex(r"<task-id>(\w+)</task-id>\s*<tool-use-id>([\w-]+)</tool-use-id>")
_OUTPUT_FILE = lazy_regex(r"<output-file>([^<\n]+)</output-file>")
_NOTIFIED_CODE = lazy_regex(r"exit code (\d{1,3})\)?</summary>")
# The tools that read a background command's output, in newer and older versions.
POLLING_TOOLS = ("TaskOutput", "BashOutput")
_POLLED_CODE = lazy_regex(r"<exit_code>(\d{1,3})</exit_code>")
_POLLED_TAG = lazy_regex(r"</?(?:output|stdout|stderr)>")


def tool_event(base: RawEvent, name: str, arguments: Payload, output: str, failed: bool, details: Payload) -> RawEvent:
    """Return the event for a tool call. `details` is its structured result."""
    code = None
    if failed and (heading := _EXIT_CODE.match(output)):
        code = int(heading[1])
        output = output[heading.end() :]
    event = tool_call_event(base, ACTIONS, name, arguments, output, failed=failed, exit_code=code)
    if event.action is Action.COMMAND and event.outcome is Outcome.OK:
        return without_preview_wrapper(_with_command_result(event, details))
    if event.action is Action.COMMAND:
        event = _with_saved_output(event, details)
    event = without_preview_wrapper(event)
    if name in POLLING_TOOLS and not failed and "local_agent" not in output[:300] + details["task"].text("task_type"):
        # The command may be one that the rules exclude. Its output is kept with its completion, or not at all.
        return replace(event, text="")
    if failed and code is None:
        if output.startswith(_DECLINED):
            reason = _REASON.search(output)
            if name == "ExitPlanMode" and not reason:
                # The record is the same if the user approves the plan and has it carried out in a new session.
                return replace(event, outcome=Outcome.UNKNOWN, text="")
            return as_declined(event, reason[1] if reason else "")
        if output.startswith(_CANCELLED) and event.action is Action.COMMAND:
            return replace(event, outcome=Outcome.UNKNOWN, files=())
        if _BLOCKED.search(output[:500]):
            return replace(event, outcome=Outcome.BLOCKED)
    return _with_step_or_answers(event, arguments, details)


def _with_step_or_answers(event: RawEvent, arguments: Payload, details: Payload) -> RawEvent:
    """Return the call with the plan step that it set, or with the user's answers to its questions."""
    if event.action is Action.PLAN_STEP and (event.tool == "TaskCreate" or arguments["status"]):
        key = arguments.text("taskId") or details["task"].text("id")
        return replace(event, plan=(Step(arguments.text("subject"), step_progress(arguments.text("status")), key),))
    if event.action is Action.PLAN:  # The result has the plan as the user edited it, and from its file.
        return replace(event, plan_text=details.text("plan") or event.plan_text)
    if event.action is Action.QUESTION and isinstance(answers := details["answers"].value, dict):
        asked = questions_in(arguments)
        # An app that is built on the SDK may file an answer under other words. It is kept, after the others.
        unasked = [question for question in answers if question not in asked]
        return with_answers(event, [_answer_to(question, details) for question in (*asked, *unasked)])
    return event


def _answer_to(question: str, details: Payload) -> str:
    """Return what the user chose or typed, and the note that they added to it."""
    answer, note = details["answers"][question].content(), details["annotations"][question].text("notes")
    return answer if note in answer else f"{answer}\n{note}".strip()


def _with_command_result(command: RawEvent, details: Payload) -> RawEvent:
    """Return the event of a command whose call succeeded, with its real outcome and its whole output.

    The call also succeeds if its command was moved to the background, or interrupted.
    """
    if background_id(command.text, details) or details["interrupted"]:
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


def without_preview_wrapper(call: RawEvent) -> RawEvent:
    """Return the call without what Claude Code puts around the start of a large output."""
    opening = _PREVIEW_OPENING.search(call.text, 0, 5000)
    if not opening:
        return call
    preview, _, rest = call.text[opening.end() :].partition("</persisted-output>")
    return replace(call, text=call.text[: opening.start()] + preview.rstrip().removesuffix("\n...") + rest, is_cut=True)


def background_id(output: str, details: Payload) -> str:
    """Return the task id of a command that was moved to the background, or an empty string."""
    announced = _IN_BACKGROUND.match(output)
    return details.text("backgroundTaskId") or (announced[1] if announced else "")


def take_notified_completions(base: RawEvent, text: str, running: dict[str, RawEvent]) -> Iterator[RawEvent]:
    """Yield a completion for each command that the notifications in `text` name, and remove it from `running`."""
    for notification in text.split("</task-notification>"):
        task = NOTIFICATION.search(notification)
        started = running.pop(task[1], None) if task else None
        if started:
            code, file = _NOTIFIED_CODE.search(notification), _OUTPUT_FILE.search(notification)
            output = read_saved_output(started.subject, file[1], "tasks") if file else None
            if code:
                yield completion_event(started, base, int(code[1]), output)


def take_polled_completion(
    base: RawEvent, arguments: Payload, result: str, running: dict[str, RawEvent]
) -> Iterator[RawEvent]:
    """Yield the completion of a command that a polling tool found ended, and remove it from `running`."""
    code = _POLLED_CODE.search(result, 0, 500)
    if code and (started := running.pop(arguments.text("task_id", "bash_id"), None)):
        yield completion_event(started, base, int(code[1]), "".join(_POLLED_TAG.split(result)[1:-1]))
