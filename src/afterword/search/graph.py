"""Finds the memories that the best results lead to: by a link, or by a rare entity that both name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from afterword.model.memory import LinkType, Memory
from afterword.search.filters import CURATED, RowFilter
from afterword.store.corpus import Corpus, Passage
from afterword.store.protocol import ScopedStore
from afterword.text.entities import EntityKind, entities
from afterword.text.terms import exact_term

SEEDS = 3
# The share of a result's score that passes along a link, from its source and from its target.
_LINK_WEIGHTS = {
    LinkType.SUPERSEDES: (0.5, 0.95),
    LinkType.CONTRADICTS: (0.9, 0.9),
    LinkType.FIXES: (0.9, 0.95),
    LinkType.DEPENDS_ON: (0.9, 0.85),
    LinkType.RELATES_TO: (0.85, 0.85),
}
_ENTITY_WEIGHTS = {EntityKind.FILE: 0.8, EntityKind.SYMBOL: 0.8, EntityKind.ERROR: 0.7}
_OTHER_ENTITY_WEIGHT = 0.6
# An entity that more memories name joins nothing in particular.
_MAX_HOLDERS = 4
_MAX_OCCURRENCES = 200
_MAX_ENTITIES_FOLLOWED = 8
_MAX_FRONTIER_ROWS = 12

# From which row to which, with its weight and its description.
Step = tuple[int, int, float, str]


@dataclass(frozen=True)
class Reached:
    """The score that a memory gets from the result that led to it."""

    score: float
    # How it was reached, for people: "fixes 4f1c09b2a7de".
    path: str


def neighbours(
    store: ScopedStore, corpus: Corpus, row_filter: RowFilter, seeds: Mapping[int, float], depth: int
) -> dict[int, Reached]:
    """Return the memories within `depth` steps of the seeds, by row. `seeds` are rows with their scores."""
    reached: dict[int, Reached] = {}
    frontier = dict(seeds)
    for step in range(depth):
        passages = corpus.read(list(frontier))
        steps = [*_link_steps(store, corpus, passages), *(_entity_steps(corpus, passages) if step == 0 else ())]
        allowed = row_filter.allows(np.array([row for _, row, _, _ in steps], np.intp))
        found: dict[int, float] = {}
        for (origin, row, weight, path), is_allowed in zip(steps, allowed, strict=True):
            # Each further step costs its weight twice, so that distant memories do not crowd out near ones.
            score = frontier[origin] * weight ** (1 + step)
            if is_allowed and score > max(seeds.get(row, 0), reached[row].score if row in reached else 0):
                reached[row] = Reached(score, path)
                found[row] = score
        frontier = dict(sorted(found.items(), key=lambda pair: -pair[1])[:_MAX_FRONTIER_ROWS])
        if not frontier:
            break
    return reached


def _link_steps(store: ScopedStore, corpus: Corpus, passages: Mapping[int, Passage]) -> Iterator[Step]:
    """Yield a step along each link of these passages, in both directions."""
    row_of = {passage.item.id: row for row, passage in passages.items() if isinstance(passage.item, Memory)}
    if not row_of:
        return
    for edge in store.edges(list(row_of)):
        onward, back = _LINK_WEIGHTS[edge.type]
        path = f"{edge.source} {edge.type} {edge.target}"
        for here, there, weight in ((edge.source, edge.target, onward), (edge.target, edge.source, back)):
            if here in row_of:
                yield from ((row_of[here], row, weight, path) for row in corpus.rows_of_memory(there))


def _entity_steps(corpus: Corpus, passages: Mapping[int, Passage]) -> Iterator[Step]:
    """Yield a step to each current memory that names one of these passages' rare entities."""
    curated = [corpus.code(label) for label in CURATED]
    if max(curated) < 0:
        return
    # The best results often name the same things.
    postings_of = cache(lambda name: corpus.postings(exact_term(name), _MAX_OCCURRENCES))
    for origin, (item, text) in passages.items():
        files = [anchor.file for anchor in item.anchors] if isinstance(item, Memory) else item.files
        for entity in entities(" ".join([*files, text]))[:_MAX_ENTITIES_FOLLOWED]:
            if (postings := postings_of(entity.name)) is None:
                continue
            held = corpus.passages[postings[0]]
            is_other_memory = np.isin(held["type"], curated) & (held["group"] != corpus.passages["group"][origin])
            rows = postings[0][is_other_memory & np.isinf(corpus.versions["until"][held["version"]])]
            if 0 < len(rows) <= _MAX_HOLDERS:
                weight = _ENTITY_WEIGHTS.get(entity.kind, _OTHER_ENTITY_WEIGHT) - 0.05 * (len(rows) - 1)
                yield from ((origin, row, weight, f"{item.id} also names {entity.name}") for row in rows.tolist())
