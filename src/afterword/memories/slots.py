"""Slots: named texts that are in every brief. So that they can be, their sizes are limited, each and together."""

import re

from afterword.model import lookup_keys
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import Memory, Origin, Status
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest

DEFAULT_LENGTH = 1000
MAX_SLOTS = 20
# What a slot's name and provenance take in a brief.
_OVERHEAD_BYTES = 100
_NAME = re.compile(r"[^\W_][\w.-]{0,39}")


def live_slots(store: ScopedStore, project: str) -> list[Memory]:
    """Return the project's live slots, oldest first."""
    return store.memories_by_key(project, [lookup_keys.SLOT], now(), 3 * MAX_SLOTS)[::-1]


def find_slot(store: ScopedStore, project: str, name: str) -> Memory | None:
    """Return the slot with this name, even if it was removed. Raises Invalid if no slot can have the name."""
    if not _NAME.fullmatch(name):
        raise Invalid(f"{name[:60]!r} is no name for a slot.", fix="Use up to 40 letters, digits, dots and hyphens.")
    live = next((slot for slot in live_slots(store, project) if str(slot.slot).lower() == name.lower()), None)
    return live or store.memory(_id(project, name))


def next_version(
    store: ScopedStore, project: str, name: str, text: str, origin: Origin, *, length: int | None, budget_bytes: int
) -> Memory:
    """Return the slot's next version, with this text.

    Raises Invalid if it does not fit. `budget_bytes` is what all slots together may take.
    """
    old = find_slot(store, project, name)
    old_length = old.max_length if old else None
    length = length or old_length or DEFAULT_LENGTH
    if len(text) > length:
        raise Invalid(
            f"The slot {name} holds {length:,} characters, and this makes {len(text):,}.",
            fix=f"Shorten it, or have `afterword slot {name} --max-length N` raise the limit.",
        )
    others = [slot.text for slot in live_slots(store, project) if not old or slot.id != old.id]
    if len(others) >= MAX_SLOTS:
        raise Invalid(f"There are {MAX_SLOTS} slots already.", fix="Remove one with `afterword slot NAME --remove`.")
    needed = sum(len(each.encode()) + 2 * each.count("\n") + _OVERHEAD_BYTES for each in (text, *others))
    is_shortened = old is not None and old.is_live(now()) and len(text) < len(old.text)
    if needed > budget_bytes and not is_shortened:
        raise Invalid(
            f"The slots would take {needed:,} bytes, and they have {budget_bytes:,}: half of a brief.",
            fix="Shorten one, or raise `brief_tokens`.",
        )
    new = Memory(
        id=_id(project, name), project=project, title=f"Slot {name}", text="", slot=name, created=now(), version=0
    )
    return (old or new).revised(
        text=text, origin=origin, max_length=length, pinned=True, status=Status.ACTIVE, expires=None
    )


def _id(project: str, name: str) -> str:
    return digest("slot", project, name.lower(), length=12)
