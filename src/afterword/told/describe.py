"""Describes what sessions were told, for a person: each text in its parts, with their reasons and their cost."""

from collections import Counter
from datetime import datetime
from functools import cached_property
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from afterword.agents import agent_label
from afterword.episodes.dismissals import dismissed_handoffs
from afterword.episodes.index import EpisodeIndex
from afterword.episodes.quotations import quoted_event
from afterword.model.dismissal import HANDOFF_PREFIX, Dismissal, Reason
from afterword.model.event import Event, Kind, Outcome, now
from afterword.model.session import Session
from afterword.model.telling import Part, PartKind, Telling, TellingKind, ToldTotals, text_of
from afterword.sessions.dismissals import dismissed_findings
from afterword.store.protocol import ScopedStore
from afterword.text.packing import estimate_tokens
from afterword.text.strings import clip, code
from afterword.told.targets import reason_for_memory

_MAX_QUOTED_CHARS = 80
# A session's first prompt is among this many of its first events.
_FIRST_EVENTS = 10
_OF_ANOTHER_ROLE = "[not shown to an isolated agent]"
_STARTS = {
    "resume": "as the session resumed",
    "compact": "after a compaction",
    "clear": "after the session was cleared",
}
Tokens = Annotated[int, Meta(description="An estimate: the text's bytes of UTF-8, divided by four.")]


class ToldSession(Struct, kw_only=True):
    id: str
    title: Annotated[str, Meta(description="Empty if it has had no prompt.")]
    agent: str
    agent_label: str
    branch: str
    last_told: datetime | None
    briefs: int
    hints: int
    notices: int
    tokens: Tokens


class ToldPart(Struct, kw_only=True):
    text: Annotated[str, Meta(description="With line breaks between them, the parts' texts are the whole.")]
    kind: Annotated[PartKind, Meta(description="A frame is the fence or a heading. What was purged is removed.")]
    id: Annotated[str, Meta(description="What /v1/dismissals takes, if it is a handoff, a finding or a memory.")] = ""
    is_continued: Annotated[bool, Meta(description="Whether an earlier part has this id, and the cost of both.")] = (
        False
    )
    tokens: Tokens = 0
    why: str = ""
    matched: Annotated[list[str], Meta(description="Its words that the prompt had too.")] = []
    dismissed: Annotated[Reason | None, Meta(description="As things stand now.")] = None
    status: Annotated[str, Meta(description="A memory's, as things stand now.")] = ""
    project: Annotated[str, Meta(description="The id of a memory's project.")] = ""
    session: Annotated[str, Meta(description="The one that a finding is from.")] = ""


class Told(Struct, kw_only=True):
    kind: TellingKind
    time: datetime
    occasion: Annotated[str, Meta(description="When it was given, in words.")]
    event: Annotated[str, Meta(description="The id of the event that it answered, if that was captured.")]
    subagent: Annotated[str, Meta(description="The one that got it, if the session itself did not.")]
    tokens: Tokens
    text: Annotated[str, Meta(description="Exactly as given. It is empty once it is older than output_days.")]
    parts: list[ToldPart]


def describe_session(store: ScopedStore, session: Session, totals: ToldTotals | None) -> ToldSession:
    """Return a session with how much it was told."""
    counts = asdict(totals) if totals else {"last_told": None, "briefs": 0, "hints": 0, "notices": 0, "tokens": 0}
    counts.pop("session", None)
    return ToldSession(
        id=session.id,
        title=_title_of(store, session),
        agent=session.agent,
        agent_label=agent_label(session.agent),
        branch=session.branch,
        **counts,
    )


def _title_of(store: ScopedStore, session: Session) -> str:
    if page := store.memory(session.page_id):
        return page.title
    events = store.events(session.project, session.id, limit=_FIRST_EVENTS)
    return next((clip(each.text, _MAX_QUOTED_CHARS) for each in events if each.kind is Kind.PROMPT), "")


