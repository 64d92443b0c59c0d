"""Two memories that say different things under one key."""

from afterword.model.memory import Memory, Origin, Source

MARGIN = 0.2
# What the older one keeps of its confidence when neither wins.
CONTESTED_SHARE = 0.8


def supersedes(new: Memory, old: Memory, old_confidence: float) -> bool:
    """`old_confidence` is what is left of it by now."""
    if old.pinned and new.origin is not Origin.PERSON:
        return False
    return new.source is Source.EXPLICIT or round(new.confidence - old_confidence, 6) >= MARGIN


def contested(confidence: float) -> float:
    return round(confidence * CONTESTED_SHARE, 6)
