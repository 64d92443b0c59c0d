"""Finds where an agent took back what it had said. A false alarm is worse than none, so it must say so outright."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from afterword.model.event import Event
from afterword.model.vectors import Rows
from afterword.search.filters import Filters, RowFilter
from afterword.search.query import Query
from afterword.store.corpus import Corpus, Passage
from afterword.text.admissions import ADMISSION_TERM, KEY_WORDS, admits_a_mistake
from afterword.text.strings import clip, sentences
from afterword.text.terms import content_terms, index_terms

_WORDS_OF_ADMITTING = frozenset(
    content_terms(" ".join(KEY_WORDS))
    + content_terms("earlier previous initial first sorry actually said right turned red cause claim")
    + content_terms("diagnosis theory hypothesis explanation conclusion correction ich lag habe mich")
)
_CLAUSE_END = re.compile(r"[:;：；—–，] ?| - ")
_MAX_OCCURRENCES, _MAX_READ, _MAX_QUOTE_CHARS = 20_000, 20, 240
_MIN_SHARED_TERMS = 3


def find(corpus: Corpus, query: Query, sessions: Collection[str], candidates: Rows) -> list[Passage]:
    """Return the replies that take something back, from among some sessions and a search's candidates."""
    postings = corpus.postings(ADMISSION_TERM, _MAX_OCCURRENCES)
    if postings is None or not len(rows := postings[0]):
        return []
    is_in_a_session = np.isin(corpus.passages["session"][rows], [corpus.code(session) for session in sessions])
    rows = rows[is_in_a_session | np.isin(rows, candidates)]
    if not len(rows):
        return []
    rows = rows[RowFilter(corpus, Filters(as_of=query.filters.as_of), query.at).allows(rows)]
    return list(corpus.read(rows[-_MAX_READ:].tolist()).values())


def warning(event: Event, text: str, admissions: Sequence[Passage]) -> str:
    """Return a warning if a later passage takes back this text of the event's, or else an empty string."""
    for later, admission in admissions:
        if not isinstance(later, Event) or later.order <= event.order or admits_a_mistake(text):
            continue
        if quote := _words_against(frozenset(index_terms(text)), admission, later.session == event.session):
            return f"Taken back on {later.time:%Y-%m-%d}, in {later.id}: “{clip(quote, _MAX_QUOTE_CHARS)}”"
    return ""


def _words_against(terms: frozenset[str], admission: str, is_same_session: bool) -> str:
    """Return an admission and what follows it, if it is about a text with these terms."""
    statements = sentences(admission)
    at = next((at for at, each in enumerate(statements) if admits_a_mistake(each)), None)
    if at is None or statements[at].endswith(("?", "？")):
        return ""
    clauses = _CLAUSE_END.split(statements[at])
    own = next((number for number, clause in enumerate(clauses) if admits_a_mistake(clause)), 0)
    subject = set(content_terms(clauses[own])) - _WORDS_OF_ADMITTING
    correction = set(content_terms(" ".join([*clauses[own + 1 :], *statements[at + 1 : at + 3]])))
    correction -= _WORDS_OF_ADMITTING | subject
    # A text with most of the correction's words may well be the first to have had it right.
    if correction and len(correction & terms) > len(correction) / 2:
        return ""
    named = len(subject & terms)
    is_named = named >= 2 and named >= len(subject) / 2
    is_implied = is_same_session and named == len(subject) and named + len(correction & terms) >= _MIN_SHARED_TERMS
    return " ".join(statements[at : at + 2]) if is_named or is_implied else ""
