"""Makes the events that record what was done to an episode or a finding.

Each belongs to the session that it is about, so that it is synced, exported, moved and purged with that.
"""

import secrets

from afterword.model.errors import NotFound
from afterword.model.event import Event, Kind, now
from afterword.store.protocol import ScopedStore


def episode_event(store: ScopedStore, project: str, session_id: str) -> Event:
    """Return an empty event of the kind `episode`, which comes after all others in the session."""
    if (session := store.session(project, session_id)) is None:
        raise NotFound("Its session has just been moved or purged.")
    at = now()
    last = session.last_event or session.last_active
    return Event(
        id=secrets.token_hex(8),
        project=project,
        session=session.id,
        agent=session.agent,
        kind=Kind.EPISODE,
        time=at,
        sort_time=last if last > at else None,
    )
