"""Runs a search: gathers candidates, ranks them, adds their neighbours in the graph, and builds the results."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import islice

import numpy as np
from msgspec import Struct

from afterword.memories.strength import strengths
from afterword.memories.warnings import WarningChecker
from afterword.model.event import WRITTEN_BY_AGENT, Event, Kind
from afterword.model.memory import LIVE, LOCAL_USER, Actor, Edit, Memory, Origin, Status
from afterword.model.passages import is_generated
from afterword.model.speaker import amendment_id, is_typed_prompt
from afterword.model.vectors import Vector
from afterword.search import features, graph, ranking
from afterword.search.filters import Filters, RowFilter
from afterword.store.corpus import Corpus, Passage
from afterword.store.protocol import ScopedStore
from afterword.support.settings import Settings
from afterword.text.strings import headline
from afterword.text.terms import matching_words

# Use and fading are counted for a few more than are asked for, since it can change the order.
_SPARE_HITS = 5


class Mode(StrEnum):
    HYBRID = "hybrid"
    KEYWORD = "keyword"
    SEMANTIC = "semantic"
    GRAPH = "graph"


@dataclass(frozen=True, kw_only=True)
class Query:
    """What to search for, and how."""

    text: str
    vector: Vector | None
    at: datetime
    mode: Mode = Mode.HYBRID
    filters: Filters = Filters()  # noqa: RUF009
    limit: int = 10
    per_session: int = 3
    # Leave weak matches out, rather than rank them last.
    strict: bool = False


class Explanation(Struct, frozen=True, omit_defaults=True):
    parts: dict[str, float]
    # The link or entity that led to it.
    via: str = ""
    # The words of its text that the query's words match.
    matched: list[str] = []


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A memory, or an event. For an event, `type` is its kind. `text` is the passage that matched."""

    id: str
    type: str
    title: str
    text: str
    session: str | None
    score: float
    warnings: list[str]
    project: str
    project_name: str
    origin: Origin
    time: datetime
    author: str = LOCAL_USER
    role: str = ""
    scope: str = ""
    last_edit: Edit | None = None
    explanation: Explanation | None = None

    @property
    def saved_by(self) -> Actor:
        """Return who first saved it, whoever has edited it since."""
        return self.last_edit.saved_by if self.last_edit else Actor(self.author, self.origin, self.role)


@dataclass
class Hit:
    """A passage that was found, with the named parts of its score."""

    passage: Passage
    parts: dict[str, float]
    via: str = ""

    @property
    def score(self) -> float:
        return sum(self.parts.values())


def search(store: ScopedStore, settings: Settings, project: str, query: Query) -> list[Hit]:
    """Return the best hits in one project, best first."""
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
        ranked = ranking.rank(corpus, found, settings, query.at, strict=query.strict)
        ranked, paths = _with_neighbours(store, settings, corpus, row_filter, query, ranked, found)
        if leads and corpus.code(Status.SUPERSEDED) >= 0:
            ranked = ranked.only(RowFilter(corpus, query.filters, query.at).allows(ranked.rows))
        hits = list(islice(_distinct_hits(corpus, query, ranked, paths), query.limit + _SPARE_HITS))
    memories = [item for hit in hits if isinstance(item := hit.passage.item, Memory) and not is_generated(item)]
    strength_of = strengths(store, settings.half_lives, memories, query.at)
    scale = ranking.minor_scale(settings)
    for hit in hits:
        current = strength_of.get(hit.passage.item.id) if isinstance(hit.passage.item, Memory) else None
        if current:
            uses = min(current.activity.reads + current.activity.repeats, 100)
            hit.parts["use"] = scale * settings.weight_use * math.log1p(uses)
            hit.parts["fading"] = scale * settings.weight_fading * (current.strength - 1)
    return sorted(hits, key=lambda hit: -hit.score)[: query.limit]


def search_all(store: ScopedStore, settings: Settings, projects: Iterable[str], query: Query) -> list[Hit]:
    """Return the best hits across the projects, best first."""
    hits = [hit for project in projects if project for hit in search(store, settings, project, query)]
    return sorted(hits, key=lambda hit: -hit.score)[: query.limit]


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


