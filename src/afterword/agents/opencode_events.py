"""Builds events from OpenCode's prompts, tool calls and errors, the same way for its plugin and its history."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from afterword.agents.background import as_still_running, completion_event
from afterword.agents.payload import Payload
from afterword.agents.questions import with_answers
from afterword.agents.request_errors import error_event
from afterword.agents.tool_calls import as_declined, tool_call_event, user_command_event
from afterword.model.event import Action, Kind, Outcome, RawEvent

_ACTIONS = {
    **dict.fromkeys(("bash", "shell"), Action.COMMAND),
    "read": Action.READ,
    **dict.fromkeys(("edit", "multiedit", "write", "patch", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("grep", "glob", "list"), Action.SEARCH),
    "todowrite": Action.PLAN,
    "question": Action.QUESTION,
}
# By an error's name in OpenCode 1, and by its type in OpenCode 2.
_CAUSES = {
    **dict.fromkeys(("ProviderAuthError", "provider.auth"), "authentication failed"),
    **dict.fromkeys(("ContentFilterError", "provider.content-filter"), "content filter"),
    "ContextOverflowError": "context limit",
    "MessageOutputLengthError": "output limit",
    "compaction.failed": "compaction failed",
}
_DECLINED = re.compile(
    r"The user (?:rejected permission to use this specific tool call|declined this tool call|dismissed this question)"
    r"(?: with the following feedback: (.*))?|Tool execution (?:aborted|interrupted$)",
    re.DOTALL,
)
_BLOCKED = re.compile(
    r"The user has specified a rule which prevents|Permission denied: [\w.-]+$|Blocked by "
    r"|Cannot use \w+ to modify files outside the Plan directory"
)
_ABORTED_COMMAND = re.compile(r"User aborted the command\s*</\w*metadata>\s*\Z")
_NOTICE = re.compile(r'<shell id=.*?">\n(.*)\n</shell>\Z', re.DOTALL)
# The templates of OpenCode's own commands: how each begins, and what is before and after the person's words.
_TEMPLATES = {
    "/init": ("Create or update `AGENTS.md` for this repository.\n", "(honor these):\n", "\n## How to investigate"),
    "/review": ("You are a code reviewer. Your job is to review code changes", "\nInput:", "\n---\n\n## Determining"),
}


def prompt_event(base: RawEvent, text: str) -> RawEvent:
    """Return `base` as a prompt, as it was typed. OpenCode expands a command, and `run` puts quotes around words."""
    for command, (opening, before, after) in _TEMPLATES.items():
        words, end, _ = text.partition(before)[2].partition(after)
        if text.startswith(opening) and end:
            text = f"{command} {words.strip()}".strip()
    inner = text[1:-1]
    is_quoted = len(text) > 2 and text[0] == text[-1] == '"' and '"' not in inner.replace('\\"', "")
    return replace(base, kind=Kind.PROMPT, text=inner.replace('\\"', '"') if is_quoted else text)


def call_event(
    base: RawEvent, tool: str, arguments: Payload, output: Payload, error: Payload, metadata: Payload
) -> RawEvent:
    """Return `base` as a tool call. `error` is a text in OpenCode 1, and has a type and a message in OpenCode 2."""
    if tool == "execute" and metadata["toolCalls"]:
        tool, arguments = _calls_in_script(metadata["toolCalls"])
    message = error.text("message") or error.content()
    # After a command's output, OpenCode 2 has parts that say how it ended.
    text = message or (next(iter(output), output) if tool == "shell" else output).content()
    failed = bool(error) or any(metadata[key] for key in ("timeout", "signal", "failed", "error"))
    call = tool_call_event(base, _ACTIONS, tool, arguments, text, failed=failed, exit_code=metadata.number("exit"))
    if error:
        return _with_refusal(call, error.text("type"))
    if call.action is Action.COMMAND and call.exit_code is None and _ABORTED_COMMAND.search(text[-200:]):
        return as_declined(call)
    if call.action is Action.QUESTION and metadata["answers"]:
        return with_answers(call, [", ".join(choice.content() for choice in each) for each in metadata["answers"]])
    return as_still_running(call) if metadata.text("status") == "running" else call


def _calls_in_script(calls: Payload) -> tuple[str, Payload]:
    """Return the name and the arguments of what a script called, which is how OpenCode 2 reaches MCP tools."""
    names = {call.text("tool").replace(".", "_") for call in calls}
    # With ours first, the call is known as one of Afterword's, whose output is not to be stored again.
    name = ", ".join(sorted(names, key=lambda each: (not each.startswith("afterword_"), each)))
    inputs = [call["input"].value for call in calls]
    return name, Payload(inputs[0] if len(inputs) == 1 else inputs)


def _with_refusal(call: RawEvent, error_type: str) -> RawEvent:
    """Return a failed call as declined or blocked, if its error says that it was."""
    if declined := _DECLINED.match(call.text):
        return as_declined(call, declined[1] or "")
    if _BLOCKED.match(call.text):
        return replace(call, outcome=Outcome.BLOCKED)
    if error_type == "permission.rejected":  # The message is the person's reason.
        return as_declined(call, call.text)
    return replace(call, outcome=Outcome.UNKNOWN) if error_type == "aborted" else call


def background_end_event(started: RawEvent, report: RawEvent, notice: Payload) -> RawEvent:
    """Return the end of a background command, from the notice that OpenCode 2 gave its model."""
    wrapped = _NOTICE.match(notice.text("text"))
    metadata = notice["metadata"]
    end = completion_event(started, report, metadata.number("exit"), wrapped[1] if wrapped else None)
    return replace(end, outcome=Outcome.FAILED) if metadata["timeout"] or metadata["signal"] else end


def shell_event(base: RawEvent, shell: Payload, output: Payload) -> RawEvent:
    """Return `base` as a command that the person ran in OpenCode 2, with `!`."""
    keyed = replace(base, key=shell.text("shellID", "id"))
    command = user_command_event(keyed, shell.text("command"), output.text("output"), shell.number("exit"))
    return as_still_running(command) if command.exit_code is None else command


def stop_events(base: RawEvent, error: Payload) -> Iterator[RawEvent]:
    """Yield the error that ended a turn, or the interrupt if the person stopped it."""
    name, details = error.text("name", "type"), error["data"] or error
    if name == "MessageAbortedError":
        yield replace(base, kind=Kind.INTERRUPT)
    elif name:
        is_limited = 429 in (details.number("statusCode"), details.number("status"))
        yield error_event(base, details.text("message"), "rate limit" if is_limited else _CAUSES.get(name, ""))
