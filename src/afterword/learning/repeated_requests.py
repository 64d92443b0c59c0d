"""Finds the requests that a person makes in session after session. Each may be a rule that they never stated."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.learning.messages import Occasion, messages_in
from afterword.learning.topics import forbids, overlap, topic_of
from afterword.model.event import Event
from afterword.model.statement import jaccard
from afterword.sessions.subjects import subject_terms
from afterword.text import prose
from afterword.text.for_now import FOR_NOW
from afterword.text.own_words import typed_lines
from afterword.text.strings import sentences

MIN_SESSIONS = 3
_MAX_REQUEST_CHARS, _MAX_MESSAGE_CHARS, _MAX_PER_SESSION = 100, 600, 50
_ALIKE = 0.5


class Request(NamedTuple):
    """One short sentence of a message."""

    text: str
    topic: frozenset[str]
    event: Event


def requests_in(events: Sequence[Event]) -> list[Request]:
    """Return a session's latest short requests, other than the task that it began with."""
    found = []
    for message in messages_in(events):
        if len(message.text) > _MAX_MESSAGE_CHARS or message.text.startswith("/"):
            continue
        said = sentences("\n".join(typed_lines(message.text)))
        for text in said[1:] if message.occasion is Occasion.OPENING else said:
            if len(text) <= _MAX_REQUEST_CHARS and _may_be_standing(text):
                found.append(Request(text, topic_of(text), message.event))
    return found[-_MAX_PER_SESSION:]


def repeated(sessions: Sequence[Sequence[Request]]) -> Iterator[list[Request]]:
    """Yield each group of like requests from enough sessions, one from each, oldest first."""
    groups: list[dict[str, Request]] = []
    for request in sorted((each for session in sessions for each in session), key=lambda each: each.event.order):
        group = next((each for each in groups if _are_alike(request, next(iter(each.values())))), None)
        if group is None:
            groups.append({request.event.session: request})
        else:
            group.setdefault(request.event.session, request)
    return (list(group.values())[:MIN_SESSIONS] for group in groups if len(group) >= MIN_SESSIONS)


def _may_be_standing(text: str) -> bool:
    """Return whether a sentence asks for more than the routine of committing, pushing and going on."""
    is_passing = text.endswith(("?", "？", ":")) or FOR_NOW.search(text) or prose.asks_to_continue(text)
    return not is_passing and len(topic_of(text).intersection(subject_terms(text))) >= 2


def _are_alike(first: Request, second: Request) -> bool:
    is_part = len(first.topic & second.topic) >= 3 and overlap(first.topic, second.topic) >= 0.75
    return (is_part or jaccard(first.topic, second.topic) >= _ALIKE) and forbids(first.text) == forbids(second.text)
