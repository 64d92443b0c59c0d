"""Finds the memories that a user does not want their agents to be told, and ends that."""

from afterword.model.dismissal import Dismissal, dismissal_id
from afterword.model.event import now
from afterword.model.memory import Actor, Origin
from afterword.store.protocol import ScopedStore


def dismissed_memories(store: ScopedStore) -> set[str]:
    """Return the ids of the memories and sent handoffs that are left out of this user's briefs and hints."""
    return {each.target for each in store.list_records(Dismissal) if each.reason and not each.has_archived}


def end_dismissal(store: ScopedStore, memory: str, actor: Actor) -> None:
    """Undo a person's dismissal of a memory that they have just pinned or saved again. An agent's act undoes none."""
    stored = store.get_record(Dismissal, dismissal_id(actor.user, memory)) if actor.origin is Origin.PERSON else None
    if stored and stored.reason:
        store.commit([stored.revised(reason=None, has_archived=False, time=now())], actor)
