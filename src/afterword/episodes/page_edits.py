"""Applies a person's edits of an episode's page, and of its sessions' pages, to its handoff.

A section that they changed is shown in their words, in place of what the page had there. The rest, and all that
happened after the edit, comes from the events as usual.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import msgspec

from afterword.episodes.page_lookup import pages_beginning_in
from afterword.model.event import now
from afterword.model.memory import Memory
from afterword.model.page_headings import EpisodeHeading, Heading
from afterword.model.passages import is_generated
from afterword.model.session import Session
from afterword.sessions.dismissals import dismissed_findings
from afterword.sessions.outline import outline
from afterword.sessions.pages import generated_page
from afterword.sessions.summary import Summary, Work, summarise
from afterword.sessions.turns import UserMessage
from afterword.store.protocol import ScopedStore
from afterword.text.items import Item, Rank
from afterword.text.markdown import unescape
from afterword.text.quoting import plain_lines
from afterword.text.strings import code, keep_ends

_PROMPTS = (Heading.GOAL, Heading.LATEST_REQUEST, Heading.USER_SENT, Heading.USER_SAID)
# What these say holds only until the work goes on.
_CURRENT_STATE = (
    Heading.FAILING,
    Heading.PASSING,
    Heading.PLAN,
    Heading.QUESTIONS,
    Heading.LAST_CALLS,
    Heading.NEXT_STEP,
    Heading.LAST_WORDS,
)
# What these quote was written by an agent, and so can be dismissed.
_AGENTS_WORDS = (
    Heading.FINDINGS,
    Heading.DEAD_ENDS,
    Heading.WRITTEN_PLAN,
    Heading.QUESTIONS,
    Heading.NEXT_STEP,
    Heading.LAST_WORDS,
)
_OUTDATED = " (before the latest work)"
_HEADING = re.compile(r"^## (.*)$", re.MULTILINE)
_HANDOFF_HEADINGS: dict[str, str] = {each.value: Heading[each.name] for each in EpisodeHeading}
# On an episode's page: its subject, the gaps in its quotations, and its links to commits and files.
_LAYOUT_LINE = re.compile(r"\A# .*|^ *> *$", re.MULTILINE)
_LINKED_CODE = re.compile(r"\[(`[^\n]+?`)\]\(https://\S+?\)")
_WORD = re.compile(r"[^\W_]+")
_MAX_ITEM_CHARS = 2000
# A page shortens long texts, so they are recognised by this many characters of their start.
_OPENING_CHARS = 80


@dataclass(frozen=True)
class PageEdit:
    """A page that a person edited, with the generated page to compare it with."""

    page: Memory
    # The page before a person changed it.
    generated: Memory
    since: datetime
    # The episode as it is now, and what its sessions have done in the turns that began after the edit.
    current: Summary
    later: Summary
    has_gone_on: bool
    # The words of the episode's dismissed messages, with a space between each two.
    dismissed_words: str

    @cached_property
    def before(self) -> dict[str, list[str]]:
        """Return the generated page's blocks, by heading."""
        return _sections(self.generated)

    @cached_property
    def after(self) -> dict[str, list[str]]:
        """Return the edited page's blocks, by heading."""
        return _sections(self.page)

    @cached_property
    def changed_headings(self) -> list[str]:
        return [each for each in self.after | self.before if self.before.get(each, []) != self.after.get(each, [])]

    @property
    def is_empty(self) -> bool:
        return not self.changed_headings and self.page.title == self.generated.title

    @cached_property
    def _repeated_openings(self) -> set[str]:
        """Return the openings of the texts that came up again after the edit."""
        texts = [failure.command for failure in self.current.failing if failure.time > self.since]
        return {_opening(text) for text in [*map(code, texts), *_repeatable_texts(self.later)]}

    @cached_property
    def _replaced_text(self) -> dict[str, str]:
        """Return the generated text of each changed section, on one line."""
        return {each: _one_line("\n".join(self.before.get(each, []))) for each in self.changed_headings}

    def tells_of(self, session: Session) -> bool:
        """Return whether the page tells of one of the episode's sessions. The episode's own tells of all."""
        return self.page.episode is not None or self.page.session == session.id

    def quotes_dismissed(self, heading: str, block: str) -> bool:
        """Return whether a generated block is mostly a dismissed message's words. A page cuts them, and adds some."""
        words = _WORD.findall(block)
        runs = [" ".join(words[start : start + 3]) for start in range(max(len(words) - 2, 1))]
        found = sum(f" {run} " in f" {self.dismissed_words} " for run in runs)
        return heading.startswith(_AGENTS_WORDS) and found > len(runs) / 2

    def keeps(self, text: str, *headings: str) -> bool:
        """Return False if a changed section under one of these headings held the text, and it has not come again."""
        opening = _opening(text)
        was_replaced = any(
            opening in old for heading, old in self._replaced_text.items() if heading.startswith(headings)
        )
        return not was_replaced or opening in self._repeated_openings


