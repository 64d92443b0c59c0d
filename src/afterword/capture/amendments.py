"""Amends the stored prompts that a transcript shows to be taken back, or to be a program's."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from afterword.model.event import Event, Kind
from afterword.model.speaker import amendment

# Other hooks can run between ours and the writing of the prompt's record.
_MAX_HOOK_GAP = timedelta(seconds=60)


def with_amendments(stored: Sequence[Event], events: Iterable[Event]) -> Iterator[Event]:
    """Yield a transcript's events, with an amendment for each prompt that is not the person's after all.

    A transcript's own amendment names its prompt by id and text. One that finds no prompt is left out.
    """
    by_id = {event.id: event for event in stored if event.kind is Kind.PROMPT}
    hooked = [prompt for prompt in by_id.values() if prompt.fingerprint and not prompt.subagent]
    read: dict[str, Event] = {}

    def find_stored(id: str, event: Event) -> Event | None:
        if id in by_id:
            return by_id[id]
        # A hook's prompt has another id than the transcript's, and the same words may have been sent twice.
        prompt = _nearest_alike(event, hooked)
        record = _nearest_alike(prompt, read.values()) if prompt else None
        return prompt if record and record.id == id else None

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


def _nearest_alike(event: Event, prompts: Iterable[Event]) -> Event | None:
    """Return the prompt with the event's text that is nearest to it in time, if one is near."""
    alike = (each for each in prompts if each.text == event.text and abs(each.time - event.time) <= _MAX_HOOK_GAP)
    return min(alike, key=lambda each: abs(each.time - event.time), default=None)
