"""Reads the conversation in Gemini CLI's transcripts."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from msgspec.structs import replace

from afterword.agents.gemini_tools import recorded_call_events, user_message_events
from afterword.agents.payload import Payload, recent_records
from afterword.agents.request_errors import error_event
from afterword.agents.rewinds import as_taken_back
from afterword.model.event import Kind, RawEvent

_SNAPSHOT = "<state_snapshot>"
_INTERRUPTS = ("Request cancelled.", "User cancelled the request.")
# A copy of the history is written all at once.
_MAX_COPY_TIME = timedelta(seconds=1)


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return bool(record.text("sessionId") and record.text("projectHash"))


def last_compaction(prompt: RawEvent) -> list[RawEvent]:
    """Return the events of the latest compaction before a hook's prompt, if there was one.

    Only the transcript shows that one took place. Its key keeps it from counting twice.
    """
    first_with: dict[str, Payload] = {}
    for record in recent_records(prompt.transcript, containing=_SNAPSHOT):
        if record.text("type") == "user" and _SNAPSHOT in (text := record["content"].content()):
            first_with.setdefault(text, record)
    if not first_with:
        return []
    text, record = first_with.popitem()
    return _compaction_events(replace(prompt, key=record.text("id"), time=record.time("timestamp")), text)


def _compaction_events(base: RawEvent, message: str) -> list[RawEvent]:
    """Return a compaction and its summary, from the message that replaces the history."""
    summary = message.rpartition(_SNAPSHOT)[2].partition("</state_snapshot>")[0]
    # The summary may be stored first, from the transcript, and must still sort second.
    earlier = base.time and base.time - timedelta(milliseconds=1)
    return [replace(base, kind=Kind.COMPACTION, text="", time=earlier), replace(base, kind=Kind.SUMMARY, text=summary)]


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records, each once."""
    session = RawEvent(kind=Kind.PROMPT)
    seen: set[tuple[Kind, str]] = set()
    rewinds = _Rewinds()
    previous = Payload(None)
    for record in _without_copies(_last_versions(records)):
        yield from rewinds.read(record, previous)
        if recognises(record):
            own, parent = record.text("sessionId"), record.text("parent")
            subagent = own if record.text("kind") == "subagent" else ""
            session_id = parent if subagent and parent else own
            session = replace(session, session=session_id, folder=record.text("cwd"), subagent=subagent)
        base = replace(session, key=record.text("id"), time=record.time("timestamp"))
        if _is_interrupt(record) and not _is_interrupt(previous):
            yield replace(base, kind=Kind.INTERRUPT)
        for event in _message_events(base, record):
            if not event.key or (event.kind, event.key) not in seen:
                seen.add((event.kind, event.key))
                if event.kind is Kind.PROMPT:
                    rewinds.prompts.append(event)
                yield event
        previous = record


def _last_versions(records: Iterable[Payload]) -> Iterator[Payload]:
    """Yield the records, and of a message that is written several times in a row only the last version.

    A message is written first with its text alone, and again each time that one of its calls gets further.
    """
    held = Payload(None)
    for record in records:
        if record["$set"]:  # It changes the session's header.
            continue
        if held and not (record.text("id") and record.text("id") == held.text("id")):
            yield held
        held = record
    if held:
        yield held


def _without_copies(records: Iterable[Payload]) -> Iterator[Payload]:
    """Yield the records without the copies of earlier messages of the user's.

    When Gemini CLI compacts its history or shortens the outputs in it, it writes what is left again, with new ids.
    Only in such a copy is the model's answer a list of parts.
    """
    unanswered: list[Payload] = []
    summaries: set[str] = set()
    for record in records:
        if record.text("type") != "user":
            yield from (each for each in unanswered if not _is_copied_with(each, record))
            unanswered = []
            yield record
        elif _SNAPSHOT not in (text := _user_text(record)):
            unanswered.append(record)
        elif text not in summaries:
            summaries.add(text)
            yield from (*unanswered, record)
            unanswered = []
    yield from unanswered


def _is_copied_with(message: Payload, answer: Payload) -> bool:
    written, answered = message.time("timestamp"), answer.time("timestamp")
    is_copy = answer.text("type") == "gemini" and isinstance(answer["content"].value, list)
    return bool(is_copy and written and answered and abs(answered - written) <= _MAX_COPY_TIME)


class _Rewinds:
    """Follows the prompts, to tell which of them `/rewind` takes back."""

    def __init__(self) -> None:
        self.prompts: list[RawEvent] = []
        # How many prompts came before each message.
        self._prompts_before: dict[str, int] = {}

    def read(self, record: Payload, previous: Payload) -> list[RawEvent]:
        """Note a record before its events are read, and return the events for the prompts that it takes back."""
        if record.text("id"):
            self._prompts_before.setdefault(record.text("id"), len(self.prompts))
        kept = self._prompts_before.get(record.text("$rewindTo"))
        if kept is None:
            return []
        dropped = self.prompts[kept:]
        del self.prompts[kept:]
        # Gemini CLI itself rewinds a turn whose request failed or was interrupted. The person did ask for that.
        is_automatic = len(dropped) == 1 and (previous.text("type") == "user" or _is_interrupt(previous))
        return [] if is_automatic else as_taken_back(dropped)


def _is_interrupt(record: Payload) -> bool:
    return record.text("type") == "info" and record.text("content") in _INTERRUPTS


def _user_text(message: Payload) -> str:
    return "".join(part.text("text") for part in message["content"]) or message.text("content")


def _message_events(base: RawEvent, message: Payload) -> Iterator[RawEvent]:
    content = message["content"]
    # A subagent's task and its answer are in the parent's call.
    if message.text("type") == "user" and not base.subagent:
        text = _user_text(message)
        if _SNAPSHOT in text:
            yield from _compaction_events(base, text)
        elif text:  # Without text, it holds the results of calls.
            yield from user_message_events(replace(base, text=text))
    elif message.text("type") == "error" and "API Error" in content.content():  # Others are a slash command's.
        yield error_event(base, content.content())
    elif message.text("type") == "gemini":
        if message.text("content"):
            yield replace(base, kind=Kind.REPLY, text=message.text("content"), is_mid_turn=bool(message["toolCalls"]))
        for call in message["toolCalls"]:
            if call.text("status") in ("success", "error", "cancelled") and call.text("name") != "complete_task":
                ended = replace(base, key=call.text("id"), time=call.time("timestamp") or base.time)
                yield from recorded_call_events(ended, call)
