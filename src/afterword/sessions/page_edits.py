"""Applies a person's edits of a session's page to its handoff.

A section that they changed is shown in their words, in place of what the page had there. The rest, and all that
happened after the edit, comes from the events as usual.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from afterword.model.memory import Memory
from afterword.model.page_headings import Heading
from afterword.sessions.outline import outline
from afterword.sessions.summary import Summary
from afterword.text.items import Item, Rank
from afterword.text.prose import excerpt
from afterword.text.strings import clip, code, keep_ends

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
_OUTDATED = " (before the latest work)"
_HEADING = re.compile(r"^## (.*)$", re.MULTILINE)
_MAX_ITEM_CHARS = 2000
# A page shortens long texts, so they are recognised by this many characters of their start.
_OPENING_CHARS = 80


@dataclass(frozen=True)
class PageEdit:
    """A session's page that a person edited, with the generated page to compare it with."""

    page: Memory
    # The page before a person changed it.
    generated: Memory
    # The work since then, in any session of the chain.
    later: list[Summary]

    @cached_property
    def before(self) -> dict[str, list[str]]:
        """Return the generated page's blocks, by heading."""
        return _sections(self.generated.text)

    @cached_property
    def after(self) -> dict[str, list[str]]:
        """Return the edited page's blocks, by heading."""
        return _sections(self.page.text)

    @cached_property
    def changed_headings(self) -> list[str]:
        return [each for each in self.after | self.before if self.before.get(each, []) != self.after.get(each, [])]

    @property
    def is_empty(self) -> bool:
        return not self.changed_headings and self.page.title == self.generated.title

    @cached_property
    def _repeated_openings(self) -> set[str]:
        """Return the openings of the texts that came up again after the edit."""
        return {_opening(text) for summary in self.later for text in _repeatable_texts(summary)}

    @cached_property
    def _replaced_text(self) -> dict[str, str]:
        """Return the generated text of each changed section, on one line."""
        return {each: " ".join(" ".join(self.before.get(each, [])).split()) for each in self.changed_headings}

    def keeps(self, text: str, *headings: str) -> bool:
        """Return False if a changed section under one of these headings held the text, and it has not come again."""
        opening = _opening(text)
        was_replaced = any(
            opening in old for heading, old in self._replaced_text.items() if heading.startswith(headings)
        )
        return not was_replaced or opening in self._repeated_openings


def edited_outline(summary: Summary, edits: Sequence[PageEdit], *, reply_length: int) -> list[Item]:
    """Return the items of a handoff, with the sections that a person changed in place of their generated text."""
    unedited = list(outline(summary, reply_length=reply_length))
    rest = summary
    for edit in edits:
        rest = _without_replaced(rest, edit)
    # Other headings depend on whether there is a goal, so it is left out only afterwards.
    items = list(outline(replace(rest, goal=summary.goal), reply_length=reply_length))
    items = [item for item in items if item.heading != Heading.GOAL or rest.goal]

    # With no work since, the page's next step stands. One made from what is left could say that there is none.
    next_step = next(item for item in unedited if item.heading == Heading.NEXT_STEP)
    if current := [edit for edit in edits if edit.before.get(Heading.NEXT_STEP) == [next_step.text]]:
        is_untouched = all(Heading.NEXT_STEP not in edit.changed_headings for edit in current)
        items = [item for item in items if item.heading != Heading.NEXT_STEP] + ([next_step] if is_untouched else [])

    own = [item for edit in edits for item in (_edit_notice(edit), *_changed_sections(edit))]
    order = {item.heading: position for position, item in enumerate(unedited)}
    return sorted([*own, *items], key=lambda item: order.get(item.heading.removesuffix(_OUTDATED), -1))


def as_edited(summary: Summary, edits: Sequence[PageEdit]) -> Summary:
    """Return the summary of a task that is only mentioned: less what a person replaced, and with what they wrote."""
    for edit in edits:
        summary = _without_replaced(summary, edit)
        written = [item.text for item in _changed_sections(edit) if item.rank is Rank.ESSENTIAL]
        summary = replace(summary, goal=" ".join([clip(summary.goal, 80), *written]).strip() or edit.page.title)
    return summary


