"""Renders an episode as the text of its page, which reads like a commit's message.

All that it tells is quoted. It holds no tool's output, which retention could not take out of git's history, and
nothing that changes with the time of writing.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from afterword import agents
from afterword.episodes.episode import Episode
from afterword.episodes.page_edits import PageEdit
from afterword.model.episode_status import EpisodeStatus
from afterword.model.event import Kind, Outcome
from afterword.model.page_headings import EpisodeHeading, Heading
from afterword.projects.forge import Forge
from afterword.sessions.findings import Finding
from afterword.sessions.subjects import subject_terms
from afterword.sessions.summary import Summary, Work, unique_keep_last
from afterword.sessions.turns import Commit, PromptKind, Turn, UserMessage
from afterword.text import prose
from afterword.text.markdown import escape, link
from afterword.text.quoting import excerpt, plain_lines
from afterword.text.strings import clip, code, counted, sentences

MAX_FINDINGS, MAX_LISTED, MAX_COMMITS, MAX_FILES = 5, 5, 20, 20
_MAX_GOAL_CHARS, _MAX_MESSAGE_CHARS, _MAX_OUTCOME_CHARS, _MAX_LAST_REPLY_CHARS = 600, 280, 800, 400
_MAX_COMMAND_CHARS = 120
_MAX_COMPARED = 20
_MIN_WEIGHT = 2.5
# A message with fewer terms mostly says to commit, to push or to go on.
_MIN_TERMS = 5
_MIN_REPORT_CHARS = 200
_CORRECTIONS = "Corrected by the user"
_LIST_ITEM = re.compile(r"(?:[-*•]|\d+[.)]) ")
_ANSWER_NOTE = re.compile(r"in answer to “(.+)”")
_FINDING_SOURCES = {Kind.SUBAGENT: "a subagent", Kind.SUMMARY: "the agent's own summary"}


@dataclass(frozen=True)
class PageSource:
    """All that an episode's page is made from."""

    episode: Episode
    title: str
    works: Sequence[Work]
    # Without what a person took off the pages of its sessions, which `edits` has.
    summary: Summary
    edits: Sequence[PageEdit]
    forge: Forge | None
    # Returns an event's whole text by its id.
    text_of: Callable[[str], str]

    @property
    def turns(self) -> list[Turn]:
        return sorted((turn for work in self.works for turn in work.turns), key=lambda turn: turn.started)

    def keeps(self, text: str) -> bool:
        """Return False for a text that a person took off a session's page."""
        return all(edit.keeps(text, "") for edit in self.edits)


def page_text(source: PageSource) -> str:
    """Return the page's markdown."""
    summary = source.summary
    replies = _closing_replies(source)
    sections: dict[str, Iterable[str]] = {
        EpisodeHeading.GOAL: _why(summary),
        _CORRECTIONS: _list(_corrections(source)),
        Heading.USER_SAID: _list(map(_message, _telling_messages(summary))),
        EpisodeHeading.WRITTEN_PLAN: _plan(summary),
        EpisodeHeading.FINDINGS: _findings(source, {turn.reply_id for turn in replies}),
        Heading.DEAD_ENDS: _list(map(escape, _dead_ends(source))),
        EpisodeHeading.LAST_WORDS: _outcome(replies, is_older=summary.reply_is_older),
        **(_what_is_left(source) if source.episode.is_open else {}),
        Heading.COMMITS: _list(_commits(source)),
        Heading.FILES_CHANGED: _list(_files(source)),
    }
    blocks = [f"# {escape(source.title)}", _introduction(source)]
    for heading, paragraphs in sections.items():
        if body := "\n\n".join(filter(None, paragraphs)):
            blocks += [f"## {heading}", body]
    return "\n\n".join(blocks).rstrip()


def _introduction(source: PageSource) -> str:
    """Return a line on how the work stands, and on who did it, where and when."""
    episode = source.episode
    who = " and ".join(dict.fromkeys(agents.agent_label(segment.agent) for segment in episode.segments))
    where = f" on {code(episode.latest.branch)}" if episode.latest.branch else ""
    when = " to ".join(dict.fromkeys(map(_day, (episode.started, episode.last_active))))
    sessions = f", over {counted(len(episode.sessions), 'session')}" if len(episode.sessions) > 1 else ""
    if episode.is_open:
        state = "Open, and stopped in mid-turn" if source.summary.stop else "Open"
    elif episode.given_status:
        state = "Dropped" if episode.status is EpisodeStatus.DROPPED else "Closed"
    else:
        state = "Done"
    return f"**{state}.** {escape(who)}{where}, {when}{sessions}."


def _why(summary: Summary) -> Iterator[str]:
    """Yield the user's request. Where the work was given as a plan, its opening says why."""
    if summary.goal is None:
        return
    request = _quote([clip(" ".join(plain_lines(summary.goal.text)), _MAX_GOAL_CHARS)])
    if summary.goal_kind is not PromptKind.MACHINE:
        yield request
    elif _was_given_as_plan(summary) and summary.plan:
        yield "From the plan that the agent was given:"
        yield _quote([summary.plan.passages[0][0]])
    else:
        yield "Not typed by the user:"
        yield request


