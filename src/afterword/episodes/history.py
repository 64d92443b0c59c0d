"""Shares a handoff's room between its plan, its findings and its latest conversation."""

import heapq
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate, takewhile

from afterword.episodes.conversation import AGENT, Line
from afterword.episodes.handoffs import Handoff
from afterword.episodes.page_edits import without_replaced
from afterword.model.page_headings import Heading
from afterword.sessions.findings import Finding
from afterword.sessions.outline import (
    introduce_plan,
    last_word_first,
    render_finding,
)
from afterword.sessions.summary import Summary
from afterword.text.items import Item, Rank
from afterword.text.packing import choose, heading_bytes, size_in_bytes
from afterword.text.strings import clip

CONVERSATION = "The latest conversation"
OWN_STATE = "Where this session stands"
# The shares of the budget that the conversation and the written plan are sure of, if they need them.
_CONVERSATION_SHARE, _PLAN_SHARE = 0.36, 0.2
# The conversation gets up to this share in order to reach the agent's last reply.
_LAST_REPLY_SHARE = 0.55
_MAX_BYTES_BEFORE = 1200
_FIRST_FINDINGS, _MAX_FINDINGS = 5, 24
_MIN_REPLY_BYTES = 300
_FIRST_HEADINGS = (
    Heading.HANDOFF,
    OWN_STATE,
    Heading.GOAL,
    Heading.USER_SENT,
    Heading.USER_SAID,
    Heading.LATEST_REQUEST,
    Heading.FINDINGS,
    Heading.WRITTEN_PLAN,
)


def with_history(state: list[Item], handoff: Handoff, budget_bytes: int) -> list[Item]:
    """Return the items on the work's state, with its plan, its findings and its conversation in the room that remains.

    What the conversation quotes is not told a second time.
    """
    summary = without_replaced(handoff.summary, handoff.edits)
    spare = budget_bytes - size_in_bytes([item for item in state if item.rank is Rank.ESSENTIAL])
    lines, needed = _conversation_items(
        handoff.conversation, summary, min(int(budget_bytes * _LAST_REPLY_SHARE), spare)
    )
    count = _count_fitting(lines, min(max(int(budget_bytes * _CONVERSATION_SHARE), needed), spare))
    findings = _best_findings(summary.findings, lines[:count], summary.asked or handoff.episode.started)
    rest = [*state, *_plan_items(summary, int(budget_bytes * _PLAN_SHARE)), *_finding_items(findings)]
    chosen = choose(_not_quoted(rest, lines[:count]), budget_bytes - size_in_bytes(lines[:count]))
    room = budget_bytes - size_in_bytes([*chosen, *lines[:count]])
    for line in lines[count:]:
        without_it = _not_quoted(chosen, [line])
        freed = size_in_bytes(chosen) - size_in_bytes(without_it) if len(without_it) < len(chosen) else 0
        cost = size_in_bytes([line]) - (heading_bytes(CONVERSATION) if count else 0) - freed
        if cost > room:
            break
        chosen, room, count = without_it, room - cost, count + 1
    before = _items_before(handoff.before, min(room, _MAX_BYTES_BEFORE)) if count == len(lines) else []
    return [*_in_reading_order(chosen, summary, findings), *reversed([*lines[:count], *before])]


def _not_quoted(items: Sequence[Item], lines: Sequence[Item]) -> list[Item]:
    """Return the items whose words these lines of the conversation lack. A long reply is quoted only in part."""
    quoted = {line.event_id: " ".join(line.text.split()) for line in lines if line.event_id}
    return [item for item in items if item.event_id not in quoted or not _is_in(item, quoted[item.event_id])]


def _is_in(item: Item, line: str) -> bool:
    return "(in full: id" not in line or item.text.removeprefix("- ")[:30] in line


def _items_before(lines: Sequence[Line], budget_bytes: int) -> list[Item]:
    """Return the last lines of the turn before the episode, the last first, behind a note on the cut."""
    texts = ["- (here the subject seems to change)", *(line.render() for line in lines)]
    items = [Item(CONVERSATION, text, Rank.BACKGROUND) for text in texts]
    count = _count_fitting(items, budget_bytes)
    return items[:count] if count > 1 else []


