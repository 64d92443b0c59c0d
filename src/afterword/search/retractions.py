"""Finds where an agent took back what it had said. A false alarm is worse than none, so it must say so outright."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from afterword.model.event import Event, Kind
from afterword.model.vectors import Rows
from afterword.search.filters import Filters, RowFilter
from afterword.search.query import Query
from afterword.store.corpus import Corpus, Passage
from afterword.text.strings import clip, sentences
from afterword.text.terms import content_terms, index_terms

_ADMISSION = re.compile(
    r"(?i)(?<!if )(?<!unless )(?<!whether )\b(?:I was (?:wrong|mistaken)|I (?:misdiagnosed|retract)"
    r"|(?:my|the|that) [^.,;:]{0,40}?\b(?:diagnosis|theory|hypothesis|explanation|conclusion|claim)"
    r"(?: [^.,;:]{1,60}?)? (?:was|turned out to be) (?:wrong|incorrect|mistaken)"
    r"|(?:was|were|turned out to be) a red herring"
    r"|ich lag falsch|ich habe mich geirrt)\b"
    r"|(?:先ほど|さきほど|前回)の[^。]{1,30}は誤りでした|我(?:之前|刚才)?(?:说|搞|判断)错了"
)
# Every admission has one of these, so the index finds them all.
_KEY_WORDS = "wrong mistaken incorrect misdiagnosed retract herring falsch geirrt 誤り 错了"
_KEY_TERMS = content_terms(_KEY_WORDS)
_WORDS_OF_ADMITTING = frozenset(
    content_terms(f"{_KEY_WORDS} earlier previous initial first sorry actually said right turned red cause claim")
    + content_terms("diagnosis theory hypothesis explanation conclusion correction ich lag habe mich")
)
_CLAUSE_END = re.compile(r"[:;：；—–，] ?| - ")
_MAX_OCCURRENCES, _MAX_READ, _MAX_QUOTE_CHARS = 20_000, 20, 240
_MIN_SHARED_TERMS = 3


def find(corpus: Corpus, query: Query, sessions: Collection[str], candidates: Rows) -> list[Passage]:
    """Return the replies that take something back, from among some sessions and a search's candidates."""
    postings = (corpus.postings(term, _MAX_OCCURRENCES) for term in _KEY_TERMS)
    rows = np.unique(np.concatenate([np.zeros(0, np.intp), *(each[0] for each in postings if each)]))
    rows = rows[corpus.passages["type"][rows] == corpus.code(Kind.REPLY)]
    is_in_a_session = np.isin(corpus.passages["session"][rows], [corpus.code(session) for session in sessions])
    rows = rows[is_in_a_session | np.isin(rows, candidates)]
    if not len(rows):
        return []
    rows = rows[RowFilter(corpus, Filters(as_of=query.filters.as_of), query.at).allows(rows)]
    return [passage for passage in corpus.read(rows[-_MAX_READ:].tolist()).values() if _ADMISSION.search(passage.text)]


def warning(event: Event, text: str, admissions: Sequence[Passage]) -> str:
    """Return a warning if a later passage takes back this text of the event's, or else an empty string."""
    for later, admission in admissions:
        if not isinstance(later, Event) or later.order <= event.order or _ADMISSION.search(text):
            continue
        if quote := _words_against(frozenset(index_terms(text)), admission, later.session == event.session):
            return f"Taken back on {later.time:%Y-%m-%d}, in {later.id}: “{clip(quote, _MAX_QUOTE_CHARS)}”"
    return ""


def _words_against(terms: frozenset[str], admission: str, is_same_session: bool) -> str:
    """Return an admission and what follows it, if it is about a text with these terms."""
    statements = sentences(admission)
    at = next((at for at, each in enumerate(statements) if _ADMISSION.search(each)), None)
    if at is None or statements[at].endswith(("?", "？")):
        return ""
    clauses = _CLAUSE_END.split(statements[at])
    own = next((number for number, clause in enumerate(clauses) if _ADMISSION.search(clause)), 0)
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
