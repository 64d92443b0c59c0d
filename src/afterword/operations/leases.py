"""Leases on a task, a file, a folder or any name."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, TypeVar

from msgspec import Meta
from msgspec.structs import replace

from afterword.capture.checkout import relative_path
from afterword.model.board import TASK_ID, Lease, is_name
from afterword.model.errors import Invalid
from afterword.model.project import Checkout, Project
from afterword.model.text import clip
from afterword.operations.board import BoardRequest, Note, change
from afterword.operations.context import Context
from afterword.operations.operation import Need, Operation, operation
from afterword.team import leases
from afterword.team.board import Board
from afterword.team.leases import LeaseInfo, lease_info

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
def take_lease(context: Context, request: LeaseRequest) -> LeaseInfo:
    """Take a lease, or get 409 with the `lease` in the way and its `holder`. The same holder id gets its own back."""

    def work(board: Board, request: LeaseRequest) -> Lease:
        return leases.acquire(board, request.resource, request.ttl_seconds, clip(request.note, 500))

    return _change(take_lease, context, context.project_to_write(request.project), request, work)


@operation("POST", "/v1/leases/renew", Need.WRITE)
def renew_lease(context: Context, request: RenewRequest) -> LeaseInfo:
    """Keep your lease for at least `ttl_seconds` from now."""

    def work(board: Board, request: RenewRequest) -> Lease:
        lease, until = leases.own(board, request.resource), board.at + timedelta(seconds=request.ttl_seconds)
        board.commit(lease := lease.revised(expires=max(lease.expires, until)))
        return lease

    return _change(renew_lease, context, context.existing_project(request.project), request, work)


@operation("POST", "/v1/leases/release", Need.WRITE)
def release_lease(context: Context, request: ResourceRequest) -> LeaseInfo:
    """Give up your lease. A task is then ready again."""

    def work(board: Board, request: ResourceRequest) -> Lease:
        board.commit(lease := leases.own(board, request.resource).revised(ended="released"))
        return lease

    return _change(release_lease, context, context.existing_project(request.project), request, work)


@operation("POST", "/v1/leases/break", Need.ADMIN)
def break_lease(context: Context, request: ResourceRequest) -> LeaseInfo:
    """End a lease, whoever holds it."""

    def work(board: Board, request: ResourceRequest) -> Lease:
        board.check_person("break a lease")
        board.commit(lease := leases.live(board, request.resource).revised(ended="broken"))
        return lease

    return _change(break_lease, context, context.existing_project(request.project), request, work)


def _change(
    asked: Operation[LeaseInfo],
    context: Context,
    project: Project,
    request: Asked,
    work: Callable[[Board, Asked], Lease],
) -> LeaseInfo:
    def checked(board: Board, request: Asked) -> LeaseInfo:
        if not request.resource or not request.resource.isprintable():
            raise Invalid("The resource must be one line of text.", fix="Give a task's id, a path or a name.")
        return lease_info(work(board, request))

    return change(asked, context, project, replace(request, resource=_spelled(context, project, request)), checked)


def _spelled(context: Context, project: Project, request: ResourceRequest) -> str:
    """A path in its one spelling, which is that of an edit's event in every clone."""
    given = request.resource.strip()
    if not given or not given.isprintable() or TASK_ID.fullmatch(given) or is_name(given):
        return given
    path = os.path.normpath(given)
    if root := context.root(project.id):
        folder = context.folder if f"{context.folder}/".startswith(f"{root}/") else root
        path = relative_path(
            given, folder if _is_from(folder, root, given) else root, Checkout(root=root, main_root=root)
        )
    if path.partition("/")[0] == "..":
        raise Invalid(f"{clip(given, 80)} is outside the repository.", fix="Give its path from the repository's root.")
    return path


def _is_from(folder: str, root: str, path: str) -> bool:
    """Whether it is meant from the working folder. A bare word, such as `deploy`, is the same everywhere."""
    here = os.path.join(folder, path)
    if path.partition("/")[0] in (".", "..") or os.path.lexists(here):
        return True
    is_new_file = os.path.splitext(path)[1] and os.path.isdir(os.path.dirname(here))
    return bool(is_new_file) and not os.path.lexists(os.path.join(root, path))
