"""Dismisses a finding with what quotes it, and finds the handoffs and the quotations that are dismissed."""

from afterword.api.context import Context
from afterword.episodes.grouping import Grouping
from afterword.episodes.quotations import live_quotations, quotations_of, quoted_event, withdraw_all
from afterword.memories import consent
from afterword.memories.writer import MemoryWriter
from afterword.model.dismissal import HANDOFF_PREFIX, Reason
from afterword.model.errors import Forbidden
from afterword.model.event import Event
from afterword.sessions.dismissals import LastWord, dismissed_findings, last_words, store_dismissal
from afterword.store.protocol import ScopedStore


def dismiss_finding(context: Context, writer: MemoryWriter, event: Event, reason: Reason | None) -> int:
    """Dismiss an event's findings or, without a reason, undo that. Return how many quotations that archived."""
    last = last_words(context.store, event.project).get(event.id)
    if not consent.is_person(context):
        if quotations_of(context.store, event) or (last and last.reason is None):
            cause = f"The user has pinned or shared a finding of {event.id}, or has undone its mark."
            raise Forbidden(cause, fix=f"They can run `afterword told --wrong {event.id}`.")
        if last:
            return 0
    if (last.reason if last else None) is not reason:
        store_dismissal(context, event.project, event.session, event.id, reason)
    return withdraw_all(context, writer, event) if reason is Reason.WRONG else 0


def dismissed_quotations(store: ScopedStore, project: str) -> set[str]:
    """Return the ids of the memories that pin or share a useless finding. Those of a wrong one are archived."""
    useless = [id for id, reason in dismissed_findings(store, project).items() if reason is Reason.USELESS]
    return {id for id, memory in live_quotations(store, project, useless).items() if quoted_event(store, memory)}


def dismissed_handoffs(store: ScopedStore, project: str, grouping: Grouping) -> dict[str, LastWord]:
    """Return each dismissal that holds, by its episode's id. One ends when the work goes on."""
    found = {}
    for target, last in sorted(last_words(store, project).items(), key=lambda pair: pair[1].time):
        if target.startswith(HANDOFF_PREFIX):
            episode = grouping.holding(target.removeprefix(HANDOFF_PREFIX))
            if episode and episode.last_active <= last.time:
                found[episode.id] = last
    return {id: last for id, last in found.items() if last.reason}
