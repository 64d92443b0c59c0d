"""Decides which project a peer's record belongs to, and whose capture rules hold for it."""

import os
from typing import NamedTuple

from msgspec.structs import replace

from afterword.capture.delivery import is_folder_name
from afterword.exclusions.capture_rules import CaptureRules
from afterword.exclusions.patterns import fold_case
from afterword.importers.peers.peer import Place
from afterword.model.errors import Invalid
from afterword.model.memory import Actor
from afterword.model.project import Checkout, Project
from afterword.projects import registry
from afterword.projects.checkout import examine_folder
from afterword.store.protocol import ScopedStore


class Destination(NamedTuple):
    """The project that a record goes to, with the checkout and the capture rules that apply."""

    project: Project
    # Its root is `/` if no folder is known.
    checkout: Checkout
    rules: CaptureRules


class ProjectResolver(NamedTuple):
    """A mapping from what a peer knows of a project to one of ours, for one import."""

    store: ScopedStore
    actor: Actor
    tool: str
    # The project that the user chose for everything.
    chosen: str = ""
    # The user's working folder, unless the data was found without being named.
    here: str = ""

    def destination(self, place: Place) -> Destination:
        """Return the place's destination, creating its project if need be. Raise Invalid if capture is off there."""
        place = place._replace(name=place.name.strip())
        checkouts = self._candidate_checkouts(place)
        for checkout in checkouts:
            _enabled_rules(checkout.root)
        project = self._choose_project(place, checkouts)
        root = checkouts[0].root if len(checkouts) == 1 else registry.project_root(self.store, project.id, None)
        return Destination(project, examine_folder(root or "/")[0], _enabled_rules(root or "/"))

    def _candidate_checkouts(self, place: Place) -> list[Checkout]:
        """Return one checkout for each repository that the place may mean."""
        folders = [_project_folder(place.name, folder) for folder in place.folders if is_folder_name(folder)]
        if not folders and not place.remote and self.here:
            own = examine_folder(self.here)[0]
            own_names = ("", os.path.basename(own.main_root), os.path.basename(own.remote))
            is_addressee_of = fold_case(place.name) in map(fold_case, own_names)
            folders = [self.here] if is_addressee_of and not self.chosen else []
        found = [examine_folder(folder)[0] for folder in [*filter(os.path.isdir, folders)] or folders]
        return list({each.remote or each.main_root: each for each in found}.values())

    def _choose_project(self, place: Place, checkouts: list[Checkout]) -> Project:
        if self.chosen:
            return registry.ensure_named_project(self.store, self.chosen, self.actor)
        if len(checkouts) == 1 and (not place.remote or checkouts[0].remote or checkouts[0].declared_name):
            return registry.ensure_project(self.store, checkouts[0], self.actor)
        if place.remote:
            checkout = checkouts[0] if len(checkouts) == 1 else Checkout(root="", main_root="")
            return registry.ensure_project(self.store, replace(checkout, remote=place.remote.lower()), self.actor)
        namesakes = self._projects_in_folders_named(place.name)
        if len(checkouts) > 1 or len(namesakes) > 1:
            return registry.ensure_named_project(self.store, f"{place.name} ({self.tool})", self.actor)
        return (
            namesakes[0]
            if namesakes
            else registry.ensure_named_project(self.store, place.name or self.tool, self.actor)
        )

    def _projects_in_folders_named(self, name: str) -> list[Project]:
        """Return the projects that have a folder of this name, or failing those, of this name in another case."""
        folders = [(each, self._folder_names(each)) for each in self.store.projects()]
        exact = [project for project, names in folders if name in names]
        return exact or [project for project, names in folders if fold_case(name) in map(fold_case, names)]

    def _folder_names(self, project: Project) -> set[str]:
        paths = (key for key in self.store.aliases(project.id) if key.startswith("path:"))
        return set(filter(None, map(os.path.basename, paths)))


def _enabled_rules(folder: str) -> CaptureRules:
    """Return the folder's capture rules, or raise Invalid if they switch capture off."""
    _, rules = examine_folder(folder)
    if not rules.enabled:
        raise Invalid(f"Capture is switched off in {folder}.")
    return rules


def _project_folder(name: str, folder: str) -> str:
    """Return the folder, or if it is gone, the one above it that has the project's name.

    Peers name a project after its top folder. Where that is gone, nothing else says what belongs to it.
    """
    head, found, _ = f"{folder}/".rpartition(f"/{name}/")
    return f"{head}/{name}" if found and name and not os.path.isdir(folder) else folder
