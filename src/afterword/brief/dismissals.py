"""Records that a finding is wrong, so that no hint quotes it again."""

from afterword.api.context import Context
from afterword.model.errors import NotFound
from afterword.model.event import Event, Kind, now
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest


def dismiss(context: Context, finding: Event) -> None:
    """Store the event that dismisses a finding. As part of its session, it is synced, exported and purged with that."""
    if (session := context.store.session(finding.project, finding.session)) is None:
        raise NotFound("The finding's session has just been moved or purged.")
    at = now()
    last = session.last_event or session.last_active
    dismissal = Event(
        id=_dismissal_id(finding),
        project=finding.project,
        session=session.id,
        agent=session.agent,
        kind=Kind.EPISODE,
        time=at,
        sort_time=last if last > at else None,
        dismisses=finding.id,
    )
    context.store.commit([dismissal], context.actor)


def is_dismissed(store: ScopedStore, finding: Event) -> bool:
    """Return whether the user, or an agent of theirs, has said that the finding is wrong."""
    return bool(store.events_by_id(_dismissal_id(finding)))


def _dismissal_id(finding: Event) -> str:
    return digest("dismissal", finding.session, finding.id)
