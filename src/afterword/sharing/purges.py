"""Passes purges between a project's upstream server and its copies, each as its tombstone for that project."""

from collections.abc import Collection

from msgspec.structs import replace

from afterword.model.access import UserRole
from afterword.model.errors import Forbidden, Unavailable
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.model.purge import Purge, Purged, PurgeKind
from afterword.model.sharing import UPSTREAM_OWNER, Sharing
from afterword.sharing.link import drop_unused_team
from afterword.store.protocol import SystemStore
from afterword.store.rights import Rights


def _finished_purges(store: SystemStore) -> list[Purge]:
    """Return all purges. Raises Unavailable during one, when each side would take the other's memories for edits."""
    purges = store.unrestricted.list_records(Purge)
    if not all(purge.done for purge in purges):
        raise Unavailable("A purge is under way.", fix="The exchange goes on once that is done.")
    return purges


def for_upstream(store: SystemStore, project: str) -> list[Purge]:
    """Return the purges to send upstream for a project.

    A secret's fingerprint goes only where the secret went. A whole project is purged upstream first, and is left out.
    """
    own = (each for each in _finished_purges(store) if project in each.for_homes and each.what is not PurgeKind.PROJECT)
    return [purge.for_project(project) for purge in own if _users_with(store, purge, project)]


def known_ids(store: SystemStore, project: str) -> list[str]:
    """Return the ids of the project's purges that this server has."""
    return [
        purge.for_project(project).id
        for purge in store.unrestricted.list_records(Purge)
        if _is_about(store, purge, project)
    ]


def for_replica(store: SystemStore, project: str, user: str, ids: Collection[str]) -> list[Purge]:
    """Return the purges that a copy lacks, given the ids that it has, if its user had any of what they removed."""
    is_gone, found = store.unrestricted.project(project) is None, []
    for purge in _finished_purges(store):
        users = _users_with(store, purge, project) | ({purge.by} if _is_about(store, purge, project) else set())
        # The owner's own purge of all projects says nothing about this one, unless it was found here.
        is_told = bool(users & {"", user}) and bool(purge.within or _users_with(store, purge, project))
        if is_told and is_gone == (purge.what is PurgeKind.PROJECT):
            found.append(purge.for_project(project))
    return [purge for purge in found if purge.id not in ids]


def was_purged(store: SystemStore, project: str) -> bool:
    return any(
        purge.what is PurgeKind.PROJECT and project in purge.found for purge in store.unrestricted.list_records(Purge)
    )


def apply_from_replica(store: SystemStore, project: str, rights: Rights, offered: Purge) -> None:
    """Carry out a purge from a copy, on what its user may see and change. An admin's reaches all of the project."""
    if store.unrestricted.get_record(Purge, offered.id):
        return
    user, is_admin = rights.account.id, rights.role_in(project) is UserRole.ADMIN
    rights.check_write(project)
    if offered.what is PurgeKind.PROJECT and not is_admin:
        fix = "To purge only the copy here, run `afterword share --stop` first."
        raise Forbidden("Only an admin of its home can purge a shared project.", fix=fix)
    if offered.what is PurgeKind.SESSION:
        session = store.unrestricted.session(project, offered.session)
        if not is_admin and (session is None or session.owner != user):
            return
    store.purge(_as_own(offered, project, by=user, only_own=not is_admin), Actor(user, Origin.PERSON))


def apply_from_upstream(store: SystemStore, sharing: Sharing, offered: Purge) -> Purged:
    """Carry out a purge from the upstream server. It can reach only the project that is shared there."""
    by = {sharing.user: LOCAL_USER, LOCAL_USER: UPSTREAM_OWNER}.get(offered.by, offered.by)
    done = store.purge(_as_own(offered, sharing.id, by=by, only_own=offered.only_own), Actor(by, Origin.PERSON))
    drop_unused_team(store, sharing.team_project)
    return done


def _as_own(offered: Purge, project: str, *, by: str, only_own: bool) -> Purge:
    return replace(offered.for_project(project), id=offered.id, by=by, only_own=only_own, made=now())


def _is_about(store: SystemStore, purge: Purge, project: str) -> bool:
    return purge.within in ("", project) or _is_same_project(store, purge.within, project)


def _users_with(store: SystemStore, purge: Purge, project: str) -> set[str]:
    return {user for id, users in purge.found.items() if _is_same_project(store, id, project) for user in users}


def _is_same_project(store: SystemStore, id: str, project: str) -> bool:
    """Return whether the id is the project's, or that of one that has been merged into it."""
    return id == project or bool((target := store.unrestricted.project(id)) and target.id == project)
