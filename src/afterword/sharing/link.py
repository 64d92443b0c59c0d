"""Links a local project to its upstream server, with the id, name and team that it has there, and unlinks it."""

import secrets

from msgspec.structs import replace

from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import PERSON
from afterword.model.project import Project, Renaming
from afterword.model.sharing import Sharing
from afterword.projects.merge import merge_projects
from afterword.projects.registry import safe_name
from afterword.sharing.protocol import ProjectPlace
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore, SystemStore


def matches_place(sharing: Sharing, place: ProjectPlace) -> bool:
    """Return whether what is recorded here matches how the project stands upstream."""
    known = (sharing.id, sharing.name, sharing.team_project, sharing.restricted)
    return known == (place.id, place.name, place.team_id, place.restricted)


def link_project(system: SystemStore, local: Project | None, place: ProjectPlace, link: Sharing) -> list[Sharing]:
    """Link a project to its place upstream, and return the Sharing of the project and of its team.

    `link` gives the server, the user, and whether the project is synced in the background.
    """
    if not (place.id.isalnum() and (not place.team_id or place.team_id.isalnum())):
        raise Invalid(f"{link.home} gave the project no usable id.")
    store = system.unrestricted
    with store.exclusively("sharing"):
        before = store.sharing(local.id) if local else None
        _use_upstream_id(system, place.id, local, place.name)
        sharings = [_new_sharing(store, link, place.id, place.name, place.team_id, place.restricted)]
        if place.team_id:
            _use_upstream_id(system, place.team_id, None, place.team_name)
            sharings.append(_new_sharing(store, link, place.team_id, place.team_name))
        for sharing in sharings:
            _save(store, sharing)
        if before and before.id != place.id:
            _save(store, Sharing(id=before.id, home="", stopped=now()))
        drop_unused_team(store, before.team_project if before else "")
    return sharings


def unlink_project(store: ScopedStore, sharing: Sharing) -> None:
    """Unlink a project from its upstream server."""
    with store.exclusively("sharing"):
        _save(store, Sharing(id=sharing.id, home="", stopped=now()))
        drop_unused_team(store, sharing.team_project)


def set_read_only(store: ScopedStore, project: str, *, read_only: bool) -> None:
    """Record whether the upstream server takes changes, so that one that it would undo can be refused here."""
    with store.exclusively("sharing"):
        if (sharing := store.sharing(project)) and sharing.read_only != read_only:
            _save(store, replace(sharing, read_only=read_only))


def _new_sharing(
    store: ScopedStore, link: Sharing, id: str, name: str, team: str = "", restricted: bool = False
) -> Sharing:
    """Return a project's Sharing for the server in `link`, keeping the flags of the one that is stored."""
    known = store.sharing(id) or Sharing(id=id, home="")
    sharing = Sharing(id=id, home=link.home, user=link.user, name=name, team_project=team, restricted=restricted)
    return replace(sharing, relayed=link.relayed or known.relayed, read_only=known.read_only)


def _use_upstream_id(system: SystemStore, id: str, local: Project | None, name: str) -> None:
    """Give the local project its upstream id, since the ids of its lessons and slots are made from that."""
    store = system.unrestricted
    target = known = store.project(id)
    if target is None:
        is_free = local is None and not store.project(safe_name(name))
        target = Project(id, safe_name(name) if is_free else f"{safe_name(name)[:150]}-{secrets.token_hex(3)}")
        store.commit([target], PERSON)
    if target.id != id:
        raise Invalid(
            f"What is {name} at its home has been merged into {target.name} here.", fix="Merge them there too."
        )
    if local and local.id != id:
        merge_projects(system, local, target, PERSON)
        if known is None:
            system.reorganise(Renaming(id, local.name), PERSON)


def drop_unused_team(store: ScopedStore, team: str) -> None:
    """Unlink a team's project once no shared project belongs to the team."""
    if team and store.sharing(team) and not any(each.team_project == team for each in store.list_records(Sharing)):
        _save(store, Sharing(id=team, home="", stopped=now()))


def _save(store: ScopedStore, sharing: Sharing) -> None:
    """Store the Sharing, unless it is unchanged."""

    def attempt() -> None:
        stored = store.get_record(Sharing, sharing.id)
        if stored is None or sharing.replacing(stored) != stored.revised():
            store.commit([sharing.replacing(stored)], PERSON)

    retry_on_conflict(attempt)
