"""Users, teams, tokens and access; and what ties a project to its home on another server."""

from datetime import datetime
from enum import StrEnum

from afterword.model.versioned_record import VersionedRecord

# The team that every user is in.
EVERYONE = "everyone"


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


def namespace(project_name: str) -> str:
    """`payments/shop` is in the namespace of the team `payments`, and so is `@payments`, its team project."""
    team, slash, _ = project_name.partition("/")
    return (team if slash else team[1:] if team.startswith("@") else "").lower()
