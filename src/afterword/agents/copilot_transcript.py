"""Reads the conversation in Copilot CLI's transcripts."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from afterword.agents.copilot_tools import POLLING_TOOLS, REFUSALS, Shells, as_refused
from afterword.agents.payload import Payload
from afterword.agents.request_errors import error_event
from afterword.agents.tool_calls import as_declined
from afterword.model.event import Action, Kind, Outcome, RawEvent


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return record.text("type") == "session.start" and bool(record["data"].text("sessionId"))


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records.

    No hook carries the agent's words, and they reach the transcript only after the stop hook has run.
    """
    reader = _Reader()
    for record in records:
        yield from reader.read(record)
    yield from reader.shells.take_unread()


def shells_after(records: Iterable[Payload]) -> Shells:
    """Return the commands that these records leave running."""
    reader = _Reader()
    for record in records:
        list(reader.read(record))
    return reader.shells


class _Reader:
    """Reads one transcript's records in order."""

    def __init__(self) -> None:
        self.shells = Shells()
        self._session = RawEvent(kind=Kind.PROMPT)
        # The calls that have no result yet, by id: each with the event of its start.
        self._calls: dict[str, tuple[RawEvent, Payload]] = {}
        # The plans that the person has answered, by their call's id.
        self._plans: dict[str, str] = {}
        # The calls whose request for permission was closed without an answer.
        self._dismissed: set[str] = set()

    def read(self, record: Payload) -> Iterator[RawEvent]:
        """Yield the events in a record."""
        data = record["data"]
        subagent = record.text("agentId") or data.text("parentToolCallId")
        base = replace(self._session, key=record.text("id"), time=record.time("timestamp"), subagent=subagent)
        match record.text("type"):
            case "session.start" | "session.resume" | "session.context_changed":
                self._note_place(data)
            case "user.message" if not data.text("source").startswith("skill"):
                yield _prompt_event(base, data)
            case "system.notification":
                self.shells.read_notice(base, data["kind"])
            case "assistant.message":
                if not data["toolRequests"]:
                    yield from self.shells.take_unread()
                yield replace(base, kind=Kind.REPLY, text=data.text("content"), is_mid_turn=bool(data["toolRequests"]))
            case "tool.execution_start" | "tool.user_requested":
                self._calls[data.text("toolCallId")] = base, data
            case "permission.completed" if data["result"].text("kind") == "cancelled":
                self._dismissed.add(data.text("toolCallId"))
            case "human_response.recorded":
                self._plans[data.text("toolCallId")] = data["response"].text("planContent")
            case "tool.execution_complete":
                yield from self._read_result(base, data)
            case "session.compaction_complete" if data["success"].value is not False:
                yield replace(base, kind=Kind.COMPACTION)
                yield replace(base, kind=Kind.SUMMARY, text=data.text("summaryContent"))
            case "session.error":
                cause = data.text("errorType")
                yield error_event(base, data.text("message"), "" if cause == "query" else cause)
            case "abort":
                yield from self._read_abort(base, data.text("reason"))

    def _note_place(self, data: Payload) -> None:
        """Note the session's id, folder and branch."""
        place, known = data["context"] or data, self._session
        id = known.session or data.text("sessionId")
        self._session = replace(
            known, session=id, folder=place.text("cwd") or known.folder, branch=place.text("branch")
        )

    def _read_result(self, base: RawEvent, result: Payload) -> list[RawEvent]:
        id = result.text("toolCallId")
        if id not in self._calls:
            return []
        name, arguments = _name_and_arguments(self._calls.pop(id)[1])
        if result["isUserRequested"] and arguments["command"]:
            name, base = "bash", replace(base, by_user=True)
        base = replace(base, plan_text=self._plans.pop(id, ""))
        output = result["error"].text("message") or result["result"].text("content")
        events = self.shells.read_call(base, name, arguments, output, failed=result["success"].value is False)
        refusal = result["error"].text("code")
        return [as_refused(each, refusal, output) for each in events] if refusal in REFUSALS else events

    def _read_abort(self, base: RawEvent, reason: str) -> Iterator[RawEvent]:
        """Yield the calls that the person cut short, which get no result, and the interrupt."""
        waiting = [id for id, (started, _) in self._calls.items() if started.subagent == base.subagent]
        calls = [self._calls.pop(id) for id in waiting]
        if reason == "autopilot_credit_limit":
            yield error_event(base, "", reason)
            return
        for started, call in calls:
            name, arguments = _name_and_arguments(call)
            if name in POLLING_TOOLS:
                continue
            ended = replace(started, time=base.time, needs_no_hook=True)
            [event] = self.shells.read_call(ended, name, arguments, "", failed=True)
            has_run = event.action is Action.COMMAND and call.text("toolCallId") not in self._dismissed
            yield replace(event, outcome=Outcome.UNKNOWN) if has_run else as_declined(event)
        yield replace(base, kind=Kind.INTERRUPT)


def _prompt_event(base: RawEvent, message: Payload) -> RawEvent:
    """Return a message's event. One that steers the running turn fires no hook."""
    by_machine = message.text("source") not in ("", "user") or bool(message["isAutopilotContinuation"])
    is_queued = message.text("delivery") == "steering" and not by_machine
    return replace(base, text=message.text("content"), by_machine=by_machine, is_queued=is_queued)


def _name_and_arguments(call: Payload) -> tuple[str, Payload]:
    return call.text("toolName"), call["arguments"].decoded() or call["arguments"]