def _count_fitting(items: Sequence[Item], budget_bytes: int) -> int:
    """Return how many of the conversation's first items fit the budget."""
    sizes = accumulate(size_in_bytes([item]) - heading_bytes(CONVERSATION) for item in items)
    return len(list(takewhile(lambda size: size + heading_bytes(CONVERSATION) <= budget_bytes, sizes)))


def _conversation_items(lines: Sequence[Line], summary: Summary, limit_bytes: int) -> tuple[list[Item], int]:
    """Return the lines as items, the last first, and the bytes that it takes to reach the agent's last reply.

    That reply is shortened to keep those within `limit_bytes`. A line that has a section of its own only points to it.
    """
    above = {each.event: "quoted above" for each in summary.messages if each.is_correction}
    if summary.latest_request:
        above[summary.latest_request.event] = "the latest request, above"
    if summary.goal:
        above[summary.goal.event] = "the goal, above"
        lines = lines[:-1] if lines and lines[-1].event == summary.goal.event else lines
    items: list[Item] = []
    needed = 0
    for line in lines:
        if line.event in above:
            opening = f"“{clip(line.text, 30)}” " if len(line.text) > 60 else ""
            line = Line("", line.speaker, f"{opening}({above[line.event]})")
        is_last_reply = line.speaker == AGENT and bool(line.event) and not needed
        if is_last_reply:
            line = line.shortened(max(limit_bytes - size_in_bytes(items), _MIN_REPLY_BYTES) * 4 // 5)
        items.append(Item(CONVERSATION, line.render(), Rank.USEFUL, event_id=line.event))
        if is_last_reply:
            needed = size_in_bytes(items)
    return items, needed


def _plan_items(summary: Summary, share_bytes: int) -> Iterator[Item]:
    """Yield the written plan in pieces. Those within `share_bytes` rank before the findings."""
    if (plan := summary.plan) is None:
        return
    yield Item(Heading.WRITTEN_PLAN, introduce_plan(plan), Rank.IMPORTANT)
    if any(commit.time > plan.time for commit in summary.commits):
        share_bytes //= 3
    for text, _ in sorted(plan.passages, key=lambda each: -each[1]):
        share_bytes -= len(text.encode())
        yield Item(Heading.WRITTEN_PLAN, f"> {text}", Rank.IMPORTANT if share_bytes > 0 else Rank.BACKGROUND)


def _best_findings(findings: Sequence[Finding], lines: Sequence[Item], since: datetime) -> list[Finding]:
    """Return the most telling findings that the lines do not quote whole, the best first.

    The later of two counts for more, since it may overrule the other. So does one `since` the latest request.
    """
    quoted = {line.event_id for line in lines if "(in full: id" not in line.text}
    others = [each for each in findings if each.event not in quoted]

    def score(position: int) -> float:
        return others[position].weight + 2 * position / len(others) + (1 if others[position].time >= since else 0)

    best = heapq.nlargest(_MAX_FINDINGS, range(len(others)), key=score)
    return [others[position] for position in best]


def _finding_items(findings: Sequence[Finding]) -> Iterator[Item]:
    for position, finding in enumerate(findings):
        rank = Rank.IMPORTANT if position < _FIRST_FINDINGS else Rank.USEFUL
        yield Item(Heading.FINDINGS, render_finding(finding), rank, event_id=finding.event)


def _in_reading_order(items: Sequence[Item], summary: Summary, findings: Sequence[Finding]) -> list[Item]:
    """Return the items with the plan and the findings after the user's words, each in its own order."""
    chosen = set(findings)
    texts = [f"> {text}" for text, _ in summary.plan.passages] if summary.plan else []
    texts += map(render_finding, last_word_first([each for each in summary.findings if each in chosen]))
    places = {text: place for place, text in enumerate(texts)}
    present = dict.fromkeys(item.heading for item in items)
    headings = list(dict.fromkeys([*(each for each in _FIRST_HEADINGS if each in present), *present]))
    return sorted(items, key=lambda item: (headings.index(item.heading), places.get(item.text, -1)))
