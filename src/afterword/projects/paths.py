"""Works out which path in a project a caller means by what they typed."""

import dataclasses
import os
from collections.abc import Sequence

from afterword.api.context import Context
from afterword.model.memory import LOCAL_USER
from afterword.projects.resolve import checkout_root

_MAX_FOLDERS_ABOVE_ROOT = 12


def possible_paths(context: Context, projects: Sequence[str], typed: str) -> tuple[str, ...]:
    """Return the paths from the repository's root that a typed path may mean, the likeliest first.

    The root itself is ".". A path that is outside every checkout stays absolute, as events have it.
    """
    given = typed.strip().replace("\\", "/")
    # The server's own files say nothing about another user's.
    is_local = context.actor.user == LOCAL_USER
    path = os.path.normpath(os.path.expanduser(given) if is_local and given.startswith("~/") else given)
    if not path.isprintable():
        return (path,)
    if path.startswith(("/", "~/")) or path[1:3] == ":/":
        if from_root := _from_checkout_root(context, projects, path):
            return (from_root,)
        return (path,) if is_local and os.path.lexists(path) else (path, *_ends(path))
    if not (context.folder and _from_checkout_root(context, projects, context.folder)):
        return (path,)
    absolute = os.path.normpath(os.path.join(context.folder, path))
    from_folder = _from_checkout_root(context, projects, absolute) or absolute
    is_from_folder = given.partition("/")[0] in (".", "..") or os.path.lexists(absolute)
    return (from_folder,) if is_from_folder or from_folder == path else (from_folder, path)


def _from_checkout_root(context: Context, projects: Sequence[str], absolute: str) -> str:
    """Return a path from the root of the clone or worktree that holds it, or "" if none of these projects does."""
    there = dataclasses.replace(context, folder=absolute)
    for project in projects:
        root = checkout_root(there, project)
        for spelling in (absolute, os.path.realpath(absolute)):
            if root and f"{spelling}/".startswith(f"{root.rstrip('/')}/"):
                return os.path.relpath(spelling, root)
    return ""


def _ends(path: str) -> list[str]:
    """Return the ends of a path from another machine, where the repository may begin at any folder, longest first."""
    parts = path.split("/")[1:]
    return ["/".join(parts[start:]) for start in range(min(len(parts), _MAX_FOLDERS_ABOVE_ROOT + 1))]
