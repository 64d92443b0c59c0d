"""Picks a search's candidate passages, and works out the features that they are ranked by."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import numpy as np

from afterword.model.event import Kind
from afterword.model.periods import Period, named_period
from afterword.model.vectors import Floats, Rows, Vector
from afterword.search import keyword
from afterword.search.filters import RowFilter
from afterword.search.languages import search_terms
from afterword.store.corpus import Corpus
from afterword.text import entities
from afterword.text.terms import count_content_terms, exact_term

CANDIDATES = 300
_MAX_PHRASE_CHECKS = 30
_MAX_PER_GROUP = 40
_MAX_NAMES = 20
# What the turn before adds to a turn's keyword score: an answer often follows the words of its question.
PREVIOUS_TURN_SHARE = 0.3
_SECONDS_PER_DAY = 86_400


@dataclass
class RankingFeatures:
    """The candidates' rows and their features, as parallel arrays."""

    rows: Rows
    # The keyword scores of the passage, of its turn and of its group, as in `KeywordScores`.
    passage: Floats
    turn: Floats
    group: Floats
    coverage: Floats
    # 1 if it holds the query word for word, or all the identifiers in it.
    exact: Floats
    cosine: Floats
    # How close it is to the period that the query names.
    date: Floats
    asks_for_a_time: bool
    # Of the whole corpus.
    words: keyword.KeywordScores


def gather(
    corpus: Corpus,
    row_filter: RowFilter,
    text: str,
    vector: Vector | None,
    *,
    by_keyword: bool,
    at: datetime,
    count: int,
    per_group: int = _MAX_PER_GROUP,
) -> RankingFeatures:
    """Return the candidates for a query, with their features.

    Up to `count` each are found by keyword, by vector and by date.
    """
    names = {exact_term(entity.name) for entity in entities.entities(text)[-_MAX_NAMES:]}
    terms = list(dict.fromkeys([*sorted(names), *search_terms(text)])) if by_keyword else []
    words = keyword.score(corpus, terms, names)
    period = named_period(text, at.date())

    matched = words.matched[row_filter.allows(words.matched)]
    passages = corpus.passages.take(matched)
    estimate = words.passage[matched] + words.turn[passages["turn"]] + words.group[passages["group"]]
    estimate += words.names[matched] + (_date_closeness(passages["time"], period) + (passages["version"] > 0)) / 2
    found = [matched[_best_positions(estimate, passages["group"], count, max(per_group, _MAX_PER_GROUP))]]
    if vector:
        found.append(corpus.nearest(vector, count, row_filter.everything()))
    # "What did we do yesterday?" has no other clue.
    asks_for_a_time = period is not None and count_content_terms(text.lower().replace(period.phrase, " ")) <= 1
    if asks_for_a_time:
        dated = np.flatnonzero(_date_closeness(corpus.passages["time"], period) == 1)
        dated = dated[row_filter.allows(dated)]
        passages = corpus.passages.take(dated)
        is_memory_or_prompt = (passages["version"] > 0) | (passages["type"] == corpus.code(Kind.PROMPT))
        found.append(dated[_best_positions(is_memory_or_prompt.astype(np.float32), passages["group"], count, 3)])
    rows = np.unique(np.concatenate(found))
    rows = rows[row_filter.allows(rows)]

    passages = corpus.passages.take(rows)
    coverage = words.coverage[rows]
    turns = passages["turn"]
    previous = corpus.passages["turn"][corpus.passages["before"][corpus.turns["first"][turns]]]
    return RankingFeatures(
        rows=rows,
        passage=words.passage[rows],
        turn=(words.turn[turns] + PREVIOUS_TURN_SHARE * words.turn[previous] * (previous != turns)).astype(np.float32),
        group=words.group[passages["group"]],
        coverage=coverage,
        exact=np.maximum(
            words.names[rows] ** 2 * coverage**0.5, _holds_phrase(corpus, rows, words.passage[rows], coverage, text)
        ),
        cosine=corpus.similarity(vector, rows) if vector else np.zeros(len(rows), np.float32),
        date=_date_closeness(passages["time"], period),
        asks_for_a_time=asks_for_a_time,
        words=words,
    )


def _best_positions(estimate: Floats, groups: Rows, count: int, per_group: int) -> Rows:
    """Return the positions of the highest estimates, without letting one long session take them all."""
    best = np.argpartition(-estimate, count)[:count] if len(estimate) > count else np.arange(len(estimate))
    if not len(best) or np.bincount(groups[best]).max() <= per_group:
        return best
    order = np.lexsort((-estimate, groups))
    place_in_group = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    kept = order[place_in_group < per_group]
    return kept[np.argsort(-estimate[kept], kind="stable")[:count]]


def _holds_phrase(corpus: Corpus, rows: Rows, scores: Floats, coverage: Floats, text: str) -> Floats:
    """Return 1 for each row that holds the query word for word, else 0. Only the likeliest are read."""
    holds = np.zeros(len(rows), np.float32)
    phrase = _normalise(text).strip("\"'`")
    # A phrase cut in the middle of a word lacks that term.
    likely = np.flatnonzero(coverage > 0.75)
    if " " in phrase and len(likely):
        likely = likely[np.argsort(-scores[likely], kind="stable")[:_MAX_PHRASE_CHECKS]]
        texts = corpus.read(rows[likely].tolist())
        holds[likely] = [row in texts and phrase in _normalise(texts[row].text) for row in rows[likely].tolist()]
    return holds


def _normalise(text: str) -> str:
    return " ".join(text.lower().split())


def _date_closeness(times: Floats, period: Period | None) -> Floats:
    """Return 1 for each time within the period, and less the further it lies outside."""
    if period is None:
        return np.zeros(len(times), np.float32)
    outside = (
        np.maximum(0, np.maximum(_day_start(period.first) - times, times - _day_start(period.last) - _SECONDS_PER_DAY))
        / _SECONDS_PER_DAY
    )
    closeness: Floats = np.exp(-0.5 * np.minimum(outside / period.slack, 10) ** 2).astype(np.float32)
    return closeness


def _day_start(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()
