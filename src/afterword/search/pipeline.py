"""Runs a search: gathers candidates, ranks them, adds their neighbours in the graph, and picks what to show."""

import math
from collections.abc import Iterable
from functools import cache, partial

import numpy as np

from afterword.episodes.index import EpisodeIndex
from afterword.memories.strength import strengths
from afterword.model.memory import LIVE, Memory, Status
from afterword.model.passages import is_generated
from afterword.search import answers, features, graph, ranking
from afterword.search.episode_finder import EpisodeFinder
from afterword.search.filters import RowFilter
from afterword.search.languages import readable_share
from afterword.search.query import Hit, Mode, Query
from afterword.search.selection import Candidate, Selection
from afterword.sessions.dismissals import wrong_findings
from afterword.store.corpus import Corpus
from afterword.store.protocol import ScopedStore
from afterword.support.settings import Settings

# A few more are read than are asked for, since some turn out to be repeats, and use and fading can change the order.
_SPARE_CANDIDATES = 5


def search(store: ScopedStore, settings: Settings, project: str, query: Query) -> list[Hit]:
    """Return the best hits in one project, best first."""
    return search_all(store, settings, [project], query)


def search_all(
    store: ScopedStore, settings: Settings, projects: Iterable[str], query: Query, episodes: EpisodeIndex | None = None
) -> list[Hit]:
    """Return the best hits across the projects, best first. With `episodes`, each event's hit names its episode."""
    candidates = [each for project in projects if project for each in _candidates(store, settings, project, query)]
    candidates.sort(key=lambda each: -each.hit.score)
    episode_of = EpisodeFinder(episodes, store, query.at).find if episodes else lambda _: None
    wrong_in = cache(partial(wrong_findings, store))
    return answers.choose(candidates, query.limit, episode_of, lambda event: event.id in wrong_in(event.project))


def _candidates(store: ScopedStore, settings: Settings, project: str, query: Query) -> list[Candidate]:
    """Return what one project may add to the results."""
    trust = readable_share(query.text, query.vector) if query.mode is not Mode.SEMANTIC else 1
    with store.corpus(project) as corpus:
        # A superseded memory is not shown, but it leads to the one that replaced it.
        leads = (Status.SUPERSEDED,) if query.filters.statuses == LIVE else ()
        row_filter = RowFilter(corpus, query.filters, query.at, also=leads)
        found = features.gather(
            corpus,
            row_filter,
            query.text,
            query.vector,
            by_keyword=query.mode is not Mode.SEMANTIC,
            at=query.at,
            count=max(features.CANDIDATES, query.limit * 10),
            per_group=min(query.per_session, query.limit) * 3,
        )
        ranked = ranking.rank(corpus, found, settings, query.at, strict=query.strict, trust=trust)
        ranked, paths = _with_neighbours(store, settings, corpus, row_filter, query, ranked, found)
        if leads and corpus.code(Status.SUPERSEDED) >= 0:
            ranked = ranked.only(RowFilter(corpus, query.filters, query.at).allows(ranked.rows))
        selection = Selection(corpus, row_filter, query, found, settings.weight_meaning * trust)
        candidates = selection.best(ranked, paths, query.limit + _SPARE_CANDIDATES)
        is_outdated = corpus.is_outdated()
    if is_outdated:
        return _candidates(store, settings, project, query)
    hits = [each.hit for each in candidates]
    memories = [item for hit in hits if isinstance(item := hit.passage.item, Memory) and not is_generated(item)]
    strength_of = strengths(store, settings.half_lives, memories, query.at)
    scale = ranking.minor_scale(settings)
    for hit in hits:
        current = strength_of.get(hit.passage.item.id) if isinstance(hit.passage.item, Memory) else None
        if current:
            uses = min(current.activity.reads + current.activity.repeats, 100)
            hit.parts["use"] = scale * settings.weight_use * math.log1p(uses)
            hit.parts["fading"] = scale * settings.weight_fading * (current.strength - 1)
    return candidates


def _with_neighbours(
    store: ScopedStore,
    settings: Settings,
    corpus: Corpus,
    row_filter: RowFilter,
    query: Query,
    ranked: ranking.Ranking,
    found: features.RankingFeatures,
) -> tuple[ranking.Ranking, dict[int, str]]:
    """Return the ranking with the best results' neighbours added, and the path to each.

    A neighbour's score is raised to its share of the result that led to it. It never passes that result.
    """
    if query.mode not in (Mode.HYBRID, Mode.GRAPH) or len(corpus.versions) == 1:
        return ranked, {}
    scores = ranked.scores
    seeds = {int(ranked.rows[at]): float(scores[at]) for at in np.argsort(-scores, kind="stable")[: graph.SEEDS]}
    reached = graph.neighbours(store, corpus, row_filter, seeds, settings.graph_depth) if settings.weight_graph else {}
    rows = np.union1d(ranked.rows, list(reached)).astype(np.intp)
    parts = {name: np.zeros(len(rows), np.float32) for name in (*ranked.parts, "graph")}
    for name, values in ranked.parts.items():
        parts[name][np.searchsorted(rows, ranked.rows)] = values
    widened = ranking.Ranking(rows, parts)
    own = widened.scores
    for row, neighbour in reached.items():
        at = np.searchsorted(rows, row)
        parts["graph"][at] = max(0, settings.weight_graph * neighbour.score - own[at])
    if query.mode is Mode.GRAPH:
        in_graph = np.isin(rows, [*list(seeds)[:1], *reached, *found.rows[found.exact > 0]])
        widened = widened.only(in_graph)
    return widened, {row: neighbour.path for row, neighbour in reached.items()}
