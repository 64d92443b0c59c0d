"""Scores passages, and the turns and sessions that they make up, with BM25."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from afterword.model.vectors import Floats, Mask, Rows
from afterword.store.corpus import Corpus

K1, B = 1.2, 0.75
# In a large project, a term that occurs this often says little and costs the most, so it is left out.
COMMON_SHARE, COMMON_AT_LEAST = 0.05, 4000
_KEPT_IF_ALL_COMMON = 3


@dataclass
class KeywordScores:
    """Scores by row, turn and group, as shares of what a text of usual length would get for holding every term."""

    passage: Floats
    turn: Floats
    group: Floats
    # The share of the query's weight that a passage holds itself, however often.
    coverage: Floats
    # The share of the query's identifiers, paths and error names that it holds.
    names: Floats
    matched: Rows
    # By term: its share of the query's weight, and the rows that hold it.
    shares: dict[str, float]
    holders: dict[str, Rows]


def score(corpus: Corpus, terms: Sequence[str], names: set[str]) -> KeywordScores:
    """Return the keyword scores of the whole corpus. `names` are the terms that are identifiers, paths or errors."""
    passages = corpus.passages
    count, groups, length = corpus.totals
    count, groups, length = max(count, 1), max(groups, 1), max(length, 1.0)
    scores = KeywordScores(
        passage=np.zeros(len(passages), np.float32),
        turn=np.zeros(len(corpus.turns), np.float32),
        group=np.zeros(len(corpus.group_lengths), np.float32),
        coverage=np.zeros(len(passages), np.float32),
        names=np.zeros(len(passages), np.float32),
        matched=np.zeros(0, np.intp),
        shares={},
        holders={},
    )
    postings = _postings(corpus, terms, count)
    ideal = turn_ideal = group_ideal = 0.0
    turns = max(corpus.turn_count, 1)
    is_restated = corpus.versions["is_generated"] | np.isfinite(corpus.versions["until"])
    for term, (rows, counts) in postings.items():
        held = passages.take(rows)
        is_counted = ~is_restated[held["version"]]
        idf = _idf(int(is_counted.sum()), count)
        weights = idf * _saturated(counts, held["length"] * (count / length))
        scores.passage[rows] += weights
        scores.coverage[rows] += idf
        if term in names:
            scores.names[rows] += 1 / len(names)
        scores.shares[term], scores.holders[term] = idf, rows
        ideal += idf
        turn_ideal += _add_term(scores.turn, held["turn"], counts, is_counted, corpus.turns["length"], turns, length)
        group_ideal += _add_term(scores.group, held["group"], counts, is_counted, corpus.group_lengths, groups, length)
    if postings:
        scores.matched = matched = np.flatnonzero(scores.coverage > 0)
        scores.shares = {term: idf / ideal for term, idf in scores.shares.items()}
        scores.passage[matched] /= ideal
        scores.coverage[matched] /= ideal
        scores.turn /= turn_ideal
        scores.group /= group_ideal
    return scores


def _add_term(
    scores: Floats, units: Rows, counts: Floats, is_counted: Mask, lengths: Floats, total: int, total_length: float
) -> float:
    """Add one term's weight to the scores of the turns or groups that hold it, and return its IDF among those."""
    holders, places = np.unique(units, return_inverse=True)
    idf = _idf(int(np.count_nonzero(np.bincount(places[is_counted]))), total)
    in_each = np.bincount(places, counts).astype(np.float32)
    scores[holders] += idf * _saturated(in_each, lengths[holders] * (total / total_length))
    return idf


def _postings(corpus: Corpus, terms: Sequence[str], count: int) -> dict[str, tuple[Rows, Floats]]:
    """Return each term's rows and counts. Very common terms are left out, unless nothing else matches."""
    # In steps, so that a store can remember which terms are over it.
    limit = max(COMMON_AT_LEAST, int(1.25 ** math.floor(math.log(count * COMMON_SHARE + 1, 1.25))))
    found = {term: postings for term in terms if (postings := corpus.postings(term, limit)) is not None}
    if not any(len(rows) for rows, _ in found.values()):
        for term in [term for term in terms if term not in found][:_KEPT_IF_ALL_COMMON]:
            if (postings := corpus.postings(term, count * 100)) is not None:
                found[term] = postings
    return found


def _idf(holders: int, total: int) -> float:
    # A word that nothing holds counts as a rare one, so that a text with the rest is not taken for a full match.
    holders = min(max(holders, 1), total)
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def _saturated(counts: Floats, relative_lengths: Floats) -> Floats:
    """Return BM25's weight for each term count, which grows ever more slowly."""
    weights: Floats = counts * (K1 + 1) / (counts + K1 * (1 - B + B * relative_lengths))
    return weights
