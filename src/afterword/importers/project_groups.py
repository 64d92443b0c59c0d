"""Tells, before any is imported, which sessions may end up in the same project."""

import os
from collections.abc import Collection
from typing import NamedTuple

from afterword.model.errors import Invalid
from afterword.model.event import Kind, RawEvent
from afterword.model.project import Checkout
from afterword.projects.known_clones import deleted_ancestors
from afterword.projects.past_folders import FolderHints, PastFolders
from afterword.text.strings import caseless


class Place(NamedTuple):
    """Where a session began, as its transcript says."""

    folder: str = ""
    remote: str = ""
    branch: str = ""


class _Group(NamedTuple):
    """Places, and all the names that their checkouts go by."""

    places: set[Place]
    names: set[str]


def group_by_project(places: Collection[Place], hints: FolderHints, together: Collection[Place]) -> list[set[Place]]:
    """Return the places in groups, such that no project is expected to have places in two of them.

    It errs towards larger groups: places go together if their checkouts so much as share a name. Those in `together`
    do in any case.
    """
    folders = PastFolders(hints=hints)
    checkouts = {place: _checkout_of(place, folders) for place in places}
    roots = {checkout.main_root for checkout in checkouts.values()}
    groups: list[_Group] = []
    for place, checkout in checkouts.items():
        # A deleted folder may join the project of a deleted one above it.
        above = roots.intersection(deleted_ancestors(checkout.main_root or "/"))
        labels = (checkout.main_root, checkout.remote, checkout.declared_name, *above)
        names = {caseless(os.path.basename(label)) for label in labels if label}
        if place in together:
            names.add("/")  # No folder has this name.
        joined = _Group({place}, names)
        for group in [each for each in groups if not names.isdisjoint(each.names)]:
            groups.remove(group)
            joined.places.update(group.places)
            joined.names.update(group.names)
        groups.append(joined)
    return [group.places for group in groups]


def _checkout_of(place: Place, folders: PastFolders) -> Checkout:
    raw = RawEvent(kind=Kind.START, session=str(place), folder=place.folder, remote=place.remote, branch=place.branch)
    try:
        return folders.examine(place.folder, raw)[0]
    except (Invalid, OSError):  # Its import says why.
        return Checkout(root=place.folder, main_root=place.folder)
