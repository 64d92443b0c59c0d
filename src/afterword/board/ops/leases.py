"""Leases on a task, a file, a folder or any name."""

import dataclasses
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, TypeVar

from msgspec import Meta
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.operation import Need, Operation, operation
from afterword.board import leases
from afterword.board.leases import LeaseInfo, lease_info
from afterword.board.ops.board import BoardRequest, Note, change_board
from afterword.board.resources import comparable, is_name, normalise
from afterword.board.state import Board
from afterword.model.board import TASK_ID, Lease
from afterword.model.errors import Invalid
from afterword.model.project import Project
from afterword.projects.resolve import checkout_root, existing_project, project_to_write
from afterword.text.strings import clip

DEFAULT_SECONDS = 1800
Seconds = Annotated[int, Meta(ge=1, le=86400, description="From 1 to 86,400 seconds, which is a day.")]


class ResourceRequest(BoardRequest, frozen=True, kw_only=True):
    resource: Annotated[
        str,
        Meta(max_length=500, description="A task's id, a path from the repository's root, or a name; up to 500 long."),
    ]


class RenewRequest(ResourceRequest, frozen=True, kw_only=True):
    ttl_seconds: Seconds = DEFAULT_SECONDS


class LeaseRequest(RenewRequest, frozen=True, kw_only=True):
    note: Note = ""


Asked = TypeVar("Asked", bound=ResourceRequest)


@operation("POST", "/v1/leases", Need.WRITE)
def take_lease(context: Context, request: LeaseRequest, upstream: Upstream) -> LeaseInfo:
    """Take a lease, or get 409 with the `lease` in the way and its `holder`. The same holder id gets its own back."""

    def work(board: Board, request: LeaseRequest) -> Lease:
        return leases.acquire(board, request.resource, request.ttl_seconds, clip(request.note, 500))

    return _change(take_lease, context, project_to_write(context, request.project), request, work, upstream)


@operation("POST", "/v1/leases/renew", Need.WRITE)
def renew_lease(context: Context, request: RenewRequest, upstream: Upstream) -> LeaseInfo:
    """Keep your lease for at least `ttl_seconds` from now."""

    def work(board: Board, request: RenewRequest) -> Lease:
        lease, until = leases.own_lease(board, request.resource), board.at + timedelta(seconds=request.ttl_seconds)
        board.commit(lease := lease.revised(expires=max(lease.expires, until)))
        return lease

    return _change(renew_lease, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/leases/release", Need.WRITE)
def release_lease(context: Context, request: ResourceRequest, upstream: Upstream) -> LeaseInfo:
    """Give up your lease. A task is then ready again."""

    def work(board: Board, request: ResourceRequest) -> Lease:
        board.commit(lease := leases.own_lease(board, request.resource).revised(ended="released"))
        return lease

    return _change(release_lease, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/leases/break", Need.ADMIN)
def break_lease(context: Context, request: ResourceRequest, upstream: Upstream) -> LeaseInfo:
    """End a lease, whoever holds it."""

    def work(board: Board, request: ResourceRequest) -> Lease:
        board.check_person("break a lease")
        board.commit(lease := leases.live_lease(board, request.resource).revised(ended="broken"))
        return lease

    return _change(break_lease, context, existing_project(context, request.project), request, work, upstream)


def _change(
    asked: Operation[LeaseInfo],
    context: Context,
    project: Project,
    request: Asked,
    work: Callable[[Board, Asked], Lease],
    upstream: Upstream,
) -> LeaseInfo:
    def checked(board: Board, request: Asked) -> LeaseInfo:
        if not request.resource or not request.resource.isprintable():
            raise Invalid("The resource must be one line of text.", fix="Give a task's id, a path or a name.")
        return lease_info(work(board, request))

    return change_board(
        asked, context, project, replace(request, resource=_spelled(context, project, request)), checked, upstream
    )


def _spelled(context: Context, project: Project, request: ResourceRequest) -> str:
    """Return a path as seen from the repository's root, which is how an edit's event has it in every clone."""
    given = request.resource.strip()
    path = normalise(given)
    if not given or not path.isprintable() or TASK_ID.fullmatch(given) or is_name(path):
        return given and path
    if root := checkout_root(context, project.id):
        path = normalise(os.path.expanduser(given)) if given.startswith("~/") else path
        if path.startswith("/"):
            path = _place_absolute(context, project, root, path)
        elif not given.startswith(("/", "\\")):
            folder = context.folder if _relative_to(root, context.folder) else root
            is_explicit = given.startswith(("./", ".\\"))
            path = os.path.join(folder if is_explicit or _is_from(folder, root, path) else root, path)
            path = _place_absolute(context, project, root, os.path.normpath(path))
    if path.partition("/")[0] == "..":
        raise Invalid(f"{clip(given, 80)} is outside the repository.", fix="Give its path from the repository's root.")
    is_another_clone = path.startswith("/") and comparable(os.path.basename(path)) == comparable(_folder_name(project))
    return "." if is_another_clone else path


def _place_absolute(context: Context, project: Project, root: str, path: str) -> str:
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


def _is_from(folder: str, root: str, path: str) -> bool:
    """Whether it is meant from the working folder. A bare word, such as `deploy`, is the same everywhere."""
    here = os.path.join(folder, path)
    if path.partition("/")[0] in (".", "..") or os.path.lexists(here):
        return True
    is_new_file = os.path.splitext(path)[1] and os.path.isdir(os.path.dirname(here))
    return bool(is_new_file) and not os.path.lexists(os.path.join(root, path))
