"""Captures an event together with what a tool call holds that is stored whole: a plan, or a commit's message."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from afterword.agents.tool_calls import derived_event, plan_event
from afterword.capture.commits import commits_made
from afterword.model.event import Event, Kind, RawEvent
from afterword.redaction.private_values import PrivateValues


def capture_with_derived(
    raw: RawEvent, private: PrivateValues, convert: Callable[[RawEvent], Event | None]
) -> Iterator[Event]:
    """Yield the event and then those derived from it, all redacted. An excluded call gives none."""
    event = private.capture(raw, convert)
    if event is None:
        return
    yield event
    for derived in _derive(raw) if raw.kind is Kind.TOOL else ():
        if converted := private.capture(derived, convert):
            yield converted


def _derive(call: RawEvent) -> Iterator[RawEvent]:
    if call.plan_text:
        yield plan_event(call, call.plan_text)
    for commit, message in commits_made(call):
        yield replace(derived_event(call, Kind.COMMIT, message.partition("\n")[0]), subject=commit, text=message)
