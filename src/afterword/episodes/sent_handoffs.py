"""Finds and claims the handoffs that teammates sent to the user."""

from datetime import datetime

from afterword.memories.dismissals import dismissed_memories
from afterword.model.memory import Actor
from afterword.model.sent_handoff import SentHandoff
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore


def sent_to_user(store: ScopedStore, project: str, at: datetime) -> list[SentHandoff]:
    """Return the handoffs that were sent to the user, claimed or not, newest first."""
    given = [
        each
        for each in store.list_records(SentHandoff, project, live_at=at)
        if each.to == store.visibility.name_in(project)
    ]
    return sorted(given, key=lambda each: each.given)[::-1]


def offered_to(store: ScopedStore, project: str, session: str, at: datetime) -> SentHandoff | None:
    """Return the sent handoff that the session has claimed, or else the newest that nobody has, unless dismissed."""
    given = [each for each in sent_to_user(store, project, at) if each.id not in dismissed_memories(store)]
    return next((each for taker in (session, "") for each in given if each.taker == taker), None)


def claim(store: ScopedStore, project: str, id: str, session: str, actor: Actor) -> SentHandoff | None:
    """Claim a sent handoff for the session, and return it as stored.

    Its taker may be another session that was faster.
    """

    def attempt() -> SentHandoff | None:
        sent_handoff = store.get_record(SentHandoff, id, project)
        if sent_handoff and not sent_handoff.taker and sent_handoff.to == store.visibility.name_in(project):
            sent_handoff = sent_handoff.revised(taker=session)
            store.commit([sent_handoff], actor)
        return sent_handoff

    return retry_on_conflict(attempt)
