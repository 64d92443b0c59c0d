"""A summary as markdown items, each with the rank by which it gets its place in a brief."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from afterword.consolidate import prose
from afterword.consolidate.commands import Failure, code
from afterword.consolidate.summary import Summary
from afterword.model.event import Progress
from afterword.model.text import clip, counted

_FILES_A_LINE = 12


class Rank(IntEnum):
    ESSENTIAL = 0
    IMPORTANT = 1
    USEFUL = 2
    BACKGROUND = 3
    PAGE_ONLY = 4


class Item(NamedTuple):
    """Shown whole or not at all."""

    heading: str
    text: str
    rank: Rank


def render(items: Iterable[Item], level: int) -> str:
    sections: dict[str, list[str]] = {}
    for item in items:
        sections.setdefault(item.heading, []).append(item.text)
    return "\n\n".join(
        "\n".join([f"{'#' * level} {heading}", *texts] if heading else texts) for heading, texts in sections.items()
    )


def outline(summary: Summary, *, reply_length: int) -> Iterator[Item]:
    if summary.goal:
        yield Item("Goal", summary.goal, Rank.ESSENTIAL)
    yield from _newest("The user then asked" if summary.goal else "The user sent", summary.requests, Rank.ESSENTIAL, 1)
    yield from _newest("The user's corrections", summary.corrections, Rank.ESSENTIAL, 3)
    yield from _files("Files changed", list(summary.changed), Rank.ESSENTIAL)
    yield from _newest("Commits", [clip(commit, 160) for commit in summary.commits], Rank.USEFUL, 3)
    yield from _newest("What did not work", summary.dead_ends, Rank.IMPORTANT, 3)
    yield from _newest("Still failing", [_failure(failure) for failure in summary.failing], Rank.ESSENTIAL, 2)
    if summary.last_passing_check:
        yield Item("Passing since the last edit", f"- {summary.last_passing_check}", Rank.USEFUL)
    yield from _plan(summary)
    yield from _newest("Open questions", summary.questions, Rank.ESSENTIAL, 3)
    yield Item("Next step", _next_step(summary), Rank.ESSENTIAL)
    if summary.last_reply:
        quoted = "\n".join(f"> {line}" for line in prose.excerpt(summary.last_reply, reply_length).splitlines())
        yield Item("The agent's last words", quoted, Rank.IMPORTANT)
    yield from _newest("Subagents reported", summary.findings, Rank.BACKGROUND, 2)
    if not summary.changed:
        yield from _files("Files read", [path for path, _ in summary.read.most_common(_FILES_A_LINE)], Rank.USEFUL)
    yield from _newest("Side questions since", summary.asides, Rank.USEFUL, 2)
    yield from _newest("Left unfinished before that", [_left(each) for each in summary.unfinished], Rank.IMPORTANT, 2)


def _newest(heading: str, texts: Sequence[str], rank: Rank, count: int) -> Iterator[Item]:
    """The newest `count` get the rank, and older ones ever lower ranks."""
    for age, text in zip(reversed(range(len(texts))), texts, strict=True):
        yield Item(
            heading,
            f"- {text}",
            Rank(min(rank + (age >= count) + (age >= count + 4) * 2 + (age >= 20), Rank.PAGE_ONLY)),
        )


def _files(heading: str, paths: list[str], rank: Rank) -> Iterator[Item]:
    paths.sort(key=lambda path: path.startswith("/"))
    for line, start in enumerate(range(0, len(paths), _FILES_A_LINE)):
        names = ", ".join(code(path, 120) for path in paths[start : start + _FILES_A_LINE])
        total = f"{len(paths)} in all: " if line == 0 and len(paths) > _FILES_A_LINE else ""
        yield Item(heading, total + names, Rank(min(rank + line * 2, Rank.PAGE_ONLY)))


def _failure(failure: Failure) -> str:
    facts = [f"exit {failure.exit_code}"] if failure.exit_code else []
    if failure.runs > 1:
        facts.append(f"failed {failure.runs} times")
    if failure.edits_since:
        facts.append(f"not run again after {counted(len(failure.edits_since), 'later edit')}")
    head = code(failure.command, 400) + (f" ({', '.join(facts)})" if facts else "")
    return "\n".join([head, *(f"  - {code(line, 200)}" for line in failure.errors)])


def _plan(summary: Summary) -> Iterator[Item]:
    for position, step in enumerate(summary.open_steps):
        note = " (in progress)" if step.progress is Progress.ACTIVE else ""
        yield Item("Its plan", f"- [ ] {step.text}{note}", Rank.IMPORTANT if position < 5 else Rank.BACKGROUND)
    if done := [step.text for step in summary.plan if step.progress is Progress.DONE]:
        yield Item("Its plan", f"- [x] {clip('; '.join(done), 500)}", Rank.USEFUL)


def _next_step(summary: Summary) -> str:
    steps = []
    if summary.unanswered:
        request = (
            "the goal" if summary.unanswered in (summary.goal, "carry on") else f"“{clip(summary.unanswered, 200)}”"
        )
        steps.append(f"The agent stopped in the middle of its work on {request}.")
    if summary.stated_next_step:
        steps.append(f"It said: “{summary.stated_next_step}”")
    elif summary.open_steps:
        active = [step for step in summary.open_steps if step.progress is Progress.ACTIVE] or summary.open_steps
        steps.append(f"Next in its plan: {active[0].text.rstrip('.')}.")
    if summary.failing:
        failure = summary.failing[-1]
        command = code(failure.command, 120)
        steps.append(
            f"Run {command} again, to check the later edits." if failure.edits_since else f"Get {command} to pass."
        )
    if not steps and summary.questions:
        steps.append("The open questions wait for the user's answer.")
    return " ".join(steps) or "None was left: the agent finished its turn."


def _left(summary: Summary) -> str:
    lines = [f"“{clip(summary.goal or summary.unanswered, 200)}”"]
    lines += [f"  - Still failing: {code(failure.command)}" for failure in summary.failing[-2:]]
    lines += [f"  - To do: {step.text}" for step in summary.open_steps[:3]]
    if summary.stated_next_step:
        lines.append(f"  - It said: “{summary.stated_next_step}”")
    return "\n".join(lines)
