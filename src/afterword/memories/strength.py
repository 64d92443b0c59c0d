"""Computes the current strength of memories. It is worked out when asked, and never written to a page."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from afterword.model import decay
from afterword.model.decay import Activity, HalfLives
from afterword.model.memory import Memory
from afterword.store.protocol import ScopedStore


class Strength(NamedTuple):
    """A memory's current strength and confidence, with the counters that they come from."""

    strength: float
    confidence: float
    activity: Activity


def strengths(
    store: ScopedStore, half_lives: HalfLives, memories: Sequence[Memory], at: datetime
) -> dict[str, Strength]:
    """Return each memory's strength at a time, by id."""
    activity = store.activity([memory.id for memory in memories]) if memories else {}
    found = {}
    for memory in memories:
        own = activity.get(memory.id) or Activity(at)
        strength = decay.strength(memory, own, at - own.touched, half_lives)
        found[memory.id] = Strength(strength, decay.confidence(memory, own, strength), own)
    return found
