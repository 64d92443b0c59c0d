"""Users, teams, tokens and access; and what ties a project to its home on another server."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from afterword.model.memory import Origin
from afterword.model.versioned_record import VersionedRecord
from afterword.text.strings import digest

# The team that every user is in.
EVERYONE = "everyone"
# What the owner of a project's home is called on the servers that share it.
OTHER_OWNER = "server"
# As in `dana via alice`: what dana wrote came with the token of alice.
VIA = " via "


class UserRole(StrEnum):
    """From fewest rights to most."""

    READER = "reader"
    MEMBER = "member"
    ADMIN = "admin"

    def reaches(self, other: "UserRole") -> bool:
        return list(UserRole).index(self) >= list(UserRole).index(other)


class User(VersionedRecord, frozen=True, kw_only=True, tag="user"):
    role: UserRole
    teams: tuple[str, ...] = ()
    # Whether their preferences follow them from project to project.
    profile: bool = False
    # The name stays taken, so that nobody inherits what was personal to them.
    removed: bool = False

    @property
    def for_audit(self) -> str:
        teams = f", in {', '.join(self.teams)}" if self.teams else ""
        return "removed" if self.removed else f"{self.role}{teams}{', with a profile' if self.profile else ''}"


class Token(VersionedRecord, frozen=True, kw_only=True, tag="token"):
    """Its id is the start of its hash."""

    user: str
    hash: str
    label: str = ""
    created: datetime
    expires: datetime | None = None
    revoked: bool = False

    @property
    def for_audit(self) -> str:
        return f"{'revoked' if self.revoked else 'made'} for {self.user}"


class SignOut(VersionedRecord, frozen=True, kw_only=True, tag="sign-out"):
    """The viewer's sign-in whose id it has was ended."""

    # When the sign-in would have ended anyway.
    expires: datetime

    @property
    def ends(self) -> datetime:
        return self.expires


class Access(VersionedRecord, frozen=True, kw_only=True, tag="access"):
    """Who may use the project whose id it has: users, and teams as `@name`."""

    grants: dict[str, UserRole] = {}  # noqa: RUF012
    # With no grants, a closed project is for admins only. If it is not closed, its namespace decides.
    closed: bool = False

    @property
    def is_restricted(self) -> bool:
        return self.closed or bool(self.grants)

    @property
    def for_audit(self) -> str:
        listed = ", ".join(f"{who}: {role}" for who, role in self.grants.items())
        return listed or ("admins only" if self.closed else "as its namespace has it")


class SentHandoff(VersionedRecord, frozen=True, kw_only=True, tag="gift"):
    """A handoff, as it read when its owner gave it to a teammate."""

    giver: str
    to: str
    text: str
    given: datetime
    expires: datetime
    # The session that claimed it.
    taker: str = ""

    @property
    def ends(self) -> datetime:
        return self.expires

    @property
    def audience(self) -> tuple[str, ...]:
        return self.giver, self.to

    @property
    def for_audit(self) -> str:
        return f"a handoff from {self.giver}, {'taken by' if self.taker else 'for'} {self.to}"


def sent_handoff_id(giver: str, session: str, to: str) -> str:
    return digest("gift", giver, session, to, length=12)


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


class AuditEvent(Struct, frozen=True, omit_defaults=True, tag="deed", tag_field="record"):
    """Something that changes nothing, and still belongs in the audit log."""

    action: str
    project: str = ""


class AuditEntry(Struct, frozen=True, kw_only=True):
    number: int
    time: datetime
    user: str
    origin: Origin
    role: str
    project: str
    action: str
    subject: str
    detail: str


class AuditQuery(Struct, frozen=True, kw_only=True):
    user: str = ""
    project: str = ""
    action: str = ""
    text: str = ""
    since: datetime | None = None
    until: datetime | None = None
    # An entry's number.
    before: int = 0
    limit: int = 100


def namespace(project_name: str) -> str:
    """`payments/shop` is in the namespace of the team `payments`, and so is `@payments`, its team project."""
    team, slash, _ = project_name.partition("/")
    return (team if slash else team[1:] if team.startswith("@") else "").lower()
