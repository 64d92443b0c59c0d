"""Builds the events for Codex's tool calls and prompts, in what its hooks and its transcripts share."""

import re

from msgspec import Struct
from msgspec.structs import replace

from afterword.agents.payload import Payload
from afterword.agents.questions import with_answers
from afterword.agents.tool_calls import added_lines, as_declined, tool_call_event
from afterword.model.event import Action, Outcome, RawEvent
from afterword.text.strings import digest

# It returns at once. The answers come later, as a prompt.
_ASYNC_QUESTION_TOOL = "request_user_input_async"
# What it sends is also recorded as a reply.
MESSAGE_TOOL = "send_message_to_user_async"
ACTIONS = {
    **dict.fromkeys(("Bash", "shell", "shell_command", "exec_command", "container.exec"), Action.COMMAND),
    "apply_patch": Action.EDIT,
    "view_image": Action.READ,
    "update_plan": Action.PLAN,
    **dict.fromkeys(("request_user_input", _ASYNC_QUESTION_TOOL), Action.QUESTION),
}
_RESULT_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token|Total output)[^\n]*\n)+Output:\n"
)
_EXIT_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,9})")
_PROCESS_ID = re.compile(r"Process running with session ID (\d{1,18})")
_REFUSALS = ("exec command rejected by user", "patch rejected by user", "aborted by user")
_ANSWERS = re.compile(r"\s*<send_user_message_question_reply>(.*)</send_user_message_question_reply>\s*", re.DOTALL)
# What Codex sends when the person picks "Yes" under a plan: in the same session, or in a new one.
_PLAN_APPROVAL = re.compile(
    r"Implement the plan\.|Read the approved plan at [^\n]+approved-plan\.md and implement it\."
)


class CallResult(Struct, frozen=True):
    """What the model was told of a call."""

    output: str
    exit_code: int | None = None
    # Set if the command is still running.
    process_id: int | None = None


def parse_result(text: str) -> CallResult:
    """Parse a call's result. The exit code is in a header or, in scripts and in older versions, in JSON."""
    if header := _RESULT_HEADER.match(text):
        code, process = _EXIT_CODE.search(header[0]), _PROCESS_ID.search(header[0])
        return CallResult(text[header.end() :], int(code[1]) if code else None, int(process[1]) if process else None)
    if text.startswith('{"output"') and (wrapped := Payload.parse(text)):
        return CallResult(wrapped.text("output"), wrapped["metadata"].number("exit_code"))
    if text.startswith('{"chunk_id"') and (chunk := Payload.parse(text)):
        return CallResult(chunk.text("output"), chunk.number("exit_code"), chunk.number("session_id"))
    return CallResult(text)


def tool_event(base: RawEvent, name: str, arguments: Payload, result: CallResult) -> RawEvent:
    """Return the event for a tool call, from its result as the model saw it."""
    output = result.output
    failed = output.startswith("apply_patch verification failed")
    event = tool_call_event(base, ACTIONS, name, arguments, output, failed=failed, exit_code=result.exit_code)
    if output.startswith(_REFUSALS):
        return as_declined(event)
    return _question_event(event, arguments) if event.action is Action.QUESTION else event


def _question_event(call: RawEvent, arguments: Payload) -> RawEvent:
    """Return a question with the answers in its result. Without any, its outcome is unknown."""
    given = Payload.parse(call.text)["answers"]
    answers = [
        "; ".join(answer.content() for answer in given[question.text("id")]["answers"])
        for question in arguments["questions"]
    ]
    return with_answers(call, answers) if any(answers) else replace(call, text="", outcome=Outcome.UNKNOWN)


def command_event(base: RawEvent, item: Payload) -> RawEvent:
    """Return the event for Codex's own record of a command."""
    output = item.text("aggregated_output") or item.content()
    event = tool_call_event(base, ACTIONS, "Bash", item, output, exit_code=item.number("exit_code"))
    event = replace(event, by_user=item.text("source") == "user_shell")
    return as_declined(event) if item.text("status") == "declined" else event


def edit_event(base: RawEvent, item: Payload) -> RawEvent:
    """Return the event for Codex's own record of a patch."""
    changes = item["changes"]
    paths = tuple(changes.value) if isinstance(changes.value, dict) else ()
    moved_to = filter(None, (changes[path].text("move_path") for path in paths))
    written = "\n".join(added_lines(changes[path].text("unified_diff")) for path in paths)
    failed = item.text("status") == "failed" or item["success"].value is False
    edit = tool_call_event(base, ACTIONS, "apply_patch", Payload(None), item.text("stderr"), failed=failed)
    edit = replace(edit, files=(*paths, *moved_to), text=edit.text or written)
    return as_declined(edit) if item.text("status") == "declined" else edit


def prompt_events(prompt: RawEvent) -> list[RawEvent]:
    """Return the prompt with who wrote it or, if it only carries answers to questions, those."""
    wrapped = _ANSWERS.fullmatch(prompt.text)
    answers = [each for each in Payload.parse(wrapped[1]) if each.text("question")] if wrapped else []
    if answers:
        return [_answer_event(prompt, answer) for answer in answers]
    return [replace(prompt, by_machine=True) if _PLAN_APPROVAL.fullmatch(prompt.text) else prompt]


def _answer_event(prompt: RawEvent, answer: Payload) -> RawEvent:
    # A prompt's hook has no id, so the key is made from the question's.
    key = digest(answer.text("questionItemId"), answer.text("question"), answer.text("answer"))
    return tool_call_event(replace(prompt, key=key), ACTIONS, _ASYNC_QUESTION_TOOL, answer, answer.text("answer"))