def _was_given_as_plan(summary: Summary) -> bool:
    return bool(summary.plan and summary.plan.passages and summary.goal and summary.plan.event == summary.goal.event)


def _plan(summary: Summary) -> Iterator[str]:
    """Yield the opening of a plan that the agent wrote, which gives its reasons."""
    plan = summary.plan
    if plan and plan.passages and not _was_given_as_plan(summary):
        yield {Outcome.OK: "It was approved.", Outcome.DECLINED: "It was not approved."}.get(plan.outcome, "")
        yield _quote([plan.passages[0][0]])


def _corrections(source: PageSource) -> Iterator[str]:
    """Yield the lines that a person added to the pages of the episode's sessions."""
    for edit in source.edits:
        for heading in edit.changed_headings:
            added = (block for block in edit.after.get(heading, []) if block not in edit.before.get(heading, []))
            yield from (escape(clip(block.removeprefix("- ").removeprefix("> "), _MAX_GOAL_CHARS)) for block in added)


def _telling_messages(summary: Summary) -> list[UserMessage]:
    """Return the user's later messages that steered the work most: corrections, then the others that name a subject."""
    latest = [summary.latest_request] if summary.latest_request and not summary.is_latest_by_machine else []
    messages = [
        each
        for each in (*summary.messages, *latest)
        if each.is_correction or _ANSWER_NOTE.search(each.note) or len(subject_terms(each.text)) >= _MIN_TERMS
    ]
    best = sorted(messages, key=lambda each: each.is_correction)[-MAX_LISTED:]
    return [each for each in messages if each in best]


def _message(message: UserMessage) -> str:
    said = f"“{escape(clip(prose.without_paste_note(message.text) or message.text, _MAX_MESSAGE_CHARS))}”"
    asked = _ANSWER_NOTE.search(message.note)
    return f"{said} (in answer to “{escape(asked[1])}”)" if asked else said


def _findings(source: PageSource, quoted: set[str]) -> Iterator[str]:
    """Yield the findings that weigh most, in the order of time. Of two on one subject, the later stands."""
    telling = [
        each
        for each in source.summary.findings
        if each.event not in quoted and each.kind is not Kind.COMMIT and tells_something(each)
    ]
    candidates = sorted(telling, key=lambda each: -each.weight)[:_MAX_COMPARED]
    terms = {each: set(subject_terms(each.text)) for each in candidates}

    def is_overtaken(finding: Finding) -> bool:
        later = (terms[each] for each in candidates if each.time > finding.time)
        return any(len(terms[finding] & other) > len(terms[finding]) / 2 for other in later)

    best = [each for each in candidates if not is_overtaken(each)][:MAX_FINDINGS]
    spans_days = _day(source.episode.started) != _day(source.episode.last_active)
    for finding in (each for each in telling if each in best):
        notes = [_FINDING_SOURCES.get(finding.kind, ""), _day(finding.time) if spans_days else ""]
        first, *rest = lines_of(finding, source.text_of(finding.event))
        note = f" ({', '.join(filter(None, notes))})" if any(notes) else ""
        yield "\n".join([f"- {escape(first)}{note}", *(f"  {escape(line)}" for line in rest)])


def tells_something(finding: Finding) -> bool:
    """Return whether a finding weighs enough, and can be read by itself as a table's rows and code's remains cannot."""
    return finding.weight >= _MIN_WEIGHT and " | " not in finding.text and "[code]" not in finding.text


def lines_of(finding: Finding, whole_text: str) -> list[str]:
    """Return a finding with each list item on a line of its own, and without the step that it goes on to announce."""
    *before, last = sentences(finding.text)
    text = finding.text.removesuffix(last).rstrip() if before and prose.leads_up_to_a_call(last) else finding.text
    for line in plain_lines(whole_text):
        if _LIST_ITEM.match(line):
            text = text.replace(f" {line[:30]}", f"\n{line[:30]}", 1)
    start = _LIST_ITEM.match(text)
    return text[start.end() if start else 0 :].split("\n")


def _dead_ends(source: PageSource) -> list[str]:
    """Return what the agent said had failed, what the user declined, and the commands that were given up."""
    turns = source.turns
    texts = [text for turn in turns for text in turn.dead_ends]
    texts += [f"The user declined {call}" for turn in turns for call in turn.declined]
    texts += [text for text in source.summary.dead_ends if text.endswith(" were reverted")]
    failing = {each.command for each in source.episode.failing}
    for log, own in source.works:
        numbers = {turn.number for turn in own}
        texts += [
            f"{code(each.command, _MAX_COMMAND_CHARS)} failed {each.runs} times"
            for each in log.commands.failures
            if each.turn in numbers and each.runs > 1 and not each.is_scratch and each.command not in failing
        ]
    return unique_keep_last(filter(source.keeps, texts))[-MAX_LISTED:]


