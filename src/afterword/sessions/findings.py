"""Picks the passages that are worth knowing later out of what an agent wrote. They are quoted, never rewritten."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from msgspec import Struct

from afterword.model.event import WRITTEN_BY_AGENT, Event, Kind
from afterword.text import prose
from afterword.text.quoting import paragraphs

MAX_FINDING_CHARS, MIN_FINDING_CHARS = 500, 40
_MAX_PLAN_PASSAGES = 60
_MIN_PLAN_PASSAGE_CHARS, _MAX_PLAN_PASSAGE_CHARS, _MAX_PLAN_CODE_CHARS = 150, 700, 450
_MIN_WEIGHT = 1.0
# What each kind of text is worth, before its words are looked at.
_WEIGHTS = {Kind.REPLY: 0.0, Kind.SUBAGENT: -0.5, Kind.SUMMARY: 0.0, Kind.COMMIT: 1.0}
_NAME = re.compile(r"`[^`\n]+`|\b\w+[./_]\w[\w./]*|\b[a-z]+[A-Z]\w+|\b\d{3,}\b", re.ASCII)


class Finding(Struct, frozen=True, array_like=True):
    """A passage of an event's text, with a weight that says how likely it is to matter."""

    event: str
    kind: Kind
    time: datetime
    text: str
    weight: float


def may_hold_findings(event: Event) -> bool:
    """Return whether an agent wrote the event's text. A plan that a program sent as a prompt is such a text."""
    if event.kind is Kind.PROMPT:
        return event.by_machine and bool(prose.plan_in(event.text))
    return event.kind in WRITTEN_BY_AGENT


def findings_in(event: Event, *, follows_evidence: bool) -> Iterator[Finding]:
    """Yield the findings in a reply, a subagent's report, a compaction summary or a commit's message.

    `follows_evidence` says that the agent has just seen a failure, or has read and searched for a while.
    """
    for position, paragraph in enumerate(paragraphs(event.text, MAX_FINDING_CHARS)):
        text = prose.without_narration(paragraph)
        # A message leads with its conclusion.
        weight = _WEIGHTS[event.kind] + weigh(text) + (0.5 if position == 0 else -0.15 * min(position, 8))
        if follows_evidence:
            weight += 1.0
        if weight >= _MIN_WEIGHT and len(text) >= MIN_FINDING_CHARS:
            yield Finding(event.id, event.kind, event.order, text, round(weight, 2))


def plan_passages(plan: str) -> list[tuple[str, float]]:
    """Return a plan's paragraphs after its title, each with its weight.

    A plan gives its reasons first, and last how to check the result.
    """
    body = plan.partition("\n")[2] if plan.startswith("# ") else plan
    texts = list(
        islice(
            paragraphs(body, _MAX_PLAN_PASSAGE_CHARS, _MIN_PLAN_PASSAGE_CHARS, _MAX_PLAN_CODE_CHARS), _MAX_PLAN_PASSAGES
        )
    )
    places = [3 / (position + 1) + (1 if position >= len(texts) - 2 else 0) for position in range(len(texts))]
    return [(text, round(weigh(text) + place, 2)) for text, place in zip(texts, places, strict=True)]


def weigh(text: str) -> float:
    """Return what a passage is worth by its own words: more if it is substantial, names things, or explains."""
    substance = min(len(text.encode()) / 120, 1.5) - 0.5
    names = min(len(_NAME.findall(text)), 3) / 4
    asks = 1 if "?" in text or "？" in text else 0
    return substance + names - asks + (1.5 if prose.explains(text) else 0)
