"""Pairs the tool calls in a Codex transcript with their results, as the model made and saw them.

A transcript in Codex's legacy format has no other record of a command.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from afterword.agents.background import as_still_running
from afterword.agents.codex_scripts import ScriptCall, calls_in
from afterword.agents.codex_tools import ACTIONS, MESSAGE_TOOL, CallResult, parse_result, tool_event
from afterword.agents.payload import Payload
from afterword.model.event import Action, Outcome, RawEvent

_SCRIPT_HEADER = re.compile(r"Script (?:running with cell ID (\w+)|(completed)|[^\n]*)\nWall time[^\n]*\nOutput:\n")
# Of a command that runs on, only the end of its output is held.
_MAX_HELD_OUTPUT = 100_000


@dataclass
class _Call:
    """A call that has not ended."""

    key: str
    name: str
    arguments: Payload
    # How many edits there had been when it began.
    edits_before: int
    is_in_script: bool = False
    output: str = ""


@dataclass
class _Script:
    """A script that has not ended, and what it has printed."""

    calls: list[_Call]
    printed: list[str]


class CallLog:
    """The calls, scripts and commands that have begun and not ended."""

    def __init__(self) -> None:
        # Set once the transcript has shown itself to be in the legacy format.
        self.is_legacy = False
        self._has_script_records = False
        self._calls: dict[str, _Call] = {}
        # By the id of the call that waits for it, or else by its cell's.
        self._scripts: dict[str, _Script] = {}
        self._processes: dict[int | None, _Call] = {}
        self._edits = 0

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._calls

    def begin(self, record: Payload) -> None:
        """Note a call."""
        key, name, given = record.text("call_id"), record.text("name"), record["arguments"] or record["input"]
        arguments = given.decoded() or given
        if name == "exec" and self.is_legacy and not self._has_script_records:
            self._scripts[key] = _Script(self._script_calls(key, calls_in(given.content())), [])
        elif name == "wait" and (script := self._scripts.pop(arguments.text("cell_id"), None)):
            self._scripts[key] = script
        elif name not in ("exec", "wait", MESSAGE_TOOL):
            namespace = record.text("namespace").removeprefix("functions")
            self._calls[key] = _Call(key, namespace + name, arguments, self._edits)

    def forget(self, call_id: str) -> None:
        """Drop a call that has a record of its own."""
        self._calls.pop(call_id, None)
        if call_id.startswith("exec-"):  # Some apps have Codex record a script's commands in the legacy format too.
            self._has_script_records = True
            self._scripts.clear()

    def note_edit(self) -> None:
        """Note that files have changed."""
        self._edits += 1

    def end(self, base: RawEvent, output: Payload) -> Iterator[RawEvent]:
        """Yield the events for what has ended with this result. `base` has the call's id."""
        if call := self._calls.pop(base.key, None):
            yield from self._end_call(base, call, parse_result(output.content()))
        elif script := self._scripts.pop(base.key, None):
            yield from self._continue_script(base, script, [part.content() for part in output] or [output.content()])

    def _script_calls(self, key: str, calls: list[ScriptCall]) -> list[_Call]:
        return [_Call(f"{key}/{n}", *call, self._edits, is_in_script=True) for n, call in enumerate(calls)]

    def _continue_script(self, base: RawEvent, script: _Script, parts: list[str]) -> Iterator[RawEvent]:
        """Add to what a script has printed. If it has ended, yield the events for its calls."""
        header = _SCRIPT_HEADER.match(parts[0])
        if header:
            parts = [*filter(None, [parts[0][header.end() :]]), *parts[1:]]
        script.printed += parts
        if header and header[1]:
            self._scripts[header[1]] = script
            return
        has_completed = bool(header and header[2])
        # A script prints what it likes. Only where each call has one text is it plain whose that is.
        is_paired = len(script.printed) == len(script.calls) and (has_completed or not header)
        for number, call in enumerate(script.calls):
            # A patch has a record of its own.
            is_wanted = call.name == "write_stdin" or ACTIONS.get(call.name) in (Action.COMMAND, Action.PLAN)
            if not (is_wanted and isinstance(call.arguments.value, dict)):
                continue
            if is_paired:
                yield from self._end_call(base, call, parse_result(script.printed[number]))
            elif has_completed and call.name != "write_stdin":
                yield as_still_running(self._event(base, call, CallResult("")))

    def _end_call(self, base: RawEvent, call: _Call, result: CallResult) -> Iterator[RawEvent]:
        """Yield a call's event. A command that runs on gets its own when a later poll finds it ended."""
        if call.name == "write_stdin":
            process_id = call.arguments.number("session_id")
            if process_id not in self._processes:
                return
            call = self._processes.pop(process_id)
            if result.exit_code is None:
                result = replace(result, process_id=process_id)
        call.output += result.output
        if result.process_id is not None:
            call.output = call.output[-_MAX_HELD_OUTPUT:]
            if self.is_legacy:
                self._processes[result.process_id] = call
            return
        event = self._event(base, call, replace(result, output=call.output))
        if event.action is Action.EDIT:
            self.note_edit()
        yield event

    def _event(self, base: RawEvent, call: _Call, result: CallResult) -> RawEvent:
        event = tool_event(
            replace(base, key=call.key, is_in_script=call.is_in_script), call.name, call.arguments, result
        )
        return without_pass(event) if self._edits > call.edits_before else event


def without_pass(event: RawEvent) -> RawEvent:
    """Return the event, with an unknown outcome if it is a command that passed.

    A long command is recorded when it ends. If files changed meanwhile, its pass proves nothing.
    """
    has_passed = event.action is Action.COMMAND and event.outcome is Outcome.OK
    return replace(event, outcome=Outcome.UNKNOWN) if has_passed else event