def _closing_replies(source: PageSource) -> list[Turn]:
    """Return the turn whose reply reports on the work, and then the last one with a reply, if that is another."""
    replied = [turn for turn in source.turns if turn.reply and source.keeps(turn.reply.partition("\n")[0])]
    finished = [turn for turn in replied if turn.is_finished]
    reports = [turn for turn in finished if len(turn.reply) >= _MIN_REPORT_CHARS]
    # The last report on a large change says more than a later one on a commit or a small fix.
    largest = max((len(turn.changed) for turn in finished), default=0)
    report = next((turn for turn in reversed(reports) if len(turn.changed) >= largest / 2), None)
    last = replied[-1:]
    return last if report is None or [report] == last else [report, *last]


def _outcome(replies: Sequence[Turn], *, is_older: bool) -> Iterator[str]:
    if len(replies) > 1:
        yield "Earlier, the agent reported:"
        yield _quote(excerpt(replies[0].reply, _MAX_OUTCOME_CHARS).splitlines())
    for last in replies[-1:]:
        yield f"{Heading.LAST_WORDS}, before the last prompt:" if is_older else f"{Heading.LAST_WORDS}:"
        limit = _MAX_LAST_REPLY_CHARS if len(replies) > 1 else _MAX_OUTCOME_CHARS
        yield _quote(excerpt(last.reply, limit).splitlines())


def _what_is_left(source: PageSource) -> dict[str, Iterable[str]]:
    """Return the sections on what keeps the work open."""
    summary = source.summary
    failing = unique_keep_last(code(each.command) for each in source.episode.failing)
    return {
        Heading.FAILING: _list(list(filter(source.keeps, failing))[-MAX_LISTED:]),
        EpisodeHeading.PLAN: _list(f"[ ] {escape(clip(step.text, _MAX_MESSAGE_CHARS))}" for step in summary.open_steps),
        Heading.QUESTIONS: _list(escape(clip(text, _MAX_MESSAGE_CHARS)) for text in summary.questions[-MAX_LISTED:]),
        Heading.NEXT_STEP: [escape(clip(summary.next_step, _MAX_GOAL_CHARS))],
    }


def _commits(source: PageSource) -> Iterator[str]:
    """Yield each commit, with the first paragraph of its message's body."""
    summary = source.summary
    bodies = {each.time: each.text for each in reversed(summary.findings) if each.kind is Kind.COMMIT}
    if (more := len(summary.commits) - MAX_COMMITS) > 0:
        yield counted(more, "earlier commit")
    for commit in summary.commits[-MAX_COMMITS:]:
        line = f"{_commit_link(commit, source.forge)} {escape(commit.subject)}".strip()
        body = bodies.get(commit.time, "").removeprefix(commit.subject).strip()
        yield f"{line}\n  > {escape(body)}" if body else line


def _commit_link(commit: Commit, forge: Forge | None) -> str:
    if not commit.hash:
        return ""
    return link(code(commit.hash), forge.commit_url(commit.hash)) if forge else code(commit.hash)


def _files(source: PageSource) -> Iterator[str]:
    """Yield the repository's files that were changed. Each leads to the last commit's version, or else to HEAD's."""
    summary = source.summary
    paths = sorted(path for path in summary.changed if not path.startswith(("/", "~", "../")))
    revision = next((commit.hash for commit in reversed(summary.commits) if commit.hash), "HEAD")
    for path in paths[:MAX_FILES]:
        if path in summary.removed:
            yield f"{code(path)} (removed)"
        elif source.forge:
            yield link(code(path), source.forge.file_url(path, "HEAD" if path in summary.uncommitted else revision))
        else:
            yield code(path)
    if len(paths) > MAX_FILES:
        yield f"and {len(paths) - MAX_FILES:,} more"


def _list(items: Iterable[str]) -> list[str]:
    """Return the items as one paragraph that is a list."""
    return ["\n".join(f"- {item}" for item in items)]


def _quote(lines: Sequence[str]) -> str:
    """Return the lines as a quotation. Each is a paragraph, but for the items of a list and the rows of a table."""
    quoted: list[str] = []
    for before, line in zip(["", *lines], lines, strict=False):
        is_row = line.startswith("|")
        goes_on = (is_row and before.startswith("|")) or bool(_LIST_ITEM.match(line) and _LIST_ITEM.match(before))
        if before and not goes_on:
            quoted.append(">")
        quoted.append(f"> - {escape(line[2:])}" if line.startswith(("* ", "• ")) else f"> {escape(line)}")
        if is_row and not goes_on:
            quoted.append("> " + "|---" * (line.count("|") - 1) + "|")
    return "\n".join(quoted)


def _day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d}"
