"""Rules for dropping the raw output of tool calls once its retention time is over."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from afterword.model.commits import commit_of
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.text.strings import headline

T = TypeVar("T")


def last_expired(stored: Iterable[tuple[T, datetime]], before: datetime) -> T | None:
    """Return the last event whose retention time is over, given each with when it was stored, in the journal's order.

    That order is right where the clock was wrong: nothing after a recent event is old, and all before an old one is.
    """
    last = None
    future = now() + timedelta(days=1)
    for event, time in stored:
        if time < before:
            last = event
        elif time < future:
            break
    return last


def without_output(event: Event) -> Event:
    """Return the event without a tool's raw output. The user's own words, in an answer or a refusal, are not output."""
    if event.kind is not Kind.TOOL or event.action is Action.QUESTION or event.outcome is Outcome.DECLINED:
        return event
    return replace(event, title=event.title or headline(event.text), text="", commit=commit_of(event))
