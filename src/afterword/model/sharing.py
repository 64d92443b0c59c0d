"""Records that tie a shared project to its upstream server."""

from datetime import datetime

from msgspec import Struct

from afterword.model.versioned_record import VersionedRecord

# What the owner of a project's home is called on the servers that share it.
UPSTREAM_OWNER = "server"
# As in `dana via alice`: what dana wrote came with the token of alice.
VIA = " via "


class Sharing(VersionedRecord, frozen=True, kw_only=True, tag="sharing"):
    """The project whose id it has is at home on another server."""

    # Empty once it is no longer shared.
    home: str
    # What the home calls this data dir's owner, and the project.
    user: str = ""
    name: str = ""
    # The project that holds the memories of its team.
    team_project: str = ""
    # Whether the server exchanges it by itself. If not, `sync` does.
    relayed: bool = False
    # Its home has a list of who may use it.
    restricted: bool = False
    # Its home takes no changes from this user.
    read_only: bool = False
    stopped: datetime | None = None

    @property
    def for_audit(self) -> str:
        return f"at home on {self.home}" if self.home else "no longer shared"


class MergeBase(VersionedRecord, frozen=True, kw_only=True, tag="agreement"):
    """The memory whose id it has last said the same here and at its home in these two versions."""

    here: int
    at_home: int
    fingerprint: str


class CacheReset(Struct, frozen=True, tag="clearing", tag_field="record"):
    """The cards that were cached from the project's home are dropped, to be fetched again."""

    project: str
