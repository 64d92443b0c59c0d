"""Turns Gemini CLI's tool calls, and the commands that the person runs in it, into events."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.background import as_still_running, completion_event
from afterword.agents.payload import Payload
from afterword.agents.plan_files import read_plan_file
from afterword.agents.questions import questions_in, with_answers
from afterword.agents.tool_calls import as_declined, tool_call_event, user_command_event
from afterword.model.event import Action, Kind, Outcome, RawEvent
from afterword.text.lazy_regex import lazy_regex
from afterword.text.success_evidence import was_stopped

ACTIONS = {
    "run_shell_command": Action.COMMAND,
    **dict.fromkeys(("read_file", "read_many_files"), Action.READ),
    **dict.fromkeys(("replace", "write_file"), Action.EDIT),
    **dict.fromkeys(("glob", "grep_search", "search_file_content", "list_directory"), Action.SEARCH),
    "write_todos": Action.PLAN,
    "ask_user": Action.QUESTION,
}
_WRAPPER = lazy_regex(r"<untrusted_context>\n?(?:Output: )?|\AOutput: |\n?</untrusted_context>")
_TRAILER = lazy_regex(
    r"\n(?:Exit Code: (\d{1,9})|Signal: (?!\(none\))(\w+)|(?:Signal|Background PIDs|Process Group PGID): [^\n]*)\Z"
)
_IN_BACKGROUND = lazy_regex(r"Command (?:moved to|is running in) background\W+PID: (\d+)")
_EXITED = lazy_regex(r"^- \[PID (\d+)\] EXITED: `(.*)` \(Exit Code: (\d{1,9})\)$", re.MULTILINE)
_USER_COMMAND = lazy_regex(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n", re.DOTALL
)
_USER_EXIT_CODE = lazy_regex(r"Command exited with code (\d{1,9})\.\n")
_USER_COMMAND_CUT = "\n... (truncated)"
_PLAN_FILE = lazy_regex(r"^The (?:approved implementation )?plan is stored at: (/.*/plans/.*\.md)$", re.MULTILINE)
_PLAN_FEEDBACK = lazy_regex(r"Plan rejected\. User feedback: (.*)\n\nThe plan is stored at: ", re.DOTALL)
_PLAN_TO_APPROVE = lazy_regex(r"Requesting plan approval for: (/.*/plans/.*\.md)\Z")
_WRITTEN_PLAN = lazy_regex(r"Successfully [\w ]{1,40} file: (/[^\n]*?/plans/[^\n]*?\.md)")
_CUT_SHORT = "Command was cancelled by user"
_DECLINED = "User denied execution"
_BLOCKED = "Tool execution denied by policy"


def hook_call_events(base: RawEvent, payload: Payload) -> list[RawEvent]:
    """Return the events for a call that a hook reports."""
    response = payload["tool_response"]
    output, error = response["llmContent"].content(), response["error"].text("message")
    call = _tool_event(base, payload.text("tool_name"), payload["tool_input"], output, error)
    if call.action is Action.COMMAND and call.text.startswith(_CUT_SHORT):
        # This hook comes after the interrupt. A transcript has the call in its place.
        return [] if base.transcript else [replace(call, outcome=Outcome.UNKNOWN)]
    return [call, *_completions(call)]


def recorded_call_events(base: RawEvent, recorded: Payload) -> list[RawEvent]:
    """Return the events for a call in a transcript that has ended."""
    responses = [part["functionResponse"]["response"] for part in recorded["result"]]
    output, error = ("".join(each.text(field) for each in responses) for field in ("output", "error"))
    call = _tool_event(base, recorded.text("name"), recorded["args"], output, error)
    if recorded.text("status") == "cancelled":
        if call.action is Action.COMMAND and _DECLINED not in error:  # It may have done some of its work.
            return [replace(call, outcome=Outcome.UNKNOWN, text="", needs_no_hook=True)]
        if named := _PLAN_TO_APPROVE.match(recorded.text("description")):
            call = replace(call, plan_text=read_plan_file(Path(named[1]), call.time))
        # Any other tool that was cut short may have fired its hook.
        return [replace(as_declined(call), needs_no_hook=_DECLINED in error)]
    if error.startswith(_BLOCKED):
        return [replace(call, outcome=Outcome.BLOCKED, needs_no_hook=True)]
    return [call, *_completions(call)]


def _tool_event(base: RawEvent, name: str, arguments: Payload, output: str, error: str) -> RawEvent:
    output = _WRAPPER.sub("", output)
    if name == "invoke_agent":
        return replace(base, kind=Kind.SUBAGENT, subagent=arguments.text("agent_name"), text=output)
    if name == "read_background_output":  # Its command may be one that the rules exclude.
        output = ""
    if ACTIONS.get(name) is not Action.COMMAND:
        call = tool_call_event(base, ACTIONS, name, arguments, error or output, failed=bool(error))
        if call.action is Action.EDIT and (plan := _WRITTEN_PLAN.match(output)):
            # In plan mode a bare name means a file in Gemini CLI's own folder, not one in the project.
            return replace(call, subject=", ".join(call.files), files=(plan[1],))
        return call if error else _with_users_decision(call, arguments)
    output, code = _without_trailer(output)
    event = tool_call_event(base, ACTIONS, name, arguments, error or output, failed=bool(error), exit_code=code)
    return as_still_running(event) if _IN_BACKGROUND.match(output) else event


def _with_users_decision(call: RawEvent, arguments: Payload) -> RawEvent:
    """Return the call with the user's answers to its questions, or with its plan and what they said to that."""
    if call.action is Action.QUESTION:
        answers = Payload.parse(call.text)["answers"]
        if isinstance(answers.value, dict):
            return with_answers(call, [answers.text(str(at)) for at in range(len(questions_in(arguments)))])
        return as_declined(call) if call.text.startswith("User dismissed") else call
    if call.tool != "exit_plan_mode":
        return call
    named = _PLAN_FILE.search(call.text)
    call = replace(call, plan_text=read_plan_file(Path(named[1]), call.time) if named else "")
    if call.text.startswith(("Plan rejected", "User cancelled")):
        feedback = _PLAN_FEEDBACK.match(call.text)
        return as_declined(call, feedback[1] if feedback else "")
    return call if call.text.startswith("Plan approved") else replace(call, outcome=Outcome.UNKNOWN)


