"""Finds which rules a person takes back or reverses."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.learning.topics import forbids, main_clause, overlap, says_the_same, topic_of
from afterword.model import proposal
from afterword.model.memory import Memory
from afterword.model.statement import jaccard
from afterword.text.for_now import FOR_NOW
from afterword.text.own_words import typed_lines
from afterword.text.strings import sentences

_RULE = r"(?:rule|preference|instruction|convention|decision|restriction|ban|policy)s?"
# Only a sentence that begins so is an order. In "why did you ignore the rule", it is a complaint.
_START = r"(?i)^\W*(?:(?:actually|no|wait|oh|ok(?:ay)?|sorry|hm+|please|also|and|so|btw|just|you can|let'?s)\W+)*"
_NAMES_A_RULE = re.compile(
    rf"{_START}(?:(?:forget|ignore|disregard|scrap|drop|cancel|never ?mind|scratch|(?:i )?take back|lift) (?:about )?"
    rf"(?:(?:that|the|my|our) (?:\S+ ){{0,4}}{_RULE}\b|what i (?:said|told you))|forget that \w+ \w+|vergiss die regel"
    rf"|(?:that|the|my|our) .*\b{_RULE}\b.* (?:no longer (?:applies|holds)|(?:doesn'?t|does not) (?:apply|hold)"
    r"|is (?:gone|lifted))|i (?:was wrong|changed my mind) (?:about|on)\b)"
)
_LIFTS_A_BAN = re.compile(
    r"(?i)\b(?:is|are|it'?s) (?:now )?(?:fine|ok(?:ay)?|allowed)\b.*\b(?:now|again|after all)\b"
    r"|\b(?:is|are) now allowed\b|\byou (?:can|may) \w+.* (?:again|from now on|after all)\b"
    r"|\bchanged my mind\b.* (?:is|are) (?:fine|ok(?:ay)?|allowed)\b"
)
_ENDS_A_DUTY = re.compile(
    rf"{_START}(?:(?:you|we) (?:no longer|(?:don'?t|do not)(?=.* any ?more\b)) (?:need|have) to"
    r"|we (?:no longer|(?:don'?t|do not)(?=.* any ?more\b)) use|no need to(?=.* any ?more\b))\b"
)
_TAKES_BACK_THE_LAST = re.compile(
    rf"{_START}(?:(?:forget|scratch) that(?: {_RULE})?|(?:forget|ignore) (?:that {_RULE}|what i (?:just )?said)"
    r"|i take that back)\s*(?:[,.!;]|$)"
)
_ONLY_ASKS = re.compile(r"(?i)\b(?:if|when|whether|once|why|do you|did you|think|says|(?<!i )said)\b")
_CUE_TERMS = topic_of(
    "forget ignore disregard scrap drop cancel mind scratch take back lift rule preference instruction convention "
    "decision restriction ban policy longer apply hold gone changed allowed earlier vergiss die regel mit"
)
_SAME_RULE = 0.75


class Retraction(NamedTuple):
    """A sentence that takes a rule back."""

    # Empty if it means whatever the last prompt stated.
    topic: frozenset[str]
    # Whether the rule that it ends is a ban; None if it speaks of a rule outright.
    ends_a_ban: bool | None = None


def find_retractions(prompt: str) -> Iterator[Retraction]:
    """Yield the retractions in a prompt. An exception for this once is none."""
    for sentence in sentences("\n".join(typed_lines(prompt))):
        if sentence.endswith("?") or FOR_NOW.search(sentence):
            continue
        if _TAKES_BACK_THE_LAST.match(sentence):
            yield Retraction(frozenset())
        elif topic := topic_of(sentence) - _CUE_TERMS:
            if _NAMES_A_RULE.search(sentence):
                yield Retraction(topic_of(main_clause(sentence)) - _CUE_TERMS or topic)
            elif _LIFTS_A_BAN.search(sentence) and not _ONLY_ASKS.search(sentence):
                yield Retraction(topic, ends_a_ban=True)
            elif _ENDS_A_DUTY.search(sentence):
                yield Retraction(topic, ends_a_ban=False)


def retracted_by(retraction: Retraction, rules: Sequence[Memory]) -> list[Memory]:
    """Return the rule that a retraction with a topic means. If several fit equally, it is not clear which."""
    fits = {}
    for rule in rules:
        words = proposal.words_of(rule)
        if retraction.ends_a_ban is None:
            topic = topic_of(words)
            is_meant = overlap(retraction.topic, topic) >= 2 / 3
        else:
            # Nothing says that a rule is meant, so all of it must be named.
            topic = topic_of(main_clause(words))
            is_meant = bool(topic) and topic <= retraction.topic and forbids(words) == retraction.ends_a_ban
        if is_meant:
            fits[rule.id] = len(topic & retraction.topic)
    best = [rule for rule in rules if rule.id in fits and fits[rule.id] == max(fits.values())]
    is_one_rule = all(says_the_same(each.text, best[0].text) for each in best[1:])
    return best if is_one_rule else []


def reverses(new: str, old: str) -> bool:
    """Return whether one rule forbids what the other asks for."""
    topics = [topic_of(main_clause(each)) for each in (new, old)]
    return forbids(new) != forbids(old) and jaccard(*topics) >= _SAME_RULE
