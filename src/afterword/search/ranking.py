"""Ranks candidates, in one way for chat and for code. A score is the sum of its named parts.

Features are pooled by group, so a session is found by all that was said in it, and its best passage stands for it.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from afterword.model.vectors import Floats, Mask, Rows
from afterword.search.features import RankingFeatures
from afterword.store.corpus import Corpus
from afterword.support.settings import Settings

RRF_K = 60
# How much a group's second-best passage adds.
SECOND_PASSAGE, SECOND_MEANING = 0.3, 0.15
# With no word in common, a passage less similar than this is not about the query.
MIN_COSINE = 0.15
# The coverage or the cosine that it takes where nobody will look the results over.
_STRICT_MINIMUMS = (0.3, 0.25)
# The cosine that a passage with all of the query's words is taken to have.
IMPLIED_COSINE = 0.5
RECENCY_HALF_LIFE_DAYS = 30
# By keyword and by meaning. What is long-winded, restated or merely printed is less often the answer.
_TYPE_WEIGHTS = {"session": (0.8, 0.8), "tool": (0.7, 0.9), "reply": (0.7, 0.9), "subagent": (0.7, 0.9)}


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


def rank(corpus: Corpus, features: RankingFeatures, settings: Settings, at: datetime, *, strict: bool) -> Ranking:
    """Score the candidates, and drop those that are not about the query. `strict` drops weak matches too."""
    passages = corpus.passages.take(features.rows)
    _, group = np.unique(passages["group"], return_inverse=True)
    by_words, by_meaning = _type_weights(corpus, passages["type"])
    passage = features.passage * by_words
    # A passage with all of the query's words is about the query, though it may have no vector to show for it.
    implied = IMPLIED_COSINE if features.cosine.any() else 0.0
    cosine: Floats = np.maximum(features.cosine, implied * features.coverage**2)
    meaning: Floats = settings.weight_meaning * cosine * by_meaning
    exact = settings.weight_exact * features.exact * by_words
    is_page = corpus.versions["is_generated"][passages["version"]]
    parts: dict[str, Floats] = {
        # Squared, so that a stray word counts for next to nothing and most of the query for much.
        "passage": settings.weight_passage * _group_best(passage, group, SECOND_PASSAGE) ** 2,
        "session": settings.weight_session * (features.group * np.where(is_page, by_words, np.float32(1))) ** 2,
        "meaning": _group_best(meaning, group, SECOND_MEANING),
        "exact": _group_best(exact, group),
        "date": settings.weight_date * _group_best(features.date, group),
    }
    if settings.fusion == "rrf":
        keyword = parts.pop("passage") + parts.pop("session") + parts.pop("exact")
        parts = {name: _reciprocal_rank(values, group) for name, values in {"keyword": keyword, **parts}.items()}
    scale = minor_scale(settings)
    own = (settings.weight_passage * passage**2 + meaning + exact).astype(np.float32)
    parts["not its best"] = (own - _group_best(own, group)) * scale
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


def _type_weights(corpus: Corpus, types: Rows) -> tuple[Floats, Floats]:
    """Return each passage's weight by keyword, and its weight by meaning."""
    weights = np.ones((len(types), 2), np.float32)
    for label, pair in _TYPE_WEIGHTS.items():
        weights[types == corpus.code(label)] = pair
    return weights[:, 0], weights[:, 1]


def _group_best(values: Floats, group: Rows, second: float = 0) -> Floats:
    """Return for each row the best value in its group, plus the share `second` of the second best."""
    if not len(values):
        return values
    order = np.lexsort((-values, group))
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    runners_up = order[np.minimum(starts + 1, len(order) - 1)]
    has_second = np.diff(starts, append=len(order)) > 1
    best: Floats = (values[order[starts]] + second * values[runners_up] * has_second)[group]
    return best


def _reciprocal_rank(values: Floats, group: Rows) -> Floats:
    """Return for each row the reciprocal rank of its group, or 0 where its value is not positive."""
    of_groups = np.sort(values[np.unique(group, return_index=True)[1]])
    ranks = len(of_groups) - np.searchsorted(of_groups, values, side="right") + 1
    return np.where(values > 0, 1 / (RRF_K + ranks), 0).astype(np.float32)
