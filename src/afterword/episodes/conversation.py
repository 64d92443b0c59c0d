"""Renders a session's events as the conversation that a handoff quotes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from afterword.model.event import Action, Event, Kind, Outcome
from afterword.sessions.outline import NOT_TYPED
from afterword.sessions.subjects import plan_title
from afterword.text import prose, shell
from afterword.text.command_output import clear_error, tally
from afterword.text.quoting import excerpt, plain_lines
from afterword.text.strings import clip, code

_MAX_PROMPT_CHARS, _MAX_REPLY_BYTES, _MAX_LAST_REPLY_BYTES = 1000, 1800, 4400
AGENT = "Agent"
_MAX_COMMANDS, _MAX_FILES = 2, 8
# The last few replies are quoted whatever they say.
_LAST_REPLIES, _MAX_ANNOUNCEMENT_CHARS = 3, 120
_PLUMBING = re.compile(r" 2>&1(?: \| (?:head|tail) -n? ?\d+)?$")


class Line(NamedTuple):
    """One entry of the conversation: a message, or the tool calls between two."""

    # Empty for tool calls.
    event: str
    speaker: str
    text: str

    def shortened(self, limit_bytes: int) -> "Line":
        """Return the line with about that many bytes from the start and the end of its text."""
        size = len(self.text.encode())
        if size <= limit_bytes:
            return self
        reference = f" (in full: id {self.event})"
        return self._replace(
            text=excerpt(self.text.removesuffix(reference), limit_bytes * len(self.text) // size) + reference
        )

    def render(self) -> str:
        """Return it as a list item. Its further lines are indented, so that none can pass for another speaker's."""
        text = f"{self.speaker}: {self.text}" if self.speaker else f"({self.text})"
        return "- " + text.replace("\n", "\n  ")


def lines_backwards(events: Sequence[Event], names: Mapping[str, str], *, is_the_end: bool) -> Iterator[Line]:
    """Yield the conversation in these events, the last line first.

    `names` shortens the paths that the handoff has elsewhere. `is_the_end` says that nothing came after the events.
    """
    own = [each for each in reversed(events) if _is_shown(each) and (not each.subagent or each.action is Action.EDIT)]
    own = _without_delivered(own, is_the_end=is_the_end)
    replies = [each.id for each in own if each.kind is Kind.REPLY][: _LAST_REPLIES if is_the_end else 0]
    telling = (each for each in own if each.id in replies or not _only_announces(each))
    is_last_line = is_the_end
    for is_call, group in groupby(telling, key=_is_plain_call):
        if is_call:
            if text := _describe_calls(list(group)[::-1], names, is_last=is_last_line):
                yield Line("", "", text)
        else:
            for event in group:
                yield _message(event, _MAX_LAST_REPLY_BYTES if event.id in replies[:1] else _MAX_REPLY_BYTES)
        is_last_line = False


def _without_delivered(backwards: list[Event], *, is_the_end: bool) -> list[Event]:
    """Return the events less what was typed ahead, unless that was in the very last turn and no prompt has it."""
    last_prompt = next((at for at, each in enumerate(backwards) if each.kind is Kind.PROMPT), len(backwards))
    delivered = {each.text for each in backwards[last_prompt:][:1]}
    return [
        each
        for at, each in enumerate(backwards)
        if each.kind is not Kind.QUEUED or (is_the_end and at < last_prompt and each.text not in delivered)
    ]


def _only_announces(event: Event) -> bool:
    """Return whether the event is a short reply that says no more than the calls after it."""
    is_short = event.kind is Kind.REPLY and len(event.text) < _MAX_ANNOUNCEMENT_CHARS
    return is_short and not prose.without_narration(event.text)


def short_names(paths: Sequence[str]) -> dict[str, str]:
    """Return the name of each file, where no other has that name."""
    counts = Counter(path.rpartition("/")[2] for path in paths)
    return {path: name for path in paths if counts[name := path.rpartition("/")[2]] == 1}


def _is_shown(event: Event) -> bool:
    if event.kind is Kind.TOOL and event.is_completion:
        return event.outcome is Outcome.FAILED or bool(tally(event.text))
    if event.kind is Kind.TOOL:
        return event.action not in (Action.PLAN, Action.PLAN_STEP) or (
            event.outcome is Outcome.DECLINED and bool(event.text)
        )
    if event.kind is Kind.REPLY:
        return bool(event.text)
    return event.kind in (Kind.PROMPT, Kind.INTERRUPT, Kind.ERROR, Kind.PLAN, Kind.QUEUED)


def _is_plain_call(event: Event) -> bool:
    """Return whether the event is a tool call in which the user had no say."""
    has_user = event.by_user or event.action is Action.QUESTION or event.outcome is Outcome.DECLINED
    return event.kind is Kind.TOOL and not has_user