def find_page_edits(store: ScopedStore, works: Sequence[tuple[Session, Work]]) -> list[PageEdit]:
    """Return what a person changed on the pages of an episode's sessions, and then on the episode's own."""
    edits = []
    for page, session, work in _edited_pages(store, works):
        versions = store.versions(page.id)
        generated = [each.memory for each in versions if is_generated(each.memory) and each.memory.text]
        last_generated = generated[-1].version if generated else 0
        since = next(each.since for each in versions if each.memory.version > last_generated)
        if generated:
            before = generated[-1]
        else:  # A page that came from another server may have come edited.
            earlier = [turn for turn in work.log.turns if turn.started <= since]
            before = generated_page(session, summarise([Work(work.log, earlier)]))
        later = summarise([Work(log, [each for each in turns if each.started > since]) for _, (log, turns) in works])
        has_gone_on = any(turns[-1].last_active > since for _, (_, turns) in works)
        current = summarise([each for _, each in works])
        edit = PageEdit(page, before, since, current, later, has_gone_on, _dismissed_words(store, works))
        if not edit.is_empty:
            edits.append(edit)
    return edits


def _dismissed_words(store: ScopedStore, works: Sequence[tuple[Session, Work]]) -> str:
    """Return the words of these sessions' dismissed messages."""
    sessions = {session.id for session, _ in works}
    events = (event for id in dismissed_findings(store, works[0][0].project) for event in store.events_by_id(id))
    texts = (line for event in events if event.session in sessions for line in plain_lines(event.text))
    return " ".join(_WORD.findall(" ".join(texts)))


def _edited_pages(store: ScopedStore, works: Sequence[tuple[Session, Work]]) -> Iterator[tuple[Memory, Session, Work]]:
    """Yield each edited page, with the session that it tells of, or that it begins in."""
    for session, work in works:
        if (page := store.memory(session.page_id)) and page.edited_by_hand:
            yield page, session, work
    by_turn = {turn.id: (session, work) for session, work in works for turn in work.turns}
    for page in pages_beginning_in(store, works[0][0].project, list(by_turn)) if works else ():
        if page.episode and page.edited_by_hand and page.is_live(now()):
            yield page, *by_turn[page.episode.id]


def edited_outline(summary: Summary, edits: Sequence[PageEdit]) -> list[Item]:
    """Return the items of a handoff, with the sections that a person changed in place of their generated text."""
    rest = without_replaced(summary, edits)
    # Other headings depend on whether there is a goal, so it is left out only afterwards.
    items = [item for item in outline(replace(rest, goal=summary.goal)) if item.heading != Heading.GOAL or rest.goal]
    own = [item for edit in edits for item in (_edit_notice(edit), *_changed_sections(edit))]
    order = {item.heading: position for position, item in enumerate(outline(summary))}
    order |= {Heading.HANDOFF: -1}
    return sorted([*own, *items], key=lambda item: order.get(item.heading.removesuffix(_OUTDATED), len(order)))


def without_replaced(summary: Summary, edits: Sequence[PageEdit]) -> Summary:
    """Return the summary less all that the changed sections held."""
    for edit in edits:
        summary = _without_replaced(summary, edit)
    return summary


def _edit_notice(edit: PageEdit) -> Item:
    """Return the item that says that the handoff follows an edited page."""
    title = f" “{edit.page.title}”" if edit.page.title != edit.generated.title else ""
    return Item(
        Heading.HANDOFF, f"This follows the user's edit of the page{title} (id {edit.page.id}).", Rank.ESSENTIAL
    )


def _changed_sections(edit: PageEdit) -> Iterator[Item]:
    """Yield the changed sections as the person left them. Their own words rank first.

    The agent's last words come too, since the conversation before an edit is not quoted.
    """
    last_words = [each for each in edit.after if each.startswith(Heading.LAST_WORDS) and not edit.has_gone_on]
    for heading in dict.fromkeys([*edit.changed_headings, *last_words]):
        shown = heading + _OUTDATED if edit.has_gone_on and heading.startswith(_CURRENT_STATE) else heading
        blocks, generated = edit.after.get(heading, []), edit.before.get(heading, [])
        if dismissed := [each for each in generated if edit.quotes_dismissed(heading, each)]:
            # With the lines that only introduce them.
            dismissed += [each for each in generated if each.endswith(":")]
        for block in blocks:
            is_new = block not in generated
            # The page's opening line names the agent and the time, as the handoff does.
            if is_new or (heading and block not in dismissed):
                rank = Rank.ESSENTIAL if is_new else Rank.IMPORTANT
                yield Item(shown or Heading.HANDOFF, keep_ends(block, _MAX_ITEM_CHARS), rank)


