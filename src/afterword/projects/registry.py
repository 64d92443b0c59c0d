"""Finds or creates the project that a checkout or a name stands for."""

import itertools
import os
import secrets
from datetime import UTC, datetime

from msgspec.structs import replace

from afterword.model.event import now
from afterword.model.memory import Actor
from afterword.model.project import MAX_NAME, Alias, Checkout, KnownCheckout, Project
from afterword.projects.checkout import checkout_at
from afterword.projects.identity import (
    Placement,
    alias_values,
    checkout_id,
    find_placement,
    head_commit,
    other_checkouts,
    project_with_remote,
    remote_key,
)
from afterword.redaction.cleaning import clean
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore
from afterword.store.records import Record
from afterword.text.strings import caseless, clip

_JOINED = "joined"
_MAX_RECORDS_CHECKED = 200


def find_project(store: ScopedStore, checkout: Checkout) -> Project | None:
    """Return the checkout's project, or None if it has none yet. Nothing is written."""
    own = own_project(store, checkout)
    if not _declares_project(checkout):
        return own
    named = find_named_project(store, checkout.declared_name)
    return named if named is None or _has_joined(store, checkout, own, named) else own


def own_project(store: ScopedStore, checkout: Checkout) -> Project | None:
    """Return the checkout's project, whatever its `.afterword.toml` says."""
    project = find_placement(store, checkout).project
    return store.project(project) if project else None


def ensure_project(store: ScopedStore, checkout: Checkout, actor: Actor, at: datetime | None = None) -> Project:
    """Return the checkout's project, created if it is new, and note what the checkout is known by.

    With `at`, a time before the folder held this repository gives the project that it had then.
    """

    def attempt() -> Project:
        # Read first, so that another thread that creates the project meanwhile makes the commit fail.
        targets = alias_targets(store, checkout)
        placement = find_placement(store, checkout)
        own = store.project(placement.project) if placement.project else None
        named = find_named_project(store, checkout.declared_name) if _declares_project(checkout) else None
        records: list[Record] = []
        is_new_name = _declares_project(checkout) and named is None
        if own is None and named and _began_here(store, checkout, named) and not checkout.declares_subfolder:
            own = named
        if own is None:
            is_named_by_file = is_new_name and not checkout.declares_subfolder
            name = safe_name(checkout.declared_name) if is_named_by_file else free_name(store, default_name(checkout))
            own = Project(secrets.token_hex(6), name)
            records.append(own)
        records += checkout_records(store, checkout, placement._replace(project=own.id), targets)
        if is_new_name and own.name != safe_name(checkout.declared_name):
            named = Project(secrets.token_hex(6), safe_name(checkout.declared_name))
            records += [named, join_alias(own, named)]
        elif named and named != own and _began_here(store, checkout, named):
            records.append(join_alias(own, named))
        store.commit(records, actor)
        return named if named and _has_joined(store, checkout, own, named) else own

    project = retry_on_conflict(attempt)
    earlier = _earlier_project(store, checkout, project, at) if at else None
    return earlier or project


def _earlier_project(store: ScopedStore, checkout: Checkout, project: Project, at: datetime) -> Project | None:
    """Return the project that the checkout's folder had at a time before it held this repository."""
    known = store.get_record(KnownCheckout, checkout_id(checkout), project.id)
    if known and known.replaced and not known.parted_from and known.since and at < known.since:
        return store.project(known.replaced)
    return None


def alias_targets(store: ScopedStore, checkout: Checkout) -> dict[str, str | None]:
    """Return each alias that the checkout could have, with the project that has it now."""
    keys = [remote_key(checkout.remote)] if checkout.remote else []
    keys += [f"{kind}:{value}" for kind, value in (("clone", checkout.clone), ("path", checkout.main_root)) if value]
    return {key: store.alias_target(key) for key in keys}


def checkout_records(
    store: ScopedStore, checkout: Checkout, placement: Placement, targets: dict[str, str | None]
) -> list[Record]:
    """Return the records that make the checkout known as the placement's project. Mostly there are none."""
    project = placement.project or ""
    known = store.get_record(KnownCheckout, checkout_id(checkout), project)
    remote = remote_key(checkout.remote) if checkout.remote else ""
    records: list[Record] = [
        Alias(key, project, previous)
        for key, previous in targets.items()
        if previous != project and not (key == remote and project_with_remote(store, checkout))
    ]
    if checkout.is_remote_unknown or not os.path.isdir(checkout.main_root):
        return records
    new = _updated_known_checkout(known, checkout, placement, targets.get(f"path:{checkout.main_root}"))
    if known:
        before = [known]
    else:  # Without a record of its own, it may still be in the folder of one, with a new history.
        before = [each for each in store.list_records(KnownCheckout, project) if each.path == new.path]
    for old_remote in {each.remote for each in before} - {"", checkout.remote}:
        records += _remote_release_records(store, project, checkout, old_remote)
    return records if new == known else [*records, new.replacing(known)]


def _updated_known_checkout(
    known: KnownCheckout | None, checkout: Checkout, placement: Placement, project_of_path: str | None
) -> KnownCheckout:
    """Return the checkout's record as it should be now. `project_of_path` is the project that had its folder."""
    project = placement.project or ""
    new = known or KnownCheckout(project=project, id=checkout_id(checkout), path="", is_repository=False)
    new = replace(new, inode=os.stat(checkout.main_root).st_ino, seen=new.seen or now())
    new = replace(new, path=checkout.main_root, is_repository=checkout.is_repository, remote=checkout.remote)
    if checkout.is_repository and not new.commit and not (checkout.remote and checkout.clone):
        new = replace(new, commit=head_commit(checkout))
    if placement.parted_from:
        return replace(new, parted_from=placement.parted_from, is_move_owed=True, since=now())
    if known is None and project_of_path not in (None, project) and checkout.created:
        return replace(new, replaced=project_of_path or "", since=datetime.fromtimestamp(checkout.created, UTC))
    return new