def _message(event: Event, reply_bytes: int) -> Line:
    match event.kind:
        case Kind.REPLY:
            return Line(event.id, AGENT, "\n".join(plain_lines(event.text, max_code_chars=reply_bytes // 2))).shortened(
                reply_bytes
            )
        case Kind.PROMPT:
            plan = prose.plan_in(event.text) if event.by_machine else ""
            text = prose.summarise_prompt(event.text, _MAX_PROMPT_CHARS)[0]
            if plan:
                text = f"an approved plan, “{plan_title(plan) or clip(plan, 80)}”"
            elif text.endswith("…") or "[pasted " in text:
                text += f" (in full: id {event.id})"
            return Line(event.id, f"Prompt, {NOT_TYPED}" if event.by_machine else "User", text)
        case Kind.QUEUED:
            text = prose.summarise_prompt(event.text, _MAX_PROMPT_CHARS)[0]
            return Line(event.id, "User, typed ahead (the agent may not have seen it)", text)
        case Kind.PLAN:
            verdict = ", which was approved" if event.outcome is Outcome.OK else ""
            return Line("", "", f"the agent wrote a plan{verdict}: id {event.id}")
        case Kind.ERROR:
            return Line("", "", f"the agent stopped: {clip(event.text or event.title, 200)}")
        case Kind.INTERRUPT:
            return Line("", "", "the user interrupted")
    return _call_with_the_user(event)


def _call_with_the_user(call: Event) -> Line:
    """Return the line for a question, a call that the user declined, or a command that they ran."""
    if call.outcome is Outcome.DECLINED:
        what = code(call.title.removeprefix("$ "), 80)
        if not call.text:
            return Line("", "", f"the user declined {what}")
        return Line(call.id, f"User, declining {what}", clip(call.text, _MAX_PROMPT_CHARS))
    if call.by_user:
        return Line("", "", f"the user ran {_describe_command(call, with_output=True)}")
    if call.outcome is Outcome.OK and call.text:
        return Line(call.id, f"User, asked “{clip(call.title, 300)}”", clip(call.text, _MAX_PROMPT_CHARS))
    return Line("", AGENT, clip(call.title, 500))


def _describe_calls(calls: Sequence[Event], names: Mapping[str, str], *, is_last: bool) -> str:
    """Return what a run of calls edited and ran. Of the last run, which nobody has reported on, more is told."""
    parts = list(_describe_edits([each for each in calls if each.action is Action.EDIT], names))
    commands = [each for each in calls if each.action is Action.COMMAND and (is_last or not _only_inspects(each))]
    if commands := list({each.command: each for each in commands}.values())[-_MAX_COMMANDS:]:
        told = (_describe_command(each, with_output=is_last and each is calls[-1]) for each in commands)
        # Not "then": calls that run side by side are stored as they end.
        parts.append("ran " + ", and ".join(told))
    if is_last:
        parts += _describe_last_calls(calls)
    return "; ".join(parts)


def _describe_edits(edits: Sequence[Event], names: Mapping[str, str]) -> Iterator[str]:
    edited = [path for each in edits if each.outcome is Outcome.OK for path in each.files]
    if edited:
        yield f"edited {_files([names.get(path, path) for path in edited])}"
    if unedited := [path for each in edits for path in each.files if path not in edited]:
        yield f"failed to edit {_files(unedited)}"


def _describe_last_calls(calls: Sequence[Event]) -> Iterator[str]:
    """Yield what the calls read and looked up, and what the last edit wrote."""
    if read := [path for each in calls if each.action is Action.READ for path in each.files]:
        yield f"read {_files(read)}"
    for call in [each for each in calls if each.action in (Action.SEARCH, Action.OTHER)][-2:]:
        has_result = call is calls[-1] and call.action is Action.OTHER and call.text and call.title
        yield f"called {code(call.title or call.text, 100)}" + (
            f", which gave {code(call.text, 400)}" if has_result else ""
        )
    for edit in [each for each in calls if each.action is Action.EDIT][-1:]:
        if edit.outcome is Outcome.OK and edit.text:
            yield f"its last edit wrote {code(edit.text, 200)}"


def _only_inspects(command: Event) -> bool:
    return all(call.only_inspects for call in shell.calls(command.command, command.folder))


def _describe_command(command: Event, *, with_output: bool) -> str:
    text = code(_PLUMBING.sub("", command.command or command.title), 100)
    if command.outcome is Outcome.FAILED:
        error = clear_error(command.text)
        return f"{text}, which failed" + (f" with {code(error, 140)}" if error else "")
    if command.outcome is Outcome.BLOCKED:
        return f"{text}, which was refused"
    output = command.text if with_output else tally(command.text)
    return f"{text}, which printed {code(output, 250 if with_output else 80)}" if output else text


def _files(paths: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(paths))
    more = len(distinct) - _MAX_FILES
    return ", ".join(clip(path, 120) for path in distinct[-_MAX_FILES:]) + (f" and {more} more" if more > 0 else "")
