"""The record of a named snapshot of the wiki."""

from msgspec import Struct


class Snapshot(Struct, frozen=True, tag="snapshot", tag_field="record"):
    """A name for the wiki as it stands at this point of the journal."""

    name: str
