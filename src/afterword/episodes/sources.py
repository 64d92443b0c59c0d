"""Chooses the findings that a person is shown of an episode, and groups them by the text that they are quoted from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import asdict

from afterword.agents import agent_label
from afterword.episodes.page_text import lines_of, tells_something
from afterword.episodes.quotations import FindingInfo, describe_finding, live_quotations
from afterword.model.dismissal import Reason
from afterword.model.event import Kind, Outcome
from afterword.model.session import Session
from afterword.sessions.dismissals import dismissed_findings
from afterword.sessions.findings import Finding
from afterword.sessions.summary import Work
from afterword.store.protocol import ScopedStore

# What a finding gains if the agent ended a turn with it, and loses for each better one from the same text.
_CONCLUSION_BONUS, _SAME_SOURCE_PENALTY = 1.0, 1.0


class ShownFinding(FindingInfo, kw_only=True):
    lines: Annotated[list[str], Meta(description="The text, with each item of a list on a line of its own.")]


class FindingSource(Struct, kw_only=True):
    """A reply, a plan, a report, a summary or a commit's message, with the findings that are quoted from it."""

    event: str
    session: str
    agent_label: str
    kind: Kind
    time: datetime
    outcome: Annotated[Outcome | None, Meta(description="Of a plan: ok if it was approved.")]
    dismissed: Annotated[Reason | None, Meta(description="Why agents are not told any of it, if it was marked.")]
    findings: list[ShownFinding]


class _Found(NamedTuple):
    finding: Finding
    session: Session
    worth: float
    outcome: Outcome | None = None


def sources_of(
    store: ScopedStore, project: str, works: Sequence[tuple[Session, Work]], limit: int, wanted: str
) -> tuple[list[FindingSource], int]:
    """Return the sources of the best `limit` findings, the last word first, and how many findings there are in all.

    Those of the event `wanted` come too, and those that are pinned or shared.
    """
    everything = {each.finding: each for each in _all_findings(works)}
    best = set(_ranked(list(everything.values()))[:limit])
    live = live_quotations(store, project, list({each.event for each in everything}))
    by_event: dict[str, list[tuple[_Found, FindingInfo]]] = {}
    for finding, found in everything.items():
        info = describe_finding(finding.event, finding.time, finding.text, live)
        if finding in best or finding.event == wanted or info.pinned or info.shared:
            by_event.setdefault(finding.event, []).append((found, info))
    reasons = dismissed_findings(store, project)
    sources = [_source(store, own, reasons.get(event)) for event, own in by_event.items()]
    return sorted(sources, key=lambda each: each.time, reverse=True), len(everything)


def _source(store: ScopedStore, own: list[tuple[_Found, FindingInfo]], dismissed: Reason | None) -> FindingSource:
    first, _ = own[0]
    events = store.events_by_id(first.finding.event)
    whole_text = next((each.text for each in events if each.project == first.session.project), "")
    return FindingSource(
        event=first.finding.event,
        session=first.session.id,
        agent_label=agent_label(first.session.agent),
        kind=first.finding.kind,
        time=first.finding.time,
        outcome=first.outcome,
        dismissed=dismissed,
        findings=[ShownFinding(**asdict(info), lines=lines_of(found.finding, whole_text)) for found, info in own],
    )


def _all_findings(works: Sequence[tuple[Session, Work]]) -> Iterator[_Found]:
    """Yield each turn's findings, and its plan's passages."""
    for session, work in works:
        for turn in work.turns:
            if plan := turn.plan:
                for text, weight in plan.passages:
                    yield _Found(Finding(plan.event, Kind.PLAN, plan.time, text, weight), session, weight, plan.outcome)
            for finding in turn.findings:
                is_conclusion = turn.is_finished and finding.event == turn.reply_id
                yield _Found(finding, session, finding.weight + (_CONCLUSION_BONUS if is_conclusion else 0))


def _ranked(everything: list[_Found]) -> list[Finding]:
    """Return the findings, first those that give a cause or a reason, and not all from one text.

    The last plan leads, since it may reverse all that was decided before.
    """
    plans = [each for each in everything if each.finding.kind is Kind.PLAN]
    last_plan = max(plans, key=lambda each: (each.finding.time, each.worth)).finding if plans else None
    better: Counter[str] = Counter()
    scores = {}
    for finding, _, worth, _ in sorted(everything, key=lambda each: each.worth, reverse=True):
        score = worth - _SAME_SOURCE_PENALTY * better[finding.event]
        scores[finding] = finding == last_plan, tells_something(finding), score
        better[finding.event] += 1
    return sorted(scores, key=scores.__getitem__, reverse=True)
