"""Renders a summary as markdown items, each with the rank by which it gets its place in a brief."""

from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from itertools import islice

from afterword.capture.typed_text import ATTACHMENTS_OPENING
from afterword.model.event import Kind, Outcome, Progress
from afterword.model.page_headings import Heading
from afterword.sessions.command_log import Failure
from afterword.sessions.findings import Finding
from afterword.sessions.subjects import subject_terms
from afterword.sessions.summary import Stop, Summary
from afterword.sessions.turns import Plan, PromptKind, UserMessage
from afterword.text.items import Item, Rank
from afterword.text.quoting import excerpt
from afterword.text.strings import clip, code, counted

NOT_TYPED = "not typed by the user"
# Marks a prompt that corrects the agent. Stored pages are parsed by it.
CORRECTION = "Correction: "
_FILES_PER_LINE, _MAX_LISTED = 10, 20
_GOAL_OPENING_CHARS = 600
_MAX_MESSAGE_CHARS, _MAX_LAST_MESSAGE_CHARS = 400, 1000
_MAX_PAGE_FINDINGS, _MAX_PAGE_REPLY_CHARS = 12, 4000
_SOURCES = {Kind.SUBAGENT: "a subagent, ", Kind.SUMMARY: "its own summary, ", Kind.COMMIT: "a commit's message, "}
_PLAN_STATES = {Outcome.OK: ", which was approved", Outcome.DECLINED: ", which was not approved as it stood"}


def outline(summary: Summary, *, for_page: bool = False) -> Iterator[Item]:
    """Yield the items on what was asked for, what was done and what is left. Only a page has lists at full length."""
    limit = None if for_page else _MAX_LISTED
    yield from _goal_items(summary)
    yield from _message_items(summary, for_page=for_page)
    if request := summary.latest_request:
        text = render_message(request, _MAX_LAST_MESSAGE_CHARS)
        if summary.is_latest_by_machine:
            text = f"({NOT_TYPED}, id {request.event}) {clip(request.text, _MAX_MESSAGE_CHARS)}"
        yield Item(Heading.LATEST_REQUEST, text, Rank.ESSENTIAL, event_id=request.event)
    yield from _step_items(summary)
    yield from _list_items(Heading.DEAD_ENDS, _last(summary.dead_ends, limit), Rank.IMPORTANT, 2)
    yield from islice(
        _file_items(Heading.FILES_CHANGED, summary.changed, Rank.ESSENTIAL, summary.removed), None if for_page else 2
    )
    if not summary.changed:
        yield from _file_items(Heading.FILES_READ, summary.read[-_FILES_PER_LINE:], Rank.USEFUL)
    commits = [f"{commit.hash} {commit.subject}".strip() for commit in summary.commits]
    yield from _list_items(Heading.COMMITS, _last(commits, limit), Rank.IMPORTANT, 3)
    # Several commands often run into one error.
    distinct = {"".join(each.errors[:1]) or each.command: each for each in summary.failing}.values()
    yield from _list_items(Heading.FAILING, [_render_failure(each, summary) for each in distinct], Rank.ESSENTIAL, 2)
    yield from _list_items(Heading.PASSING, summary.passing, Rank.IMPORTANT, 3)
    yield from _list_items(Heading.QUESTIONS, summary.questions, Rank.ESSENTIAL, 3)
    if summary.next_step:
        yield Item(Heading.NEXT_STEP, summary.next_step, Rank.ESSENTIAL)


def _last(texts: list[str], limit: int | None) -> list[str]:
    return texts[-limit:] if limit else texts


def page_outline(summary: Summary) -> Iterator[Item]:
    """Yield the items of a session's page."""
    yield from outline(summary, for_page=True)
    if plan := summary.plan:
        yield Item(Heading.WRITTEN_PLAN, introduce_plan(plan), Rank.USEFUL)
        yield from (
            Item(Heading.WRITTEN_PLAN, f"> {text}", Rank.USEFUL) for text, _ in plan.passages[:_MAX_PAGE_FINDINGS]
        )
    earlier = [each for each in summary.findings if each.event != summary.last_reply_id]
    best = sorted(earlier, key=lambda each: -each.weight)[:_MAX_PAGE_FINDINGS]
    yield from (Item(Heading.FINDINGS, render_finding(each), Rank.USEFUL) for each in last_word_first(best))
    yield from last_words(summary, _MAX_PAGE_REPLY_CHARS)
    yield from _list_items(Heading.LAST_CALLS, summary.last_calls, Rank.USEFUL, len(summary.last_calls))


