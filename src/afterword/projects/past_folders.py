"""Finds the checkout and the capture rules of a past session's folder, which may have been moved or deleted.

A session joins a repository only on evidence. That repository's rules hold on a mere suspicion, since leaving
something out can be undone.
"""

import os
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from afterword.exclusions.capture_rules import CaptureRules, rules_files
from afterword.model.event import RawEvent
from afterword.model.project import Checkout
from afterword.projects.checkout import examine_folder, repository_root
from afterword.projects.identity import alias_values, is_starter
from afterword.projects.known_clones import KnownClones, deleted_ancestors, is_named_after_branch, names_of, siblings
from afterword.projects.remote_urls import is_remote_of, normalise_remote
from afterword.projects.worktree_layouts import Layout, find_layout
from afterword.store.protocol import ScopedStore


class FolderHints(Struct, frozen=True):
    """What other sessions say of this machine's folders."""

    # The roots of repositories that exist.
    repositories: tuple[str, ...] = ()
    # Folders, each with the one remote that sessions in it have recorded.
    remotes: tuple[tuple[str, str], ...] = ()


class _Origin(NamedTuple):
    """What a deleted folder belonged to."""

    # Its `root` is the deleted checkout's. The rest leads to the project.
    checkout: Checkout
    # The roots of the clones whose rules hold.
    clones: list[str]


class PastFolders:
    """The folders of one transcript's sessions."""

    def __init__(self, store: ScopedStore | None = None, agent: str = "", hints: FolderHints | None = None) -> None:
        hints = hints or FolderHints()
        self._store, self._agent, self._remotes = store, agent, dict(hints.remotes)
        self._known = KnownClones(store, hints.repositories)
        self._examine_folder = cache(examine_folder)
        self._examined: dict[tuple[str, str], tuple[Checkout, CaptureRules]] = {}
        # By session, where it began.
        self._first: dict[str, _Origin] = {}
        # The folders that were found to have capture switched off.
        self.switched_off: set[str] = set()

    def examine(self, folder: str, raw: RawEvent) -> tuple[Checkout, CaptureRules]:
        """Return an event's checkout, and the rules that hold. Raises Invalid for a faulty rules file."""
        if (raw.session, folder) not in self._examined:
            self._examined[raw.session, folder] = self._examine(os.path.realpath(folder), raw)
        return self._examined[raw.session, folder]

    def _examine(self, folder: str, raw: RawEvent) -> tuple[Checkout, CaptureRules]:
        origin = self._find_origin(folder, raw)
        first = self._first.setdefault(raw.session, origin)
        # Where the repository is gone, nothing else says that a subfolder belongs to it.
        if not origin.checkout.clone and _is_within(folder, first.checkout.root):
            origin = _Origin(first.checkout, [*first.clones, *origin.clones])
        rules = self._examine_folder(folder)[1]
        if origin.clones:
            rules = _RulesOfClones(folder, origin.checkout.root, origin.clones)
        if not rules.enabled:
            self.switched_off.add(folder)
        return origin.checkout, rules

    def _find_origin(self, folder: str, raw: RawEvent) -> _Origin:
        """Return what a folder belongs to: by what is on the disk if that says, and else by the best evidence."""
        checkout = self._examine_folder(folder)[0]
        if folder == f"/{self._agent}":  # It stands for a folder that the agent did not record, so it may be any.
            return _Origin(checkout, self._known.with_rules())
        layout = find_layout(folder)
        if layout and checkout.is_repository and _is_within(checkout.root, layout.root):
            return _Origin(checkout, [])
        is_tools = layout is not None and layout.is_tools
        has_only_remote = not raw.folder and raw.remote
        if not (deleted_ancestors(folder) or is_tools or has_only_remote) or checkout.denied:
            return _Origin(checkout, [])
        if has_only_remote:
            return self._find_by_other_evidence(folder, raw, None)
        if origin := self._find_by_main_checkout(folder, raw, layout):
            return origin
        if checkout.is_repository and not is_tools:  # It was a subfolder.
            return _Origin(checkout, [])
        origin = self._find_by_other_evidence(folder, raw, layout)
        # With no evidence, a rules file above the folder may still mark its project.
        is_unplaced = origin.checkout == Checkout(root=folder, main_root=folder)
        return origin._replace(checkout=checkout) if is_unplaced else origin

    def _find_by_main_checkout(self, folder: str, raw: RawEvent, layout: Layout | None) -> _Origin | None:
        """Return the origin of a worktree whose main checkout is named by its path, by its session or by git."""
        if layout and layout.main:
            root, main = layout.root, layout.main
        elif raw.main_folder:
            main = os.path.realpath(raw.main_folder)
            root = layout.root if layout else _guess_root(folder, [self._examine_folder(main)[0]])
        elif listed := self._known.listing(folder):
            root, main = listed
        else:
            return None
        if _is_within(main, root):
            return None
        origin = self._find_origin(main, replace(raw, main_folder="", branch=""))
        own = [origin.checkout.root] if repository_root(main) else []
        return _Origin(replace(origin.checkout, root=root), [*own, *origin.clones])

    def _find_by_other_evidence(self, folder: str, raw: RawEvent, layout: Layout | None) -> _Origin:
        """Return a deleted folder's origin by its remote, its known path or its name."""
        remote = normalise_remote(raw.remote) or self._remotes.get(raw.folder, "")
        path, project = self._find_known_path(folder)
        by_remote = self._known.with_remote(remote) if remote else []
        by_path = self._known.of_project(project)
        by_name, namesakes = self._find_by_name(folder, raw.branch, layout)
        by_session = self._known.of_session(self._agent, raw.session)
        # Many apps begin as clones of one starter, and get their own remotes later.
        if is_starter(remote) and not layout and (path or os.path.basename(remote) not in folder.lower().split("/")):
            remote = ""
        chosen = by_remote if remote else by_path if path else by_name
        suspects = [*chosen, *by_remote, *by_path, *by_session, *namesakes]
        root = layout.root if layout else path or _guess_root(folder, suspects, remote)
        if chosen:
            checkout = self._examine_folder(chosen[0].main_root)[0]
        elif remote:
            checkout = self._checkout_of_remote(remote, root if raw.folder else "")
        else:
            # The worktrees of a repository that is gone too are still one project.
            container = layout.container if layout and not namesakes else ""
            checkout = Checkout(root=root, main_root=path or container or root)
        return _Origin(replace(checkout, root=root), [each.main_root for each in suspects])

    def _find_known_path(self, folder: str) -> tuple[str, str | None]:
        """Return the former root of the known repository that the folder was in, and its project."""
        if store := self._store:
            for path in reversed(deleted_ancestors(folder)):
                project = store.alias_target(f"path:{path}")
                if project and any(key.startswith(("clone:", "remote:")) for key in store.aliases(project)):
                    return path, project
        return "", None

    def _find_by_name(self, folder: str, branch: str, layout: Layout | None) -> tuple[list[Checkout], list[Checkout]]:
        """Return the clones that a worktree's name shows it to be from, and all that it may be from."""
        if layout:
            namesakes = self._known.of_layout(layout)
            is_one_repository = len({each.remote or each.main_root for each in namesakes}) == 1
            return namesakes if is_one_repository else [], namesakes
        beside = siblings(folder)
        named = [clone for clone, suffix in beside if is_named_after_branch(clone, suffix, branch)]
        return named, [clone for clone, _ in beside]

    def _checkout_of_remote(self, remote: str, path: str) -> Checkout:
        """Return a checkout for a remote with no clone here. It has no path if that is another repository's."""
        checkout = Checkout(root=path, main_root=path, remote=remote)
        if self._store and (project := self._store.alias_target(f"path:{path}")):
            remotes = alias_values(self._store, project, "remote")
            if remotes and not any(is_remote_of(checkout, each) for each in remotes):
                return replace(checkout, main_root="")
        return checkout


