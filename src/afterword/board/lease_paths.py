"""Resolves the path that a caller gives for a lease to a path from the repository's root."""

import dataclasses
import os

from afterword.api.context import Context
from afterword.board.resources import comparable, is_name, normalise
from afterword.model.board import TASK_ID
from afterword.model.errors import Invalid
from afterword.model.project import Project
from afterword.projects.resolve import checkout_root
from afterword.text.strings import clip


def resolve_resource(context: Context, project: Project, resource: str) -> str:
    """Return a path as seen from the repository's root, which is how an edit's event has it in every clone."""
    given = resource.strip()
    path = normalise(given)
    if not given or not path.isprintable() or TASK_ID.fullmatch(given) or is_name(path):
        return path if given else ""
    if root := checkout_root(context, project.id):
        path = normalise(os.path.expanduser(given)) if given.startswith("~/") else path
        if path.startswith("/"):
            path = _from_checkout_root(context, project, root, path)
        elif not given.startswith(("/", "\\")):
            folder = context.folder if _relative_to(root, context.folder) else root
            is_explicit = given.startswith(("./", ".\\"))
            path = os.path.join(folder if is_explicit or _is_from_working_folder(folder, root, path) else root, path)
            path = _from_checkout_root(context, project, root, os.path.normpath(path))
    if path.partition("/")[0] == "..":
        raise Invalid(f"{clip(given, 80)} is outside the repository.", fix="Give its path from the repository's root.")
    is_another_clone = path.startswith("/") and comparable(os.path.basename(path)) == comparable(_folder_name(project))
    return "." if is_another_clone else path


def _from_checkout_root(context: Context, project: Project, root: str, path: str) -> str:
    """Return the path from the root of the checkout that holds it. It stays absolute if none is known to."""
    # It may be in another clone or worktree of the project.
    nearest = checkout_root(dataclasses.replace(context, folder=path), project.id)
    for candidate in (os.path.realpath(path), path):
        if found := _relative_to(nearest, candidate) or _relative_to(root, candidate):
            return found
    # People write /src/app.py for src/app.py.
    if os.path.isdir(os.path.dirname(root + path)):
        return _relative_to(root, os.path.realpath(root + path)) or path[1:]
    return path


def _relative_to(root: str, path: str) -> str:
    """Return the path from `root`, or an empty string if it is not inside."""
    return os.path.relpath(path, root) if root and f"{path}/".startswith(f"{root.rstrip('/')}/") else ""


def _folder_name(project: Project) -> str:
    return project.name.rpartition("/")[2]


def _is_from_working_folder(folder: str, root: str, path: str) -> bool:
    """Return whether a path is meant from the working folder. A bare word, such as `deploy`, is the same everywhere."""
    here = os.path.join(folder, path)
    if path.partition("/")[0] in (".", "..") or os.path.lexists(here):
        return True
    is_new_file = bool(os.path.splitext(path)[1]) and os.path.isdir(os.path.dirname(here))
    return is_new_file and not os.path.lexists(os.path.join(root, path))
