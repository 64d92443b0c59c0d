"""Reads the events in OpenCode's sessions. A message of OpenCode 1 has `info` and `parts`, and one of 2 a `type`."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from afterword.agents.opencode_events import background_end_event, call_event, prompt_event, shell_event, stop_events
from afterword.agents.payload import Payload
from afterword.model.event import Kind, Outcome, RawEvent

_RUN_BY_USER = "The following tool was executed by the user"
_CLOCK_GAP = timedelta(seconds=1)


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return record["info"].text("id").startswith("ses_") and bool(_folder_of(record["info"]))


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records."""
    session = RawEvent(kind=Kind.PROMPT)
    roots: dict[str, str] = {}
    reader = _MessageReader(Payload(None))
    began = None
    times_read: set[datetime | None] = set()
    for record in records:
        info = record["info"] or record
        if recognises(record):
            own, parent = info.text("id"), info.text("parentID")
            roots[own] = roots.get(parent, parent) or own
            session = replace(session, session=roots[own], folder=_folder_of(info), subagent=own if parent else "")
            session = replace(session, forked_from=info["fork"].text("sessionID"))
            began = info["time"].ms_time("created")
            reader = _MessageReader(info["revert"])
            continue
        if record.text("type") == "location-switched":
            session = replace(session, folder=_folder_of(record) or session.folder)
        base = replace(session, key=info.text("id"), time=info["time"].ms_time("created"))
        # A fork's copy keeps its original's time. If the original is gone, the copy is all that is left of it.
        if began and base.time and base.time < began - _CLOCK_GAP and base.time in times_read:
            base = replace(base, is_copy=True)
        times_read.add(base.time)
        if session.session:
            yield from reader.read_v1(base, info, record["parts"]) if record["info"] else reader.read_v2(base, record)


class _MessageReader:
    """Reads one session's messages in order, and keeps what a later one refers to."""

    def __init__(self, revert: Payload) -> None:
        # What `/undo` hides stays stored until the next prompt.
        self._first_undone = "" if revert["partID"] else revert.text("messageID")
        self._is_undone = False
        self._is_next_call_by_user = False
        self._background_calls: dict[str, RawEvent] = {}

    def read_v1(self, base: RawEvent, info: Payload, parts: Payload) -> Iterator[RawEvent]:
        if info.text("role") == "user":
            # With `!`, the person's command is recorded as the call of the message that follows.
            self._is_next_call_by_user = any(part["synthetic"] and part.text("text") == _RUN_BY_USER for part in parts)
            if any(part.text("type") == "compaction" for part in parts):
                yield replace(base, kind=Kind.COMPACTION)
            yield from self._prompt_events(base, "\n".join(filter(None, map(_part_text, parts))))
        elif info.text("role") == "assistant":
            yield from _v1_assistant_events(replace(base, by_user=self._is_next_call_by_user), info, parts)
            self._is_next_call_by_user = False

    def read_v2(self, base: RawEvent, message: Payload) -> Iterator[RawEvent]:
        match message.text("type"):
            case "user":
                yield from self._prompt_events(base, message.text("text"))
            case "assistant":
                yield from self._v2_assistant_events(base, message)
            case "shell" if message.text("status") != "running":
                yield shell_event(base, message, message["output"])
            case "synthetic" if started := self._background_calls.pop(message["metadata"].text("shellID"), None):
                yield background_end_event(started, base, message)
            case "compaction" if message.text("status") == "completed":
                yield replace(base, kind=Kind.COMPACTION)
                yield replace(base, kind=Kind.SUMMARY, text=message.text("summary"))
            case "idle" if message.text("outcome") == "interrupted":
                yield replace(base, kind=Kind.INTERRUPT)
            case "idle":
                yield from stop_events(base, message["error"])

    def _prompt_events(self, base: RawEvent, text: str) -> Iterator[RawEvent]:
        prompt = prompt_event(base, text)
        yield prompt
        self._is_undone = self._is_undone or bool(base.key and base.key == self._first_undone)
        if self._is_undone:
            yield replace(prompt, is_taken_back=True)

    def _v2_assistant_events(self, base: RawEvent, message: Payload) -> Iterator[RawEvent]:
        texts = 0
        for part in message["content"]:
            state = part["state"]
            if part.text("type") == "text":
                reply = replace(base, kind=Kind.REPLY, key=f"{base.key}/{texts}", text=part.text("text"))
                yield replace(reply, is_mid_turn=message.text("finish") == "tool-calls")
                texts += 1
            elif state.text("status") in ("completed", "error"):
                called = replace(base, key=part.text("id"), time=part["time"].ms_time("completed") or base.time)
                metadata = state["metadata"]
                call = call_event(called, part.text("name"), state["input"], state["content"], state["error"], metadata)
                if call.outcome is Outcome.UNKNOWN and metadata.text("shellID"):
                    self._background_calls[metadata.text("shellID")] = call
                yield call


def _v1_assistant_events(base: RawEvent, info: Payload, parts: Payload) -> Iterator[RawEvent]:
    for part in parts:
        if info["summary"].value is True:
            yield replace(base, kind=Kind.SUMMARY, text=_part_text(part))
        else:
            yield from _v1_part_events(replace(base, is_mid_turn=info.text("finish") == "tool-calls"), part)
    yield from stop_events(replace(base, time=info["time"].ms_time("completed") or base.time), info["error"])


def _v1_part_events(base: RawEvent, part: Payload) -> Iterator[RawEvent]:
    state = part["state"]
    if words := _part_text(part):
        ended = part["time"].ms_time("end") or base.time
        yield replace(base, kind=Kind.REPLY, key=part.text("id"), text=words, time=ended)
    elif part.text("type") == "tool" and state.text("status") in ("completed", "error"):
        called = replace(base, key=part.text("callID"), time=state["time"].ms_time("end") or base.time)
        yield call_event(called, part.text("tool"), state["input"], state["output"], state["error"], state["metadata"])


def _part_text(part: Payload) -> str:
    """Return a part's text, unless OpenCode itself wrote it."""
    return part.text("text") if part.text("type") == "text" and not part["synthetic"] else ""


def _folder_of(record: Payload) -> str:
    return record.text("directory") or record["location"].text("directory")
