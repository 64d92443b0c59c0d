"""Has an LLM point out standing rules in what a person typed. They become proposals, in the person's words."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from afterword.agents import AGENTS
from afterword.learning.analysis import plainly_stated
from afterword.learning.instructions import MAX_INSTRUCTION_CHARS
from afterword.learning.llm.client import BudgetedLlm, LlmTask, SourceText
from afterword.learning.llm.sources import EpisodeTurn, split_into_parts
from afterword.learning.messages import Message, describe_answered, is_echo, messages_in
from afterword.learning.proposals import Proposals
from afterword.learning.retractions import find_retractions
from afterword.learning.signs import MAX_MESSAGE_CHARS
from afterword.model.event import Event
from afterword.model.memory import MemoryType
from afterword.text.for_now import FOR_NOW
from afterword.text.own_words import typed_lines
from afterword.text.prose import is_filler
from afterword.text.strings import sentences

MAX_QUESTIONS = 2
# A model tends to correct the typos in what it copies.
_MIN_LIKENESS_OF_A_COPY = 0.9
# Of four words or more. A shorter one is a name.
_QUOTATION = re.compile(r'["“](?:[^"“”\s]++\s++){3}[^"“”]*+["”]')
_REPORTED_SPEECH = re.compile(r"(?i)\b(?:says?|said|wrote|writes|reads|told me)\s*:\s")
_RULES = LlmTask(
    "rules",
    "These are a developer's messages to a coding agent during one piece of work. Find the standing rules: how they "
    "want agents to work in later, unrelated tasks too. A rule is often a short, irritated correction. A request, a "
    "question or a wish for this task alone is none, nor is what a later message takes back. Most work has no rule. "
    "Copy each rule word for word from one message.",
    max_points=2,
)


class _OwnWords(NamedTuple):
    """The sentences of a message that the person wrote themselves."""

    message: Message
    sentences: list[str]


def propose_rules(proposals: Proposals, llm: BudgetedLlm, turns: Sequence[EpisodeTurn]) -> None:
    """Ask the model for the rules in an episode's unread turns, and propose them."""
    events = [event for each in turns if _has_one_speaker(each) for event in each.events]
    said = {each.message.event.id: each for each in _own_words(events)}
    unread = {event.id for each in turns if each.is_unread for event in each.events}
    sources = [SourceText(" ".join(each.sentences), (id,)) for id, each in said.items()]
    parts = [part for part in split_into_parts(sources) if any(source.ids[0] in unread for source in part)]
    for part in parts[-MAX_QUESTIONS:]:
        for point in llm.ask(_RULES, part).points:
            copies = ((_words_copied(point.text, said[id]), said[id].message) for id in point.ids)
            words, message = max(copies, key=lambda copy: len(copy[0]))
            if _may_be_a_new_rule(words, message, events):
                proposals.propose(MemoryType.PREFERENCE, words, describe_answered(message), [message.event])


def _has_one_speaker(turn: EpisodeTurn) -> bool:
    agent = AGENTS.get(turn.session.agent)
    return agent is None or agent.only_user_prompts


def _own_words(events: Sequence[Event]) -> Iterator[_OwnWords]:
    """Yield the person's messages, without what they pasted or quoted. A long one is a task's specification."""
    for message in messages_in(events):
        text = _REPORTED_SPEECH.split("\n".join(typed_lines(message.text)))[0]
        if len(text) > MAX_MESSAGE_CHARS or message.text.startswith("/") or is_filler(text):
            continue
        # A quotation is marked first, since it may span sentences.
        unquoted = (each for each in sentences(_QUOTATION.sub("\0", text)) if "\0" not in each)
        if own := list(unquoted):
            yield _OwnWords(message, own)


def _may_be_a_new_rule(words: str, message: Message, events: Sequence[Event]) -> bool:
    """Return whether the words are the person's and meant to last, and the message is not dealt with already."""
    if not 0 < len(words) <= MAX_INSTRUCTION_CHARS or FOR_NOW.search(words):
        return False
    if any(is_echo(sentence, message, events) for sentence in sentences(words)):
        return False
    return not plainly_stated(message, events) and not list(find_retractions(message.text))


def _words_copied(copy: str, said: _OwnWords) -> str:
    """Return the whole sentences of a message that the model has copied, so that no "not" is left off."""
    copied = [_bare(each) for each in sentences(copy) if len(each.split()) > 1]
    found = [at for at, own in enumerate(said.sentences) if any(_is_copy(each, _bare(own)) for each in copied)]
    return " ".join(said.sentences[found[0] : found[-1] + 1]) if found else ""


def _is_copy(copy: str, original: str) -> bool:
    return copy in original or SequenceMatcher(None, copy, original, autojunk=False).ratio() >= _MIN_LIKENESS_OF_A_COPY


def _bare(sentence: str) -> str:
    return " ".join(sentence.lower().replace("’", "'").strip('"“”.! ').split())
