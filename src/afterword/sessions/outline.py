"""Renders a summary as markdown items, each with the rank by which it gets its place in a brief."""

from collections.abc import Iterator, Sequence

from afterword.model.event import Progress
from afterword.model.page_headings import Heading
from afterword.sessions.command_log import Failure
from afterword.sessions.summary import Summary
from afterword.text import prose
from afterword.text.items import Item, Rank
from afterword.text.strings import clip, code, counted

_FILES_PER_LINE = 12
_GOAL_OPENING_CHARS = 600
# Marks a prompt that corrects the agent. Stored pages are parsed by it.
CORRECTION = "Correction: "


def outline(summary: Summary, *, reply_length: int) -> Iterator[Item]:
    """Yield a summary's items in the order of a page. The last reply is cut to `reply_length` characters."""
    yield from _goal_items(summary.goal)
    if summary.latest_request:
        yield Item(Heading.LATEST_REQUEST, clip(summary.latest_request, 300), Rank.ESSENTIAL)
    yield from _message_items(summary)
    yield from _file_items(Heading.FILES_CHANGED, list(summary.changed), Rank.ESSENTIAL)
    yield from _list_items(Heading.COMMITS, [clip(commit, 160) for commit in summary.commits], Rank.USEFUL, 3)
    yield from _list_items(Heading.DEAD_ENDS, summary.dead_ends, Rank.IMPORTANT, 3)
    yield from _list_items(
        Heading.FAILING, [_render_failure(failure) for failure in summary.failing], Rank.ESSENTIAL, 2
    )
    yield from _list_items(Heading.PASSING, summary.passing_checks, Rank.USEFUL, 3)
    yield from _plan_items(summary)
    yield from _list_items(Heading.QUESTIONS, summary.questions, Rank.ESSENTIAL, 3)
    yield Item(Heading.NEXT_STEP, _next_step(summary), Rank.ESSENTIAL)
    if summary.last_reply:
        quoted = "\n".join(f"> {line}" for line in prose.excerpt(summary.last_reply, reply_length).splitlines())
        quoted += f"\n\n(in full: id {summary.last_reply_id})" if "…" in quoted else ""
        when = ", before the last prompt" if summary.reply_is_older else ""
        yield Item(f"{Heading.LAST_WORDS}{when}", quoted, Rank.IMPORTANT)
    if summary.unanswered:
        yield from _list_items(Heading.LAST_CALLS, summary.last_calls, Rank.USEFUL, 4)
    yield from _list_items(Heading.SUBAGENTS, summary.findings, Rank.BACKGROUND, 2)
    if not summary.changed:
        yield from _file_items(
            Heading.FILES_READ, [path for path, _ in summary.read.most_common(_FILES_PER_LINE)], Rank.USEFUL
        )


def other_work_items(asides: list[str], unfinished: list[Summary]) -> Iterator[Item]:
    """Yield the items that other sessions of the chain add: side questions and unfinished tasks."""
    yield from _list_items("Side questions since", asides, Rank.IMPORTANT, 1)
    yield from _list_items(
        "Other work left unfinished", [_render_unfinished(each) for each in unfinished], Rank.IMPORTANT, 2
    )


def _list_items(heading: str, texts: Sequence[str], rank: Rank, count: int) -> Iterator[Item]:
    """Yield a list item for each text, oldest first. Only the last `count` get the full rank."""
    for age, text in zip(reversed(range(len(texts))), texts, strict=True):
        yield Item(heading, f"- {text}", _rank_by_age(rank, age, count))


def _goal_items(goal: str) -> Iterator[Item]:
    """Yield the goal. A long goal is two items, so that a small budget still holds its opening sentences."""
    split = goal.rfind(". ", 0, _GOAL_OPENING_CHARS) + 1 if len(goal) > _GOAL_OPENING_CHARS else 0
    if split:
        yield Item(Heading.GOAL, goal[:split], Rank.ESSENTIAL)
    if goal:
        yield Item(Heading.GOAL, goal[split:].strip(), Rank.IMPORTANT if split else Rank.ESSENTIAL)


def _message_items(summary: Summary) -> Iterator[Item]:
    """Return the user's later messages in their order, since each refers to the ones before.

    A correction holds long after it was made, so more of those keep their rank.
    """
    heading = Heading.USER_SAID if summary.goal else Heading.USER_SENT
    items = []
    corrections = 0
    for age, message in enumerate(reversed(summary.messages)):
        if message.is_correction:
            items.append(Item(heading, f"- {CORRECTION}{message.text}", _rank_by_age(Rank.ESSENTIAL, corrections, 4)))
            corrections += 1
        else:
            items.append(Item(heading, f"- {message.text}", _rank_by_age(Rank.ESSENTIAL, age, 1)))
    return reversed(items)


