"""What a search is asked, and what it finds."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from afterword.model.vectors import Vector
from afterword.search.filters import Filters
from afterword.store.corpus import Passage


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


class EpisodeName(Struct, frozen=True):
    id: str
    title: str


@dataclass
class Hit:
    """What was found, with the named parts of its score. The text may have paragraphs from elsewhere in its turn."""

    passage: Passage
    parts: dict[str, float]
    via: str = ""
    # What was asked in its turn, if the text is the agent's answer.
    asked: str = ""
    episode: EpisodeName | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def score(self) -> float:
        return sum(self.parts.values())
