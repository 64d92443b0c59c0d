"""Cards: small records, such as a user or a lease, that are replaced whole under compare-and-set."""

from datetime import datetime
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace


class VersionedRecord(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="record"):
    """Each kind has a tag. Kinds are part of the stored format: a field may be added, but never renamed."""

    # Empty for one that concerns the whole server.
    project: str = ""
    id: str
    # A commit must carry the stored version plus one.
    version: int = 1

    @classmethod
    def kind(cls) -> str:
        return str(cls.__struct_config__.tag)

    @property
    def ends(self) -> datetime | None:
        """From then on it is not live."""
        return None

    @property
    def audience(self) -> tuple[str, ...]:
        """The only users who see it. If empty, all who see its project do."""
        return ()

    @property
    def for_audit(self) -> str:
        """How it now stands, in words that an admin may read. Empty for mere bookkeeping."""
        return ""

    def revised(self, **changes: Any) -> Self:
        """Its next version."""
        return replace(self, version=self.version + 1, **changes)

    def after(self, stored: "VersionedRecord | None") -> Self:
        """As the version that takes the place of the stored one."""
        return replace(self, version=stored.version + 1 if stored else 1)