def last_words(summary: Summary, limit: int) -> Iterator[Item]:
    """Yield the agent's last reply, cut to about `limit` characters, if there is one."""
    if summary.last_reply:
        quoted = _quote(excerpt(summary.last_reply, limit))
        quoted += f"\n\n(in full: id {summary.last_reply_id})" if "…" in quoted else ""
        when = ", before the last prompt" if summary.reply_is_older else ""
        yield Item(f"{Heading.LAST_WORDS}{when}", quoted, Rank.IMPORTANT)


def last_word_first(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings with the newest event's first. Those of one event keep their order."""
    return sorted(findings, key=lambda each: each.time, reverse=True)


def render_finding(finding: Finding) -> str:
    """Return a finding as a list item, with its source and its day."""
    return f"- {finding.text.removeprefix('- ')} ({_SOURCES.get(finding.kind, '')}{_day(finding.time)})"


def introduce_plan(plan: Plan) -> str:
    """Return the line above the excerpts of a written plan."""
    return f"Excerpts of a plan of {_day(plan.time)}{_PLAN_STATES.get(plan.outcome, '')} (in full: id {plan.event})."


def describe_stop(stop: Stop) -> str:
    """Return a sentence on why the agent did not end its turn."""
    if stop.error:
        return f"The agent stopped in the middle of its work, on an error: {stop.error}."
    if stop.was_interrupted:
        return "The user interrupted the agent in the middle of its work."
    return "The agent stopped in the middle of its work." if stop.has_begun else "The last prompt has no answer."


def render_message(message: UserMessage, limit: int, *, in_quotes: bool = False) -> str:
    """Return what the user said, with its note, and with its id if it is not all there."""
    text = clip(message.text, limit)
    is_cut = text.endswith("…") or "[pasted " in text
    notes = "; ".join(filter(None, [f"in full: id {message.event}" if is_cut else "", message.note]))
    text = f"“{text}”" if in_quotes else text
    return f"{text} ({notes})" if notes else text


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}"


def _quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def _list_items(heading: str, texts: Sequence[str], rank: Rank, count: int) -> Iterator[Item]:
    """Yield a list item for each text, oldest first. Only the last `count` get the full rank."""
    for age, text in zip(reversed(range(len(texts))), texts, strict=True):
        yield Item(heading, f"- {text}", _rank_by_age(rank, age, count))