def _distinct_hits(corpus: Corpus, query: Query, ranked: ranking.Ranking, paths: dict[int, str]) -> Iterator[Hit]:
    """Yield hits, best first: one passage of each event or memory, and no more than the limit of each session."""
    order = np.lexsort((-ranked.rows, -ranked.scores))
    held = corpus.passages.take(ranked.rows[order])
    sources: set[int] = set()
    sessions: Counter[int] = Counter()

    def chosen() -> Iterator[int]:
        for at, source, session in zip(order.tolist(), held["source"].tolist(), held["session"].tolist(), strict=True):
            if source not in sources and (not session or sessions[session] < query.per_session):
                sources.add(source)
                sessions[session] += 1
                yield at

    seen: set[tuple[str, str]] = set()
    positions = chosen()
    while batch := list(islice(positions, query.limit + _SPARE_HITS)):
        passages = corpus.read(ranked.rows[batch].tolist())
        for at in batch:
            row = int(ranked.rows[at])
            if (passage := passages.get(row)) is None:
                continue
            # An agent says "Now let's run the tests" many times in one session.
            key = (passage.item.session or passage.item.id, passage.text)
            if key not in seen:
                seen.add(key)
                parts = {name: float(values[at]) for name, values in ranked.parts.items()}
                yield Hit(passage, parts, paths[row] if parts.get("graph") else "")


def build_results(
    store: ScopedStore, hits: list[Hit], checker_for: Callable[[str], WarningChecker], *, explain: str | None
) -> list[Result]:
    """Return the hits as the API gives them, with their warnings.

    `checker_for` returns a project's warning checker. `explain` is the query, if scores are to be explained.
    """
    memories = [item for hit in hits if isinstance(item := hit.passage.item, Memory)]
    warnings: dict[str, list[str]] = {}
    for project in {memory.project for memory in memories}:
        warnings |= checker_for(project).warnings([memory for memory in memories if memory.project == project])
    names = {id: found.name for id in {hit.passage.item.project for hit in hits} if (found := store.project(id))}
    return [_result(store, hit, names, warnings, explain) for hit in hits]


def _event_origin(store: ScopedStore, event: Event) -> Origin:
    """Return whose words an event holds. A prompt that was taken back is no longer the person's."""
    if is_typed_prompt(event):
        return Origin.TOOL if store.events_by_id(amendment_id(event.id)) else Origin.PERSON
    return Origin.AGENT if event.kind in (Kind.PROMPT, *WRITTEN_BY_AGENT) else Origin.TOOL


def _result(
    store: ScopedStore, hit: Hit, names: dict[str, str], warnings: dict[str, list[str]], explain: str | None
) -> Result:
    item = hit.passage.item
    parts = {name: round(value, 4) for name, value in hit.parts.items() if round(value, 4)}
    return Result(
        id=item.id,
        type=item.type if isinstance(item, Memory) else item.kind,
        title=item.title or headline(item.text),
        text=hit.passage.text,
        session=item.session,
        score=round(hit.score, 4),
        warnings=[*warnings[item.id], *_later_change_warnings(store, item)] if isinstance(item, Memory) else [],
        project=item.project,
        project_name=names.get(item.project, ""),
        origin=item.origin if isinstance(item, Memory) else _event_origin(store, item),
        time=item.created if isinstance(item, Memory) else item.time,
        author=item.author if isinstance(item, Memory) else store.visibility.user or LOCAL_USER,
        role=item.role,
        last_edit=item.last_edit if isinstance(item, Memory) else None,
        scope=item.scope if isinstance(item, Memory) else "",
        explanation=None if explain is None else Explanation(parts, hit.via, matching_words(explain, hit.passage.text)),
    )


def _later_change_warnings(store: ScopedStore, memory: Memory) -> list[str]:
    """Return a warning if a memory that was found as of an earlier time has changed since."""
    if (current := store.memory(memory.id)) is None or current.version == memory.version:
        return []
    if current.status is not memory.status:
        return [f"It has since become {current.status}."]
    return ["It has since been changed."] if current.text != memory.text else []
