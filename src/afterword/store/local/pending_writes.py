"""Combines a write that had yet to reach its page with what a person did to that page meanwhile."""

from collections.abc import Sequence

from afterword.model.memory import LIVE, Memory
from afterword.store.values import Version

_NOT_ON_THE_PAGE = ("project", "path", "version", "author", "role", "edited_by_hand")
_FIELDS = [name for name in Memory.__struct_fields__ if name not in _NOT_ON_THE_PAGE]


def combine(versions: Sequence[Version], unwritten: int, edited: Memory) -> Memory | None:
    """Return the next version of `edited`, with the changes of the last `unwritten` of `versions`.

    Return None if both changed one thing, or if one retired the memory while the other rewrote it.
    """
    if len(versions) <= unwritten or edited.version <= versions[-1].memory.version:
        return None
    base, ours = versions[-1 - unwritten].memory, versions[-1].memory
    changes = {name: getattr(ours, name) for name in _FIELDS if getattr(ours, name) != getattr(base, name)}
    if any(getattr(edited, name) not in (getattr(base, name), value) for name, value in changes.items()):
        return None
    combined = edited.revised(**changes)
    hides_new_text = combined.text != base.text and combined.status not in LIVE
    return None if hides_new_text else combined
