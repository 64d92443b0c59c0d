"""Renders handoffs as the items of a brief, within a budget of bytes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from afterword.episodes.handoffs import Handoff, Mention
from afterword.episodes.history import OWN_STATE, with_history
from afterword.episodes.page_edits import edited_outline, without_replaced
from afterword.model.dismissal import HANDOFF_PREFIX
from afterword.model.episode_status import EpisodeStatus
from afterword.model.page_headings import Heading
from afterword.model.sent_handoff import SentHandoff
from afterword.model.telling import PartKind
from afterword.sessions.outline import (
    describe_stop,
    last_words,
    outline,
)
from afterword.sessions.pages import byline
from afterword.text.items import Item, Rank, Source
from afterword.text.packing import choose
from afterword.text.strings import ago, clip, counted

IN_GIT = "In git now"
OTHER_OPEN = "Other open work"
OTHER_FINISHED = "Finished lately"
MAX_FINISHED_BYTES = 1800
_MAX_FINISHED_REPLY_CHARS = 500
# Below this, a long goal would not fit at all.
_SMALL_BUDGET_BYTES = 1500


def handoff_items(
    handoff: Handoff, at: datetime, budget_bytes: int, *, reader: str = "", in_full: bool = False
) -> list[Item]:
    """Return the items of a handoff that fit the budget. Finished work gets a few lines, unless it is wanted `in_full`.

    `reader` is the session that it is for.
    """
    is_own = reader in handoff.sessions
    if handoff.summary.goal and budget_bytes < _SMALL_BUDGET_BYTES and not handoff.edits:
        goal = handoff.summary.goal
        short = msgspec.structs.replace(goal, text=clip(goal.text, max(budget_bytes // 4, 40)))
        handoff = replace(handoff, summary=replace(handoff.summary, goal=short))
    opening = Item(
        OWN_STATE if is_own else Heading.HANDOFF, _introduce(handoff, at, reader if is_own else ""), Rank.ESSENTIAL
    )
    git = [Item(IN_GIT, f"- {note}", Rank.ESSENTIAL) for note in handoff.git_notes]
    others = list(_other_items(handoff.others, at))
    if handoff.episode.is_open or handoff.offer or in_full or is_own:
        still_open = [item for item in others if item.heading == OTHER_OPEN]
        items = with_history([opening, *_outline(handoff), *git, *still_open], handoff, budget_bytes)
    else:
        items = choose([opening, *_short_outline(handoff), *git, *others], min(budget_bytes, MAX_FINISHED_BYTES))
    return [item._replace(rank=Rank.ESSENTIAL) for item in items]


def shareable_items(handoff: Handoff, budget_bytes: int) -> list[Item]:
    """Return the items that a teammate is given: the episode's own, and nothing of other work."""
    stop = [Item(Heading.HANDOFF, describe_stop(handoff.summary.stop), Rank.ESSENTIAL)] if handoff.summary.stop else []
    return with_history([*stop, *_outline(handoff)], replace(handoff, before=()), budget_bytes)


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
    name = f"“{episode.given_title}”" if episode.given_title else "This work"
    sessions = f", over {counted(len(episode.sessions), 'session')}" if len(episode.sessions) > 1 else ""
    if episode.given_status and not episode.is_open:
        state = "was dropped" if episode.status is EpisodeStatus.DROPPED else "was closed"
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
        yield item._replace(rank=Rank.ESSENTIAL if is_result else Rank(min(item.rank + 1, Rank.BACKGROUND)))
    if not is_closed:
        yield from last_words(without_replaced(handoff.summary, handoff.edits), _MAX_FINISHED_REPLY_CHARS)


def _other_items(others: Sequence[Mention], at: datetime) -> Iterator[Item]:
    """Yield a line for each other episode."""
    for mention in others:
        episode = mention.episode
        facts = f"{ago(episode.last_active, at)}, id {episode.id}"
        line = f"- {mention.edited_title or episode.title} ({facts})"
        why = "It was other open work." if episode.is_open else "It was other work that had ended lately."
        source = Source(PartKind.HANDOFF, HANDOFF_PREFIX + episode.id, why, sessions=tuple(episode.sessions))
        if not episode.is_open:
            yield Item(OTHER_FINISHED, line, Rank.BACKGROUND, source=source)
        elif mention.last_words:
            line += f" ran at the same time. Its agent last said: {mention.last_words}"
            yield Item(OTHER_OPEN, line, Rank.ESSENTIAL, source=source)
        else:
            yield Item(OTHER_OPEN, line, Rank.ESSENTIAL, source=source)
