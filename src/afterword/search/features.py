"""What is known for and against each candidate passage, before anything is weighed."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import numpy as np

from afterword.model.event import Kind
from afterword.model.vectors import Floats, Rows, Vector
from afterword.search import keyword
from afterword.search.dates import Period, named_period
from afterword.search.filters import RowFilter
from afterword.store.corpus import Corpus
from afterword.text import entities
from afterword.text.terms import query_terms, telling_words, whole

CANDIDATES = 300
_CHECKED_FOR_THE_PHRASE = 30
_PER_GROUP = 40
_MAX_NAMES = 20
_DAY = 86_400


@dataclass
class RankingFeatures:
    """Parallel arrays."""

    rows: Rows
    passage: Floats
    group: Floats
    coverage: Floats
    # 1 if it holds the query word for word, or all the identifiers in it.
    exact: Floats
    cosine: Floats
    date: Floats
    asks_for_a_time: bool


def gather(
    corpus: Corpus,
    row_filter: RowFilter,
    text: str,
    vector: Vector | None,
    *,
    by_keyword: bool,
    at: datetime,
    count: int,
    per_group: int = _PER_GROUP,
) -> RankingFeatures:
    names = {whole(entity.name) for entity in entities.entities(text)[-_MAX_NAMES:]}
    terms = list(dict.fromkeys([*sorted(names), *query_terms(text)])) if by_keyword else []
    words = keyword.score(corpus, terms, names)
    period = named_period(text, at.date())

    matched = words.matched[row_filter.allows(words.matched)]
    held = corpus.passages.take(matched)
    promise = words.passage[matched] + words.group[held["group"]] + words.names[matched]
    promise += (_closeness(held["time"], period) + (held["version"] > 0)) / 2
    found = [matched[_spread(promise, held["group"], count, max(per_group, _PER_GROUP))]]
    if vector:
        found.append(corpus.nearest(vector, count, row_filter.everything()))
    # "What did we do yesterday?" has no other clue.
    asks_for_a_time = period is not None and telling_words(text.lower().replace(period.phrase, " ")) <= 1
    if asks_for_a_time:
        dated = np.flatnonzero(_closeness(corpus.passages["time"], period) == 1)
        held = corpus.passages.take(dated := dated[row_filter.allows(dated)])
        is_telling = (held["version"] > 0) | (held["type"] == corpus.code(Kind.PROMPT))
        found.append(dated[_spread(is_telling.astype(np.float32), held["group"], count, 3)])
    rows = np.unique(np.concatenate(found))
    rows = rows[row_filter.allows(rows)]

    held = corpus.passages.take(rows)
    coverage = words.coverage[rows]
    return RankingFeatures(
        rows=rows,
        passage=words.passage[rows],
        group=words.group[held["group"]],
        coverage=coverage,
        exact=np.maximum(
            words.names[rows] ** 2 * coverage**0.5, _holds_phrase(corpus, rows, words.passage[rows], coverage, text)
        ),
        cosine=corpus.similarity(vector, rows) if vector else np.zeros(len(rows), np.float32),
        date=_closeness(held["time"], period),
        asks_for_a_time=asks_for_a_time,
    )


def _spread(promise: Floats, groups: Rows, count: int, per_group: int) -> Rows:
    """The positions of the most promising, without letting one long session take them all."""
    best = np.argpartition(-promise, count)[:count] if len(promise) > count else np.arange(len(promise))
    if not len(best) or np.bincount(groups[best]).max() <= per_group:
        return best
    order = np.lexsort((-promise, groups))
    place_in_group = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    kept = order[place_in_group < per_group]
    return kept[np.argsort(-promise[kept], kind="stable")[:count]]


def _holds_phrase(corpus: Corpus, rows: Rows, scores: Floats, coverage: Floats, text: str) -> Floats:
    holds = np.zeros(len(rows), np.float32)
    phrase = _plain(text).strip("\"'`")
    # A phrase cut in the middle of a word lacks that term.
    likely = np.flatnonzero(coverage > 0.75)
    if " " in phrase and len(likely):
        likely = likely[np.argsort(-scores[likely], kind="stable")[:_CHECKED_FOR_THE_PHRASE]]
        texts = corpus.read(rows[likely].tolist())
        holds[likely] = [row in texts and phrase in _plain(texts[row].text) for row in rows[likely].tolist()]
    return holds


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


def _closeness(times: Floats, period: Period | None) -> Floats:
    """1 within the period, and falling off outside it."""
    if period is None:
        return np.zeros(len(times), np.float32)
    outside = np.maximum(0, np.maximum(_start(period.first) - times, times - _start(period.last) - _DAY)) / _DAY
    closeness: Floats = np.exp(-0.5 * np.minimum(outside / period.slack, 10) ** 2).astype(np.float32)
    return closeness


def _start(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()