class TellingDescriber:
    """Describes the tellings of one project, with what has become of their parts since."""

    def __init__(self, store: ScopedStore, project: str, index: EpisodeIndex) -> None:
        self._store, self._project, self._index = store, project, index

    def describe(self, telling: Telling) -> Told:
        event = self._event(telling.event)
        if self._store.visibility.only_role:
            telling = telling.without(self._is_of_another_role, _OF_ANOTHER_ROLE)
        return Told(
            kind=telling.kind,
            time=telling.time,
            occasion=_describe_occasion(telling.occasion, event),
            event=event.id if event else "",
            subagent=telling.subagent,
            tokens=telling.tokens,
            text=text_of(telling.parts),
            parts=self._describe_parts(telling.parts),
        )

    def _is_of_another_role(self, part: Part) -> bool:
        """Return whether an isolated agent may not see what the part shows. A session without a role is told all."""
        if part.kind is PartKind.MEMORY:
            return self._store.memory(part.id) is None
        if part.sources:
            return not all(self._store.session(self._project, session) for session in part.sources)
        return bool(part.id)

    def _describe_parts(self, parts: tuple[Part, ...]) -> list[ToldPart]:
        tokens: Counter[str] = Counter()
        for part in parts:
            tokens[part.id] += estimate_tokens(part.text)
        described: list[ToldPart] = []
        for part in parts:
            new = ToldPart(text=part.text, kind=part.kind, id=part.id, why=part.why, matched=list(part.matched))
            new.is_continued = bool(part.id) and any(each.id == part.id for each in described)
            if not new.is_continued and part.kind is not PartKind.REMOVED:
                new.tokens = tokens[part.id] if part.id else estimate_tokens(part.text)
            self._add_present_state(new)
            described.append(new)
        return described

    def _add_present_state(self, part: ToldPart) -> None:
        if part.kind is PartKind.FINDING:
            event = self._event(part.id)
            part.session = event.session if event else ""
            part.dismissed = self._dismissed.get(part.id)
        elif part.id.startswith(HANDOFF_PREFIX):
            part.dismissed = self._dismissed_handoffs.get(part.id.removeprefix(HANDOFF_PREFIX))
        elif part.kind in (PartKind.MEMORY, PartKind.HANDOFF):
            memory = self._store.memory(part.id)
            part.status, part.project = (memory.status, memory.project) if memory else ("", "")
            part.dismissed = reason_for_memory(self._memory_dismissals.get(part.id), memory)
            if memory and self._dismissed and (quoted := quoted_event(self._store, memory)):
                part.dismissed = self._dismissed.get(quoted.id)

    def _event(self, id: str) -> Event | None:
        events = self._store.events_by_id(id) if id else []
        return next((each for each in events if each.project == self._project), None)

    @cached_property
    def _dismissed(self) -> dict[str, Reason]:
        return dismissed_findings(self._store, self._project)

    @cached_property
    def _dismissed_handoffs(self) -> dict[str, Reason | None]:
        """Why each dismissed handoff was dismissed, by each id that its episode goes by."""
        if not any(id.startswith(HANDOFF_PREFIX) for id in self._dismissed):
            return {}
        grouping = self._index.of(self._store, self._project, now())
        reasons: dict[str, Reason | None] = {}
        for id, last in dismissed_handoffs(self._store, self._project, grouping).items():
            if episode := grouping.holding(id):
                reasons |= {turn: last.reason for segment in episode.segments for turn in segment.turns}
        return reasons

    @cached_property
    def _memory_dismissals(self) -> dict[str, Dismissal]:
        return {each.target: each for each in self._store.list_records(Dismissal)}


def _describe_occasion(kind: Kind, event: Event | None) -> str:
    """Return when something was given, as in "with the prompt “…”"."""
    if kind is Kind.START:
        return _STARTS.get(event.title if event else "", "as the session started")
    if kind is Kind.PROMPT:
        return f"with the prompt “{clip(event.text, _MAX_QUOTED_CHARS)}”" if event else "with a prompt"
    if event is None or not (call := event.command or event.title):
        return "after a tool call"
    return f"after {code(call, _MAX_QUOTED_CHARS)}{' failed' if event.outcome is Outcome.FAILED else ''}"
