"""Chooses which passages of an episode's plan and findings a handoff quotes."""

import heapq
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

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
from afterword.text.quoting import excerpt, plain_lines

_FILE_NAME = re.compile(r"`([\w./-]+\.[a-z]{1,5})`")
_SECTION = re.compile(r"[^:.`]{1,40}: ")
_SECTION_START = re.compile(r"\d+\. |[^-`|].{0,120}:$")
_FIRST_FINDINGS, _FIRST_FINDINGS_OF_LESS_USE, _MAX_FINDINGS = 6, 2, 16
_MIN_PART_BYTES, _MAX_COMPARED = 400, 300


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
    # A request such as "fix the medium ones" means something that was said before.
    asked = (
        _current_terms(summary)
        if summary.current and summary.current.answered and len(others) < _MAX_COMPARED
        else set()
    )

    def score(position: int) -> float:
        finding = others[position]
        is_current = summary.asked is None or finding.time >= summary.asked
        is_settled = finding.kind is not Kind.REPLY or finding.event in summary.conclusions
        weight = (
            finding.weight + min(len(asked.intersection(subject_terms(finding.text))), 2) if asked else finding.weight
        )
        return weight + 2 * position / len(others) + (1 if is_current else 0 if is_settled else -1)

    best = [others[position] for position in heapq.nlargest(_MAX_FINDINGS, range(len(others)), key=score)]
    terms = {each: set(subject_terms(each.text)) for each in best}

    def is_overtaken(finding: Finding) -> bool:
        later = (terms[each] for each in best if each.time > finding.time)
        return any(len(terms[finding] & other) > len(terms[finding]) / 2 for other in later)

    return [each for each in best if not is_overtaken(each)]


def finding_items(findings: Sequence[Finding], summary: Summary, *, has_a_source: bool) -> Iterator[Item]:
    """Yield an item for each finding. Fewer rank high if they are from an earlier stage, or a source needs the room."""
    for position, finding in enumerate(findings):
        is_earlier = summary.stage_began is not None and finding.time < summary.stage_began
        count = _FIRST_FINDINGS_OF_LESS_USE if is_earlier or has_a_source else _FIRST_FINDINGS
        rank = Rank.IMPORTANT if position < count else Rank.USEFUL
        yield Item(Heading.FINDINGS, render_finding(finding), rank, event_id=finding.event)


def relevant_parts(reply: str, summary: Summary, limit_bytes: int) -> str:
    """Return what fits of the reply that the current request answers, without what bears least on the work."""
    with_code = plain_lines(reply, limit_bytes)
    sections = _sections(with_code if len("\n  ".join(with_code).encode()) < limit_bytes * 0.9 else plain_lines(reply))
    wanted, to_do = _current_terms(summary), set(subject_terms(" ".join(step.text for step in summary.open_steps)))
    done = set(subject_terms(" ".join(step.text for step in summary.steps))) - to_do

    def score(position: int) -> float:
        heading, terms = set(subject_terms(sections[position][0])), set(subject_terms(" ".join(sections[position]), 99))
        is_at_an_end = position in (0, len(sections) - 1)
        named = 2 * len(heading & wanted) + len(terms & wanted) + min(len(heading & to_do), 2) - len(heading & done)
        return named + 1.5 * is_at_an_end - position / len(sections)

    kept = {}
    for position in sorted(range(len(sections)), key=score, reverse=True):
        text = "\n".join(sections[position])
        size = len(text.encode()) + 3 * len(sections[position])
        if size > limit_bytes >= _MIN_PART_BYTES:
            text, size = excerpt(text, limit_bytes * len(text) // size), limit_bytes
        if size <= limit_bytes:
            kept[position], limit_bytes = text, limit_bytes - size
    parts = (kept.get(position, "…") for position in range(len(sections)))
    return "\n".join(text for text, _ in groupby(parts))


def _current_terms(summary: Summary) -> set[str]:
    messages = summary.current.messages if summary.current else []
    return {term for each in messages for term in subject_terms(each.text)}


def _sections(lines: Sequence[str]) -> list[list[str]]:
    """Return the lines in runs that each begin at a heading or a numbered item."""
    sections: list[list[str]] = []
    for line in lines:
        is_heading = _SECTION_START.match(line) and not (sections and sections[-1][-1].endswith(":"))
        if is_heading or not sections:
            sections.append([])
        sections[-1].append(line)
    return sections
