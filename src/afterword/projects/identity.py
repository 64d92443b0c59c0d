"""Decides which project a checkout belongs to. When unsure, it keeps two apart, since they can be merged later."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from afterword.model.project import Checkout, KnownCheckout
from afterword.projects.checkout import checkout_at, find_clone, may_have_remote, was_cloned
from afterword.projects.git import run_git
from afterword.projects.remote_urls import is_remote_of, resolved_form
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest

_STARTER = re.compile(
    r"starter|template|boilerplate|skeleton|scaffold|example|sample|blueprint|(?:^|[-_])(?:base|seed|kit)$"
)


class Placement(NamedTuple):
    """The project that a checkout belongs to."""

    # None if it needs a project of its own.
    project: str | None
    # The project that it has left, by getting a remote of its own.
    parted_from: str = ""


def find_placement(store: ScopedStore, checkout: Checkout) -> Placement:
    """Return where the checkout belongs, whatever its `.afterword.toml` says. Nothing is written."""
    if project := _project_of_clone(store, checkout):
        if not _has_new_remote(store, project, checkout) or _is_renamed(store, project, checkout):
            return Placement(project)
        return Placement(_project_by_remote(store, checkout), parted_from=project)
    project = _project_by_remote(store, checkout) or _project_by_renamed_clone(store, checkout)
    return Placement(project or _project_by_path(store, checkout))


def checkout_id(checkout: Checkout) -> str:
    """Return the id of the checkout's `KnownCheckout` record: its clone's id, or else a digest of its path."""
    return checkout.clone or digest(checkout.main_root)


def remote_key(remote: str) -> str:
    """Return a remote's alias. A clone of a folder on this machine goes by that folder."""
    return f"path:{remote}" if remote.startswith("/") else f"remote:{remote}"


def alias_values(store: ScopedStore, project: str, kind: str) -> list[str]:
    """Return the project's remotes, clones or paths."""
    return [key.removeprefix(f"{kind}:") for key in store.aliases(project) if key.startswith(f"{kind}:")]


def other_checkouts(store: ScopedStore, project: str, checkout: Checkout) -> list[Checkout]:
    """Return the project's other repositories that are still on this machine, as they are now."""
    return [each for _, each in _other_clones(store, project, checkout)]


def _other_clones(store: ScopedStore, project: str, checkout: Checkout) -> list[tuple[KnownCheckout | None, Checkout]]:
    """Return each of the project's other repositories as it was last seen, if that is known, and as it is now."""
    found: dict[str, tuple[KnownCheckout | None, Checkout]] = {}
    for each in map(checkout_at, alias_values(store, project, "path")):
        if _project_of_clone(store, each) == project:
            found[each.main_root] = None, each
    for known in store.list_records(KnownCheckout, project):
        if known.is_repository and store.alias_target(f"clone:{known.id}") == project and known.id != checkout.clone:
            current = find_clone(known.id, known.path)
            if current is None and _is_same_folder(store, known):
                in_folder = checkout_at(known.path)
                if not _project_of_clone(store, in_folder):
                    current = in_folder  # Its history was thrown away, and its files are still there.
            if current:
                found[current.main_root] = known, current
    return [pair for path, pair in found.items() if path != checkout.main_root]


def _is_same_folder(store: ScopedStore, known: KnownCheckout) -> bool:
    """Return whether the folder has been there since it was last used. An inode alone may be given out again."""
    latest = [each.last_stored for each in store.sessions(known.project, limit=1)]
    last_used = max([*latest, *filter(None, [known.seen])], default=None)
    if last_used is None:
        return False
    with suppress(OSError), os.scandir(known.path) as entries:
        is_old = (each.stat(follow_symlinks=False).st_ctime < last_used.timestamp() for each in entries)
        return os.stat(known.path).st_ino == known.inode and any(is_old)
    return False


def head_commit(checkout: Checkout) -> str:
    """Return the hash of HEAD, or "" if there is no commit."""
    return "".join(run_git(checkout.main_root, "rev-parse", "--verify", "--quiet", "HEAD")).strip()


def _project_of_clone(store: ScopedStore, checkout: Checkout) -> str | None:
    return store.alias_target(f"clone:{checkout.clone}") if checkout.clone else None


def _has_new_remote(store: ScopedStore, project: str, checkout: Checkout) -> bool:
    """Return whether the clone's remote differs from the one by which the project knows it."""
    if checkout.is_remote_unknown or (checkout.remote and store.alias_target(remote_key(checkout.remote)) == project):
        return False
    if _knows_remote(store, project, checkout):
        return False
    if known := store.get_record(KnownCheckout, checkout_id(checkout), project):
        return bool(known.remote) and not is_remote_of(checkout, known.remote)
    return bool(checkout.remote and alias_values(store, project, "remote"))


def _knows_remote(store: ScopedStore, project: str, checkout: Checkout) -> bool:
    """Return whether the project is known by any address of the checkout's remote."""
    remotes = alias_values(store, project, "remote") if checkout.remote else []
    return any(is_remote_of(checkout, each) for each in remotes)


