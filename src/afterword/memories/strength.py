"""How strong memories are by now. It is worked out when asked, and never written to a page."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from afterword.model import decay
from afterword.model.decay import Activity, HalfLives
from afterword.model.memory import Memory
from afterword.store.protocol import ScopedStore


class Strength(NamedTuple):
    strength: float
    confidence: float
    activity: Activity


def strengths(
    store: ScopedStore, half_lives: HalfLives, memories: Sequence[Memory], at: datetime
) -> dict[str, Strength]:
    activity = store.activity([memory.id for memory in memories]) if memories else {}
    found = {}
    for memory in memories:
        own = activity.get(memory.id) or Activity(at)
        left = decay.strength(memory, own, at - own.touched, half_lives)
        found[memory.id] = Strength(left, decay.confidence(memory, own, left), own)
    return found
