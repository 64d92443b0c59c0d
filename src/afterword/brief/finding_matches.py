"""Finds the few findings that bear on a topic, and nothing when none does.

The evidence for a passage is how much of the topic it shares, times how close it is in meaning. Neither is measured
against other passages, so it means the same in a project of any size. `bench/replay.py --threshold` scores the weights.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import numpy as np

from afterword.brief.quotes import MAX_FINDINGS, Quote, Quoter
from afterword.brief.topics import Topic
from afterword.model.event import WRITTEN_BY_AGENT, Event, Kind
from afterword.model.shown import ShownKind
from afterword.model.vectors import Floats, Rows, Vector
from afterword.search import retractions
from afterword.search.filters import Filters, RowFilter
from afterword.search.query import Query
from afterword.sessions.findings import MAX_FINDING_CHARS, MIN_FINDING_CHARS, may_hold_findings, weigh
from afterword.store.corpus import Corpus, Passage
from afterword.text import prose
from afterword.text.quoting import paragraphs
from afterword.text.terms import index_terms

# What stands in for a cosine without the model, and for a passage that has no vector.
USUAL_COSINE, UNKNOWN_COSINE = 0.39, 0.25
# At a session's first prompt, the agent knows nothing yet.
FIRST_PROMPT_BONUS = 0.05
# Where little has been said, a match is seldom chance. The bonus shrinks to nothing at that many passages.
SMALL_PROJECT_BONUS, SMALL_PROJECT_PASSAGES = 0.08, 100
# A weaker passage goes with the best one only if it has this share of its evidence.
MARGIN = 0.7
# A term counts less if it is in more than about a fifth of what was said.
_FULL_IDF, _PRIOR_PASSAGES = 1.5, 20
# A term that occurs more often is looked for in the text of the likeliest passages, which costs less.
_MAX_OCCURRENCES = 2000
# With less in common, one word would do.
_MIN_SHARED = 1.5
_MAX_CANDIDATES, _MAX_NEAREST, _MAX_READ, _MAX_TRIED = 200, 30, 30, 8
# What a paragraph gains for its weight as a finding, and within its passage for having the topic's words.
_TELLING, _OWN_WORDS = 0.12, 0.3
_SAME_WORDS = 0.6
_SAID = (Kind.PROMPT, *WRITTEN_BY_AGENT)
# Waits for the topic's vector, which the model makes while the terms are looked up.
Embedded = Callable[[], Vector | None]


class Match(NamedTuple):
    """A passage that shares something with a topic."""

    # From 0 to about 1.5.
    evidence: float
    passage: Passage
    turn: int


class _SharedTerms(NamedTuple):
    """What a corpus's postings say of a topic's terms."""

    # By row, the weight of the terms that the passage or its turn's prompt has.
    weights: Floats
    total: float
    # The terms that are too common to be in `weights`.
    common: set[str]
    # How many passages hold what people and agents said.
    said: int


class _Candidate(NamedTuple):
    """The words to quote from one passage."""

    score: float
    evidence: float
    event: Event
    turn: int
    text: str


def findings_for(quoter: Quoter, topic: Topic, embedded: Embedded, threshold: float, at: datetime) -> list[Quote]:
    """Return the findings on a topic that the reader has not seen, if the best evidence reaches the threshold."""
    if not topic.terms:
        return []
    with quoter.store.corpus(quoter.reader.project) as corpus:
        matches = match(corpus, topic, embedded, quoter.reader.id, at)
        if not matches or matches[0].evidence < threshold:
            return []
        # What is dismissed must not make way for something that is too weak by itself.
        if all(each.evidence < threshold or each.passage.item.id in quoter.dismissed for each in matches):
            return []
        sessions = {each.passage.item.session or "" for each in matches}
        admissions = retractions.find(
            corpus, Query(text=topic.text, vector=None, at=at), sessions, np.zeros(0, np.intp)
        )
    standing = [
        each for each in _candidates(matches, topic) if not retractions.warning(each.event, each.text, admissions)
    ]
    # With the dismissed ones first, their copies in other events count as repeats.
    standing.sort(key=lambda each: each.event.id not in quoter.dismissed)
    quotes = (
        quoter.quote(each.event, each.text, _explain(each.evidence, threshold, topic))
        for each in _distinct(standing)[:_MAX_TRIED]
        if ShownKind.IN_BRIEF.mark(each.event.id) not in quoter.reader.shown
    )
    # Chosen before those of earlier hints are taken out, or each repeat of a prompt would bring weaker ones.
    return [each for each in islice(filter(None, quotes), MAX_FINDINGS) if not quoter.has_seen(each.event.id)]


def _explain(evidence: float, threshold: float, topic: Topic) -> str:
    """Return why a passage with this evidence is quoted, for the person."""
    opening = f"It is from an earlier turn that matches {topic.name}, with a score of {evidence:.2f}."
    if evidence >= threshold:
        return f"{opening} A hint needs {threshold:g} (`hint_threshold`)."
    return f"{opening} That was near enough to a better match, which had the {threshold:g} that a hint needs."


def match(corpus: Corpus, topic: Topic, embedded: Embedded, reader: str, at: datetime) -> list[Match]:
    """Return what was said on the topic in sessions other than `reader`, the best evidence first."""
    shared = _shared_terms(corpus, topic.terms)
    row_filter = RowFilter(corpus, Filters(types=_SAID), at)

    def allowed(rows: Rows) -> Rows:
        is_elsewhere = corpus.passages["session"][rows] != corpus.code(reader)
        return np.compress(row_filter.allows(rows) & is_elsewhere, rows)

    rows = allowed(np.flatnonzero(shared.weights >= (0.1 if shared.common else _MIN_SHARED)))
    # Of equals, the newest.
    rows = rows[np.lexsort((-rows, -shared.weights[rows]))[:_MAX_CANDIDATES]]
    vector = embedded() if (len(rows) or shared.common) and topic.is_english else None
    if vector and shared.common:
        rows = np.union1d(rows, allowed(corpus.nearest(vector, _MAX_NEAREST, None)))
    cosines = np.full(len(rows), USUAL_COSINE, np.float32)
    if vector and len(rows):
        cosines = corpus.similarity(vector, rows)
        cosines = np.where(cosines == 0, UNKNOWN_COSINE, cosines.clip(0))
    weights = shared.weights[rows]
    likeliest = np.argsort(-(weights + len(shared.common) / 2) * cosines, kind="stable")[:_MAX_READ]
    passages = corpus.read(rows[likeliest].tolist())
    bonus = FIRST_PROMPT_BONUS if topic.is_first else 0
    bonus += SMALL_PROJECT_BONUS * max(0, 1 - shared.said / SMALL_PROJECT_PASSAGES)
    matches = []
    for row, weight, cosine in zip(*(each[likeliest].tolist() for each in (rows, weights, cosines)), strict=True):
        if (passage := passages.get(row)) is None:
            continue
        common = shared.common.intersection(index_terms(passage.text)) if shared.common else ()
        if (in_all := weight + len(common)) >= _MIN_SHARED:
            evidence = math.sqrt(in_all / math.sqrt(shared.total + 1) * cosine) + bonus
            matches.append(Match(evidence, passage, int(corpus.passages["turn"][row])))
    return sorted(matches, key=lambda each: each.evidence, reverse=True)


def _shared_terms(corpus: Corpus, terms: Sequence[str]) -> _SharedTerms:
    """Look the terms up. A file, a symbol or an error's name counts most: it is a term whole, and in each part."""
    types, turns = np.ascontiguousarray(corpus.passages["type"]), np.ascontiguousarray(corpus.passages["turn"])
    is_said = np.isin(types, [corpus.code(kind) for kind in _SAID])
    said = int(np.count_nonzero(corpus.sees(np.flatnonzero(is_said)))) + _PRIOR_PASSAGES
    by_row, by_turn = np.zeros(len(types), np.float32), np.zeros(len(corpus.turns), np.float32)
    total, common = 0.0, set()
    for term in terms:
        if (postings := corpus.postings(term, _MAX_OCCURRENCES)) is None:
            common.add(term)
            total += 1
            continue
        rows = postings[0][is_said[postings[0]]]
        weight = min(math.log(said / (len(rows) + 0.5)) / _FULL_IDF, 1)
        # Where there are no spaces, two characters stand in for a word, and each is in two such pairs.
        weight *= 0.5 if len(term) == 2 and not term.isascii() else 1
        # A term that is new to the project says less against a match than one that is elsewhere.
        total += weight if len(rows) else weight / 2
        is_asked = np.zeros(len(by_turn), bool)
        is_asked[turns[rows[types[rows] == corpus.code(Kind.PROMPT)]]] = True
        by_turn[is_asked] += weight
        by_row[rows[~is_asked[turns[rows]]]] += weight
    return _SharedTerms((by_row + by_turn[turns]) * is_said, total, common, said)


