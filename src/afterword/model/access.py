"""Records of users, their tokens, and who may use a project."""

from datetime import datetime
from enum import StrEnum

from afterword.model.versioned_record import VersionedRecord

# The team that every user is in.
EVERYONE = "everyone"


class UserRole(StrEnum):
    """A user's role, from fewest rights to most."""

    READER = "reader"
    MEMBER = "member"
    ADMIN = "admin"

    def reaches(self, other: "UserRole") -> bool:
        """Return whether this role has at least the rights of the other."""
        return list(UserRole).index(self) >= list(UserRole).index(other)


class User(VersionedRecord, frozen=True, kw_only=True, tag="user"):
    """A user of a team server. Its id is the user's name."""

    role: UserRole
    teams: tuple[str, ...] = ()
    # Whether their preferences follow them from project to project.
    profile: bool = False
    # The name stays taken, so that nobody inherits what was personal to them.
    removed: bool = False

    @property
    def audit_text(self) -> str:
        teams = f", in {', '.join(self.teams)}" if self.teams else ""
        return "removed" if self.removed else f"{self.role}{teams}{', with a profile' if self.profile else ''}"


class Token(VersionedRecord, frozen=True, kw_only=True, tag="token"):
    """A user's access token, stored as its hash. Its id is the start of that hash."""

    user: str
    hash: str
    label: str = ""
    created: datetime
    expires: datetime | None = None
    revoked: bool = False

    @property
    def audit_text(self) -> str:
        return f"{'revoked' if self.revoked else 'made'} for {self.user}"


class SignOut(VersionedRecord, frozen=True, kw_only=True, tag="sign-out"):
    """A record that a sign-in to the viewer was ended. Its id is the sign-in's."""

    # When the sign-in would have ended anyway.
    expires: datetime

    @property
    def live_until(self) -> datetime:
        return self.expires


class Access(VersionedRecord, frozen=True, kw_only=True, tag="access"):
    """A list of who may use a project: users, and teams as `@name`. Its id is the project's."""

    grants: dict[str, UserRole] = {}  # noqa: RUF012
    # With no grants, a closed project is for admins only. If it is not closed, its namespace decides.
    closed: bool = False

    @property
    def is_restricted(self) -> bool:
        return self.closed or bool(self.grants)

    @property
    def audit_text(self) -> str:
        listed = ", ".join(f"{who}: {role}" for who, role in self.grants.items())
        return listed or ("admins only" if self.closed else "as its namespace has it")


def namespace(project_name: str) -> str:
    """Return the team in whose namespace a project's name is, or an empty string.

    `payments/shop` is in the namespace of the team `payments`, and so is `@payments`, its team project.
    """
    team, slash, _ = project_name.partition("/")
    return (team if slash else team[1:] if team.startswith("@") else "").lower()
