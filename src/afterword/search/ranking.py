"""Ranks candidates, in one way for chat and for code. A score is the sum of its named parts.

Features are pooled by group, so a session is found by all that was said in it, and its best turn stands for it.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from afterword.model.vectors import Floats, Mask, Rows
from afterword.search.features import RankingFeatures
from afterword.store.corpus import Corpus
from afterword.support.settings import Settings

RRF_K = 60
# From this cosine on, words in common with the query count in full. Below it, they may be chance.
AGREEING_COSINE = 0.5
# The keyword score of a text that holds most of the query.
_GOOD_MATCH = 0.7
# With no word in common, a passage less similar than this is not about the query.
MIN_COSINE = 0.15
# The coverage or the cosine that it takes where nobody will look the results over.
_STRICT_MINIMUMS = (0.3, 0.25)
# The cosine that a passage with no vector, and all of the query's words, is taken to have.
IMPLIED_COSINE = 0.5
RECENCY_HALF_LIFE_DAYS = 30
# What a word counts for in a text that is long-winded, restated or merely printed.
_WORDY_TYPES, WORDY_WEIGHT = ("reply", "subagent", "session", "tool"), 0.7


@dataclass
class Ranking:
    """Rows and the named parts of their scores, as parallel arrays."""

    rows: Rows
    parts: dict[str, Floats]

    @property
    def scores(self) -> Floats:
        return sum(self.parts.values(), np.zeros(len(self.rows), np.float32))

    def only(self, kept: Mask) -> "Ranking":
        """Return the ranking of the rows that the mask keeps."""
        return Ranking(self.rows[kept], {name: values[kept] for name, values in self.parts.items()})


def rank(
    corpus: Corpus, features: RankingFeatures, settings: Settings, at: datetime, *, strict: bool, trust: float = 1
) -> Ranking:
    """Score the candidates, and drop those that are not about the query.

    `strict` drops weak matches too. `trust`, from 0 to 1, says how much of the query the model can read.
    """
    passages = corpus.passages.take(features.rows)
    _, group = np.unique(passages["group"], return_inverse=True)
    _, turn = np.unique(passages["turn"], return_inverse=True)
    is_wordy = np.isin(passages["type"], [corpus.code(label) for label in _WORDY_TYPES])
    weight = np.where(is_wordy, np.float32(WORDY_WEIGHT), np.float32(1))
    page_weight = np.where(corpus.versions["is_generated"][passages["version"]], weight, np.float32(1))
    cosine, agreement = features.cosine, np.ones(len(group), np.float32)
    if cosine.any():
        evidence = _best(np.maximum(cosine / AGREEING_COSINE, features.coverage), group)
        agreement = (1 - trust + trust * np.minimum(evidence, 1) ** 2).astype(np.float32)
        cosine = (trust * np.where(cosine == 0, IMPLIED_COSINE * features.coverage**2, cosine)).astype(np.float32)
    own: dict[str, Floats] = {
        "passage": settings.weight_passage * agreement * _sharpened(features.passage * weight),
        "turn": settings.weight_turn * agreement * _sharpened(features.turn * page_weight),
        "session": settings.weight_session * agreement * _sharpened(features.group * page_weight),
        "meaning": settings.weight_meaning * cosine,
        "exact": settings.weight_exact * features.exact * weight,
    }
    parts = {name: _best(values, group) for name, values in own.items()}
    parts["date"] = settings.weight_date * _best(features.date, group)
    if settings.fusion == "rrf":
        keyword = parts.pop("passage") + parts.pop("turn") + parts.pop("session") + parts.pop("exact")
        parts = {name: _reciprocal_rank(values, group) for name, values in {"keyword": keyword, **parts}.items()}
    scale = minor_scale(settings)
    of_passage = Ranking(features.rows, own).scores
    of_turn = Ranking(features.rows, {name: _best(values, turn) for name, values in own.items()}).scores
    parts["not its best"] = (of_turn - _best(of_turn, group) + of_passage - _best(of_passage, turn)) * scale
    parts |= {name: values * scale for name, values in priors(corpus, features.rows, settings, at).items()}

    min_coverage, min_cosine = _STRICT_MINIMUMS if strict else (0, MIN_COSINE)
    is_about_it = (features.coverage > min_coverage) | (features.cosine >= min_cosine)
    is_about_it |= (features.date == 1) & features.asks_for_a_time
    return Ranking(features.rows, parts).only(is_about_it)


def minor_scale(settings: Settings) -> float:
    """Return the factor for the parts that only settle ties.

    Reciprocal ranks are small, so what only settles ties shrinks with them.
    """
    return 1 / RRF_K if settings.fusion == "rrf" else 1


def priors(corpus: Corpus, rows: Rows, settings: Settings, at: datetime) -> dict[str, Floats]:
    """Return the parts of a score that do not depend on the query. They are small, and settle near ties."""
    passages = corpus.passages.take(rows)
    versions = corpus.versions[passages["version"]]
    age = np.maximum(at.timestamp() - passages["time"], 0) / 86_400
    is_saved = (passages["version"] > 0) & ~versions["is_generated"]
    return {
        "saved": settings.weight_saved * is_saved.astype(np.float32),
        "recency": settings.weight_recency * np.exp2(-np.minimum(age / RECENCY_HALF_LIFE_DAYS, 60)).astype(np.float32),
        "importance": settings.weight_importance * (versions["importance"] - 0.5),
        "confidence": settings.weight_confidence * (versions["confidence"] - 0.8),
    }


def _sharpened(scores: Floats) -> Floats:
    """Return keyword scores squared, so that a stray word counts for little. A good best match keeps its score."""
    sharpened: Floats = scores**2 / scores.max(initial=_GOOD_MATCH)
    return sharpened


def _best(values: Floats, unit: Rows) -> Floats:
    """Return for each row the best value in its group or turn. Those are numbered from 0."""
    best = np.full(len(values), -np.inf, np.float32)
    np.maximum.at(best, unit, values.astype(np.float32))
    return best[unit]


def _reciprocal_rank(values: Floats, group: Rows) -> Floats:
    """Return for each row the reciprocal rank of its group, or 0 where its value is not positive."""
    of_groups = np.sort(values[np.unique(group, return_index=True)[1]])
    ranks = len(of_groups) - np.searchsorted(of_groups, values, side="right") + 1
    return np.where(values > 0, 1 / (RRF_K + ranks), 0).astype(np.float32)
