"""Turns events into the short texts that an LLM is shown, and may cite."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from afterword.learning.llm.client import MAX_SOURCES_CHARS, SourceText
from afterword.model.event import Action, Event, Kind, Outcome
from afterword.model.session import Session
from afterword.model.speaker import is_typed_prompt
from afterword.sessions.turns import Turn
from afterword.text.command_output import error_lines, tally
from afterword.text.prose import summarise_prompt
from afterword.text.strings import clip

_MAX_MESSAGE_CHARS, _MAX_CALL_CHARS = 900, 320


class EpisodeTurn(NamedTuple):
    """A turn of an episode, with its session and its amended events."""

    session: Session
    turn: Turn
    events: list[Event]

    @property
    def is_unread(self) -> bool:
        """Whether it has events that the LLM has not been given."""
        return self.turn.stop > self.session.enriched


def event_sources(events: Iterable[Event]) -> Iterator[SourceText]:
    """Yield a short text for each event that is worth the model's reading. Amendments must have been applied."""
    for event in events:
        if event.kind is Kind.TOOL and event.action in (Action.COMMAND, Action.EDIT, Action.OTHER, Action.QUESTION):
            result = (
                " ".join(error_lines(event.text, 2))
                if event.outcome is Outcome.FAILED
                else tally(event.text) or event.text
            )
            call = f"Tool call ({event.outcome}): {event.title} → {result}".rstrip(" →")
            yield SourceText(clip(call, _MAX_CALL_CHARS), (event.id,))
        elif is_typed_prompt(event) and event.text:
            yield SourceText(f"User: {summarise_prompt(event.text, _MAX_MESSAGE_CHARS)[0]}", (event.id,))
        elif event.kind in (Kind.PROMPT, Kind.REPLY, Kind.SUBAGENT) and event.text:
            yield SourceText(f"Agent: {clip(event.text, _MAX_MESSAGE_CHARS)}", (event.id,))


def split_into_parts(sources: Sequence[SourceText]) -> list[list[SourceText]]:
    """Split the sources into parts that each fit a question."""
    parts: list[list[SourceText]] = []
    for source in sources:
        if not parts or sum(len(each.text) for each in parts[-1]) + len(source.text) > MAX_SOURCES_CHARS:
            parts.append([])
        parts[-1].append(source)
    return parts
