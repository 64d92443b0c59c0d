"""Finds the repositories on this machine that a deleted folder may have belonged to."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from afterword.exclusions.capture_rules import folder_and_parents, rules_files
from afterword.model.project import Checkout
from afterword.projects.checkout import checkout_at, linked_worktrees, may_have_remote
from afterword.projects.git import run_git
from afterword.projects.identity import alias_values, other_checkouts, project_with_remote
from afterword.projects.remote_urls import is_remote_of
from afterword.projects.worktree_layouts import Layout
from afterword.store.protocol import ScopedStore
from afterword.text.strings import slug

_MAX_NEIGHBOURS = 300
_NOWHERE = Checkout(root="", main_root="")


class KnownClones:
    """The repositories that projects have, and others that the caller knows of."""

    def __init__(self, store: ScopedStore | None, roots: Iterable[str]) -> None:
        self._store, self._given = store, roots

    @cached_property
    def _roots(self) -> list[str]:
        store = self._store
        stored = [path for each in store.projects() for path in alias_values(store, each.id, "path")] if store else []
        return [root for root in dict.fromkeys([*stored, *self._given]) if os.path.exists(f"{root}/.git")]

    def with_rules(self) -> list[str]:
        """Return the roots of all the clones that a rules file holds for."""
        return [root for root in self._roots if rules_files(root)]

    def of_session(self, agent: str, session: str) -> list[Checkout]:
        """Return the clones of the project that a session is already in."""
        return self.of_project(self._store.project_of_session(agent, session)) if self._store else []

    def of_project(self, project: str | None) -> list[Checkout]:
        """Return a project's clones."""
        return other_checkouts(self._store, project, _NOWHERE) if self._store and project else []

    def with_remote(self, remote: str) -> list[Checkout]:
        """Return the clones of a remote. Those of its project come first, as the user may have split another off."""
        project = project_with_remote(self._store, replace(_NOWHERE, remote=remote)) if self._store else None
        others = _clones_at(root for root in self._roots if may_have_remote(root, remote))
        return [each for each in [*self.of_project(project), *others] if is_remote_of(each, remote)]

    def listing(self, folder: str) -> tuple[str, str] | None:
        """Return the root of the worktree that a folder was in, and of the clone whose git dir still lists that."""
        ancestors = set(folder_and_parents(folder))
        for clone in [*self._roots, *(each.root for each, _ in siblings(folder))]:
            if root := next((each for each in linked_worktrees(clone) if each in ancestors), ""):
                return root, checkout_at(clone).main_root
        return None

    def of_layout(self, layout: Layout) -> list[Checkout]:
        """Return the clones that the worktrees beside a deleted one came from, or else those that have its name."""
        beside: list[Checkout] = []
        with suppress(OSError):
            names = os.listdir(layout.container)[:_MAX_NEIGHBOURS]
            roots = (f"{layout.container}/{each}" for each in names)
            beside = _clones_at(root for root in roots if os.path.isfile(f"{root}/.git"))
        name = slug(layout.name)
        likely = (root for root in self._roots if slug(os.path.basename(root)) == name or may_have_remote(root, name))
        return beside or [each for each in _clones_at(likely) if name in map(slug, names_of(each))]


def names_of(clone: Checkout) -> set[str]:
    """Return the names of a clone's folder and of its remote."""
    return {os.path.basename(each) for each in (clone.main_root, clone.remote) if each}


def deleted_ancestors(folder: str) -> list[str]:
    """Return the folder and those above it, as far as they no longer exist, topmost first."""
    return [each for each in reversed(list(folder_and_parents(folder))) if not os.path.lexists(each)]


def siblings(folder: str) -> list[tuple[Checkout, str]]:
    """Return each clone that lies beside a deleted folder and begins its name, with the rest of that name.

    For `shop-refunds` that is `shop` and `refunds`.
    """
    top = next(iter(deleted_ancestors(folder)), "")
    cuts = [at for at in range(len(top) - 1, top.rfind("/") + 1, -1) if top[at] in "-_.+@"]
    return [(clone, top[at + 1 :]) for at in cuts for clone in _clones_at([top[:at]])]


def is_named_after_branch(clone: Checkout, suffix: str, branch: str) -> bool:
    """Return whether a folder's suffix names the session's branch or, if that is not known, one of the clone's.

    A suffix that is only the end of the name counts if the clone has that branch.
    """
    words = slug(suffix).removeprefix("wt-").removeprefix("worktree-")
    if branch and words in (slug(branch), slug(os.path.basename(branch))):
        return True
    listed = "".join(run_git(clone.root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")).split()
    return any(f"-{slug(each)}".endswith(f"-{words}") for each in listed if branch in ("", each))


def _clones_at(roots: Iterable[str]) -> list[Checkout]:
    """Return the main checkout of each repository that has one of these roots."""
    found = (checkout_at(root) for root in roots if os.path.exists(f"{root}/.git"))
    clones = {each.main_root: each if each.root == each.main_root else checkout_at(each.main_root) for each in found}
    return [each for each in clones.values() if each.is_repository]
