"""Reads out of a session's events all that learning needs. It takes no store, so a worker process can do it."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from afterword.learning.instructions import Instruction, find_instructions
from afterword.learning.lessons import Lesson, find_lessons
from afterword.learning.messages import Message, is_echo, messages_in
from afterword.learning.retractions import Retraction, find_retractions
from afterword.learning.signs import Passage, passages_of
from afterword.model.event import Event, Kind
from afterword.model.session import Session
from afterword.store.values import StoredTurnLog
from afterword.text.dangerous_commands import is_dangerous_advice

MAX_LESSONS = 10


class AnalysedMessage(NamedTuple):
    """One of the person's messages, with the rules that it states or takes back."""

    message: Message
    stated: list[Instruction]
    retractions: list[Retraction]
    # What may be a rule, in a message that has neither of those.
    passages: list[Passage]


class Analysis(NamedTuple):
    """What a session's events hold, before it is compared with what is known."""

    messages: list[AnalysedMessage]
    lessons: list[Lesson]


class PreparedSession(NamedTuple):
    """A session's turn log and analysis, made ahead of time from the events in one generation of the index."""

    generation: str
    turn_log: StoredTurnLog
    analysis: Analysis

    def is_current(self, generation: str, session: Session) -> bool:
        """Return whether the session has the same events now."""
        return (self.generation, self.turn_log.events) == (generation, session.events)


def analyse(events: Sequence[Event]) -> Analysis:
    """Return the analysis of all of a session's events."""
    messages = [_analyse_message(message, events) for message in messages_in(events)]
    return Analysis(messages, list(itertools.islice(find_lessons(events), MAX_LESSONS)))


def _analyse_message(message: Message, events: Sequence[Event]) -> AnalysedMessage:
    stated = plainly_stated(message, events)
    retractions = list(find_retractions(message.text)) if message.event.kind is Kind.PROMPT else []
    passages = [] if stated or retractions else list(passages_of(message))
    return AnalysedMessage(message, stated, retractions, passages)


def plainly_stated(message: Message, events: Sequence[Event]) -> list[Instruction]:
    """Return the instructions in a prompt, less those that were pasted back from a tool or advise a dangerous command.

    An answer, or a reason for declining a call, has none: it may be meant for that one case.
    """
    found = find_instructions(message.text) if message.event.kind is Kind.PROMPT else []
    return [each for each in found if not is_echo(each.text, message, events) and not is_dangerous_advice(each.text)]
