"""The operations on routines, which are named lists of steps. Each run of one becomes tasks."""

from datetime import timedelta
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.operation import Need, Request, operation
from afterword.board.ops.board import (
    BoardRequest,
    Priority,
    Role,
    RoutineInfo,
    TaskInfo,
    Text,
    Title,
    Wait,
    change_board,
    clean_title,
    task_info,
)
from afterword.board.ops.checkpoints import check_wait, new_checkpoint
from afterword.board.ops.tasks import check_task_limit
from afterword.board.state import Board, check_acyclic
from afterword.capture.events import agent_role
from afterword.model.board import Checkpoint, CheckpointKind, Routine, RoutineStep, Task, new_id
from afterword.model.errors import Invalid, NotFound
from afterword.projects.resolve import existing_project, project_to_write

MAX_STEPS, MAX_ROUTINES = 50, 100
Name = Annotated[str, Meta(pattern=r"^[\w.-]{1,40}$", description="Up to 40 letters, digits, dots and hyphens.")]


class NewStep(Request, frozen=True, kw_only=True):
    key: Name
    title: Title
    text: Text = ""
    priority: Priority = 5
    role: Role = ""
    needs: Annotated[list[Name], Meta(max_length=MAX_STEPS, description="Keys of other steps.")] = []  # noqa: RUF012
    gate: Annotated[CheckpointKind | None, Meta(description="The kind of a checkpoint that it waits for.")] = None
    wait_seconds: Annotated[Wait | None, Meta(description="For a timer, from the start of the run.")] = None


class RoutineRequest(BoardRequest, frozen=True, kw_only=True):
    name: Name


class DefineRoutineRequest(RoutineRequest, frozen=True, kw_only=True):
    steps: Annotated[
        list[NewStep],
        Meta(
            min_length=1,
            max_length=MAX_STEPS,
            description=f"1 to {MAX_STEPS}, each of: {', '.join(NewStep.__struct_fields__)}.",
        ),
    ]


class RunRoutineRequest(RoutineRequest, frozen=True, kw_only=True):
    title: Annotated[str, Meta(max_length=60, description="Up to 60 characters to put before each task's title.")] = ""


class RoutineRun(Struct):
    tasks: list[TaskInfo]


@operation("POST", "/v1/routines", Need.WRITE)
def define_routine(context: Context, request: DefineRoutineRequest, upstream: Upstream) -> RoutineInfo:
    """Define a routine, in place of one of the same name. Tasks of earlier runs stay as they are."""

    def work(board: Board, request: DefineRoutineRequest) -> RoutineInfo:
        if len(_routine_names(board) - {request.name}) >= MAX_ROUTINES:
            raise Invalid(f"A project has at most {MAX_ROUTINES} routines.", fix="Remove one.")
        routine = Routine(project=board.project, id=request.name, steps=_checked_steps(request.steps), by=board.me)
        board.commit(routine.replacing(board.store.get_record(Routine, routine.id, board.project)))
        return RoutineInfo(routine.id, routine.steps)

    return change_board(define_routine, context, project_to_write(context, request.project), request, work, upstream)


@operation("POST", "/v1/routines/run", Need.WRITE)
def run_routine(context: Context, request: RunRoutineRequest, upstream: Upstream) -> RoutineRun:
    """Add a task for each step, and their checkpoints: all or none. Nothing is executed."""

    def work(board: Board, request: RunRoutineRequest) -> RoutineRun:
        steps = _existing_routine(board, request.name).steps
        check_task_limit(board, len(steps))
        ids = {step.key: new_id("t") for step in steps}
        tasks = []
        gates: dict[str, Checkpoint] = {}
        for position, step in enumerate(steps):
            title = clean_title(f"{request.title}: {step.title}" if request.title else step.title)
            if step.gate:
                gates[step.key] = new_checkpoint(board, title, step.gate, step.wait_seconds)
            tasks.append(
                Task(
                    project=board.project,
                    id=ids[step.key],
                    title=title,
                    text=step.text,
                    priority=step.priority,
                    role=step.role,
                    needs=tuple(ids[key] for key in step.needs),
                    gates=(gates[step.key].id,) if step.gate else (),
                    routine=request.name,
                    by=board.me,
                    created=board.at + timedelta(microseconds=position),  # So that equals come in the steps' order.
                )
            )
        board.commit(*gates.values(), *tasks)
        return RoutineRun([task_info(board, task) for task in tasks])

    return change_board(run_routine, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/routines/remove", Need.WRITE)
def remove_routine(context: Context, request: RoutineRequest, upstream: Upstream) -> RoutineInfo:
    """Remove a routine. Tasks of its runs stay."""

    def work(board: Board, request: RoutineRequest) -> RoutineInfo:
        routine = _existing_routine(board, request.name).revised(removed=True)
        board.commit(routine)
        return RoutineInfo(routine.id, routine.steps)

    return change_board(remove_routine, context, existing_project(context, request.project), request, work, upstream)


def _checked_steps(given: list[NewStep]) -> tuple[RoutineStep, ...]:
    """Return the steps to store. Raise Invalid for a repeated key, an unknown need or a cycle."""
    keys = [step.key for step in given]
    for step in given:
        check_wait(step.gate, step.wait_seconds)
        if keys.count(step.key) > 1:
            raise Invalid(f"Two steps have the key {step.key}.", fix="Give each its own.")
        if unknown := [key for key in step.needs if key not in keys]:
            raise Invalid(f"{step.key} needs {unknown[0]}, which is no step.", fix=f"The keys are: {', '.join(keys)}.")
    check_acyclic({step.key: step.needs for step in given})
    return tuple(
        RoutineStep(
            key=step.key,
            title=clean_title(step.title),
            text=step.text,
            priority=step.priority,
            role=agent_role(step.role),
            needs=tuple(dict.fromkeys(step.needs)),
            gate=step.gate,
            wait_seconds=step.wait_seconds,
        )
        for step in given
    )


def _routine_names(board: Board) -> set[str]:
    return {each.id for each in board.store.list_records(Routine, board.project, live_at=board.at)}


def _existing_routine(board: Board, name: str) -> Routine:
    routine = board.store.get_record(Routine, name, board.project)
    if routine is None or routine.removed:
        known = ", ".join(sorted(_routine_names(board))) or "none yet; `afterword routine add` defines one"
        raise NotFound(f"There is no routine {name!r}.", fix=f"The routines are: {known}.")
    return routine
