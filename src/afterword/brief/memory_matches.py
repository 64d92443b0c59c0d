"""Finds the few memories that bear on a prompt, and nothing when none does."""

from collections.abc import Container
from datetime import datetime

import numpy as np

from afterword.model.memory import Memory
from afterword.model.vectors import Vector
from afterword.search import features
from afterword.search.filters import CURATED, Filters, RowFilter
from afterword.search.ranking import MIN_COSINE
from afterword.store.protocol import ScopedStore
from afterword.text.terms import count_content_terms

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
