"""Keeps each question that an agent put to the user paired with its answer.

The questions of one call are its subject, and the answers its text. Several are numbered alike.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from afterword.agents.payload import Payload
from afterword.model.event import RawEvent
from afterword.text.numbering import numbered


def questions_in(arguments: Payload) -> list[str]:
    """Return the questions among a call's arguments, in order."""
    listed = [item.text("question", "title", "prompt") for item in arguments["questions"]]
    return listed or [arguments.text("question", "questionnaire", "message")]


def with_answers(call: RawEvent, answers: Sequence[str]) -> RawEvent:
    """Return the call with the user's answers: one for each question in order, and empty where they gave none."""
    return replace(call, text=numbered(answers))
