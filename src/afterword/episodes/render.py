"""Renders handoffs as the items of a brief, within a budget of bytes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from afterword.episodes.conversation import Line
from afterword.episodes.handoffs import Handoff, Mention
from afterword.episodes.page_edits import edited_outline, without_replaced
from afterword.model.episode_status import EpisodeStatus
from afterword.model.page_headings import Heading
from afterword.model.sent_handoff import SentHandoff
from afterword.sessions.findings import Finding
from afterword.sessions.outline import (
    describe_stop,
    introduce_plan,
    last_word_first,
    last_words,
    outline,
    render_finding,
)
from afterword.sessions.pages import byline
from afterword.sessions.summary import Summary
from afterword.text.items import Item, Rank
from afterword.text.packing import choose, size_in_bytes
from afterword.text.strings import ago, clip, counted

CONVERSATION = "The latest conversation"
IN_GIT = "In git now"
OTHER_OPEN = "Other open work"
OTHER_FINISHED = "Finished lately"
OWN_STATE = "Where this session stands"
MAX_FINISHED_BYTES = 1800
_MAX_FINISHED_REPLY_CHARS = 500
# The shares of the budget that the conversation and the written plan are sure of, if they need them.
_CONVERSATION_SHARE, _PLAN_SHARE = 0.36, 0.2
_MAX_BYTES_BEFORE = 1200
_FIRST_FINDINGS = 5


def handoff_items(
    handoff: Handoff, at: datetime, budget_bytes: int, *, reader: str = "", in_full: bool = False
) -> list[Item]:
    """Return the items of a handoff that fit the budget. Finished work gets a few lines, unless it is wanted `in_full`.

    `reader` is the session that it is for.
    """
    is_own = reader in handoff.sessions
    opening = Item(
        OWN_STATE if is_own else Heading.HANDOFF, _introduce(handoff, at, reader if is_own else ""), Rank.ESSENTIAL
    )
    git = [Item(IN_GIT, f"- {note}", Rank.ESSENTIAL) for note in handoff.git_notes]
    others = list(_other_items(handoff.others, at))
    if handoff.episode.is_open or handoff.offer or in_full or is_own:
        items = _with_history([opening, *_outline(handoff), *git, *others], handoff, budget_bytes)
    else:
        items = choose([opening, *_short_outline(handoff), *git, *others], min(budget_bytes, MAX_FINISHED_BYTES))
    return [item._replace(rank=Rank.ESSENTIAL) for item in items]


def shareable_items(handoff: Handoff, budget_bytes: int) -> list[Item]:
    """Return the items that a teammate is given: the episode's own, and nothing of other work."""
    stop = [Item(Heading.HANDOFF, describe_stop(handoff.summary.stop), Rank.ESSENTIAL)] if handoff.summary.stop else []
    return _with_history([*stop, *_outline(handoff)], replace(handoff, before=()), budget_bytes)


def sent_handoff_items(sent_handoff: SentHandoff, at: datetime, budget_bytes: int) -> list[Item]:
    """Return the items of a teammate's handoff. Its sections rank first for as long as they fit `budget_bytes`."""
    heading = f"Handoff from {sent_handoff.giver}"
    opening = f"{sent_handoff.giver} gave it to the user {ago(sent_handoff.given, at)} (id {sent_handoff.id})."
    items = [Item(heading, opening, Rank.ESSENTIAL)]
    for section in sent_handoff.text.split("\n\n"):
        budget_bytes -= len(section.encode())
        items.append(Item(heading, section, Rank.ESSENTIAL if budget_bytes > 0 else Rank.USEFUL))
    return items


def _introduce(handoff: Handoff, at: datetime, own_session: str) -> str:
    """Return who did the work and when, and how it stands."""
    episode, session, summary = handoff.episode, handoff.session, handoff.summary
    about = f"{byline(episode.latest)}, last active {ago(episode.last_active, at)} (session {session.id})."
    if own_session and own_session != session.id:
        about = f"Another session has worked on this since, and what follows includes that: {about}"
    if handoff.is_elsewhere:
        about += f" It worked in {session.worktree}."
    goal = summary.goal.text if summary.goal else ""
    is_named = episode.given_title or not (handoff.edits or goal.startswith(episode.title.rstrip("…")))
    name = f"“{episode.title}”" if is_named else "This work"
    sessions = f", over {counted(len(episode.sessions), 'session')}" if len(episode.sessions) > 1 else ""
    if episode.given_status and not episode.is_open:
        state = "was dropped by the user" if episode.status is EpisodeStatus.DROPPED else "was closed by the user"
    else:
        state = "is open" if episode.is_open else "ended with the agent's reply"
    stop = f" {describe_stop(summary.stop)}" if summary.stop and episode.is_open else ""
    return f"{about}\n{name} {state} (episode id {episode.id}{sessions}).{stop}"


def _outline(handoff: Handoff) -> list[Item]:
    """Return the items about the work itself, as a person has corrected it."""
    return edited_outline(handoff.summary, handoff.edits) if handoff.edits else list(outline(handoff.summary))


def _short_outline(handoff: Handoff) -> Iterator[Item]:
    """Yield the items for finished work. Its result ranks before the way there."""
    is_closed = handoff.episode.given_status is not None
    for item in _outline(handoff):
        if item.heading == Heading.GOAL and item.rank is not Rank.ESSENTIAL:
            continue
        if is_closed and item.heading in (Heading.NEXT_STEP, Heading.PLAN, Heading.QUESTIONS, Heading.FAILING):
            continue
        is_result = item.heading in (Heading.GOAL, Heading.PASSING, Heading.FAILING, Heading.HANDOFF)
        yield item._replace(rank=Rank.ESSENTIAL if is_result else Rank(min(item.rank + 1, Rank.PAGE_ONLY)))
    if not is_closed:
        yield from last_words(without_replaced(handoff.summary, handoff.edits), _MAX_FINISHED_REPLY_CHARS)


