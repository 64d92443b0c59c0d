"""Decides which project a checkout belongs to. When in doubt it keeps two apart, since they can be merged later."""

import os
from typing import NamedTuple

from afterword.capture.checkout import checkout_at, may_have_remote, was_cloned
from afterword.capture.git import git
from afterword.model.project import Checkout, KnownCheckout
from afterword.model.text import digest
from afterword.store.protocol import View


class Placement(NamedTuple):
    # None if it needs a project of its own.
    project: str | None
    # The project that it has left, by getting a remote of its own.
    parted_from: str = ""


def place(store: View, checkout: Checkout) -> Placement:
    """Return where the checkout belongs, whatever its `.afterword.toml` says. Nothing is written."""
    if project := _project_of_clone(store, checkout):
        if not _has_new_remote(store, project, checkout) or _is_renamed(store, project, checkout):
            return Placement(project)
        return Placement(project_with_remote(store, checkout), parted_from=project)
    project = project_with_remote(store, checkout) or _by_renamed_clone(store, checkout)
    return Placement(project or _by_path(store, checkout))


def checkout_id(checkout: Checkout) -> str:
    return checkout.clone or digest(checkout.main_root)


def remote_key(remote: str) -> str:
    """Return a remote's alias. A clone of a folder on this machine goes by that folder."""
    return f"path:{remote}" if remote.startswith("/") else f"remote:{remote}"


def aliased(store: View, project: str, kind: str) -> list[str]:
    """Return the project's remotes, clones or paths."""
    return [key.removeprefix(f"{kind}:") for key in store.aliases(project) if key.startswith(f"{kind}:")]


def other_checkouts(store: View, project: str, checkout: Checkout) -> list[Checkout]:
    """Return the project's other repositories that are still on this machine, as they are now."""
    found = (checkout_at(path) for path in aliased(store, project, "path") if path != checkout.main_root)
    return [each for each in found if each.clone != checkout.clone and _project_of_clone(store, each) == project]


def head_commit(checkout: Checkout) -> str:
    return "".join(git(checkout.main_root, "rev-parse", "--verify", "--quiet", "HEAD")).strip()


def _project_of_clone(store: View, checkout: Checkout) -> str | None:
    return store.alias_target(f"clone:{checkout.clone}") if checkout.clone else None


def _has_new_remote(store: View, project: str, checkout: Checkout) -> bool:
    if checkout.is_remote_unknown or (checkout.remote and store.alias_target(remote_key(checkout.remote)) == project):
        return False
    if known := store.card(KnownCheckout, checkout_id(checkout), project):
        return known.remote not in ("", checkout.remote)
    return bool(checkout.remote and aliased(store, project, "remote"))


def _is_renamed(store: View, project: str, checkout: Checkout) -> bool:
    """Return whether a clone's new remote is a new address of the same work, as against an app made from a starter."""
    others = other_checkouts(store, project, checkout)
    # A repository without a remote goes by its folder, as its clones name it.
    staying = {each.remote or each.main_root for each in others} - {checkout.remote, checkout.main_root}
    if not staying and not store.sharing(project):
        return True
    old_remotes = aliased(store, project, "remote")
    if len(old_remotes) != 1 or any(remote not in old_remotes and not remote.startswith("/") for remote in staying):
        return False
    (old_owner, old_name), (owner, name) = os.path.split(old_remotes[0]), os.path.split(checkout.remote)
    # Teammates' clones cannot be seen from here. A repository that stays with its owner stays with their team.
    return name == old_name or (owner == old_owner and not staying)


def project_with_remote(store: View, checkout: Checkout) -> str | None:
    """Return the project that has the checkout's remote, unless it only used to."""
    project = store.alias_target(remote_key(checkout.remote)) if checkout.remote else None
    if project is None or checkout.remote.startswith("/"):
        return project
    others = other_checkouts(store, project, checkout)
    remotes = {each.remote for each in others if each.remote[:1] not in ("", "/")}
    present = {checkout.clone, *(each.clone for each in others)}
    remotes_of_absent = {each.remote for each in store.cards(KnownCheckout, project) if each.id not in present}
    # If all of its clones have moved on to remotes of their own, this is the starter that they came from.
    return project if not remotes or checkout.remote in remotes | remotes_of_absent else None


def _by_renamed_clone(store: View, checkout: Checkout) -> str | None:
    """Return the project of a known clone that has been given this remote since it was last used."""
    if checkout.remote[:1] in ("", "/"):
        return None
    for project in store.projects():
        for path in aliased(store, project.id, "path"):
            if path == checkout.main_root or not may_have_remote(path, checkout.remote):
                continue
            other = checkout_at(path)
            is_same = other.remote == checkout.remote and _project_of_clone(store, other) == project.id
            if is_same and place(store, other).project == project.id:
                return project.id
    return None


def _by_path(store: View, checkout: Checkout) -> str | None:
    """Return the project that has the checkout's folder, unless another repository has taken that over."""
    project = store.alias_target(f"path:{checkout.main_root}")
    if project is None or not os.path.isdir(checkout.main_root):
        return project
    known = [each for each in store.cards(KnownCheckout, project) if each.path == checkout.main_root]
    if not known:
        if any(each.remote == checkout.main_root for each in other_checkouts(store, project, checkout)):
            return project  # A clone of this folder was used first.
        was_repository = aliased(store, project, "clone") or (checkout.remote and aliased(store, project, "remote"))
        return None if checkout.is_repository and was_repository else project
    if not known[-1].is_repository:  # `git init` goes on with the same work, but a clone needs an empty folder.
        return None if checkout.is_repository and was_cloned(checkout) else project
    if not checkout.is_repository or (known[-1].remote and known[-1].remote != checkout.remote and checkout.clone):
        return None
    if not known[-1].commit:
        return project if known[-1].id == checkout_id(checkout) else None
    is_same_remote = known[-1].remote == checkout.remote or not checkout.clone
    has_commit = git(checkout.main_root, "rev-parse", "--verify", "--quiet", f"{known[-1].commit}^{{commit}}")
    return project if is_same_remote and has_commit else None
