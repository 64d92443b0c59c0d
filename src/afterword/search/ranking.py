"""One ranking for chat and for code. A score is the sum of its named parts.

Signals are pooled by group, so a session is found by all that was said in it, and its best passage stands for it.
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
_STRICT = (0.3, 0.25)
IMPLIED_COSINE = 0.5
RECENCY_HALF_LIFE_DAYS = 30
# By keyword and by meaning. What is long-winded, restated or merely printed is less often the answer.
_TYPE_WEIGHTS = {"session": (0.8, 0.8), "tool": (0.7, 0.9), "reply": (0.7, 0.9), "subagent": (0.7, 0.9)}


@dataclass
class Ranking:
    """Parallel arrays."""

    rows: Rows
    parts: dict[str, Floats]

    @property
    def scores(self) -> Floats:
        return sum(self.parts.values(), np.zeros(len(self.rows), np.float32))

    def only(self, kept: Mask) -> "Ranking":
        return Ranking(self.rows[kept], {name: values[kept] for name, values in self.parts.items()})


def rank(corpus: Corpus, signals: RankingFeatures, settings: Settings, at: datetime, *, strict: bool) -> Ranking:
    held = corpus.passages.take(signals.rows)
    _, group = np.unique(held["group"], return_inverse=True)
    # Squared, so that a stray word counts for next to nothing and most of the query for much.
    by_words, by_meaning = _type_weights(corpus, held["type"])
    passage = signals.passage * by_words
    # A passage with all of the query's words is about the query, though it may have no vector to show for it.
    implied = IMPLIED_COSINE if signals.cosine.any() else 0.0
    cosine: Floats = np.maximum(signals.cosine, implied * signals.coverage**2)
    meaning: Floats = settings.weight_meaning * cosine * by_meaning
    exact = settings.weight_exact * signals.exact * by_words
    is_page = corpus.versions["is_generated"][held["version"]]
    parts: dict[str, Floats] = {
        "passage": settings.weight_passage * _best(passage, group, SECOND_PASSAGE) ** 2,
        "session": settings.weight_session * (signals.group * np.where(is_page, by_words, np.float32(1))) ** 2,
        "meaning": _best(meaning, group, SECOND_MEANING),
        "exact": _best(exact, group),
        "date": settings.weight_date * _best(signals.date, group),
    }
    if settings.fusion == "rrf":
        keyword = parts.pop("passage") + parts.pop("session") + parts.pop("exact")
        parts = {name: _reciprocal_rank(values, group) for name, values in {"keyword": keyword, **parts}.items()}
    scale = minor_scale(settings)
    own = (settings.weight_passage * passage**2 + meaning + exact).astype(np.float32)
    parts["not its best"] = (own - _best(own, group)) * scale
    parts |= {name: values * scale for name, values in priors(corpus, signals.rows, settings, at).items()}

    least_coverage, least_cosine = _STRICT if strict else (0, MIN_COSINE)
    is_about_it = (signals.coverage > least_coverage) | (signals.cosine >= least_cosine)
    is_about_it |= (signals.date == 1) & signals.asks_for_a_time
    return Ranking(signals.rows, parts).only(is_about_it)


def minor_scale(settings: Settings) -> float:
    """Reciprocal ranks are small, so what only settles ties shrinks with them."""
    return 1 / RRF_K if settings.fusion == "rrf" else 1


def priors(corpus: Corpus, rows: Rows, settings: Settings, at: datetime) -> dict[str, Floats]:
    """What speaks for a passage whatever the query. They are small, and settle near ties."""
    held = corpus.passages.take(rows)
    versions = corpus.versions[held["version"]]
    age = np.maximum(at.timestamp() - held["time"], 0) / 86_400
    is_saved = (held["version"] > 0) & ~versions["is_generated"]
    return {
        "saved": settings.weight_saved * is_saved.astype(np.float32),
        "recency": settings.weight_recency * np.exp2(-np.minimum(age / RECENCY_HALF_LIFE_DAYS, 60)).astype(np.float32),
        "importance": settings.weight_importance * (versions["importance"] - 0.5),
        "confidence": settings.weight_confidence * (versions["confidence"] - 0.8),
    }


def _type_weights(corpus: Corpus, types: Rows) -> tuple[Floats, Floats]:
    weights = np.ones((len(types), 2), np.float32)
    for label, pair in _TYPE_WEIGHTS.items():
        weights[types == corpus.code(label)] = pair
    return weights[:, 0], weights[:, 1]


def _best(values: Floats, group: Rows, second: float = 0) -> Floats:
    """For each row, the best value in its group, and a share of the second best."""
    if not len(values):
        return values
    order = np.lexsort((-values, group))
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    runners_up = order[np.minimum(starts + 1, len(order) - 1)]
    has_second = np.diff(starts, append=len(order)) > 1
    best: Floats = (values[order[starts]] + second * values[runners_up] * has_second)[group]
    return best


def _reciprocal_rank(values: Floats, group: Rows) -> Floats:
    of_groups = np.sort(values[np.unique(group, return_index=True)[1]])
    ranks = len(of_groups) - np.searchsorted(of_groups, values, side="right") + 1
    return np.where(values > 0, 1 / (RRF_K + ranks), 0).astype(np.float32)