def _guess_root(folder: str, clones: Sequence[Checkout], remote: str = "") -> str:
    """Return the root of a deleted checkout: the folder with its name, or the one below which the clones are alike."""
    names = {os.path.basename(remote)}.union(*map(names_of, clones))
    roots = deleted_ancestors(folder)
    if clones:
        roots = [root for root in roots if any(os.path.isdir(each.root + folder[len(root) :]) for each in clones)]
    named = [root for root in roots if os.path.basename(root) in names]
    return next(iter(named or (roots if clones else [])), folder)


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


class _RulesOfClones(CaptureRules):
    """The rules for a folder of a deleted checkout. Each path is judged as the same path in the first clone is."""

    def __init__(self, folder: str, root: str, clones: Sequence[str]) -> None:
        self._root, self._clone = root, clones[0]
        files = rules_files(self._in_clone(folder))
        bases = {base for base, _ in files}
        others = dict(each for place in (folder, *clones[1:]) for each in rules_files(place))
        files += [(self._clone, rules) for base, rules in others.items() if base not in bases]
        super().__init__(self._in_clone(folder), files)

    def absolute(self, path: str) -> str:
        """Return a path as an absolute one in the clone."""
        return self._in_clone(super().absolute(path))

    def _in_clone(self, path: str) -> str:
        return self._clone + path[len(self._root) :] if _is_within(path, self._root) else path