def _remote_release_records(store: ScopedStore, project: str, checkout: Checkout, old_remote: str) -> list[Record]:
    """Return the record that frees a remote which no clone has any longer, so that the next clone of it starts anew."""
    key = remote_key(old_remote)
    is_used = any(old_remote in (each.remote, each.main_root) for each in other_checkouts(store, project, checkout))
    return [Alias(key, "", project)] if store.alias_target(key) == project and not is_used else []


def join_alias(own: Project, named: Project) -> Alias:
    """Return the record that lets the `.afterword.toml` files of one project's checkouts name the other."""
    return Alias(f"{_JOINED}:{own.id}:{named.id}", named.id)


def join_keys(store: ScopedStore, own: Project, named: Project) -> list[str]:
    """Return the aliases by which one project has joined the other. Either may have had another id then."""
    joined = alias_values(store, named.id, _JOINED)
    return [f"{_JOINED}:{each}" for each in joined if store.project(each.partition(":")[0]) == own]


def project_awaiting_join(store: ScopedStore, checkout: Checkout) -> Project | None:
    """Return the project that the checkout's `.afterword.toml` names, if the person has yet to agree to that."""
    named = find_named_project(store, checkout.declared_name) if checkout.declared_name else None
    return None if named is None or _has_joined(store, checkout, own_project(store, checkout), named) else named


def _declares_project(checkout: Checkout) -> bool:
    """Return whether the checkout's `.afterword.toml` names a project. Names with `@` are reserved for teams."""
    return bool(checkout.declared_name) and not checkout.declared_name.startswith("@")


def _has_joined(store: ScopedStore, checkout: Checkout, own: Project | None, named: Project) -> bool:
    """Return whether the checkout may use the project that its `.afterword.toml` names."""
    return own == named or bool(own and join_keys(store, own, named)) or _began_here(store, checkout, named)


def _began_here(store: ScopedStore, checkout: Checkout, named: Project) -> bool:
    """Return whether the project is no repository's, and this one's `.afterword.toml` has always led to it.

    Format 1 kept no aliases for such a project, so this goes by its sessions' folders, or else by the file's age.
    """
    if store.aliases(named.id):
        return False
    if sessions := store.sessions(named.id, limit=_MAX_RECORDS_CHECKED):
        folders = {each.worktree for each in sessions if each.first_stored.timestamp() > checkout.created}
        checkouts = [checkout_at(folder) for folder in folders if os.path.isdir(folder)]
        is_own = (each.main_root == checkout.main_root or each.remote == checkout.remote != "" for each in checkouts)
        return bool(checkouts) and all(is_own)
    first_versions = [
        store.versions(each.id)[0] for each in itertools.islice(store.memories(named.id), _MAX_RECORDS_CHECKED)
    ]
    return bool(first_versions) and all(
        not each.folder and each.since.timestamp() > checkout.declared_at for each in first_versions
    )


def ensure_named_project(store: ScopedStore, name_or_id: str, actor: Actor) -> Project:
    """Return the project with this name or id, and create it if there is none."""

    def attempt() -> Project:
        if (project := find_named_project(store, name_or_id)) is None:
            project = Project(secrets.token_hex(6), safe_name(name_or_id))
            store.commit([project], actor)
        return project

    return retry_on_conflict(attempt)


def find_named_project(store: ScopedStore, name_or_id: str) -> Project | None:
    """Return the project with this name or id, or else the only one that has it in another letter case, or None."""
    name = safe_name(name_or_id)
    if project := store.project(name):
        return project
    alike = [each for each in store.projects() if caseless_name(name) in (caseless_name(each.name), each.id)]
    return alike[0] if len(alike) == 1 else None


def caseless_name(name: str) -> str:
    """Return the form by which projects' names are compared."""
    return caseless(name.strip().rstrip("/"))


def project_root(store: ScopedStore, project: str, checkout: Checkout | None) -> str:
    """Return a folder to check the project's memories against, or "".

    It is this checkout if that is the project's, and else a known one.
    """
    own = find_project(store, checkout) if checkout else None
    if checkout and own and own.id == project:
        return checkout.root
    return next(filter(os.path.isdir, alias_values(store, project, "path")), "")


def unattached_namesake(store: ScopedStore, checkout: Checkout) -> Project | None:
    """Return the project that has the checkout's name and no folder or remote, if there is one.

    It was made over REST, or from a wiki folder that was copied in. A name alone is no proof, so it is not joined.
    """
    namesake = None if checkout.declared_name else store.project(default_name(checkout))
    return namesake if namesake and not store.aliases(namesake.id) else None


def default_name(checkout: Checkout) -> str:
    """Return the default name for a new project of the checkout."""
    name = os.path.basename(checkout.remote or checkout.main_root).removesuffix(".git").lstrip("@")
    return safe_name(name)[: MAX_NAME - 10]


def safe_name(text: str) -> str:
    """Return the text as a project's name: redacted, cut to length and never empty."""
    return clip(clean(text), MAX_NAME) or "project"


def free_name(store: ScopedStore, name: str) -> str:
    """Return the name, with a number appended if a project has it already."""
    candidates = itertools.chain([name], (f"{name[: MAX_NAME - 10]}-{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if store.project(candidate) is None)
