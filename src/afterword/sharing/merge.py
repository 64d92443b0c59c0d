"""Merges two servers' changes to one memory. Where both changed the same thing, neither change is lost."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model.memory import LIVE, RETIRED, Link, LinkType, Memory, Origin, Scope, Status
from afterword.model.passages import is_generated
from afterword.sharing.protocol import CONTENT, Proposal, fingerprint
from afterword.store.values import Version
from afterword.text.strings import digest

_TEXT_FIELDS = {"title", "text"}


class Merged(NamedTuple):
    """The result of a merge: the memory to keep, and any conflict to report to the sender."""

    memory: Memory
    # The other text, as a memory of its own.
    rival: Memory | None = None
    conflict: str = ""


def merge_proposal(versions: Sequence[Version], proposal: Proposal) -> Merged:
    """Return the result of merging a proposal ("theirs") into the upstream server's versions of a memory ("ours")."""
    ours, theirs = versions[-1].memory, proposal.memory
    base = _merge_base(versions, proposal)
    # A generated page keeps no earlier versions.
    if base is None and is_generated(ours) and not proposal.is_changed and ours.version >= proposal.at_home:
        return Merged(ours)
    # With no version in common, each has changed all that differs.
    their_changes = _differences(base or ours, theirs)
    our_changes = _differences(base or theirs, ours)
    if theirs.scope is Scope.PERSONAL and not ours.owner:
        return _refuse_making_personal(ours, proposal, their_changes)
    their_changes = _fields_to_take(ours, proposal, their_changes)

    clashes = (their_changes & our_changes & _differences(ours, theirs)) - {"links", "created"}
    is_contested = bool(clashes) or _retires_an_edited_text(ours, theirs, our_changes, their_changes)
    # What Afterword wrote by itself gives way, on either side.
    if is_contested and _was_edited_since(base, versions):
        if proposal.by.origin is Origin.TOOL:
            return Merged(ours)
        return _conflict(ours, theirs, their_changes, clashes)
    return Merged(_combined(base, ours, theirs, their_changes))


def _refuse_making_personal(ours: Memory, proposal: Proposal, their_changes: set[str]) -> Merged:
    """Return a shared memory unchanged, since whoever wrote the personal one thought that nobody else would read it."""
    if proposal.by.origin is Origin.TOOL:
        return Merged(ours)
    if "text" not in their_changes:
        return Merged(ours, conflict="It is shared, and cannot become personal. The change from here was undone.")
    rival = _conflict_copy(ours, proposal.memory, their_changes)
    return Merged(ours, rival, f"It is shared, so the personal text from here is kept as memory {rival.id}.")


def _fields_to_take(ours: Memory, proposal: Proposal, their_changes: set[str]) -> set[str]:
    """Return the fields to take from the proposal, so that a memory is shared with the words that its owner saw."""
    fields = set(their_changes)
    if ours.owner and proposal.memory.scope is not Scope.PERSONAL:
        fields |= _differences(ours, proposal.memory) & _TEXT_FIELDS  # Not what another machine has added since.
    if ours.is_shared_summary and proposal.by.origin is Origin.TOOL:
        fields -= _TEXT_FIELDS  # It was shared as it stood.
    return fields


def _retires_an_edited_text(ours: Memory, theirs: Memory, our_changes: set[str], their_changes: set[str]) -> bool:
    """Return whether one side retired the memory while the other changed its text."""
    we_retired = "status" in our_changes and ours.status not in LIVE
    they_retired = "status" in their_changes and theirs.status not in LIVE
    return (we_retired and "text" in their_changes) or (they_retired and "text" in our_changes)


def _was_edited_since(base: Memory | None, versions: Sequence[Version]) -> bool:
    """Return whether a person or an agent wrote any version after the base."""
    later = [each for each in versions if base is None or each.memory.version > base.version]
    return any(each.by is not Origin.TOOL for each in later)


def _combined(base: Memory | None, ours: Memory, theirs: Memory, their_changes: set[str]) -> Memory:
    """Return our memory with their changes. Links are added and removed one by one."""
    fields = {name: getattr(theirs, name) for name in their_changes - {"links"}}
    if base is None:
        fields["created"] = ours.created
    base_links = base.links if base else ()
    dropped = set(base_links) - set(theirs.links)
    kept = [link for link in ours.links if link not in dropped]
    added = [link for link in theirs.links if link not in base_links]
    links = tuple(dict.fromkeys([*kept, *added]))
    return replace(ours, **fields, links=links, edited_by_hand=ours.edited_by_hand or theirs.edited_by_hand)


def _merge_base(versions: Sequence[Version], proposal: Proposal) -> Memory | None:
    """Return the last version that both have had. If that is the proposal itself, it is being sent again."""
    history = [(fingerprint(each.memory), each.memory) for each in reversed(versions)]
    later = [(own, memory) for own, memory in history if memory.version > proposal.at_home]
    for fingerprints, candidates in (
        ([*proposal.since, fingerprint(proposal.memory)], later),
        (proposal.before, history),
    ):
        for wanted in reversed(fingerprints):
            if found := next((memory for own, memory in candidates if own == wanted), None):
                return found
    return None


def _differences(first: Memory, second: Memory) -> set[str]:
    return {name for name in CONTENT if getattr(first, name) != getattr(second, name)}


def _conflict(ours: Memory, theirs: Memory, their_changes: set[str], clashes: set[str]) -> Merged:
    """Return our memory unchanged, with what to tell the sender, and their text as a new memory if it differs."""
    if "text" not in their_changes or theirs.text == ours.text:
        what = " and ".join(sorted(clashes or {"status"}))
        kept = ", ".join(f"{name} {getattr(theirs, name)}" for name in sorted(clashes or {"status"}))
        return Merged(ours, conflict=f"It was changed at its home too, and keeps its {what} from there, not {kept}.")
    rival = _conflict_copy(ours, theirs, their_changes)
    how = ours.status if ours.status in RETIRED else "edited"
    return Merged(ours, rival, f"It was {how} at its home meanwhile. The text from here is kept as memory {rival.id}.")


def _conflict_copy(ours: Memory, theirs: Memory, their_changes: set[str]) -> Memory:
    """Return their version as a new memory that contradicts ours."""
    return replace(
        theirs,
        id=digest("conflict", ours.id, fingerprint(theirs), length=12),
        status=theirs.status if "status" in their_changes or theirs.status is Status.PROPOSED else Status.ACTIVE,
        links=(*theirs.links, Link(LinkType.CONTRADICTS, ours.id)),
        created=theirs.last_edit.at if theirs.last_edit else theirs.created,
        last_edit=None,
        pinned=False,
        slot=None,
        max_length=None,
        version=1,
    )
