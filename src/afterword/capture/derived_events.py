"""Captures an event together with what a tool call holds that is stored whole: a plan, or a commit's message."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from afterword.capture.commits import commits_made
from afterword.model.event import Action, Event, Kind, Outcome, RawEvent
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
    """Yield the call's plan and its commits. Their keys come from the call's, so a hook and a transcript agree."""

    def derived(kind: Kind, name: str, text: str, subject: str = "", outcome: Outcome = Outcome.OK) -> RawEvent:
        key = f"{call.key} {name}" if call.key else ""
        plain = replace(call, action=Action.OTHER, files=(), plan=(), plan_text="")
        return replace(plain, kind=kind, key=key, text=text, subject=subject, outcome=outcome)

    if call.plan_text:
        outcome = call.outcome if call.outcome in (Outcome.OK, Outcome.DECLINED) else Outcome.UNKNOWN
        yield derived(Kind.PLAN, outcome, call.plan_text, outcome=outcome)
    for commit, message in commits_made(call):
        yield derived(Kind.COMMIT, message.partition("\n")[0], message, commit)
