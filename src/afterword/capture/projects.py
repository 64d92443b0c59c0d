"""Which project a checkout or a name stands for."""

import itertools
import os
import secrets

from afterword.capture.cleaning import clean
from afterword.model.memory import Actor
from afterword.model.project import Alias, Checkout, Project
from afterword.model.text import clip
from afterword.store.protocol import Record, View, retrying

MAX_NAME = 200


def find_project(store: View, checkout: Checkout) -> Project | None:
    if checkout.declared_name:
        return store.project(safe_name(checkout.declared_name))
    for key in _alias_keys(checkout):
        if (project := store.alias_target(key)) and not (
            key.startswith("path:") and _is_other(store, project, checkout)
        ):
            return store.project(project)
    return None


def project_of(store: View, checkout: Checkout, actor: Actor) -> Project:
    """Creates the project if it is new, and learns the checkout's aliases."""
    if checkout.declared_name:
        return project_named(store, checkout.declared_name, actor)

    def attempt() -> Project:
        # Read before the project is looked for, so that a rival who creates it meanwhile makes the commit fail.
        targets = {key: store.alias_target(key) for key in _alias_keys(checkout)}
        records: list[Record] = []
        if (project := find_project(store, checkout)) is None:
            records.append(project := Project(secrets.token_hex(6), free_name(store, _own_name(checkout))))
        records += [Alias(key, project.id, previous) for key, previous in targets.items() if previous != project.id]
        store.commit(records, actor)
        return project

    return retrying(attempt)


def project_named(store: View, name_or_id: str, actor: Actor) -> Project:
    def attempt() -> Project:
        if (project := find_named_project(store, name_or_id)) is None:
            store.commit([project := Project(secrets.token_hex(6), safe_name(name_or_id))], actor)
        return project

    return retrying(attempt)


def find_named_project(store: View, name_or_id: str) -> Project | None:
    return store.project(safe_name(name_or_id))


def root_of(store: View, project: str, checkout: Checkout | None) -> str:
    """The checkout to hold the project's memories against: this one if it is the project's, else one that is known."""
    if checkout and (own := find_project(store, checkout)) and own.id == project:
        return checkout.root
    paths = [key.removeprefix("path:") for key in store.aliases(project) if key.startswith("path:")]
    return next(filter(os.path.isdir, paths), "")


def unattached_namesake(store: View, checkout: Checkout) -> Project | None:
    """One made over REST, or from a wiki folder that was copied in. A name alone is no proof, so it is not joined."""
    namesake = None if checkout.declared_name else store.project(_own_name(checkout))
    return namesake if namesake and not store.aliases(namesake.id) else None


def _own_name(checkout: Checkout) -> str:
    return safe_name(os.path.basename(checkout.remote or checkout.main_root).removesuffix(".git"))[: MAX_NAME - 10]


def safe_name(text: str) -> str:
    return clip(clean(text), MAX_NAME) or "project"


def _alias_keys(checkout: Checkout) -> list[str]:
    """Most telling first."""
    source = "path" if checkout.remote.startswith("/") else "remote"
    named = [(source, checkout.remote), ("clone", checkout.clone), ("path", checkout.main_root)]
    return [f"{kind}:{value}" for kind, value in named if value]


def _is_other(store: View, project: str, checkout: Checkout) -> bool:
    """A clone of another remote, made where that project's checkout once was."""
    is_hosted = bool(checkout.remote) and not checkout.remote.startswith("/")
    return is_hosted and any(key.startswith("remote:") for key in store.aliases(project))


def free_name(store: View, name: str) -> str:
    candidates = itertools.chain([name], (f"{name[: MAX_NAME - 10]}-{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if store.project(candidate) is None)
