"""Works out what a user may do in each project, from their role, their teams and the project's grants."""

import copy
from collections.abc import Mapping

from afterword.model.access import EVERYONE, Access, Token, User, UserRole, namespace
from afterword.model.errors import Forbidden, Invalid, Unauthorized
from afterword.model.memory import LOCAL_USER
from afterword.model.project import Project
from afterword.model.sharing import Sharing
from afterword.model.visibility import Visibility
from afterword.store.protocol import Catalog, ScopedStore, SystemStore

# Whoever can read the data dir. They are no user, and can do all that an admin can.
OWNER = User(id=LOCAL_USER, role=UserRole.ADMIN, profile=True)


class Rights(Visibility):
    """One user's rights as they stand when it is made, so make one for each request."""

    def __init__(
        self, system: SystemStore, name: str, only_role: str = "", token: str = "", catalog: Catalog | None = None
    ) -> None:
        """Read a user's rights. `token` is the id of the one that they came with; `catalog`, one read just now."""
        super().__init__(name, only_role)
        self._system, self._token = system, token
        # The owner's rights never change, and some are kept for as long as the server runs.
        self.catalog: Catalog = system.unrestricted if name == LOCAL_USER else catalog or system.catalog()
        account = OWNER if name == LOCAL_USER else self.catalog.get_record(User, name)
        if account is None or account.removed:
            raise Unauthorized(f"There is no user {name} any more.", fix="Ask an admin of this server.")
        if token and (stored := self.catalog.get_record(Token, token)) and stored.revoked:
            raise Unauthorized("This token was revoked.", fix="Ask an admin of this server for a new one.")
        self.account = account
        self.has_profile = account.profile
        self._roles: dict[str, UserRole | None] = {}
        self.assumed_projects: Mapping[str, str] = {}

    def assuming(self, ids_by_name: Mapping[str, str]) -> "Rights":
        """Return the same rights, with which a commit raises Conflict unless these names lead to these projects."""
        rights = copy.copy(self)
        rights.assumed_projects = ids_by_name
        return rights

    def renewed(self) -> "Rights":
        """Return the same user's rights as they stand now."""
        return Rights(self._system, self.account.id, self.only_role, self._token)

    def role_in(self, project: str) -> UserRole | None:
        """Return the user's role in a project, or None without access.

        A grant never raises a user above their own role.
        """
        if self.account.role is UserRole.ADMIN:
            return UserRole.ADMIN
        if project not in self._roles:
            granted = self._granted_role(project)
            if granted is not None and not self.account.role.reaches(granted):
                granted = self.account.role
            self._roles[project] = granted
        return self._roles[project]

    def admits(self, project: str) -> bool:
        return self.role_in(project) is not None

    def may_write(self, project: str) -> bool:
        return self.role_in(project) not in (None, UserRole.READER)

    def check_write(self, project: str) -> None:
        if not self.may_write(project):
            raise Forbidden(f"{self.user} may not write to this project.", fix="An admin can change that.")

    def check_name(self, name: str) -> None:
        if self.account.role is UserRole.ADMIN:
            return
        if self.account.role is UserRole.READER:
            raise Forbidden(f"{self.user} is a reader, and cannot start a project.", fix="An admin can change that.")
        fix = "Choose another name, or ask an admin."
        if taken := self.catalog.project(name):
            # One that they may see was created just now. Their commit will conflict, and then find it.
            if not self.admits(taken.id):
                raise Forbidden(f"{self.user} has no access to the project {name}.", fix=fix)
        elif not self._is_in_team(team := namespace(name)):
            raise Forbidden(f"{self.user} has no access to the namespace of the team {team}.", fix=fix)

    def name_in(self, project: str) -> str:
        sharing = self.catalog.get_record(Sharing, project)
        if sharing is None or not sharing.home:
            return self.account.id
        # A user here is not the upstream server's user of the same name.
        return sharing.user if self.account is OWNER else ""

    def _granted_role(self, project: str) -> UserRole | None:
        """Return the role that the project's namespace or access list gives the user, if any."""
        if (found := self.catalog.project(project)) is None:
            return UserRole.MEMBER  # There is nothing to see, and to create it is checked by its name.
        access = self.catalog.get_record(Access, found.id)
        if access is None or not access.is_restricted:
            return UserRole.MEMBER if self._is_in_team(namespace(found.name)) else None
        if own := access.grants.get(self.account.id):
            return own
        by_team = [role for who, role in access.grants.items() if who.startswith("@") and self._is_in_team(who[1:])]
        return max(by_team, key=list(UserRole).index, default=None)

    def _is_in_team(self, team: str) -> bool:
        return team in ("", EVERYONE, *self.account.teams)


def check_stays_closed(system: SystemStore, project: Project, successor: Project) -> None:
    """Raise Invalid if a rename or a merger would open the project to a namespace that had no access to it.

    `successor` is the project under its new name, or the one that it is merged into.
    """
    store = system.unrestricted
    if not store.list_records(User) or _is_restricted(store, successor):
        return
    team = namespace(successor.name) or EVERYONE
    if _is_restricted(store, project) or namespace(project.name) not in ("", EVERYONE, team):
        whom = "every user" if team == EVERYONE else f"the team {team}"
        listed = project if project.id == successor.id else successor
        raise Invalid(
            f"That would open {project.name} to {whom}.",
            fix=f"First say who may use {listed.name}, with `afterword access`.",
        )


def _is_restricted(store: ScopedStore, project: Project) -> bool:
    access = store.get_record(Access, project.id)
    return access is not None and access.is_restricted


def rights_of_users(system: SystemStore) -> dict[str, Rights]:
    """Return each user's rights, sorted by name, without the users who were removed."""
    names = sorted(user.id for user in system.unrestricted.list_records(User) if not user.removed)
    return {name: Rights(system, name) for name in names}
