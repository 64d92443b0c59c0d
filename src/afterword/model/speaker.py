"""Decides which of a session's events hold the person's own words, and which of them were taken back.

A stored event never changes. If a transcript shows that a prompt was taken back, or that a program sent it, a later
event amends it.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from afterword.model.event import Action, Event, Kind, Outcome
from afterword.text.strings import digest


def is_typed_prompt(event: Event) -> bool:
    """Return whether the event is a prompt that the person typed."""
    return event.kind is Kind.PROMPT and not event.subagent and not event.by_machine


def amendment_id(prompt_id: str) -> str:
    """Return the id of the event that amends a prompt."""
    return digest("amendment", prompt_id)


def amendment(prompt: Event, *, by_machine: bool = False) -> Event:
    """Return the event which says that the prompt was taken back or, with `by_machine`, that a program sent it."""
    return replace(
        prompt,
        id=amendment_id(prompt.id),
        kind=Kind.INTERRUPT,
        text="",
        fingerprint="",
        amends=prompt.id,
        by_machine=by_machine,
    )


def apply_amendments(events: Iterable[Event]) -> list[Event]:
    """Return a session's events with their amendments applied.

    Of a turn that was taken back, only the agent's tool calls and commits stay, since their effects may last.
    """
    events = list(events)
    amendments = {event.amends: event for event in events if event.amends}
    if not amendments:
        return events
    kept = []
    is_taken_back = False
    for event in events:
        if event.kind is Kind.PROMPT and not event.subagent:
            amended = amendments.get(event.id)
            is_taken_back = amended is not None and not amended.by_machine
            if amended:
                event = replace(event, by_machine=True)
        if not event.amends and not (is_taken_back and _is_conversation(event)):
            kept.append(event)
    return kept


def _is_conversation(event: Event) -> bool:
    if event.kind is Kind.TOOL:
        return event.action in (Action.QUESTION, Action.PLAN, Action.PLAN_STEP) or event.outcome is Outcome.DECLINED
    return event.kind in (Kind.PROMPT, Kind.REPLY, Kind.INTERRUPT, Kind.PLAN, Kind.SUMMARY, Kind.ERROR)
