"""Amends the stored prompts that a transcript shows to be taken back, or to be a program's."""

from collections.abc import Iterable, Iterator, Sequence

from afterword.model.event import Event, Kind
from afterword.model.speaker import amendment


def with_amendments(stored: Sequence[Event], events: Iterable[Event]) -> Iterator[Event]:
    """Yield a transcript's events, with an amendment for each prompt that is not the person's after all.

    A transcript's own amendment names its prompt by id and text. One that finds no prompt is left out.
    """
    by_id = {event.id: event for event in stored if event.kind is Kind.PROMPT}
    hooked = [prompt for prompt in by_id.values() if prompt.fingerprint and not prompt.subagent]
    read: dict[str, Event] = {}

    def find_stored(id: str, event: Event) -> Event | None:
        # A hook's prompt has another id than the transcript's.
        alike = (prompt for prompt in hooked if prompt.text == event.text)
        return by_id.get(id) or min(alike, key=lambda prompt: abs(prompt.time - event.time), default=None)

    for event in events:
        if event.amends:
            prompt = find_stored(event.amends, event) or read.get(event.amends)
            if prompt:
                yield amendment(prompt)
            continue
        yield event
        if event.kind is Kind.PROMPT:
            read[event.id] = event
            prompt = find_stored(event.id, event) if event.by_machine else None
            if prompt and not prompt.by_machine:
                yield amendment(prompt, by_machine=True)
