"""Finds the memories that a user does not want their agents to be told."""

from afterword.model.dismissal import Dismissal
from afterword.store.protocol import ScopedStore


def dismissed_memories(store: ScopedStore) -> set[str]:
    """Return the ids of the memories and sent handoffs that are left out of this user's briefs and hints."""
    return {each.target for each in store.list_records(Dismissal) if each.reason and not each.has_archived}
