"""What is known for and against each candidate passage, before anything is weighed."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import numpy as np

from afterword.model import entities
from afterword.model.dates import Period, named_period
from afterword.model.terms import query_terms, whole
from afterword.model.vectors import Floats, Rows, Vector
from afterword.recall import keyword
from afterword.recall.filters import Sieve
from afterword.store.corpus import Corpus

CANDIDATES = 300
_CHECKED_FOR_THE_PHRASE = 30
_DAY = 86_400


@dataclass
class Signals:
    """Parallel arrays."""

    rows: Rows
    passage: Floats
    group: Floats
    coverage: Floats
    # 1 if it holds the query word for word, or all the identifiers in it.
    exact: Floats
    cosine: Floats
    date: Floats


def gather(
    corpus: Corpus, sieve: Sieve, text: str, vector: Vector | None, *, by_keyword: bool, at: datetime, count: int
) -> Signals:
    names = {whole(entity.name) for entity in entities.entities(text)}
    terms = list(dict.fromkeys([*sorted(names)[:20], *query_terms(text)])) if by_keyword else []
    words = keyword.score(corpus, terms, names)
    period = named_period(text, at.date())

    matched = words.matched[sieve.allows(words.matched)]
    found = [matched]
    if len(matched) > count:
        held = corpus.passages.take(matched)
        promise = words.passage[matched] + words.group[held["group"]] + words.names[matched]
        promise += _closeness(held["time"], period) / 2
        found = [matched[np.argpartition(-promise, count)[:count]]]
    if vector:
        found.append(corpus.nearest(vector, count, sieve.everything()))
    if period:
        # "What did we do yesterday?" may have no other clue.
        found.append(np.flatnonzero(_closeness(corpus.passages["time"], period) == 1)[-count:])
    rows = np.unique(np.concatenate(found))
    rows = rows[sieve.allows(rows)]

    held = corpus.passages.take(rows)
    coverage = words.coverage[rows]
    return Signals(
        rows=rows,
        passage=words.passage[rows],
        group=words.group[held["group"]],
        coverage=coverage,
        exact=np.maximum(
            words.names[rows] ** 2 * coverage**0.5, _holds_phrase(corpus, rows, words.passage[rows], coverage, text)
        ),
        cosine=corpus.similarity(vector, rows) if vector else np.zeros(len(rows), np.float32),
        date=_closeness(held["time"], period),
    )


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