def _without_trailer(output: str) -> tuple[str, int | None]:
    """Return the output and the exit code. Only a command that ended has a trailer, which leaves out a code of 0."""
    code = None
    while line := _TRAILER.search(output, max(0, len(output) - 500)):
        if line[2]:  # The signal's line stays, as the reason for the failure.
            return output, None
        output, code = output[: line.start()], int(line[1] or 0)
        if line[1]:
            break
    return output, code


def _completions(call: RawEvent) -> Iterator[RawEvent]:
    """Yield a completion for each ended process that this call lists.

    Only the list of background processes says how one ended.
    """
    if call.tool != "list_background_processes":
        return
    for pid, command, code in _EXITED.findall(call.text):
        started = tool_call_event(
            replace(call, key=pid), ACTIONS, "run_shell_command", Payload({"command": command}), ""
        )
        yield completion_event(started, call, int(code), None)


def user_message_events(message: RawEvent) -> Iterator[RawEvent]:
    """Yield the prompt in a user's message, or the command in it.

    A command that the person ran with `!` is put to the model as a message of theirs.
    """
    text = message.text
    if not (ran := _USER_COMMAND.match(text)):
        yield message
        return
    output, _, rest = text[ran.end() :].partition("\n```")
    command, output = (re.sub(r"\\([\\`])", r"\1", part) for part in (ran[1], output))
    if failure := _USER_EXIT_CODE.match(output):
        event = user_command_event(message, command, output[failure.end() :], int(failure[1]))
    else:
        event = user_command_event(message, command, output, None if was_stopped(None, output) else 0)
    yield replace(event, is_cut=output.endswith(_USER_COMMAND_CUT))
    # Older versions do not escape a fence in the output, so what follows one may be output too.
    if rest.strip() and "```" not in rest:
        yield replace(message, text=rest)
