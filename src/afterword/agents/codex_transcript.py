"""Reads Codex's transcripts: those that hold a record for each finished item, and those in its legacy format."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from afterword.agents.codex_calls import CallLog, without_pass
from afterword.agents.codex_tools import ACTIONS, command_event, edit_event, prompt_events
from afterword.agents.common_hooks import assigns_a_role
from afterword.agents.payload import Payload
from afterword.agents.request_errors import error_event
from afterword.agents.rewinds import as_taken_back
from afterword.agents.tool_calls import plan_event, tool_call_event
from afterword.model.event import Kind, Outcome, RawEvent

# Codex records no approval. Its apps send these words, and people type them.
_APPROVES_PLAN = re.compile(r"\s*(?:please )?implement (?:the|this|that|your) (?:proposed )?plan\b", re.IGNORECASE)
_SUMMARY_OPENING = re.compile(r"Another language model started to solve this problem[^\n]*\n")


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return record.text("type") in ("session_meta", "response_item", "event_msg") and bool(record["payload"])


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records."""
    reader = _TranscriptReader()
    for record in records:
        yield from reader.read(record)


class _TranscriptReader:
    """Turns a transcript's records into events, in order."""

    def __init__(self) -> None:
        self._session = RawEvent(kind=Kind.PROMPT)
        self._turns = _Turns()
        self._calls = CallLog()
        self._last_edit_ms = 0

    def read(self, record: Payload) -> Iterator[RawEvent]:
        """Yield the events in a record."""
        payload = record["payload"]
        base = replace(self._session, time=record.time("timestamp"), key=payload.text("call_id"))
        match record.text("type"), payload.text("type"):
            case "session_meta", _ if not self._session.session:  # Later ones are a fork's ancestors.
                self._session = _session_base(payload)
                self._turns.is_over_mcp = payload.text("source") == "mcp"
            case "event_msg", "item_completed":
                yield from self._read_item(replace(base, key=payload["item"].text("id")), payload)
            case "event_msg", "task_started" | "task_complete" | "turn_aborted" | "thread_rolled_back" | "error":
                yield from self._turns.read(base, payload)
            case "event_msg", _:
                yield from self._read_legacy_event(base, payload)
            case "compacted", _:
                yield replace(base, kind=Kind.COMPACTION)
                # It is empty where the server wrote the summary, which is then encrypted.
                if summary := _SUMMARY_OPENING.sub("", payload.text("message"), count=1):
                    yield replace(base, kind=Kind.SUMMARY, text=summary)
            case "response_item", "function_call" | "custom_tool_call":
                self._calls.begin(payload)
            case "response_item", "local_shell_call":
                call = {"call_id": payload.text("call_id", "id"), "name": "shell", "arguments": payload["action"].value}
                self._calls.begin(Payload(call))
            case "response_item", "function_call_output" | "custom_tool_call_output" | "local_shell_call_output":
                yield from self._calls.end(base, payload["output"])

    def _read_item(self, base: RawEvent, completion: Payload) -> Iterator[RawEvent]:
        item = completion["item"]
        match item.text("type"):
            case "UserMessage":
                yield from self._turns.add_prompt(replace(base, text=item["content"].content()))
            case "AgentMessage":
                yield from self._turns.add_reply(replace(base, text=item["content"].content()), item)
            case "Plan":
                yield self._turns.add_plan(replace(base, text=item.text("text")))
            case "CommandExecution":
                command = command_event(base, item)
                is_outdated = 0 < (completion.number("started_at_ms") or 0) < self._last_edit_ms
                yield without_pass(command) if is_outdated else command
            case "FileChange" if item["changes"]:
                self._last_edit_ms = completion.number("completed_at_ms") or 0
                yield edit_event(base, item)
            case "McpToolCall":
                name, failed = f"mcp__{item.text('server')}__{item.text('tool')}", item.text("status") == "failed"
                yield tool_call_event(base, ACTIONS, name, item["arguments"], item["result"].content(), failed=failed)

    def _read_legacy_event(self, base: RawEvent, payload: Payload) -> Iterator[RawEvent]:
        match payload.text("type"):
            case "user_message":
                self._calls.is_legacy = True
                yield from self._turns.add_prompt(replace(base, text=payload.text("message")))
            case "agent_message":
                self._calls.is_legacy = True
                yield from self._turns.add_reply(replace(base, text=payload.text("message")), payload)
            case "exec_command_end":
                self._calls.forget(base.key)
                yield command_event(base, payload)
            case "patch_apply_end" if base.key not in self._calls and payload["changes"]:  # A script made it.
                self._calls.note_edit()
                yield edit_event(base, payload)


