"""Finds the topic that hints are looked up for: a prompt's own or, if it has none, its session's."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from afterword.sessions.subjects import subject_terms
from afterword.sessions.turns import Turn
from afterword.text import prose
from afterword.text.terms import STOP_WORDS, content_terms, matching_words

MAX_TERMS, MAX_CHARS = 24, 1500
# A prompt with fewer terms names no subject.
_MIN_TERMS = 2
_TURNS_LOOKED_BACK = 5
_MAX_WORDS_NAMED = 8
_WORDS = re.compile(r"[^\W\d_]+")
_LONG_ENOUGH_FOR_GRAMMAR = 8
_GERMAN_GRAMMAR = frozenset(
    content_terms(
        """aber alle als auch auf aus bei beim bis bitte das dass dem den denn der des die diese doch ein eine einem
        einen einer es für haben hat ich im immer ist jetzt kann kein keine mal mir mit nach nicht noch nur oder schon
        sich sie sind soll über um und uns vom von warum weil wenn werden wie wieder wir wird wurde zu zum zur"""
    )
)
_CHINESE_GRAMMAR = re.compile("[的了是在我你他这那吗呢吧把请和也就都]")


class Topic(NamedTuple):
    """A text to look up, with its terms. There are none if it names no subject."""

    text: str = ""
    terms: Sequence[str] = ()
    # Nothing has been done in the session so far, so the agent knows nothing of the subject.
    is_first: bool = False
    # What it is, for the person.
    name: str = "your prompt"

    def words_in(self, text: str) -> tuple[str, ...]:
        """Return the first words of a text that the topic has too."""
        distinct = {word.casefold(): word for word in matching_words(self.text, text[:MAX_CHARS])}
        return tuple(distinct.values())[:_MAX_WORDS_NAMED]

    @property
    def is_english(self) -> bool:
        """Whether the default model can read it. To that, any two texts in another language look alike."""
        words = _WORDS.findall(self.text.lower())
        letters = "".join(words)
        if 3 * sum(not letter.isascii() for letter in letters) > len(letters):
            return False
        has_grammar = any(len(word) > 2 and word in STOP_WORDS for word in words)
        return not _is_german(self.text) and (has_grammar or len(words) < _LONG_ENOUGH_FOR_GRAMMAR)


def topic_of(prompt: str, earlier: Callable[[], Sequence[Turn]], *, is_first: bool) -> Topic:
    """Return a prompt's topic. `earlier` gives its session's turns before it, which are seldom needed."""
    own = _topic(prose.plan_in(prompt) or prose.searchable_text(prompt), is_first=is_first)
    if is_first or len(own.terms) >= _MIN_TERMS:
        return own
    turns = earlier()
    # A subject that an earlier prompt named was looked up then, and once the work is done a hint comes too late.
    is_under_way = any(turn.did_work or _names_a_subject(turn) for turn in turns)
    return own if is_under_way else topic_so_far(turns)


def topic_so_far(turns: Sequence[Turn]) -> Topic:
    """Return the topic of a session's last request that names one or, without any, of what its agent last found."""
    if named := next(filter(_names_a_subject, reversed(turns[-_TURNS_LOOKED_BACK:])), None):
        return _topic(named.prompt.text)._replace(name="the session's last request")
    reply = next((turn.reply for turn in reversed(turns) if turn.reply), "")
    return _topic(reply)._replace(name="the agent's last reply")


def _names_a_subject(turn: Turn) -> bool:
    return len(turn.terms) >= _MIN_TERMS


def _topic(text: str, *, is_first: bool = False) -> Topic:
    if prose.is_filler(text):
        return Topic()
    text = text[:MAX_CHARS]
    grammar = _GERMAN_GRAMMAR if _is_german(text) else frozenset()
    named = subject_terms(text, MAX_CHARS)
    terms = [term for term in named if term not in grammar and not _CHINESE_GRAMMAR.search(term)]
    return Topic(text, terms[:MAX_TERMS], is_first)


def _is_german(text: str) -> bool:
    terms = content_terms(text)
    return 5 * sum(term in _GERMAN_GRAMMAR for term in terms) > len(terms)
