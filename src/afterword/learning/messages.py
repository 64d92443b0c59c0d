"""Lists what the person said in a session, each time with what the agent had just done."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from afterword.model.event import Action, Event, Kind, Outcome
from afterword.model.speaker import apply_amendments, is_typed_prompt
from afterword.text import prose
from afterword.text.strings import clip, sentences

_MAX_ANSWERED_CHARS = 200
# A shorter answer is one of the agent's own options.
_MIN_TYPED_ANSWER_WORDS = 7
_MIN_ECHOED_SENTENCE_CHARS, _MAX_CONFIRMED_CHARS = 25, 60
_ANSWER_NUMBER = re.compile(r"^\d+\. ")


class Occasion(Enum):
    """When the person spoke."""

    OPENING = auto()
    AFTER_REPLY = auto()
    MID_TURN = auto()
    # They had interrupted the agent, or declined its call.
    AFTER_STOPPING = auto()
    ANSWER = auto()


class Message(NamedTuple):
    """A prompt, a typed answer, or a reason for declining a call."""

    event: Event
    text: str
    occasion: Occasion
    # The agent's last call, question or reply.
    answered: Event | None


def messages_in(events: Sequence[Event]) -> Iterator[Message]:
    """Yield the person's messages that they did not take back."""
    occasion, answered = Occasion.OPENING, None
    for event in apply_amendments(events):
        if event.subagent or event.by_user:
            continue
        if event.kind is Kind.PROMPT:
            if is_typed_prompt(event):
                yield Message(event, event.text, occasion, answered)
            occasion = Occasion.AFTER_REPLY
        elif event.kind is Kind.INTERRUPT:
            occasion = Occasion.AFTER_STOPPING
        elif event.kind is Kind.REPLY and event.text:
            occasion, answered = Occasion.AFTER_REPLY, event
        elif event.kind is Kind.TOOL:
            is_declined = event.outcome is Outcome.DECLINED
            if is_declined and event.text:
                yield Message(event, event.text, Occasion.AFTER_STOPPING, event)
            elif event.action is Action.QUESTION and event.outcome is Outcome.OK and (typed := _typed_answers(event)):
                yield Message(event, typed, Occasion.ANSWER, event)
            occasion, answered = Occasion.AFTER_STOPPING if is_declined else Occasion.MID_TURN, event


def describe_answered(message: Message) -> str:
    """Return, on one line, what the agent had said or done that the message answers."""
    if (event := message.answered) is None:
        return ""
    if event.kind is Kind.REPLY:
        said = prose.questions(event.text)[-1:] or sentences(event.text)[:2]
        return f"it had said “{clip(' '.join(said), _MAX_ANSWERED_CHARS)}”"
    what = clip(event.title.removeprefix("$ "), _MAX_ANSWERED_CHARS)
    if event.action is Action.QUESTION:
        return f"it had asked “{what}”"
    if event.outcome is Outcome.DECLINED:
        return f"its call “{what}” was declined"
    was_stopped = message.occasion is Occasion.AFTER_STOPPING
    return f"it was interrupted after “{what}”" if was_stopped else f"its last call was “{what}”"


def is_echo(words: str, message: Message, events: Sequence[Event]) -> bool:
    """Return whether the words, or a sentence of them, were pasted back from an earlier tool output or reply."""
    parts = [each for each in sentences(words) if len(each) >= _MIN_ECHOED_SENTENCE_CHARS]
    wanted = [each.lower().rstrip(".!") for each in (words, *parts)]
    for event in events:
        if event.id == message.event.id:
            break
        is_printed = event.kind is Kind.TOOL and event.outcome is not Outcome.DECLINED
        if is_printed or event.kind is Kind.REPLY:
            text = event.text.lower()
            # An agent confirms a short rule in the person's words, and they may well say it again.
            if any(each in text for each in wanted if is_printed or len(each) > _MAX_CONFIRMED_CHARS):
                return True
    return False


def _typed_answers(question: Event) -> str:
    lines = (_ANSWER_NUMBER.sub("", line) for line in question.text.splitlines())
    return "\n".join(
        line for line in lines if len(line.split()) >= _MIN_TYPED_ANSWER_WORDS and "(Recommended)" not in line
    )