class _Turns:
    """Follows the conversation: its prompts, its plan, and how each turn ends."""

    def __init__(self) -> None:
        self.is_over_mcp = False
        # Of the turns that were not rolled back.
        self._prompts: list[RawEvent] = []
        self._waiting_plan: RawEvent | None = None
        # Of the turn that is under way, if its start was seen.
        self._id = ""
        self._has_prompt = False
        self._is_planning = False
        self._needs_last_reply = False

    def read(self, base: RawEvent, payload: Payload) -> Iterator[RawEvent]:
        """Yield the events in a record of a turn's start, end or undoing."""
        kind = payload.text("type")
        turn = payload.text("turn_id") or self._id
        error = payload if kind == "error" else payload["error"]
        if error.text("message"):
            # Some versions record it twice.
            yield _error_event(replace(base, key=turn), error)
        elif kind == "task_complete" and self._needs_last_reply:
            # As from the stop hook, a reply without words says that the turn was not cut short.
            yield replace(base, kind=Kind.REPLY, stamp=turn or kind)
        elif kind == "turn_aborted" and payload.text("reason") in ("", "interrupted"):
            yield replace(base, kind=Kind.INTERRUPT)
        elif kind == "thread_rolled_back":
            yield from self._roll_back(payload.number("num_turns") or 0)
        self._needs_last_reply = False
        if kind != "error":
            self._id = payload.text("turn_id") if kind == "task_started" else ""
            self._has_prompt = False
            self._is_planning = payload.text("collaboration_mode_kind") == "plan"

    def add_prompt(self, message: RawEvent) -> Iterator[RawEvent]:
        """Yield the events in a user's message, and then the plan if it approves one."""
        self._prompts.append(message)
        is_from_program = self.is_over_mcp and assigns_a_role(message.text)
        yield from prompt_events(replace(message, by_machine=is_from_program, is_queued=self._has_prompt))
        self._has_prompt = bool(self._id)
        if self._waiting_plan and not self._is_planning and _APPROVES_PLAN.match(message.text):
            yield plan_event(replace(self._waiting_plan, time=message.time), self._waiting_plan.text)
            self._waiting_plan = None

    def add_reply(self, reply: RawEvent, record: Payload) -> Iterator[RawEvent]:
        """Yield a reply, unless it only shows the questions of a tool call."""
        is_mid_turn = record.text("phase") == "commentary" or record.text("delivery") == "async"
        self._needs_last_reply = is_mid_turn
        if not record["questions"]:
            yield replace(reply, kind=Kind.REPLY, is_mid_turn=is_mid_turn)

    def add_plan(self, plan: RawEvent) -> RawEvent:
        """Note a proposed plan, and return it as one that waits."""
        self._waiting_plan = plan
        self._needs_last_reply = True
        return plan_event(replace(plan, outcome=Outcome.UNKNOWN), plan.text)

    def _roll_back(self, count: int) -> list[RawEvent]:
        """Return the events that take back the last `count` turns."""
        kept = max(0, len(self._prompts) - count)
        undone, self._prompts = self._prompts[kept:], self._prompts[:kept]
        return as_taken_back(undone)


def _error_event(base: RawEvent, error: Payload) -> RawEvent:
    """Return the event for an error. Its cause is a name such as `usage_limit_exceeded`, or else has details."""
    cause = error.text("codex_error_info").removesuffix("_exceeded")
    return error_event(base, error.text("message"), "" if cause == "other" else cause)


def _session_base(meta: Payload) -> RawEvent:
    """Return an event with the fields that all of a session's events share."""
    parent = meta["source"]["subagent"]["thread_spawn"].text("parent_thread_id")
    is_subagent = bool(meta["source"]["subagent"])
    return RawEvent(
        kind=Kind.PROMPT,
        session=meta.text("session_id") or parent or meta.text("id"),
        folder=meta.text("cwd"),
        branch=meta["git"].text("branch"),
        remote=meta["git"].text("repository_url"),
        subagent=meta.text("id") if is_subagent else "",
        forked_from=meta.text("forked_from_id"),
    )
