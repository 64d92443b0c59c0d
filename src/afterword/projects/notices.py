"""Builds the notices that say what has happened to a folder's project, or what a person must decide."""

from afterword.model.project import Checkout, KnownCheckout
from afterword.projects import registry
from afterword.projects.identity import checkout_id, remote_key
from afterword.store.protocol import ScopedStore


def folder_notices(store: ScopedStore, checkout: Checkout) -> list[str]:
    """Return what the person has to decide about the folder's project."""
    if checkout.denied:
        return [
            f"Afterword is not allowed to read {checkout.denied}, so it may have this folder's project, branch and "
            "capture rules wrong. Check the permissions or, on macOS, System Settings > Privacy & Security > Files "
            "and Folders."
        ]
    if named := registry.project_awaiting_join(store, checkout):
        return [
            f".afterword.toml here names your project {named.name}. This folder is kept apart from it until you run "
            "`afterword project join`."
        ]
    own = registry.own_project(store, checkout)
    other = store.project(store.alias_target(remote_key(checkout.remote)) or "") if checkout.remote else None
    known = store.get_record(KnownCheckout, checkout_id(checkout), own.id) if own else None
    if own and other and other != own and not (known and known.was_split):
        return [
            f"This folder's project {own.name} has the remote of the project {other.name}. If they are one, run "
            f"`afterword project merge {own.id} {other.id}`."
        ]
    return []


def left_project_notice(store: ScopedStore, checkout: Checkout) -> str:
    """Return a notice if the checkout has left a project and has had no other session since, or else ""."""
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
