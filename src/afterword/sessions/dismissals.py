"""Stores and reads the dismissals of findings and handoffs."""

from collections.abc import Collection, Container
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from afterword.api.context import Context
from afterword.model.dismissal import Reason
from afterword.sessions.episode_events import episode_event
from afterword.sessions.summary import Work
from afterword.sessions.turns import Turn
from afterword.store.protocol import ScopedStore
from afterword.text import prose

_UNDONE = "undone"


class LastWord(NamedTuple):
    """The last that was said of a finding or a handoff. Without a reason, its dismissal was undone."""

    reason: Reason | None
    time: datetime


def dismissed_findings(store: ScopedStore, project: str) -> dict[str, Reason]:
    """Return why each of a project's dismissed findings was dismissed, by its event's id. It takes one small query."""
    return {id: last.reason for id, last in last_words(store, project).items() if last.reason}


def wrong_findings(store: ScopedStore, project: str) -> set[str]:
    """Return the ids of the events whose findings are marked as wrong, and not merely as useless."""
    return {id for id, reason in dismissed_findings(store, project).items() if reason is Reason.WRONG}


def last_words(store: ScopedStore, project: str) -> dict[str, LastWord]:
    """Return the last word on each finding and handoff that was ever dismissed, by its id."""
    reasons = {Reason.USELESS: Reason.USELESS, _UNDONE: None}
    return {
        each.dismisses: LastWord(reasons.get(each.text, Reason.WRONG), each.order)
        for each in store.dismissal_events(project)
    }


def store_dismissal(context: Context, project: str, session_id: str, target: str, reason: Reason | None) -> None:
    """Dismiss a finding or a handoff of this session. Without a reason, undo that."""
    event = episode_event(context.store, project, session_id)
    context.store.commit([replace(event, dismisses=target, text=reason or _UNDONE)], context.actor)


def without_dismissed(store: ScopedStore, work: Work, dismissed: Collection[str]) -> Work:
    """Return the turns without the findings, replies, plans and dead ends that come from these events."""
    if not dismissed:
        return work
    return Work(work.log, [_turn_without(store, turn, dismissed) for turn in work.turns])


def _turn_without(store: ScopedStore, turn: Turn, dismissed: Container[str]) -> Turn:
    quoted = {turn.reply_id, *(each.event for each in turn.findings)}
    events = [event for id in quoted if id in dismissed for event in store.events_by_id(id)]
    dead_ends = {text for event in events for text in prose.dead_ends(event.text)}
    has_reply = turn.reply_id not in dismissed
    return replace(
        turn,
        findings=[each for each in turn.findings if each.event not in dismissed],
        dead_ends=[text for text in turn.dead_ends if text not in dead_ends],
        plan=turn.plan if turn.plan and turn.plan.event not in dismissed else None,
        reply=turn.reply if has_reply else "",
        reply_id=turn.reply_id if has_reply else "",
    )
