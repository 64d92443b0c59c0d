"""Passes purges between a project's upstream server and its replicas, each as its tombstone for that project.

Each `store` here is the unrestricted view.
"""

from collections.abc import Collection

from msgspec.structs import replace

from afterword.model.access import UserRole
from afterword.model.errors import Forbidden, Unavailable
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.model.purge import Purge, Purged, PurgeKind
from afterword.model.sharing import UPSTREAM_OWNER, Sharing
from afterword.sharing.link import drop_unused_team
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.store.rights import Rights


def _finished_purges(store: ScopedStore) -> list[Purge]:
    """Return all purges. Raises Unavailable during one, when each side would take the other's memories for edits."""
    purges = store.list_records(Purge)
    if not all(purge.done for purge in purges):
        raise Unavailable("A purge is under way.", fix="The exchange goes on once that is done.")
    return purges


def for_upstream(store: ScopedStore, project: str) -> list[Purge]:
    """Return the purges to send upstream for a project.

    A secret's fingerprint goes only where the secret went. A whole project is purged upstream first, and is left out.
    """
    own = (each for each in _finished_purges(store) if project in each.for_homes and each.what is not PurgeKind.PROJECT)
    return [purge.for_project(project) for purge in own if _users_with(store, purge, project)]


def known_ids(store: ScopedStore, project: str) -> list[str]:
    """Return the ids of the project's purges that this server has."""
    return [purge.for_project(project).id for purge in store.list_records(Purge) if _is_about(store, purge, project)]


def for_replica(store: ScopedStore, project: str, user: str, ids: Collection[str]) -> list[Purge]:
    """Return the purges that a replica lacks, given the ids that it has, if its user had any of what they removed."""
    is_gone = store.project(project) is None
    found = []
    for purge in _finished_purges(store):
        users = _users_with(store, purge, project) | ({purge.by} if _is_about(store, purge, project) else set())
        # The owner's own purge of all projects says nothing about this one, unless it was found here.
        concerns_user = bool(users & {"", user}) and bool(purge.within or _users_with(store, purge, project))
        if concerns_user and is_gone == (purge.what is PurgeKind.PROJECT):
            found.append(purge.for_project(project))
    return [purge for purge in found if purge.id not in ids]


def was_purged(store: ScopedStore, project: str) -> bool:
    """Return whether the whole project with this id was purged here."""
    return any(purge.what is PurgeKind.PROJECT and project in purge.found for purge in store.list_records(Purge))


def apply_from_replica(system: SystemStore, project: str, rights: Rights, offered: Purge) -> None:
    """Carry out a purge from a replica, on what its user may see and change. An admin's reaches all of the project."""
    if system.unrestricted.get_record(Purge, offered.id):
        return
    user = rights.account.id
    is_admin = rights.role_in(project) is UserRole.ADMIN
    rights.check_write(project)
    if offered.what is PurgeKind.PROJECT and not is_admin:
        fix = "To purge only the copy here, run `afterword share --stop` first."
        raise Forbidden("Only an admin of its home can purge a shared project.", fix=fix)
    if offered.what is PurgeKind.SESSION:
        session = system.unrestricted.session(project, offered.session)
        if not is_admin and (session is None or session.owner != user):
            return
    system.purge(_local_purge(offered, project, by=user, only_own=not is_admin), Actor(user, Origin.PERSON))


def apply_from_upstream(system: SystemStore, sharing: Sharing, offered: Purge) -> Purged:
    """Carry out a purge from the upstream server. It can reach only the project that is shared there."""
    by = {sharing.user: LOCAL_USER, LOCAL_USER: UPSTREAM_OWNER}.get(offered.by, offered.by)
    done = system.purge(_local_purge(offered, sharing.id, by=by, only_own=offered.only_own), Actor(by, Origin.PERSON))
    drop_unused_team(system.unrestricted, sharing.team_project)
    return done


def _local_purge(offered: Purge, project: str, *, by: str, only_own: bool) -> Purge:
    """Return another server's purge as one of this server's, limited to the project."""
    return replace(offered.for_project(project), id=offered.id, by=by, only_own=only_own, made=now())


def _is_about(store: ScopedStore, purge: Purge, project: str) -> bool:
    """Return whether the purge is of this project, or of all projects."""
    return purge.within in ("", project) or _is_same_project(store, purge.within, project)


def _users_with(store: ScopedStore, purge: Purge, project: str) -> set[str]:
    """Return the users who had any of what the purge removed from the project."""
    return {user for id, users in purge.found.items() if _is_same_project(store, id, project) for user in users}


def _is_same_project(store: ScopedStore, id: str, project: str) -> bool:
    """Return whether the id is the project's, or that of one that has been merged into it."""
    if id == project:
        return True
    target = store.project(id)
    return target is not None and target.id == project