def _edit_notice(edit: PageEdit) -> Item:
    """Return the item that says that the handoff follows an edited page."""
    title = f" “{edit.page.title}”" if edit.page.title != edit.generated.title else ""
    return Item(
        Heading.HANDOFF, f"This follows the user's edit of the page{title} (id {edit.page.id}).", Rank.ESSENTIAL
    )


def _changed_sections(edit: PageEdit) -> Iterator[Item]:
    """Yield the changed sections as the person left them. Their own words rank first."""
    has_gone_on = any(each.subject or each.calls or each.last_reply for each in edit.later)
    for heading in edit.changed_headings:
        shown = heading + _OUTDATED if has_gone_on and heading.startswith(_CURRENT_STATE) else heading
        for block in edit.after.get(heading, []):
            is_new = block not in edit.before.get(heading, [])
            if heading or is_new:  # The page's opening line names the agent and the time, as the handoff does.
                rank = Rank.ESSENTIAL if is_new else Rank.IMPORTANT
                yield Item(shown or Heading.HANDOFF, keep_ends(block, _MAX_ITEM_CHARS), rank)


def _without_replaced(summary: Summary, edit: PageEdit) -> Summary:
    """Return the summary less all that the changed sections held."""

    def kept(text: str, *headings: str) -> str:
        return text if edit.keeps(text, *headings) else ""

    def all_kept(texts: list[str], heading: str) -> list[str]:
        return [text for text in texts if edit.keeps(text, heading)]

    def files(paths: Counter[str], heading: str) -> Counter[str]:
        return Counter({path: count for path, count in paths.items() if edit.keeps(code(path), heading)})

    return replace(
        summary,
        goal=kept(summary.goal, *_PROMPTS),
        latest_request=kept(summary.latest_request, *_PROMPTS),
        messages=[message for message in summary.messages if edit.keeps(message.text, *_PROMPTS)],
        changed=files(summary.changed, Heading.FILES_CHANGED),
        # A page that lists changed files lists none that were read.
        read=Counter() if summary.changed else files(summary.read, Heading.FILES_READ),
        commits=all_kept(summary.commits, Heading.COMMITS),
        dead_ends=all_kept(summary.dead_ends, Heading.DEAD_ENDS),
        failing=[each for each in summary.failing if edit.keeps(code(each.command), Heading.FAILING)],
        passing_checks=all_kept(summary.passing_checks, Heading.PASSING),
        plan=[step for step in summary.plan if edit.keeps(step.text, Heading.PLAN)],
        questions=all_kept(summary.questions, Heading.QUESTIONS),
        stated_next_step=kept(summary.stated_next_step, Heading.NEXT_STEP),
        last_reply=summary.last_reply if edit.keeps(_first_line(summary.last_reply), Heading.LAST_WORDS) else "",
        last_calls=all_kept(summary.last_calls, Heading.LAST_CALLS),
        findings=all_kept(summary.findings, Heading.SUBAGENTS),
    )


def _repeatable_texts(summary: Summary) -> Iterator[str]:
    """Yield a summary's texts, as a page has them."""
    yield from (summary.goal, summary.stated_next_step, _first_line(summary.last_reply))
    yield from (message.text for message in summary.messages)
    yield from (step.text for step in summary.plan)
    yield from map(code, [*summary.changed, *(failure.command for failure in summary.failing)])
    yield from (*summary.passing_checks, *summary.questions, *summary.last_calls)


def _first_line(reply: str) -> str:
    return excerpt(reply, 10 * _OPENING_CHARS).partition("\n")[0]


def _opening(text: str) -> str:
    return " ".join(text.split())[:_OPENING_CHARS]


def _sections(text: str) -> dict[str, list[str]]:
    """Return the blocks under each heading. A block is a line, with the indented lines that follow it."""
    opening, *parts = _HEADING.split(text)
    sections: dict[str, list[str]] = {}
    for heading, body in [("", opening), *zip(parts[::2], parts[1::2], strict=True)]:
        blocks = sections.setdefault(heading.strip(), [])
        for line in filter(None, map(str.rstrip, body.splitlines())):
            if blocks and line[0].isspace():
                blocks[-1] += f"\n{line}"
            else:
                blocks.append(line)
    return sections
