"""Gives a project here the place that it has at its home: its id, its name there, and its team."""

import secrets

from msgspec.structs import replace

from afterword.capture.projects import safe_name
from afterword.consolidate.uniting import unite
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import PERSON
from afterword.model.project import Project, Renaming
from afterword.model.team import Sharing
from afterword.store.protocol import Store, retrying
from afterword.team.parcels import ProjectPlace


def is_at(sharing: Sharing, place: ProjectPlace) -> bool:
    known = (sharing.id, sharing.name, sharing.team_project, sharing.restricted)
    return known == (place.id, place.name, place.team_id, place.restricted)


def adopt(store: Store, own: Project | None, place: ProjectPlace, link: Sharing) -> list[Sharing]:
    """`link` names the home, the user and the way. Gives the project's new card, and its team's."""
    if not (place.id.isalnum() and (place.team_id or "x").isalnum()):
        raise Invalid(f"{link.home} gave the project no usable id.")
    with store.unrestricted.exclusively("sharing"):
        before = own and store.unrestricted.sharing(own.id)
        _take_id(store, place.id, own, place.name)
        sharings = [_card(store, link, place.id, place.name, place.team_id, place.restricted)]
        if place.team_id:
            _take_id(store, place.team_id, None, place.team_name)
            sharings.append(_card(store, link, place.team_id, place.team_name))
        for sharing in sharings:
            _keep(store, sharing)
        if before and before.id != place.id:
            _keep(store, Sharing(id=before.id, home="", stopped=now()))
        drop_unused_team(store, before.team_project if before else "")
    return sharings


def release(store: Store, sharing: Sharing) -> None:
    """The project is at home here again."""
    with store.unrestricted.exclusively("sharing"):
        _keep(store, Sharing(id=sharing.id, home="", stopped=now()))
        drop_unused_team(store, sharing.team_project)


def note_read_only(store: Store, project: str, *, read_only: bool) -> None:
    """Record whether the project's home takes changes, so that one that it would undo can be refused here."""
    with store.unrestricted.exclusively("sharing"):
        if (sharing := store.unrestricted.sharing(project)) and sharing.read_only != read_only:
            _keep(store, replace(sharing, read_only=read_only))


def _card(store: Store, link: Sharing, id: str, name: str, team: str = "", restricted: bool = False) -> Sharing:
    known = store.unrestricted.sharing(id) or Sharing(id=id, home="")
    sharing = Sharing(id=id, home=link.home, user=link.user, name=name, team_project=team, restricted=restricted)
    return replace(sharing, relayed=link.relayed or known.relayed, read_only=known.read_only)


def _take_id(store: Store, id: str, own: Project | None, name: str) -> None:
    """Those of its lessons and slots are made from it."""
    heir = known = store.unrestricted.project(id)
    if heir is None:
        is_free = own is None and not store.unrestricted.project(safe_name(name))
        heir = Project(id, safe_name(name) if is_free else f"{safe_name(name)[:150]}-{secrets.token_hex(3)}")
        store.unrestricted.commit([heir], PERSON)
    if heir.id != id:
        raise Invalid(f"What is {name} at its home has been merged into {heir.name} here.", fix="Merge them there too.")
    if own and own.id != id:
        unite(store, own, heir, PERSON)
        if known is None:
            store.reorganise(Renaming(id, own.name), PERSON)


def drop_unused_team(store: Store, team: str) -> None:
    if (
        team
        and store.unrestricted.sharing(team)
        and not any(each.team_project == team for each in store.unrestricted.cards(Sharing))
    ):
        _keep(store, Sharing(id=team, home="", stopped=now()))


def _keep(store: Store, sharing: Sharing) -> None:
    def attempt() -> None:
        stored = store.unrestricted.card(Sharing, sharing.id)
        if stored is None or sharing.after(stored) != stored.revised():
            store.unrestricted.commit([sharing.after(stored)], PERSON)

    retrying(attempt)
