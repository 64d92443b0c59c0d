"""Follows a checkout whose remote has changed, and says what a person should know about a folder's project."""

import os
from functools import cache

from msgspec.structs import replace

from afterword.model.access import User
from afterword.model.memory import SERVER
from afterword.model.passages import is_generated
from afterword.model.project import Checkout, KnownCheckout, Project, Renaming
from afterword.projects import registry
from afterword.projects.checkout import checkout_at
from afterword.projects.identity import aliased, checkout_id, other_checkouts, remote_key
from afterword.projects.merge import merge_projects
from afterword.projects.split import CheckoutData, find_share, move_share
from afterword.store.protocol import ScopedStore, SystemStore


def follow_checkouts(store: SystemStore, checkout: Checkout) -> None:
    """Update the checkout's project after a change to its clones' remotes or to its declared name."""
    project = store.unrestricted.alias_target(f"clone:{checkout.clone}") if checkout.clone else None
    if project is None:
        return
    _follow_remote(store, checkout)
    others = (
        other_checkouts(store.unrestricted, project, checkout)
        if len(aliased(store.unrestricted, project, "path")) > 1
        else []
    )
    for other in others:  # One that has become another repository must not wait until it is next used.
        _follow_remote(store, other)
    if checkout.declared_name and not (checkout.declares_subfolder or others or store.unrestricted.sharing(project)):
        _take_declared_name(store, checkout)


def _follow_remote(store: SystemStore, checkout: Checkout) -> None:
    """Part a clone from its project if it has become another repository, or join two that a rename had parted."""
    if (project := store.unrestricted.alias_target(f"clone:{checkout.clone}")) is None:
        return
    known = store.unrestricted.get_record(KnownCheckout, checkout.clone, project)
    if known and (known.remote, known.path, known.is_move_owed) == (checkout.remote, checkout.main_root, False):
        return
    with store.unrestricted.exclusively("checkouts"):
        registry.project_of(store.unrestricted, replace(checkout, declared_name=""), SERVER)
        if own := registry.own_project(store.unrestricted, checkout):
            _move_what_is_owed(store, own, checkout)
            _rejoin(store, own, checkout)


def _take_declared_name(store: SystemStore, checkout: Checkout) -> None:
    """Rename the project of a repository whose file has come to name a new one, so that its memories stay with it."""
    name, own = registry.safe_name(checkout.declared_name), registry.own_project(store.unrestricted, checkout)
    # Among users, a name decides who may see the project.
    if own and not (store.unrestricted.project(name) or name.startswith("@") or store.unrestricted.list_records(User)):
        store.reorganise(Renaming(own.id, name), SERVER)


def share_of(store: ScopedStore, project: str, checkout: Checkout) -> CheckoutData:
    """Return what the checkout, with its worktrees, has in the project."""

    @cache
    def is_here(folder: str) -> bool:
        folder = os.path.realpath(folder)
        while not os.path.lexists(f"{folder}/.git") and folder not in (checkout.main_root, "/"):
            folder = os.path.dirname(folder)
        return folder == checkout.main_root or checkout_at(folder).main_root == checkout.main_root

    return find_share(store, project, is_here, checkout.created)


def folder_notices(store: ScopedStore, checkout: Checkout) -> list[str]:
    """Return what the person has to decide about the folder's project."""
    if named := registry.awaited_project(store, checkout):
        return [
            f".afterword.toml here names your project {named.name}. This folder is kept apart from it until you run "
            "`afterword project join`."
        ]
    own = registry.own_project(store, checkout)
    twin = store.project(store.alias_target(remote_key(checkout.remote)) or "") if checkout.remote else None
    known = store.get_record(KnownCheckout, checkout_id(checkout), own.id) if own else None
    if own and twin and twin != own and not (known and known.was_split):
        return [
            f"This folder's project {own.name} has the remote of the project {twin.name}. If they are one, run "
            f"`afterword project merge {own.id} {twin.id}`."
        ]
    return []


def parting_notice(store: ScopedStore, checkout: Checkout) -> str:
    """Return a line that says so, if the checkout has left a project and has had no other session since."""
    own = registry.own_project(store, checkout)
    known = store.get_record(KnownCheckout, checkout_id(checkout), own.id) if own else None
    former = store.project(known.parted_from) if known and known.parted_from else None
    if not (own and known and known.since and former) or former == own:
        return ""
    if any(each.first_stored > known.since for each in store.sessions(own.id, limit=1)):
        return ""
    return (
        f"This clone has a new remote, so it has left the project {former.name} and is now {own.name}. If it is the "
        f"same work, run `afterword project merge {own.id} {former.id}`."
    )


def _move_what_is_owed(store: SystemStore, own: Project, checkout: Checkout) -> None:
    known = store.unrestricted.get_record(KnownCheckout, checkout.clone, own.id)
    if known is None or not known.is_move_owed:
        return
    former = store.unrestricted.project(known.parted_from)
    if former and former != own and not store.unrestricted.sharing(own.id):
        share = share_of(store.unrestricted, former.id, checkout)
        if store.unrestricted.sharing(former.id):  # What a team has been given is not taken from it unasked.
            share = share._replace(memories=list(filter(is_generated, share.memories)))
        move_share(store, former.id, own.id, share, SERVER)
    store.unrestricted.commit([known.revised(is_move_owed=False)], SERVER)


def _rejoin(store: SystemStore, own: Project, checkout: Checkout) -> None:
    """One clone of a renamed repository left the project. Now that all have the new remote, they are one again."""
    twin = (
        store.unrestricted.project(store.unrestricted.alias_target(remote_key(checkout.remote)) or "")
        if checkout.remote
        else None
    )
    if (
        twin is None
        or twin == own
        or store.unrestricted.sharing(twin.id)
        or store.unrestricted.sharing(own.id)
        or store.unrestricted.list_records(User)
    ):
        return
    has_left_it = any(each.parted_from == own.id for each in store.unrestricted.list_records(KnownCheckout, twin.id))
    if has_left_it and all(
        each.remote == checkout.remote for each in other_checkouts(store.unrestricted, own.id, checkout)
    ):
        merge_projects(store, twin, own, SERVER)
