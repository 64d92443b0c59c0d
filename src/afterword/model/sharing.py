"""Records that tie a shared project to its upstream server."""

from datetime import datetime

from msgspec import Struct

from afterword.model.versioned_record import VersionedRecord

# What the owner of an upstream server is called on the servers that share it.
UPSTREAM_OWNER = "server"
# As in `dana via alice`: what dana wrote came with the token of alice.
VIA = " via "


class Sharing(VersionedRecord, frozen=True, kw_only=True, tag="sharing"):
    """A project's tie to its upstream server. Its id is the project's."""

    # The upstream server's URL. Empty once it is no longer shared.
    home: str
    # What the upstream server calls this data dir's owner, and the project.
    user: str = ""
    name: str = ""
    # The project that holds the memories of its team.
    team_project: str = ""
    # Whether the server exchanges it by itself. If not, `sync` does.
    relayed: bool = False
    # The upstream server has a list of who may use it.
    restricted: bool = False
    # The upstream server takes no changes from this user.
    read_only: bool = False
    stopped: datetime | None = None

    @property
    def audit_text(self) -> str:
        return f"at home on {self.home}" if self.home else "no longer shared"


class MergeBase(VersionedRecord, frozen=True, kw_only=True, tag="agreement"):
    """The last versions in which a memory said the same here and upstream. Its id is the memory's."""

    here: int
    at_home: int
    fingerprint: str


class CacheReset(Struct, frozen=True, tag="clearing", tag_field="record"):
    """An order to drop the records cached from the project's upstream server, so that they are fetched again."""

    project: str
