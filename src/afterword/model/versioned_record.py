"""The base of small records, such as a user or a lease, that are replaced whole under compare-and-set."""

from datetime import datetime
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace


class VersionedRecord(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="record"):
    """A record with an id and a version.

    Each kind has a tag. Kinds are part of the stored format: a field may be added, but never renamed.
    """

    # Empty for one that concerns the whole server.
    project: str = ""
    id: str
    # A commit must carry the stored version plus one.
    version: int = 1

    @classmethod
    def kind(cls) -> str:
        """Return the tag under which this kind is stored."""
        return str(cls.__struct_config__.tag)

    @property
    def live_until(self) -> datetime | None:
        """Return the time from which the record is no longer live, if there is one."""
        return None

    @property
    def audience(self) -> tuple[str, ...]:
        """Return the only users who see the record. If there are none, all who see its project do."""
        return ()

    @property
    def audit_text(self) -> str:
        """Return its state in words that an admin may read, or an empty string for mere bookkeeping."""
        return ""

    def revised(self, **changes: Any) -> Self:
        """Return the next version, with these changes."""
        return replace(self, version=self.version + 1, **changes)

    def replacing(self, stored: "VersionedRecord | None") -> Self:
        """Return this record with the version that lets it replace the stored one."""
        return replace(self, version=stored.version + 1 if stored else 1)
