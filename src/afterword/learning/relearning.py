"""Has sessions learned from again when an earlier one comes in after them, as in an import.

A later session may take back the earlier one's rule, disprove its lesson or repeat its proposal. None of that had any
effect while the earlier one was unknown.
"""

from collections.abc import Iterable
from datetime import datetime

from afterword.model.memory import SERVER
from afterword.model.session import Consolidation, Session
from afterword.store.protocol import ScopedStore, SystemStore


def mark_for_relearning(system: SystemStore, due: Iterable[Session]) -> bool:
    """Mark the consolidated sessions that took place after one of these. Return whether there were any."""
    earliest_ends: dict[tuple[str, str], datetime] = {}
    for session in due:
        if session.prompts and not session.is_only_to_relearn:
            key, end = (session.project, session.owner), session.last_event or session.last_active
            earliest_ends[key] = min(end, earliest_ends.get(key, end))
    store = system.unrestricted
    has_marked = False
    for (project, owner), end in earliest_ends.items():
        later = [each for each in system.consolidated_after(project, owner, end) if _is_captured_here(store, each)]
        if later:
            store.commit([Consolidation(project, each.id, each.consolidated, relearn=True) for each in later], SERVER)
            has_marked = True
    return has_marked


def _is_captured_here(store: ScopedStore, session: Session) -> bool:
    """Return whether this server captured the session. Only that one learns from it."""
    return any(not event.relayed for event in store.events(session.project, session.id, limit=1))
