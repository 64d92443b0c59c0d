"""Keyword search. The store finds candidates; how they rank is decided here, for every store."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from afterword.model.event import Event, Kind
from afterword.model.memory import Memory, MemoryType, Origin, Status
from afterword.model.query import Term, terms
from afterword.model.session import page_id
from afterword.model.text import clip, headline
from afterword.store.protocol import Store

SNIPPET_LENGTH = 500
_CANDIDATES_PER_RESULT = 20
_ORIGINS = {Kind.PROMPT: Origin.PERSON, Kind.REPLY: Origin.AGENT, Kind.SUBAGENT: Origin.AGENT}


class Result(Struct, frozen=True, kw_only=True):
    """A memory, or an event. For an event, `type` is its kind."""

    id: str
    type: str
    title: str
    text: str
    session: str | None
    score: float
    warnings: list[str]
    project: str
    origin: Origin
    time: datetime


def search(
    store: Store, project: str | None, query: str, *, limit: int, per_session: int, at: datetime
) -> list[Result]:
    wanted = terms(query)
    candidates = store.candidates(wanted, project, at, max(200, limit * _CANDIDATES_PER_RESULT))
    best = max((candidate.relevance for candidate in candidates), default=1.0)
    scored = [(candidate.relevance / best * _weight(candidate.item), candidate.item) for candidate in candidates]
    shown: Counter[tuple[str, str]] = Counter()
    results: list[Result] = []
    for score, item in sorted(scored, key=lambda pair: -pair[0]):
        if item.session:
            shown[item.project, item.session] += 1
            if shown[item.project, item.session] > per_session or _is_forgotten(store, item.project, item.session):
                continue
        results.append(_result(item, score, wanted))
        if len(results) == limit:
            break
    return results


def _weight(item: Memory | Event) -> float:
    """What someone chose to save outranks what was said, and that outranks tools' output."""
    if isinstance(item, Memory):
        return 0.7 if item.type is MemoryType.SESSION else 1.0
    return 0.5 if item.kind is Kind.TOOL else 0.7


def _is_forgotten(store: Store, project: str, session: str) -> bool:
    page = store.memory(page_id(project, session))
    return page is not None and page.status is Status.ARCHIVED


def _result(item: Memory | Event, score: float, wanted: Sequence[Term]) -> Result:
    return Result(
        id=item.id,
        type=item.type if isinstance(item, Memory) else item.kind,
        title=item.title or headline(item.text),
        text=_snippet(item.text, wanted),
        session=item.session,
        score=round(score, 4),
        warnings=["It is marked as stale."] if isinstance(item, Memory) and item.status is Status.STALE else [],
        project=item.project,
        origin=item.origin if isinstance(item, Memory) else _ORIGINS.get(item.kind, Origin.TOOL),
        time=item.created if isinstance(item, Memory) else item.time,
    )


def _snippet(text: str, wanted: Sequence[Term]) -> str:
    """The stretch with most of the query's words."""
    if len(text) <= SNIPPET_LENGTH:
        return text
    # A word's start stands in for its stem.
    stems = {word[: max(4, len(word) - 3)] for term in wanted for word in term}
    lowered = text.lower()
    step = SNIPPET_LENGTH // 2
    start = max(range(0, len(text), step), key=lambda at: sum(stem in lowered[at : at + step + 50] for stem in stems))
    start = max(0, start - 50)
    return ("…" if start else "") + clip(
        text[start:].partition(" ")[2] if start and " " in text[start : start + 30] else text[start:], SNIPPET_LENGTH
    )