def _rank_by_age(rank: Rank, age: int, count: int) -> Rank:
    """Return `rank` for the newest `count` items, and ever lower ranks for older ones."""
    if age < count:
        return rank
    steps_down = 1 if age < count + 4 else 3
    return Rank.PAGE_ONLY if age >= 20 else Rank(min(rank + steps_down, Rank.PAGE_ONLY))


def _file_items(heading: str, paths: list[str], rank: Rank) -> Iterator[Item]:
    """Yield the paths in lines of falling rank, with those outside the repository last."""
    paths.sort(key=lambda path: path.startswith("/"))
    for line, start in enumerate(range(0, len(paths), _FILES_PER_LINE)):
        names = ", ".join(code(path, 120) for path in paths[start : start + _FILES_PER_LINE])
        total = f"{len(paths)} in all: " if line == 0 and len(paths) > _FILES_PER_LINE else ""
        yield Item(heading, total + names, Rank(min(rank + line * 2, Rank.PAGE_ONLY)))


def _render_failure(failure: Failure) -> str:
    facts = [f"exit {failure.exit_code}"] if failure.exit_code else []
    if failure.runs > 1:
        facts.append(f"failed {failure.runs} times")
    if failure.edits_since:
        facts.append(f"no result seen since {counted(len(failure.edits_since), 'later edit')}")
    head = code(failure.command, 120 if failure.is_scratch else 400) + (f" ({', '.join(facts)})" if facts else "")
    return "\n".join(
        [head, *(f"  - {code(line, 200)}" for line in dict.fromkeys([*failure.errors, failure.tally]) if line)]
    )


def _plan_items(summary: Summary) -> Iterator[Item]:
    for position, step in enumerate(summary.open_steps):
        note = " (in progress)" if step.progress is Progress.ACTIVE else ""
        yield Item(Heading.PLAN, f"- [ ] {step.text}{note}", Rank.IMPORTANT if position < 5 else Rank.BACKGROUND)
    if done := [step.text for step in summary.plan if step.progress is Progress.DONE]:
        yield Item(Heading.PLAN, f"- [x] {clip('; '.join(done), 500)}", Rank.USEFUL)


def _next_step(summary: Summary) -> str:
    """Return what the next session should do first."""
    steps = []
    if summary.unanswered:
        steps.append(f"The agent stopped in the middle of its work on {summary.unanswered}.")
    if summary.stated_next_step:
        steps.append(f"It said: “{summary.stated_next_step}”")
    elif summary.open_steps:
        active = [step for step in summary.open_steps if step.progress is Progress.ACTIVE] or summary.open_steps
        steps.append(f"Next in its plan: {active[0].text.rstrip('.')}.")
    if failure := next((each for each in reversed(summary.failing) if not each.is_scratch), None):
        command = code(failure.command, 120)
        steps.append(
            f"Run {command} again, to check the later edits." if failure.edits_since else f"Get {command} to pass."
        )
    elif summary.failing:
        steps.append("Its last command failed.")
    if not steps and summary.questions:
        steps.append("The open questions wait for the user's answer.")
    if not steps:
        steps.append("None was left: the agent finished its turn.")
    changed_code = any(not path.endswith((".md", ".rst", ".txt")) for path in summary.changed)
    if changed_code and not summary.failing and not summary.passing_checks:
        steps.append("No test or linter was seen to run after the last edit.")
    return " ".join(steps)


def _render_unfinished(summary: Summary) -> str:
    """Return a few lines on a task that was left unfinished."""
    lines = [f"“{clip(summary.subject, 200)}”"]
    lines += [f"  - Still failing: {code(failure.command)}" for failure in summary.failing[-2:]]
    lines += [f"  - To do: {step.text}" for step in summary.open_steps[:3]]
    lines += [f"  - {CORRECTION}{clip(message.text, 200)}" for message in summary.messages if message.is_correction][
        -2:
    ]
    lines += [f"  - Open question: {question}" for question in summary.questions[-1:]]
    if summary.stated_next_step:
        lines.append(f"  - It said: “{summary.stated_next_step}”")
    return "\n".join(lines)
