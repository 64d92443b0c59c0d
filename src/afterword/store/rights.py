"""What a user may do in which project."""

from afterword.model.access import EVERYONE, Access, User, UserRole, namespace
from afterword.model.errors import Forbidden, Invalid, Unauthorized
from afterword.model.memory import LOCAL_USER
from afterword.model.project import Project
from afterword.model.sharing import Sharing
from afterword.model.visibility import Visibility
from afterword.store.protocol import SystemStore

# Whoever can read the data dir. They are no user, and can do all that an admin can.
OWNER = User(id=LOCAL_USER, role=UserRole.ADMIN, profile=True)


class Rights(Visibility):
    """As they stand when it is made, so make one for each request."""

    def __init__(self, store: SystemStore, name: str, only_role: str = "") -> None:
        super().__init__(name, only_role)
        account = OWNER if name == LOCAL_USER else store.unrestricted.get_record(User, name)
        if account is None or account.removed:
            raise Unauthorized(f"There is no user {name} any more.", fix="Ask an admin of this server.")
        self._store, self.account, self.has_profile = store, account, account.profile
        self._roles: dict[str, UserRole | None] = {}

    def role_in(self, project: str) -> UserRole | None:
        """None without access. A grant never raises a user above their own role."""
        if self.account.role is UserRole.ADMIN:
            return UserRole.ADMIN
        if project not in self._roles:
            granted = self._granted(project)
            self._roles[project] = granted and (granted if self.account.role.reaches(granted) else self.account.role)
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
        if taken := self._store.unrestricted.project(name):
            # One that they may see was created just now. Their commit will conflict, and then find it.
            if not self.admits(taken.id):
                raise Forbidden(f"{self.user} has no access to the project {name}.", fix=fix)
        elif not self._is_in(team := namespace(name)):
            raise Forbidden(f"{self.user} has no access to the namespace of the team {team}.", fix=fix)

    def name_in(self, project: str) -> str:
        if (sharing := self._store.unrestricted.get_record(Sharing, project)) is None or not sharing.home:
            return self.account.id
        # A user here is not the home's user of the same name.
        return sharing.user if self.account is OWNER else ""

    def _granted(self, project: str) -> UserRole | None:
        if (found := self._store.unrestricted.project(project)) is None:
            return UserRole.MEMBER  # There is nothing to see, and to create it is checked by its name.
        access = self._store.unrestricted.get_record(Access, found.id)
        if access is None or not access.is_restricted:
            return UserRole.MEMBER if self._is_in(namespace(found.name)) else None
        if own := access.grants.get(self.account.id):
            return own
        by_team = [role for who, role in access.grants.items() if who.startswith("@") and self._is_in(who[1:])]
        return max(by_team, key=list(UserRole).index, default=None)

    def _is_in(self, team: str) -> bool:
        return team in ("", EVERYONE, *self.account.teams)


def check_stays_closed(store: SystemStore, project: Project, successor: Project) -> None:
    """Raise Invalid if a rename or a merger would open the project to a namespace that had no access to it.

    `successor` is the project under its new name, or the one that it is merged into.
    """
    if not store.unrestricted.list_records(User) or _is_restricted(store, successor):
        return
    team = namespace(successor.name) or EVERYONE
    if _is_restricted(store, project) or namespace(project.name) not in ("", EVERYONE, team):
        whom = "every user" if team == EVERYONE else f"the team {team}"
        listed = project if project.id == successor.id else successor
        raise Invalid(
            f"That would open {project.name} to {whom}.",
            fix=f"First say who may use {listed.name}, with `afterword access`.",
        )


def _is_restricted(store: SystemStore, project: Project) -> bool:
    access = store.unrestricted.get_record(Access, project.id)
    return access is not None and access.is_restricted


def rights_of_users(store: SystemStore) -> dict[str, Rights]:
    """By name and in its order, without those who were removed."""
    return {
        name: Rights(store, name)
        for name in sorted(user.id for user in store.unrestricted.list_records(User) if not user.removed)
    }