def _other_items(others: Sequence[Mention], at: datetime) -> Iterator[Item]:
    """Yield a line for each other episode."""
    for mention in others:
        episode = mention.episode
        facts = f"{ago(episode.last_active, at)}, id {episode.id}"
        line = f"- {mention.edited_title or episode.title} ({facts})"
        if not episode.is_open:
            yield Item(OTHER_FINISHED, line, Rank.BACKGROUND)
        elif mention.last_words:
            yield Item(
                OTHER_OPEN, f"{line} ran at the same time. Its agent last said: {mention.last_words}", Rank.ESSENTIAL
            )
        else:
            yield Item(OTHER_OPEN, line, Rank.ESSENTIAL)


def _with_history(state: list[Item], handoff: Handoff, budget_bytes: int) -> list[Item]:
    """Return the items on the work's state, with its plan, its findings and its conversation in the room that remains.

    What the conversation quotes is not told a second time.
    """
    summary = without_replaced(handoff.summary, handoff.edits)
    lines = _conversation_items(handoff.conversation, summary)
    essential = size_in_bytes([item for item in state if item.rank is Rank.ESSENTIAL and not item.event_id])
    share = min(int(budget_bytes * _CONVERSATION_SHARE), budget_bytes - essential)
    count = _count_fitting(lines, share)
    quoted = {item.event_id for item in lines[:count]} - {""}
    findings = _finding_items(
        [each for each in summary.findings if each.event not in quoted], summary.asked or handoff.episode.started
    )
    rest = [*state, *_plan_items(summary, int(budget_bytes * _PLAN_SHARE)), *findings]
    chosen = choose([item for item in rest if item.event_id not in quoted], budget_bytes - size_in_bytes(lines[:count]))
    for line in lines[count:]:
        without_it = [item for item in chosen if not line.event_id or item.event_id != line.event_id]
        if size_in_bytes([*without_it, *lines[: count + 1]]) > budget_bytes:
            break
        chosen = without_it
        count += 1
    conversation = lines[:count]
    if count == len(lines):
        before = [Item(CONVERSATION, line.render(), Rank.BACKGROUND) for line in handoff.before]
        cut = Item(CONVERSATION, "- (here the subject seems to change)", Rank.BACKGROUND)
        room = min(budget_bytes - size_in_bytes([*chosen, *conversation]), _MAX_BYTES_BEFORE)
        if (fitting := _count_fitting([cut, *before], room)) > 1:
            conversation += [cut, *before][:fitting]
    return [*_in_reading_order(chosen, summary), *reversed(conversation)]


def _count_fitting(items: Sequence[Item], budget_bytes: int) -> int:
    """Return how many of the first items fit the budget."""
    return next((count for count in range(len(items)) if size_in_bytes(items[: count + 1]) > budget_bytes), len(items))


def _conversation_items(lines: Sequence[Line], summary: Summary) -> list[Item]:
    """Return the lines as items, the last first. Those that have a section of their own only point to it."""
    above = {each.event: "quoted above" for each in summary.messages if each.is_correction}
    if summary.latest_request:
        above[summary.latest_request.event] = "the latest request, above"
    if summary.goal:
        above[summary.goal.event] = "the goal, above"
        lines = lines[:-1] if lines and lines[-1].event == summary.goal.event else lines
    items = []
    for line in lines:
        if line.event in above:
            opening = f"“{clip(line.text, 30)}” " if len(line.text) > 60 else ""
            items.append(
                Item(CONVERSATION, line._replace(text=f"{opening}({above[line.event]})").render(), Rank.USEFUL)
            )
        else:
            items.append(Item(CONVERSATION, line.render(), Rank.USEFUL, event_id=line.event))
    return items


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


def _finding_items(findings: Sequence[Finding], since: datetime) -> Iterator[Item]:
    """Yield the findings, the most telling first.

    The later of two counts for more, since it may overrule the other. So does one `since` the latest request.
    """
    scores = {
        each: each.weight + 2 * position / len(findings) + (1 if each.time >= since else 0)
        for position, each in enumerate(findings)
    }
    for position, finding in enumerate(sorted(findings, key=lambda each: -scores[each])):
        rank = Rank.IMPORTANT if position < _FIRST_FINDINGS else Rank.USEFUL
        yield Item(Heading.FINDINGS, render_finding(finding), rank, event_id=finding.event)


def _in_reading_order(items: Sequence[Item], summary: Summary) -> list[Item]:
    """Return the items with the plan's pieces in its own order, and the findings with the last word first."""
    texts = [f"> {text}" for text, _ in summary.plan.passages] if summary.plan else []
    texts += map(render_finding, last_word_first(summary.findings))
    places = {text: place for place, text in enumerate(texts)}
    headings = list(dict.fromkeys(item.heading for item in items))
    opening = (Heading.HANDOFF, OWN_STATE, Heading.GOAL, Heading.LATEST_REQUEST, Heading.USER_SENT, Heading.USER_SAID)
    headings.sort(
        key=lambda each: 0 if each in opening else 1 if each in (Heading.FINDINGS, Heading.WRITTEN_PLAN) else 2
    )
    return sorted(items, key=lambda item: (headings.index(item.heading), places.get(item.text, -1)))
