"""Two servers' changes to one memory. Where both changed the same thing, neither change is lost."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model.memory import LIVE, Link, LinkType, Memory, Origin, Scope, Status
from afterword.model.passages import is_generated
from afterword.model.text import digest
from afterword.store.protocol import Version
from afterword.team.parcels import CONTENT, Proposal, fingerprint

_WORDS = {"title", "text"}


class Merged(NamedTuple):
    memory: Memory
    # The other text, as a memory of its own.
    rival: Memory | None = None
    conflict: str = ""


def merged(versions: Sequence[Version], proposal: Proposal) -> Merged:
    """`versions` are the home's."""
    ours, theirs = versions[-1].memory, proposal.memory
    base = _base(versions, proposal)
    # A generated page keeps no earlier versions.
    if base is None and is_generated(ours) and not proposal.is_changed and ours.version >= proposal.at_home:
        return Merged(ours)
    # With no version in common, each has changed all that differs.
    offered = _differences(base or ours, theirs)
    own = _differences(base, ours) if base else offered
    if theirs.scope is Scope.PERSONAL and not ours.owner:
        # Whoever wrote it thought that nobody else would read it.
        if proposal.by.origin is Origin.TOOL:
            return Merged(ours)
        if "text" not in offered:
            return Merged(ours, conflict="It is shared, and cannot become personal. The change from here was undone.")
        rival = _rival(ours, theirs, offered)
        return Merged(ours, rival, f"It is shared, so the personal text from here is kept as memory {rival.id}.")
    if ours.owner and theirs.scope is not Scope.PERSONAL:
        # What is published is what they saw when they shared it, not what another machine has added since.
        offered |= _differences(ours, theirs) & _WORDS
    if ours.is_shared_session and proposal.by.origin is Origin.TOOL:
        offered -= _WORDS  # It was shared as it stood.
    clashes = {name for name in offered & own if getattr(ours, name) != getattr(theirs, name)} - {"links", "created"}
    retired_here = "status" in own and ours.status not in LIVE
    retired_there = "status" in offered and theirs.status not in LIVE
    would_bury_a_text = (retired_here and "text" in offered) or (retired_there and "text" in own)
    if clashes or would_bury_a_text:
        since = [each for each in versions if base is None or each.memory.version > base.version]
        # What Afterword wrote by itself gives way, on either side.
        if any(each.by is not Origin.TOOL for each in since):
            return Merged(ours) if proposal.by.origin is Origin.TOOL else _conflict(ours, theirs, offered, clashes)
    changes = {name: getattr(theirs, name) for name in offered - {"links"}}
    if base is None:
        changes["created"] = ours.created
    dropped = set(base.links if base else ()) - set(theirs.links)
    added = [link for link in theirs.links if base is None or link not in base.links]
    links = tuple(dict.fromkeys([*(link for link in ours.links if link not in dropped), *added]))
    return Merged(replace(ours, **changes, links=links, edited_by_hand=ours.edited_by_hand or theirs.edited_by_hand))


def _base(versions: Sequence[Version], proposal: Proposal) -> Memory | None:
    """The last version that both have had. If that is the proposal itself, it is being sent again."""
    held = [(fingerprint(each.memory), each.memory) for each in reversed(versions)]
    later = [(mark, memory) for mark, memory in held if memory.version > proposal.at_home]
    for marks, candidates in (([*proposal.since, fingerprint(proposal.memory)], later), (proposal.before, held)):
        for mark in reversed(marks):
            if found := next((memory for own, memory in candidates if own == mark), None):
                return found
    return None


def _differences(first: Memory, second: Memory) -> set[str]:
    return {name for name in CONTENT if getattr(first, name) != getattr(second, name)}


def _conflict(ours: Memory, theirs: Memory, offered: set[str], clashes: set[str]) -> Merged:
    if "text" not in offered or theirs.text == ours.text:
        what = " and ".join(sorted(clashes or {"status"}))
        kept = ", ".join(f"{name} {getattr(theirs, name)}" for name in sorted(clashes or {"status"}))
        return Merged(ours, conflict=f"It was changed at its home too, and keeps its {what} from there, not {kept}.")
    rival = _rival(ours, theirs, offered)
    how = "edited" if ours.status in LIVE else ours.status
    return Merged(ours, rival, f"It was {how} at its home meanwhile. The text from here is kept as memory {rival.id}.")


def _rival(ours: Memory, theirs: Memory, offered: set[str]) -> Memory:
    return replace(
        theirs,
        id=digest("conflict", ours.id, fingerprint(theirs), length=12),
        status=theirs.status if "status" in offered else Status.ACTIVE,
        links=(*theirs.links, Link(LinkType.CONTRADICTS, ours.id)),
        created=theirs.last_edit.at if theirs.last_edit else theirs.created,
        last_edit=None,
        pinned=False,
        slot=None,
        max_length=None,
        version=1,
    )
