"""Decides who is credited with a memory after it has been changed."""

from datetime import datetime

from msgspec.structs import replace

from afterword.model.memory import SUMMARY_TYPES, Actor, Edit, Memory, Origin


def credit(before: Memory, after: Memory, by: Actor, at: datetime) -> Memory:
    """Return `after` with the author and the last edit that a change by `by` gives it."""
    if is_edit(before, after, by):
        # The edit travels with the memory, and the folder is no business of another server's.
        after = replace(after, last_edit=Edit(replace(by, folder=""), at, before.saved_by))
    if before.owner:
        # A relay's copy that was made personal by hand gets its author back with the upstream server's answer.
        is_returned = not after.owner and by.user != before.author
        return replace(after, author=by.user, role=by.role) if is_returned else after
    # To raise a text's origin is to vouch for it, which nobody can do in another's name.
    is_rewritten = after.text != before.text or (after.origin is not before.origin and by.user != before.author)
    # A page does not vanish for whoever made it personal.
    is_taken = bool(after.owner) and by.origin is not Origin.TOOL
    if is_taken or (is_rewritten and after.type not in SUMMARY_TYPES):
        return replace(after, author=by.user, role=by.role)
    return after


def is_edit(before: Memory, after: Memory, by: Actor) -> bool:
    """Return whether the change is to the memory's words, or to who stands behind them."""
    is_reworded = (after.title, after.text) != (before.title, before.text)
    return is_reworded or (after.origin is not before.origin and by.user != before.author)
