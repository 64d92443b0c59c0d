"""Builds events from any agent's tool calls. Agents differ in their tools' names far more than in their arguments."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from msgspec.structs import replace

from afterword.agents.background import as_still_running
from afterword.agents.payload import Payload
from afterword.agents.questions import questions_in
from afterword.model.event import PROPOSED, Action, Kind, Outcome, Progress, RawEvent, Step
from afterword.text.numbering import numbered

_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "dir_path")
_NEW_TEXT_KEYS = ("new_string", "new_str", "newString", "newText", "new_text", "new_source", "after")
_SUBJECT_KEYS = ("pattern", "query", "url", "description", "skill", "prompt", "message")
_WORKDIR_KEYS = ("workdir", "dir_path", "directory", "working_directory", "cwd")
_BACKGROUND_KEYS = ("run_in_background", "is_background", "isBackground", "background", "fireAndForget")
# These hold prose or a search's pattern, in which a file's name is only mentioned.
_PROSE_KEYS = frozenset(("pattern", "query", "queries", "regex", "description", "prompt", "message"))
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_CHECKLIST_ITEM = re.compile(r"^[ \t]*[-*] \[(.)\] (.+)$", re.MULTILINE)
_LIST_ITEM = re.compile(r"^(?:[-*]|\d+\.) +(.+)$", re.MULTILINE)
_PROGRESS = {
    "in_progress": Progress.ACTIVE,
    "completed": Progress.DONE,
    "done": Progress.DONE,
    "cancelled": Progress.DROPPED,
    "deleted": Progress.DROPPED,
}


def tool_call_event(
    base: RawEvent,
    actions: Mapping[str, Action],
    name: str,
    arguments: Payload,
    output: str,
    *,
    failed: bool = False,
    exit_code: int | None = None,
) -> RawEvent:
    """Return `base` as a tool call, with its subject, files and outcome. `actions` says what each tool does."""
    action = actions.get(name, Action.OTHER)
    failed = failed or bool(exit_code)
    path = arguments.text(*_PATH_KEYS)
    event = replace(
        base,
        kind=Kind.TOOL,
        tool=name,
        action=action,
        text=output,
        files=(path,) if path else (),
        outcome=Outcome.FAILED if failed else Outcome.OK,
        exit_code=exit_code,
    )
    match action:
        case Action.COMMAND:
            if not failed and any(arguments[key].value in (True, "true") for key in _BACKGROUND_KEYS):
                event = as_still_running(event)
            command = _command_line(arguments["command"] or arguments["cmd"])
            return replace(event, subject=command, files=(), workdir=workdir_in(arguments))
        case Action.EDIT:
            files, written = _edited_files_and_text(arguments)
            return replace(event, files=event.files or files, text=output if failed else written)
        case Action.PLAN:
            return replace(event, plan=_plan_steps(arguments), plan_text=arguments.text("plan"))
        case Action.QUESTION:
            return replace(event, subject=numbered(questions_in(arguments)))
    subject = arguments.text(*_SUBJECT_KEYS) or _unknown_tool_subject(arguments, action)
    return replace(event, subject=subject, arguments=tuple(_possible_paths(arguments)))


def workdir_in(arguments: Payload) -> str:
    """Return the working folder that a command's arguments name, or an empty string."""
    return _local_path(arguments.text(*_WORKDIR_KEYS))


def user_command_event(base: RawEvent, command: str, output: str, exit_code: int | None = None) -> RawEvent:
    """Return the event for a command that the person ran inside the agent, as with `!ls`."""
    arguments = Payload({"command": command})
    return tool_call_event(
        replace(base, by_user=True), {"!": Action.COMMAND}, "!", arguments, output, exit_code=exit_code
    )


def with_exit_code(event: RawEvent, trailer: str) -> RawEvent:
    """Return the event with the exit code that ends its command's output. `trailer` matches and captures that."""
    if event.action is not Action.COMMAND:
        return event
    found = re.compile(rf"(?:{trailer})\s*\Z").search(event.text, max(0, len(event.text) - 500))
    if not found:
        return event
    code = int(found[1])
    outcome = Outcome.FAILED if code else event.outcome
    return replace(event, text=event.text[: found.start()], exit_code=code, outcome=outcome)


