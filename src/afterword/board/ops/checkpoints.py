"""The operations on checkpoints, which are what tasks wait for besides other tasks."""

from datetime import timedelta
from typing import Annotated

from msgspec import Meta

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.operation import Need, operation
from afterword.board.ops.board import (
    MAX_LINKS,
    BoardRequest,
    CheckpointInfo,
    Id,
    Ids,
    Note,
    Title,
    Wait,
    change_board,
    checkpoint_info,
    clean_title,
)
from afterword.board.state import Board, check_open
from afterword.model.board import Checkpoint, CheckpointKind, CheckpointState, Verdict, new_id
from afterword.model.errors import Invalid, Taken
from afterword.projects.resolve import existing_project, project_to_write

MAX_PENDING = 1000


class AddCheckpointRequest(BoardRequest, frozen=True, kw_only=True):
    title: Title
    kind: Annotated[CheckpointKind, Meta(description=f"One of: {', '.join(CheckpointKind)}.")] = CheckpointKind.EXTERNAL
    tasks: Annotated[Ids, Meta(description="Up to 50 tasks that are to wait for it.")] = []  # noqa: RUF012
    wait_seconds: Annotated[Wait | None, Meta(description="For a timer: from 1 second to 366 days.")] = None


class ResolveCheckpointRequest(BoardRequest, frozen=True, kw_only=True):
    id: Id
    passed: Annotated[bool, Meta(description="True if it passed, false if it failed.")]
    note: Note = ""


@operation("POST", "/v1/checkpoints", Need.WRITE)
def add_checkpoint(context: Context, request: AddCheckpointRequest, upstream: Upstream) -> CheckpointInfo:
    """Add a checkpoint, which blocks the tasks until it passes. A timer passes by itself."""

    def work(board: Board, request: AddCheckpointRequest) -> CheckpointInfo:
        gate = new_checkpoint(board, request.title, request.kind, request.wait_seconds)
        tasks = list({task.id: task for task in map(board.task, request.tasks)}.values())
        for task in tasks:
            check_open(task)
            if len(task.gates) >= MAX_LINKS:
                raise Invalid(f"Task {task.id} has {MAX_LINKS} checkpoints, which is the most.", fix="Take one off.")
        board.commit(gate, *(task.revised(gates=(*task.gates, gate.id)) for task in tasks))
        return checkpoint_info(board, gate)

    return change_board(add_checkpoint, context, project_to_write(context, request.project), request, work, upstream)


@operation("POST", "/v1/checkpoints/resolve", Need.WRITE)
def resolve_checkpoint(context: Context, request: ResolveCheckpointRequest, upstream: Upstream) -> CheckpointInfo:
    """Pass or fail a checkpoint. One that passed stays so. An approval or a timer takes a person."""

    def work(board: Board, request: ResolveCheckpointRequest) -> CheckpointInfo:
        gate = board.checkpoint(request.id)
        if gate.type in (CheckpointKind.APPROVAL, CheckpointKind.TIMER):
            board.check_person(f"pass or fail the {gate.type} {gate.id}")
        if gate.state(board.at) is not CheckpointState.PASSED:
            state = CheckpointState.PASSED if request.passed else CheckpointState.FAILED
            gate = gate.revised(verdict=Verdict(state, board.me, board.at, request.note))
            board.commit(gate)
        elif not request.passed:
            raise Taken(f"Checkpoint {gate.id} has passed already.", fix="Add a new one to block its tasks again.")
        return checkpoint_info(board, gate)

    return change_board(
        resolve_checkpoint, context, existing_project(context, request.project), request, work, upstream
    )


def new_checkpoint(board: Board, title: str, kind: CheckpointKind, seconds: int | None) -> Checkpoint:
    """Return a checked new checkpoint, which the caller stores."""
    check_wait(kind, seconds)
    if sum(each.state(board.at) is CheckpointState.PENDING for each in board.checkpoints.values()) >= MAX_PENDING:
        raise Invalid(f"A project has at most {MAX_PENDING:,} pending checkpoints.", fix="Pass or fail some.")
    due = board.at + timedelta(seconds=seconds) if seconds else None
    return Checkpoint(
        project=board.project,
        id=new_id("c"),
        title=clean_title(title),
        type=kind,
        due=due,
        by=board.me,
        created=board.at,
    )


def check_wait(kind: CheckpointKind | None, seconds: int | None) -> None:
    """Raise Invalid unless a time to wait is given for a timer, and only for a timer."""
    if (kind is CheckpointKind.TIMER) != bool(seconds):
        raise Invalid("A timer needs a time to wait, and no other kind takes one.", fix="Give both, or neither.")
