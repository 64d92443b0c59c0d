"""Decides which of two memories wins when they say different things under one key."""

from afterword.model.memory import Memory, Origin, Source

# How much more confident a new memory must be to supersede its rival.
MARGIN = 0.2
# What the older one keeps of its confidence when neither wins.
CONTESTED_SHARE = 0.8


def is_confirmed(memory: Memory) -> bool:
    """Return whether a person said it, chose it over a rival, edited it or pinned it."""
    return memory.source is Source.EXPLICIT or memory.edited_by_hand or memory.pinned


def is_backed_by_person(memory: Memory) -> bool:
    """Return whether a person saved or confirmed it, so that an agent may not overrule it unasked."""
    return memory.origin is Origin.PERSON or is_confirmed(memory)


def outranks(old: Memory, new: Memory, *, by_person: bool) -> bool:
    """Return whether `old` neither yields nor loses confidence to `new`, however confident that is."""
    if old.pinned and not by_person:
        return True
    return new.source is not Source.EXPLICIT and (is_confirmed(old) if by_person else is_backed_by_person(old))


def supersedes(new: Memory, old_confidence: float) -> bool:
    """Return whether `new` replaces a rival that does not outrank it, and has this much confidence left."""
    return new.source is Source.EXPLICIT or round(new.confidence - old_confidence, 6) >= MARGIN


def contested(confidence: float) -> float:
    """Return the confidence that the older memory is left with when neither wins."""
    return round(confidence * CONTESTED_SHARE, 6)