def _candidates(matches: Sequence[Match], topic: Topic) -> list[_Candidate]:
    """Return the words to quote from each of the best passages that an agent wrote, best first."""
    terms = set(topic.terms)

    def worth(paragraph: str) -> float:
        return _TELLING * weigh(paragraph) + _OWN_WORDS * len(terms.intersection(index_terms(paragraph))) / len(terms)

    candidates = []
    for evidence, (event, text), turn in matches:
        if evidence < MARGIN * matches[0].evidence:
            break
        if isinstance(event, Event) and may_hold_findings(event) and (texts := list(_statements(text))):
            start = texts.index(best := max(texts, key=worth))
            candidates.append(
                _Candidate(evidence + _TELLING * weigh(best), evidence, event, turn, " ".join(texts[start:]))
            )
    return sorted(candidates, key=lambda each: each.score, reverse=True)


def _statements(passage: str) -> Iterator[str]:
    """Yield a passage's paragraphs that say something, unlike "Let me look at the tests"."""
    for paragraph in paragraphs(prose.plan_in(passage) or passage, MAX_FINDING_CHARS):
        if len((text := prose.without_narration(paragraph)).encode()) >= MIN_FINDING_CHARS:
            yield text


def _distinct(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Return the best candidate of each turn, without those that repeat a better one, as a plan's copy does."""
    kept: dict[int, tuple[_Candidate, set[str]]] = {}
    for each in candidates:
        if each.turn not in kept:
            words = set(index_terms(each.text))
            if all(len(words & other) < _SAME_WORDS * len(words | other) for _, other in kept.values()):
                kept[each.turn] = each, words
    return [each for each, _ in kept.values()]
