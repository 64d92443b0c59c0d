"""Splits, merges or renames a checkout's project when its remote or its declared name has changed."""

from msgspec.structs import replace

from afterword.model.access import User
from afterword.model.memory import SERVER
from afterword.model.passages import is_generated
from afterword.model.project import Checkout, KnownCheckout, Project, Renaming
from afterword.projects import registry
from afterword.projects.identity import alias_values, other_checkouts, remote_key
from afterword.projects.merge import merge_projects
from afterword.projects.split import find_checkout_data, move_checkout_data
from afterword.store.protocol import SystemStore


def follow_checkouts(system: SystemStore, checkout: Checkout) -> None:
    """Update the checkout's project after a change to its clones' remotes or to its declared name."""
    store = system.unrestricted
    project = store.alias_target(f"clone:{checkout.clone}") if checkout.clone else None
    if project is None:
        return
    _follow_remote(system, checkout)
    others = other_checkouts(store, project, checkout) if len(alias_values(store, project, "path")) > 1 else []
    for other in others:  # One that has become another repository must not wait until it is next used.
        _follow_remote(system, other)
    if checkout.declared_name and not (checkout.declares_subfolder or others or store.sharing(project)):
        _take_declared_name(system, checkout)


def _follow_remote(system: SystemStore, checkout: Checkout) -> None:
    """Split a clone from its project if it has become another repository, or merge two that a rename had split."""
    store = system.unrestricted
    if (project := store.alias_target(f"clone:{checkout.clone}")) is None:
        return
    known = store.get_record(KnownCheckout, checkout.clone, project)
    if known and known.remote == checkout.remote and known.path == checkout.main_root and not known.is_move_owed:
        return
    with store.exclusively("checkouts"):
        registry.ensure_project(store, replace(checkout, declared_name=""), SERVER)
        if own := registry.own_project(store, checkout):
            _finish_pending_move(system, own, checkout)
            _rejoin(system, own, checkout)


def _take_declared_name(system: SystemStore, checkout: Checkout) -> None:
    """Rename the project of a repository whose file has come to name a new one, so that its memories stay with it."""
    store = system.unrestricted
    name = registry.safe_name(checkout.declared_name)
    own = registry.own_project(store, checkout)
    # Among users, a name decides who may see the project.
    if own and not (store.project(name) or name.startswith("@") or store.list_records(User)):
        system.reorganise(Renaming(own.id, name), SERVER)


def _finish_pending_move(system: SystemStore, own: Project, checkout: Checkout) -> None:
    """Move a clone's sessions and memories out of the project that it has left, if that is still to do."""
    store = system.unrestricted
    known = store.get_record(KnownCheckout, checkout.clone, own.id)
    if known is None or not known.is_move_owed:
        return
    former = store.project(known.parted_from)
    if former and former != own and not store.sharing(own.id):
        data = find_checkout_data(store, former.id, checkout)
        if store.sharing(former.id):  # What a team has been given is not taken from it unasked.
            data = data._replace(memories=list(filter(is_generated, data.memories)))
        move_checkout_data(system, former.id, own.id, data, SERVER)
    store.commit([known.revised(is_move_owed=False)], SERVER)


def _rejoin(system: SystemStore, own: Project, checkout: Checkout) -> None:
    """Merge back the project of a clone that left when the repository was renamed, once all have the new remote."""
    if not checkout.remote:
        return
    store = system.unrestricted
    other_project = store.project(store.alias_target(remote_key(checkout.remote)) or "")
    if (
        other_project is None
        or other_project == own
        or store.sharing(other_project.id)
        or store.sharing(own.id)
        or store.list_records(User)
    ):
        return
    has_left = any(each.parted_from == own.id for each in store.list_records(KnownCheckout, other_project.id))
    if has_left and all(each.remote == checkout.remote for each in other_checkouts(store, own.id, checkout)):
        merge_projects(system, other_project, own, SERVER)