def _without_replaced(summary: Summary, edit: PageEdit) -> Summary:
    def all_kept(texts: list[str], heading: str) -> list[str]:
        return [text for text in texts if edit.keeps(text, heading)]

    return replace(
        _without_replaced_words(summary, edit),
        changed=[path for path in summary.changed if edit.keeps(code(path), Heading.FILES_CHANGED)],
        # A page that lists changed files lists none that were read.
        read=[path for path in summary.read if not summary.changed and edit.keeps(code(path), Heading.FILES_READ)],
        commits=[commit for commit in summary.commits if edit.keeps(commit.subject, Heading.COMMITS)],
        dead_ends=all_kept(summary.dead_ends, Heading.DEAD_ENDS),
        failing=[each for each in summary.failing if edit.keeps(code(each.command), Heading.FAILING)],
        passing=all_kept(summary.passing, Heading.PASSING),
        steps=[step for step in summary.steps if edit.keeps(step.text, Heading.PLAN)],
        questions=all_kept(summary.questions, Heading.QUESTIONS),
        next_step=summary.next_step if edit.keeps(summary.next_step, Heading.NEXT_STEP) else "",
    )


def _without_replaced_words(summary: Summary, edit: PageEdit) -> Summary:
    """Return the summary less what the changed sections quoted of the user and the agent."""

    def is_kept(message: UserMessage | None) -> bool:
        return message is not None and edit.keeps(message.text, *_PROMPTS)

    # A page has only the best of these, so a change to its section takes all that are older.
    has_its_findings = not any(
        each.startswith((Heading.FINDINGS, Heading.LAST_WORDS)) for each in edit.changed_headings
    )
    has_its_plan = Heading.WRITTEN_PLAN not in edit.changed_headings or (
        summary.plan and summary.plan.time > edit.since
    )
    plan = summary.plan if has_its_plan else None
    if plan:  # An episode's page may give a plan's opening as its reason.
        passages = [each for each in plan.passages if edit.keeps(each[0], Heading.GOAL)]
        plan = msgspec.structs.replace(plan, passages=passages)
    findings = [each for each in summary.findings if has_its_findings or each.time > edit.since]
    has_new_reply = edit.has_gone_on and edit.keeps(summary.last_reply.partition("\n")[0], Heading.LAST_WORDS)
    return replace(
        summary,
        goal=summary.goal if is_kept(summary.goal) else None,
        latest_request=summary.latest_request if is_kept(summary.latest_request) else None,
        turning_points=[each for each in summary.turning_points if is_kept(each[0])],
        # What came just before them may have been edited.
        current=None,
        messages=list(filter(is_kept, summary.messages)),
        plan=plan,
        last_reply=summary.last_reply if has_new_reply else "",
        findings=[each for each in findings if edit.keeps(each.text, Heading.COMMITS)],
    )


def _repeatable_texts(summary: Summary) -> Iterator[str]:
    """Yield a summary's texts, as a page has them."""
    yield from (message.text for message in [summary.goal, *summary.messages, summary.latest_request] if message)
    yield from (step.text for step in summary.steps)
    yield from map(code, summary.changed)
    yield from (summary.next_step, *summary.passing, *summary.questions)


def _opening(text: str) -> str:
    return _one_line(text)[:_OPENING_CHARS]


def _one_line(text: str) -> str:
    """Return the text on one line, without the marks that quote it or make it bold."""
    return " ".join(word for word in text.replace("**", "").split() if word != ">")


def _sections(page: Memory) -> dict[str, list[str]]:
    """Return the blocks under each of a handoff's headings. A block is a line, with the indented lines after it."""
    text = unescape(_LINKED_CODE.sub(r"\1", _LAYOUT_LINE.sub("", page.text))) if page.episode else page.text
    renamed = _HANDOFF_HEADINGS if page.episode else {}
    opening, *parts = _HEADING.split(text)
    sections: dict[str, list[str]] = {}
    for heading, body in [("", opening), *zip(parts[::2], parts[1::2], strict=True)]:
        blocks = sections.setdefault(renamed.get(heading.strip(), heading.strip()), [])
        for line in filter(None, map(str.rstrip, body.splitlines())):
            if blocks and line[0].isspace():
                blocks[-1] += f"\n{line}"
            else:
                blocks.append(line)
    return sections
