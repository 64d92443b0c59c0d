"""The operation that reads a board, and what all board operations share: field types, replies and `change_board`."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Operation, Request, operation
from afterword.board.leases import LeaseInfo, lease_info
from afterword.board.state import Blocker, Board
from afterword.capture.given_text import safe_text
from afterword.model.board import (
    Checkpoint,
    CheckpointKind,
    CheckpointState,
    Closing,
    Routine,
    RoutineStep,
    Task,
    TaskState,
    Verdict,
    Worker,
)
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.project import Project
from afterword.projects.resolve import project_to_read
from afterword.store.committing import retry_on_conflict
from afterword.text.strings import clip, map_strings

MAX_TITLE, MAX_TEXT, MAX_LINKS = 200, 4000, 50
_MAX_CLOSED = 200
_ORDER = (TaskState.ACTIVE, TaskState.READY, TaskState.BLOCKED)

Id = Annotated[str, Meta(max_length=40, description="An id, as the board gives it.")]
Ids = Annotated[list[Id], Meta(max_length=MAX_LINKS, description=f"Up to {MAX_LINKS} ids.")]
Title = Annotated[str, Meta(max_length=MAX_TITLE, description=f"One line of up to {MAX_TITLE} characters.")]
Text = Annotated[str, Meta(max_length=MAX_TEXT, description=f"Up to {MAX_TEXT:,} characters.")]
Note = Annotated[str, Meta(max_length=500, description="Up to 500 characters.")]
Priority = Annotated[int, Meta(ge=1, le=10, description="From 1 to 10. The highest comes first.")]
Role = Annotated[str, Meta(max_length=48, description="The agent role that it is for, of up to 48 characters.")]
Wait = Annotated[int, Meta(ge=1, le=366 * 86400, description="For a timer: from 1 second to 366 days.")]


class BoardRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""


RequestT = TypeVar("RequestT", bound=BoardRequest)
Reply = TypeVar("Reply")


class TaskInfo(Struct, kw_only=True):
    id: str
    title: str
    text: str
    state: TaskState
    priority: int
    role: str
    needs: tuple[str, ...]
    gates: tuple[str, ...]
    blocked_by: list[Blocker]
    lease: LeaseInfo | None
    routine: str
    by: Worker
    created: datetime
    closing: Closing | None


class CheckpointInfo(Struct, kw_only=True):
    id: str
    title: str
    kind: CheckpointKind
    state: CheckpointState
    due: datetime | None
    tasks: Annotated[list[str], Meta(description="The open tasks that it gates.")]
    by: Worker
    created: datetime
    verdict: Verdict | None


class RoutineInfo(Struct):
    name: str
    steps: tuple[RoutineStep, ...]


class BoardInfo(Struct):
    tasks: list[TaskInfo] = []
    checkpoints: list[CheckpointInfo] = []
    leases: list[LeaseInfo] = []
    routines: list[RoutineInfo] = []


@operation("POST", "/v1/board", Need.READ)
def read_board(context: Context, request: BoardRequest) -> BoardInfo:
    """Read the board: open tasks, most pressing first; up to 200 closed within 7 days; and all else on it."""
    if (project := project_to_read(context, request.project)) is None:
        return BoardInfo()
    board = board_of(context, project)
    tasks = sorted(
        (task_info(board, task) for task in board.ranked(board.open_tasks)), key=lambda task: _ORDER.index(task.state)
    )
    closed = [task for task in reversed(board.tasks.values()) if task.closing][:_MAX_CLOSED]
    gates = dict.fromkeys([*board.checkpoints, *(gate for task in tasks for gate in task.gates)])
    return BoardInfo(
        tasks=tasks + [task_info(board, task) for task in closed],
        checkpoints=[checkpoint_info(board, gate) for id in gates if (gate := board.find_checkpoint(id))],
        leases=[lease_info(lease) for lease in board.leases.values()],
        routines=[
            RoutineInfo(each.id, each.steps) for each in context.store.list_records(Routine, project.id, live_at=now())
        ],
    )


def board_of(context: Context, project: Project) -> Board:
    """Return the project's board as the caller sees it now."""
    return Board(context.store, project.id, context.actor, context.holder, now())


def change_board(
    route: Operation[Reply],
    context: Context,
    project: Project,
    request: RequestT,
    work: Callable[[Board, RequestT], Reply],
    upstream: Upstream,
) -> Reply:
    """Run `work` on the project's board under its lock, or forward the request to the project's upstream server.

    Every change to a board goes through here. `work` is given the request with its texts redacted.
    """
    context.rights.check_write(project.id)
    texts = map_strings(msgspec.to_builtins(request), lambda text: safe_text(context, text))
    try:
        request = msgspec.convert(texts, type(request))
    except msgspec.ValidationError as error:
        raise Invalid(f"With its secrets redacted, it is too long: {error}.", fix="Leave them out.") from error
    if (reply := upstream.forward(route, context, project, request)) is not None:
        return reply
    with context.store.exclusively("board", project.id):
        return retry_on_conflict(lambda: work(board_of(context, project), request))


def clean_title(title: str) -> str:
    """Return the title as one clipped line. Raise Invalid if it is empty."""
    if not (line := clip(title, MAX_TITLE)):
        raise Invalid("The title is empty.", fix="Say in one line what it is.")
    return line


def task_info(board: Board, task: Task) -> TaskInfo:
    """Return a task as the API shows it, with its state, blockers and lease."""
    lease = None if task.closing else board.leases.get(task.id)
    return TaskInfo(
        id=task.id,
        title=task.title,
        text=task.text,
        state=board.state(task),
        priority=task.priority,
        role=task.role,
        needs=task.needs,
        gates=task.gates,
        blocked_by=board.blockers(task),
        lease=lease_info(lease) if lease else None,
        routine=task.routine,
        by=task.by,
        created=task.created,
        closing=task.closing,
    )


def checkpoint_info(board: Board, checkpoint: Checkpoint) -> CheckpointInfo:
    """Return a checkpoint as the API shows it, with its state and the open tasks that it gates."""
    return CheckpointInfo(
        id=checkpoint.id,
        title=checkpoint.title,
        kind=checkpoint.type,
        state=checkpoint.state(board.at),
        due=checkpoint.due,
        tasks=[task.id for task in board.open_tasks if checkpoint.id in task.gates],
        by=checkpoint.by,
        created=checkpoint.created,
        verdict=checkpoint.verdict,
    )
