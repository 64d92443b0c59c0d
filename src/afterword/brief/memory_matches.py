"""Finds the few memories that bear on a prompt, and nothing when none does."""

from collections.abc import Container
from datetime import datetime

import numpy as np

from afterword.model.memory import Memory
from afterword.model.vectors import Vector
from afterword.search import features
from afterword.search.filters import CURATED, Filters, RowFilter
from afterword.search.ranking import MIN_COSINE
from afterword.store.corpus import Corpus
from afterword.store.protocol import ScopedStore
from afterword.text.entities import entities
from afterword.text.terms import count_content_terms, exact_term, index_terms, query_terms

# A search returns the best there is. A hint interrupts, so it must be good in itself.
MIN_EVIDENCE = 0.46
MIN_EVIDENCE_BY_KEYWORD = 0.48
# For a memory whose vector disagrees, or is not made yet.
MIN_EVIDENCE_BY_KEYWORD_ALONE = 0.7
ENOUGH_WORDS = 4
KEYWORD_SHARE = 0.5
# A weaker memory goes with the best one only if it comes this close.
MARGIN = 0.15
_MAX_CANDIDATES = 50
# Up to this many passages of memories are quicker to read than the whole project is to score.
_MAX_READ = 30
# A term is taken to weigh at most this many times the mean of a prompt's terms.
_MAX_TERM_WEIGHT = 3


def memories_for_prompt(
    store: ScopedStore,
    project: str,
    prompt: str,
    vector: Vector | None,
    *,
    limit: int,
    shown: Container[str],
    at: datetime,
) -> list[Memory]:
    """Return up to `limit` memories with enough evidence that they bear on the prompt, except those `shown`."""
    word_count = count_content_terms(prompt)
    with store.corpus(project) as corpus:
        row_filter = RowFilter(corpus, Filters(types=CURATED), at)
        if _are_all_far(corpus, row_filter, prompt, vector):
            return []
        found = features.gather(corpus, row_filter, prompt, vector, by_keyword=True, at=at, count=_MAX_CANDIDATES)
        # One word in common is all of a one-word prompt, and still says little.
        words = np.maximum(found.coverage * min(1, word_count / ENOUGH_WORDS), found.exact * (word_count > 1))
        if vector:
            evidence = found.cosine + KEYWORD_SHARE * words * (found.cosine >= MIN_COSINE) - MIN_EVIDENCE
            evidence = np.maximum(evidence, words - MIN_EVIDENCE_BY_KEYWORD_ALONE)
        else:
            evidence = words - MIN_EVIDENCE_BY_KEYWORD
        best = np.argsort(-evidence, kind="stable")[: limit * 2]
        # Judged before those already shown are taken out, or each repeat of a prompt would bring weaker ones.
        rows = found.rows[best[evidence[best] >= max(0, evidence.max(initial=0) - MARGIN)]].tolist()
        passages = corpus.read(rows)
    memories = {item.id: item for row in rows if row in passages and isinstance(item := passages[row].item, Memory)}
    return [memory for memory in list(memories.values())[:limit] if memory.id not in shown]


def _are_all_far(corpus: Corpus, row_filter: RowFilter, prompt: str, vector: Vector | None) -> bool:
    """Return whether the project has few memories, of which none could have enough evidence."""
    rows = np.flatnonzero(corpus.passages["version"])
    rows = rows[row_filter.allows(rows)]
    terms = set(query_terms(prompt))
    if vector is None or len(rows) > _MAX_READ or not terms:
        return False
    names = {exact_term(entity.name) for entity in entities(prompt)}
    cosines = dict(zip(rows.tolist(), corpus.similarity(vector, rows).tolist(), strict=True))
    for row, (memory, text) in corpus.read(rows.tolist()).items():
        labels = [memory.key or "", *map(str, memory.anchors)] if isinstance(memory, Memory) else []
        own = set(index_terms(" ".join([memory.title, text, *labels])))
        words = 1 if own & names else min(1, _MAX_TERM_WEIGHT * len(own & terms) / len(terms))
        if cosines[row] + KEYWORD_SHARE * words >= MIN_EVIDENCE or words >= MIN_EVIDENCE_BY_KEYWORD_ALONE:
            return False
    return True
