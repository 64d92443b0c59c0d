"""Chooses which passages of an episode's plan and findings a handoff quotes."""

import heapq
import re
from collections.abc import Iterator, Sequence

from afterword.model.event import Kind
from afterword.model.page_headings import Heading
from afterword.sessions.findings import Finding
from afterword.sessions.outline import (
    introduce_plan,
    render_finding,
)
from afterword.sessions.subjects import subject_terms
from afterword.sessions.summary import Summary
from afterword.text.items import Item, Rank

_FILE_NAME = re.compile(r"`([\w./-]+\.[a-z]{1,5})`")
_SECTION = re.compile(r"[^:.`]{1,40}: ")
_FIRST_FINDINGS, _MAX_FINDINGS = 6, 16


def is_being_carried_out(summary: Summary) -> bool:
    """Return whether the work has a written plan, and has not gone on past it to a commit or to other requests."""
    plan = summary.plan
    if plan is None or any(commit.time > plan.time for commit in summary.commits):
        return False
    return summary.asked is None or summary.asked <= plan.time or bool(summary.open_steps)


def plan_items(summary: Summary, share_bytes: int) -> Iterator[Item]:
    """Yield the written plan's passages, first those on what is still to do. Those within `share_bytes` rank higher."""
    if (plan := summary.plan) is None:
        return
    yield Item(Heading.WRITTEN_PLAN, introduce_plan(plan), Rank.IMPORTANT)
    to_do = set(subject_terms(" ".join(step.text for step in summary.open_steps)))
    # The file that was edited last may not be finished.
    finished = [f"/{path}" for path in summary.changed[-100:] if path != summary.last_edited]
    is_done = list(_about_finished_files([text for text, _ in plan.passages], finished))

    def score(position: int) -> float:
        text, weight = plan.passages[position]
        shared = len(to_do.intersection(subject_terms(text, 100))) if to_do else 0
        return weight + min(shared, 4) / 2 - (2.5 if is_done[position] else 0)

    for position in sorted(range(len(plan.passages)), key=score, reverse=True):
        text = plan.passages[position][0]
        share_bytes -= len(text.encode())
        yield Item(Heading.WRITTEN_PLAN, f"> {text}", Rank.IMPORTANT if share_bytes > 0 else Rank.BACKGROUND)


def _about_finished_files(passages: Sequence[str], paths: Sequence[str]) -> Iterator[bool]:
    """Yield for each passage whether its first file is among these. One that names none goes with the one before."""
    is_finished = False
    for text in passages:
        if named := _FILE_NAME.search(text):
            is_finished = any(path.endswith(f"/{named[1]}") for path in paths)
        elif _SECTION.match(text):
            is_finished = False
        yield is_finished


def best_findings(summary: Summary, lines: Sequence[Item]) -> list[Finding]:
    """Return the most telling findings that the lines do not quote whole, the best first.

    What the agent said on the way to an earlier turn's end counts for little, since it has mostly been dealt with.
    Of two on one subject, only the later is kept.
    """
    quoted = {line.event_id for line in lines if "(in full: id" not in line.text}
    others = [each for each in summary.findings if each.event not in quoted]

    def score(position: int) -> float:
        finding = others[position]
        is_current = summary.asked is None or finding.time >= summary.asked
        is_settled = finding.kind is not Kind.REPLY or finding.event in summary.conclusions
        return finding.weight + 2 * position / len(others) + (1 if is_current else 0 if is_settled else -1)

    best = [others[position] for position in heapq.nlargest(_MAX_FINDINGS, range(len(others)), key=score)]
    terms = {each: set(subject_terms(each.text)) for each in best}

    def is_overtaken(finding: Finding) -> bool:
        later = (terms[each] for each in best if each.time > finding.time)
        return any(len(terms[finding] & other) > len(terms[finding]) / 2 for other in later)

    return [each for each in best if not is_overtaken(each)]


def finding_items(findings: Sequence[Finding]) -> Iterator[Item]:
    for position, finding in enumerate(findings):
        rank = Rank.IMPORTANT if position < _FIRST_FINDINGS else Rank.USEFUL
        yield Item(Heading.FINDINGS, render_finding(finding), rank, event_id=finding.event)