def _is_renamed(store: ScopedStore, project: str, checkout: Checkout) -> bool:
    """Return whether a clone's new remote is a new address of the same work, as against an app made from a starter."""
    others = other_checkouts(store, project, checkout)
    # A repository without a remote goes by its folder, as its clones name it.
    staying = {each.remote or each.main_root for each in others} - {checkout.remote, checkout.main_root}
    if not staying and not store.sharing(project):
        return True
    old_remotes = set(map(resolved_form, alias_values(store, project, "remote")))
    if len(old_remotes) != 1 or {resolved_form(each) for each in staying if not each.startswith("/")} - old_remotes:
        return False
    return _looks_renamed(old_remotes.pop(), checkout.remote)


def _looks_renamed(old_remote: str, remote: str) -> bool:
    """Return whether a remote keeps the old one's name or owner, and the old one is no starter's."""
    old_owner, old_name = os.path.split(resolved_form(old_remote))
    owner, name = os.path.split(resolved_form(remote))
    return (name == old_name or owner == old_owner) and not is_starter(old_remote)


def is_starter(remote: str) -> bool:
    """Return whether the repository is named like one that people clone to begin an app of their own."""
    return bool(_STARTER.search(os.path.basename(remote)))


def project_with_remote(store: ScopedStore, checkout: Checkout) -> str | None:
    """Return the project that has the checkout's remote, unless it only used to."""
    project = store.alias_target(remote_key(checkout.remote)) if checkout.remote else None
    return project if project and _still_has_remote(store, project, checkout) else None


def _project_by_remote(store: ScopedStore, checkout: Checkout) -> str | None:
    """Return the project that has the checkout's remote, under this address or else under another."""
    if not _has_network_remote(checkout) or store.alias_target(remote_key(checkout.remote)):
        return project_with_remote(store, checkout)
    knowing = (project.id for project in store.projects() if _knows_remote(store, project.id, checkout))
    return next((project for project in knowing if _still_has_remote(store, project, checkout)), None)


def _still_has_remote(store: ScopedStore, project: str, checkout: Checkout) -> bool:
    """Return whether a project that is known by the checkout's remote has not moved on from it."""
    others = _other_clones(store, project, checkout)
    present = {checkout.clone, *(known.id for known, _ in others if known)}
    remotes = {each.remote for each in store.list_records(KnownCheckout, project) if each.id not in present}
    remotes = remotes.union(*((each.remote, each.main_root) for _, each in others))
    if any(is_remote_of(checkout, each) for each in remotes):
        return True
    # If its clones have moved on to remotes of their own, this is the starter that they came from.
    have_left = any(is_remote_of(checkout, known.remote) for known, _ in others if known)
    return not (have_left or any(_has_network_remote(each) for _, each in others))


def _has_network_remote(checkout: Checkout) -> bool:
    return bool(checkout.remote) and not checkout.remote.startswith("/")


def _project_by_renamed_clone(store: ScopedStore, checkout: Checkout) -> str | None:
    """Return the project of a known clone that has been given this remote since it was last used."""
    if not _has_network_remote(checkout):
        return None
    for project in store.projects():
        for path in alias_values(store, project.id, "path"):
            if path == checkout.main_root or not may_have_remote(path, checkout.remote):
                continue
            other = checkout_at(path)
            is_same = other.remote == checkout.remote and _project_of_clone(store, other) == project.id
            if is_same and find_placement(store, other).project == project.id:
                return project.id
    return None


def _project_by_path(store: ScopedStore, checkout: Checkout) -> str | None:
    """Return the project that has the checkout's folder, unless another repository has taken that over."""
    project = store.alias_target(f"path:{checkout.main_root}")
    if project is None or checkout.denied or not os.path.isdir(checkout.main_root):
        return project
    known = [each for each in store.list_records(KnownCheckout, project) if each.path == checkout.main_root]
    if known:
        return project if _continues_known_checkout(store, project, checkout, known[-1]) else None
    return project if _continues_unrecorded_folder(store, project, checkout) else None


def _continues_unrecorded_folder(store: ScopedStore, project: str, checkout: Checkout) -> bool:
    """Return whether the checkout belongs to a project that has its path, but no record of what was there."""
    if any(each.remote == checkout.main_root for each in other_checkouts(store, project, checkout)):
        return True  # A clone of this folder was used first.
    was_repository = alias_values(store, project, "clone") or (
        checkout.remote and alias_values(store, project, "remote")
    )
    return not (checkout.is_repository and was_repository)


def _continues_known_checkout(store: ScopedStore, project: str, checkout: Checkout, last: KnownCheckout) -> bool:
    """Return whether the checkout holds the same work as the one that was last seen in its folder."""
    is_cloned = checkout.is_repository and was_cloned(checkout)
    if not last.is_repository:  # `git init` goes on with the same work, but a clone needs an empty folder.
        return not is_cloned and (not checkout.remote or _is_same_folder(store, last))
    if last.id == checkout_id(checkout) and is_remote_of(checkout, last.remote) and not last.commit:
        return True
    # `rm -rf .git` is how many turn a starter into their own app.
    if checkout.clone != last.id and not is_cloned and _is_same_folder(store, last):
        return not (store.sharing(project) or other_checkouts(store, project, checkout))
    is_same_remote = is_remote_of(checkout, last.remote) or not checkout.clone
    return checkout.is_repository and is_same_remote and _has_commit(checkout, last.commit)


def _has_commit(checkout: Checkout, commit: str) -> bool:
    return bool(commit and run_git(checkout.main_root, "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}"))
