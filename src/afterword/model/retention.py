"""What is left of a tool call once its raw output has had its time."""

from msgspec.structs import replace

from afterword.model.commits import commit_of
from afterword.model.event import Action, Event, Kind, Outcome
from afterword.model.text import headline


def without_output(event: Event) -> Event:
    """The user's own words, in an answer or a refusal, are not output."""
    if event.kind is not Kind.TOOL or event.action is Action.QUESTION or event.outcome is Outcome.DECLINED:
        return event
    return replace(event, title=event.title or headline(event.text), text="", commit=commit_of(event))
