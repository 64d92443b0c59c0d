"""Compares rules by what they are about, whatever their wording and typos elsewhere."""

import re
from functools import lru_cache

from afterword.model.statement import jaccard, statement
from afterword.text.lazy_regex import lazy_regex
from afterword.text.terms import STOP_WORDS, content_terms

# These say that something is a rule, or how the person feels, and not what it is about.
_NO_TOPIC = frozenset(
    content_terms(
        """actually already always anymore avoid cant didnt dont doesnt ever every fine forward full future going great
        instead keep let lets like make mind must need never nice nope ok okay please pls
        prefer rather really remember said still stop sure tell thanks thing time told ugh
        use wait want whole wrong wtf yes yeah entire"""
    )
)
# In backticks, even a stop word is a name.
_QUOTED_WORD = lazy_regex(rf"`({'|'.join(sorted(STOP_WORDS))})`")
_REASON = lazy_regex(r"(?i)[,;] | (?:because|since|as it|otherwise|-|—) |[.!?]\s")
_ALIKE, _MAX_RULE_CHARS = 0.6, 600
_FORBIDS = lazy_regex(
    r"(?i)\b(?:never|not|no(?![,.!])|(?:do|does|did|ca|wo|is|should)nt|cannot|stop|avoid|quit)\b|n't\b"
)
_TURNS_DOWN = lazy_regex(rf"{_FORBIDS.pattern}|\b(?:instead of|rather than)\b")


@lru_cache(maxsize=1024)
def topic_of(text: str) -> frozenset[str]:
    """Return the terms that say what a text is about."""
    terms = (term for term in content_terms(text) if term not in _NO_TOPIC and len(term) > 1)
    return frozenset([*terms, *_QUOTED_WORD.findall(text)])


def main_clause(rule: str) -> str:
    """Return the first clause of a rule that has a topic, which leaves out its reason."""
    return next(filter(topic_of, _REASON.split(rule)), rule)


def forbids(rule: str) -> bool:
    """Return whether a rule's main clause says what not to do."""
    clause = main_clause(rule)
    # "Never commit without testing" asks for the tests.
    return bool(_FORBIDS.search(clause)) and not re.search(r"(?i)\bwithout\b", clause)


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    """Return the share of the smaller topic that the other has too."""
    return len(first & second) / max(min(len(first), len(second)), 1)


def says_the_same(first: str, second: str) -> bool:
    """Return whether two texts ask for the same thing, perhaps in other words."""
    if max(len(first), len(second)) > _MAX_RULE_CHARS or topic_of(first).isdisjoint(topic_of(second)):
        return False
    choices = [statement(each).choice for each in (first, second)]
    if any(choices):
        return choices[0] == choices[1]
    if jaccard(topic_of(first), topic_of(second)) < _ALIKE:
        return False
    ours, theirs = _turned_down(first), _turned_down(second)
    return bool(ours & theirs) if ours and theirs else forbids(first) == forbids(second)


def _turned_down(text: str) -> frozenset[str]:
    """Return the first term after each "not" or "instead of"."""
    after = _TURNS_DOWN.split(text)[1:]
    return frozenset(term for each in after for term in [t for t in content_terms(each) if t not in _NO_TOPIC][:1])