def _goal_items(summary: Summary) -> Iterator[Item]:
    """Yield the goal. A long goal is two items, so that a small budget still holds its opening sentences."""
    if summary.goal is None:
        return
    if summary.goal_kind is PromptKind.MACHINE:
        goal = f"{summary.goal.text} ({NOT_TYPED}, id {summary.goal.event})"
    else:
        goal = render_message(summary.goal, len(summary.goal.text))
    if summary.goal_kind is PromptKind.PASTE:
        goal = f"Not stated: the user only sent {goal}"
    elif summary.goal_kind is PromptKind.MACHINE and goal.startswith(ATTACHMENTS_OPENING):
        goal = f"Not stated, but for what is in the attached files: {goal.partition(' - ')[2] or goal}"
    split = 0
    if len(goal) > _GOAL_OPENING_CHARS * 4 // 3:
        sentence_end = goal.rfind(". ", _GOAL_OPENING_CHARS // 3, _GOAL_OPENING_CHARS) + 1
        split = sentence_end or len(clip(goal, _GOAL_OPENING_CHARS)) - 1
        yield Item(Heading.GOAL, goal[:split], Rank.ESSENTIAL)
    yield Item(Heading.GOAL, goal[split:].strip(), Rank.IMPORTANT if split else Rank.ESSENTIAL)


def _message_items(summary: Summary, *, for_page: bool) -> Iterator[Item]:
    """Return the user's later messages in their order, since each refers to the ones before.

    A correction holds long after it was made, so more of those keep their rank.
    """
    heading = Heading.USER_SAID if summary.goal else Heading.USER_SENT
    items = []
    corrections = others = 0
    for age, message in enumerate(reversed(summary.messages)):
        if not for_page and (corrections if message.is_correction else age) >= _MAX_LISTED:
            continue
        text = render_message(message, _MAX_MESSAGE_CHARS if age else _MAX_LAST_MESSAGE_CHARS)
        is_earlier = not for_page and message.event in summary.earlier_messages
        if message.is_correction:
            mark = CORRECTION if for_page else ""
            # It keeps its place here even where the conversation has it, unless it is the user's last word there.
            is_current = summary.current is not None and message in summary.current.messages
            is_last = is_current or (age == 0 and summary.latest_request is None)
            rank = _correction_rank(corrections, is_earlier=is_earlier)
            items.append(Item(heading, f"- {mark}{text}", rank, event_id=message.event if is_last else ""))
            corrections += 1
        elif age < 2 or message.note or len(subject_terms(text, 3)) == 3:
            rank = _rank_by_age(Rank.IMPORTANT, others, 2 if is_earlier else 6)
            items.append(Item(heading, f"- {text}", rank, event_id=message.event))
            others += 1
        elif for_page or age < 6:  # Such as "done" or "check again", which say little out of their context.
            items.append(Item(heading, f"- {text}", Rank.BACKGROUND, event_id=message.event))
    return reversed(items)


def _correction_rank(age: int, *, is_earlier: bool) -> Rank:
    """Return the rank of a correction. Beyond the newest, those from an earlier stage of the work rank lower."""
    rank = _rank_by_age(Rank.ESSENTIAL, age, 4)
    return Rank(min(rank + 1, Rank.BACKGROUND)) if is_earlier and rank is not Rank.ESSENTIAL else rank


def _rank_by_age(rank: Rank, age: int, count: int) -> Rank:
    """Return `rank` for the newest `count` items, and lower ranks for older ones."""
    if age < count:
        return rank
    return Rank(min(rank + (1 if age < count + 4 else 2), Rank.BACKGROUND))


def _file_items(heading: str, paths: Sequence[str], rank: Rank, removed: Container[str] = ()) -> Iterator[Item]:
    """Yield the paths in lines of falling rank: the last changed first, and those outside the repository last."""
    paths = sorted(paths if len(paths) <= _FILES_PER_LINE else paths[::-1], key=lambda path: path.startswith("/"))
    for line, start in enumerate(range(0, len(paths), _FILES_PER_LINE)):
        own = paths[start : start + _FILES_PER_LINE]
        names = ", ".join(code(path, 120) + (" (removed)" if path in removed else "") for path in own)
        total = f"{len(paths)} in all: " if line == 0 and len(paths) > _FILES_PER_LINE else ""
        yield Item(heading, total + names, Rank(min(rank + line * 2, Rank.BACKGROUND)))


def _render_failure(failure: Failure, summary: Summary) -> str:
    facts = [f"exit {failure.exit_code}"] if failure.exit_code else []
    if failure.runs > 1:
        facts.append(f"failed {failure.runs} times")
    if failure.edits_since:
        facts.append(f"before {counted(failure.edits_since, 'later edit')}")
    if any(commit.time > failure.time for commit in summary.commits):
        facts.append("before the last commit")
    head = code(failure.command, 120 if failure.is_scratch else 400) + (f" ({', '.join(facts)})" if facts else "")
    return "\n".join(
        [head, *(f"  - {code(line, 200)}" for line in dict.fromkeys([*failure.errors, failure.tally]) if line)]
    )


def _step_items(summary: Summary) -> Iterator[Item]:
    for position, step in enumerate(summary.open_steps):
        note = " (in progress)" if step.progress is Progress.ACTIVE else ""
        yield Item(Heading.PLAN, f"- [ ] {step.text}{note}", Rank.IMPORTANT if position < 8 else Rank.BACKGROUND)
    if done := [step.text for step in summary.steps if step.progress is Progress.DONE]:
        rank = Rank.IMPORTANT if summary.open_steps else Rank.BACKGROUND
        yield Item(Heading.PLAN, f"- [x] {clip('; '.join(done), 400)}", rank)