def with_implied_exit_code(event: RawEvent) -> RawEvent:
    """Return the event with an exit code of 0 if it is a command that succeeded.

    It is for an agent that reports every command with another exit code as a failure.
    """
    has_succeeded = event.action is Action.COMMAND and event.outcome is Outcome.OK
    return replace(event, exit_code=0) if has_succeeded else event


def as_declined(call: RawEvent, reason: str = "") -> RawEvent:
    """Return the call as one that the user refused or cut short. What the agent printed about that is not kept."""
    return replace(call, outcome=Outcome.DECLINED, text=reason)


def plan_event(call: RawEvent, plan: str) -> RawEvent:
    """Return the whole plan that a call put to the user. One that waits and its later approval are two events."""
    outcome = call.outcome if call.outcome in (Outcome.OK, Outcome.DECLINED) else Outcome.UNKNOWN
    return replace(derived_event(call, Kind.PLAN, outcome), text=plan, outcome=outcome)


def derived_event(call: RawEvent, kind: Kind, name: str) -> RawEvent:
    """Return an empty event in the call's place. Its key comes from the call's, so a hook and a transcript agree."""
    return RawEvent(
        kind=kind,
        session=call.session,
        folder=call.folder,
        key=f"{call.key} {name}" if call.key else "",
        time=call.time,
        branch=call.branch,
        subagent=call.subagent,
        copied_from=call.copied_from,
        needs_no_hook=call.needs_no_hook,
    )


def step_progress(status: str) -> Progress:
    """Return the progress that an agent's status of a plan step stands for."""
    return _PROGRESS.get(status, Progress.PENDING)


def added_lines(diff: str) -> str:
    """Return the lines that a diff adds, without their plus signs."""
    return "\n".join(line[1:] for line in diff.splitlines() if line.startswith("+") and not line.startswith("+++"))


def _command_line(command: Payload) -> str:
    """Return a command, given as text or as a list of words, as one line without a `sh -c` around it."""
    words = [word.value for word in command if isinstance(word.value, str)]
    if len(words) == 3 and words[1] in ("-c", "-lc"):
        return words[2]
    return shlex.join(words) or command.content()


def _local_path(location: str) -> str:
    return unquote(location.removeprefix("file://")) if location.startswith("file://") else location


def _possible_paths(arguments: Payload, depth: int = 0) -> Iterator[str]:
    """Yield each string in the arguments that could be a file's path."""
    if isinstance(arguments.value, str):
        if len(arguments.value) < 4096 and "\n" not in arguments.value:
            yield _local_path(arguments.value)
    elif depth < 4:
        keys = arguments.value.keys() - _PROSE_KEYS if isinstance(arguments.value, dict) else ()
        for inner in (*arguments, *(arguments[key] for key in keys)):
            yield from _possible_paths(inner, depth + 1)


def _edited_files_and_text(arguments: Payload) -> tuple[tuple[str, ...], str]:
    """Return the files that a patch names, and the text that the edit wrote."""
    patch = arguments.value if isinstance(arguments.value, str) else arguments.text("command", "patchText", "input")
    if files := _PATCHED_FILE.findall(patch):
        return tuple(file.strip() for file in files), added_lines(patch)
    replacements = [edit.text(*_NEW_TEXT_KEYS) for edit in (*arguments["edits"], arguments)]
    return (), "\n".join(filter(None, replacements))


def _plan_steps(arguments: Payload) -> tuple[Step, ...]:
    """Return the steps of a plan, given as a list of items, a checklist or a proposal in Markdown."""
    listed = [
        Step(item.text("content", "step", "description", "title"), step_progress(item.text("status")))
        for item in arguments["todos"] or arguments["plan"]
    ]
    ticked = [
        Step(text, Progress.PENDING if mark == " " else Progress.DONE)
        for mark, text in _CHECKLIST_ITEM.findall(arguments.text("todos"))
    ]
    proposed = [Step(text, key=PROPOSED) for text in _LIST_ITEM.findall(arguments.text("plan").replace("**", ""))]
    return tuple(listed or ticked or proposed)


def _unknown_tool_subject(arguments: Payload, action: Action) -> str:
    """Return an unknown tool's arguments as JSON, since nothing else says what it did."""
    try:
        return json.dumps(arguments.value, ensure_ascii=False) if arguments and action is Action.OTHER else ""
    except RecursionError:
        return ""
