"""The operations on leases, which are on a task, a file, a folder or any name."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, TypeVar

from msgspec import Meta
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.operation import Need, Operation, operation
from afterword.board import leases
from afterword.board.lease_paths import resolve_resource
from afterword.board.leases import LeaseInfo, lease_info
from afterword.board.ops.board import BoardRequest, Note, board_of, change_board
from afterword.board.state import Board
from afterword.model.board import TASK_ID_PREFIX, Lease, Task
from afterword.model.errors import Invalid
from afterword.model.project import Project
from afterword.projects.resolve import existing_project, project_to_write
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


RequestT = TypeVar("RequestT", bound=ResourceRequest)


@operation("POST", "/v1/leases", Need.WRITE)
def take_lease(context: Context, request: LeaseRequest, upstream: Upstream) -> LeaseInfo:
    """Take a lease, or get 409 with the `lease` in the way and its `holder`. The same holder id gets its own back."""

    def work(board: Board, request: LeaseRequest) -> Lease:
        return leases.acquire(board, request.resource, request.ttl_seconds, clip(request.note, 500))

    return _change_lease(take_lease, context, project_to_write(context, request.project), request, work, upstream)


@operation("POST", "/v1/leases/renew", Need.WRITE)
def renew_lease(context: Context, request: RenewRequest, upstream: Upstream) -> LeaseInfo:
    """Keep your lease for at least `ttl_seconds` from now."""

    def work(board: Board, request: RenewRequest) -> Lease:
        lease = leases.own_lease(board, request.resource)
        until = board.at + timedelta(seconds=request.ttl_seconds)
        lease = lease.revised(expires=max(lease.expires, until))
        board.commit(lease)
        return lease

    return _change_lease(renew_lease, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/leases/release", Need.WRITE)
def release_lease(context: Context, request: ResourceRequest, upstream: Upstream) -> LeaseInfo:
    """Give up your lease. A task is then ready again."""

    def work(board: Board, request: ResourceRequest) -> Lease:
        lease = leases.own_lease(board, request.resource).revised(ended="released")
        board.commit(lease)
        return lease

    return _change_lease(release_lease, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/leases/break", Need.ADMIN)
def break_lease(context: Context, request: ResourceRequest, upstream: Upstream) -> LeaseInfo:
    """End a lease, whoever holds it."""

    def work(board: Board, request: ResourceRequest) -> Lease:
        board.check_person("break a lease")
        lease = leases.live_lease(board, request.resource).revised(ended="broken")
        board.commit(lease)
        return lease

    return _change_lease(break_lease, context, existing_project(context, request.project), request, work, upstream)


def _change_lease(
    route: Operation[LeaseInfo],
    context: Context,
    project: Project,
    request: RequestT,
    work: Callable[[Board, RequestT], Lease],
    upstream: Upstream,
) -> LeaseInfo:
    """Call `change_board` with the request's resource resolved and checked."""

    def checked(board: Board, request: RequestT) -> LeaseInfo:
        if not request.resource or not request.resource.isprintable():
            raise Invalid("The resource must be one line of text.", fix="Give a task's id, a path or a name.")
        return lease_info(work(board, request))

    resource = request.resource
    if TASK_ID_PREFIX.fullmatch(resource):
        resource = board_of(context, project).whole_id(Task, resource)
    request = replace(request, resource=resolve_resource(context, project, resource))
    return change_board(route, context, project, request, checked, upstream)
