"""The operations on tasks: adding, changing and closing them, and finding the next one."""

from collections import Counter
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.operation import Need, operation
from afterword.board import leases
from afterword.board.ops.board import (
    BoardRequest,
    Id,
    Ids,
    Priority,
    Role,
    TaskInfo,
    Text,
    Title,
    board_of,
    change_board,
    clean_title,
    task_info,
)
from afterword.board.ops.leases import DEFAULT_SECONDS, Seconds
from afterword.board.state import Board, check_open
from afterword.capture.events import agent_role
from afterword.model.board import Checkpoint, CheckpointKind, CheckpointState, Closing, Task, TaskState, new_id
from afterword.model.errors import Invalid
from afterword.projects.resolve import existing_project, project_to_read, project_to_write

MAX_OPEN = 1000


class AddTaskRequest(BoardRequest, frozen=True, kw_only=True):
    title: Title
    text: Text = ""
    priority: Priority = 5
    role: Role = ""
    needs: Annotated[Ids, Meta(description="Up to 50 tasks that must be done first.")] = []  # noqa: RUF012
    gates: Annotated[Ids, Meta(description="Up to 50 checkpoints that must pass first.")] = []  # noqa: RUF012


class TaskRequest(BoardRequest, frozen=True, kw_only=True):
    id: Id


class EditTaskRequest(TaskRequest, frozen=True, kw_only=True):
    title: Annotated[Title | None, Meta(description="One line of up to 200 characters.")] = None
    text: Annotated[Text | None, Meta(description="Up to 4,000 characters.")] = None
    priority: Annotated[Priority | None, Meta(description="From 1 to 10.")] = None
    role: Annotated[Role | None, Meta(description="Up to 48 characters; empty for any role.")] = None
    needs: Annotated[Ids | None, Meta(description="Up to 50 tasks, in place of those that it has.")] = None
    gates: Annotated[Ids | None, Meta(description="Up to 50 checkpoints, in place of those that it has.")] = None


class CloseTaskRequest(TaskRequest, frozen=True, kw_only=True):
    result: Text = ""


class TakeTaskRequest(BoardRequest, frozen=True, kw_only=True):
    ttl_seconds: Seconds = DEFAULT_SECONDS


class NextTask(Struct):
    task: TaskInfo | None = None
    open: Annotated[dict[str, int], Meta(description="How many tasks are ready, active and blocked.")] = {}


@operation("POST", "/v1/tasks", Need.WRITE)
def add_task(context: Context, request: AddTaskRequest, upstream: Upstream) -> TaskInfo:
    """Add a task. If the very same task is open already, it is that one, so a retry is safe."""

    def work(board: Board, request: AddTaskRequest) -> TaskInfo:
        fields = _given_fields(board, request)
        if same := next((task for task in board.open_tasks if replace(task, **fields) == task), None):
            return task_info(board, same)
        check_task_limit(board, 1)
        task = Task(project=board.project, id=new_id("t"), by=board.me, created=board.at, **fields)
        board.check_links(task)
        board.commit(task)
        return task_info(board, task)

    return change_board(add_task, context, project_to_write(context, request.project), request, work, upstream)


@operation("POST", "/v1/tasks/read", Need.READ)
def read_task(context: Context, request: TaskRequest) -> TaskInfo:
    """Read one task, however long ago it was closed."""
    board = board_of(context, existing_project(context, request.project))
    return task_info(board, board.task(request.id))


@operation("POST", "/v1/tasks/edit", Need.WRITE)
def edit_task(context: Context, request: EditTaskRequest, upstream: Upstream) -> TaskInfo:
    """Change a task's fields that are given."""

    def work(board: Board, request: EditTaskRequest) -> TaskInfo:
        fields = _given_fields(board, request)
        if not fields:
            raise Invalid("There is nothing to change.", fix="Give a title, text, priority, role, needs or gates.")
        old = board.task(request.id)
        check_open(old)
        task = old.revised(**fields)
        board.check_links(task)
        for gate in map(board.checkpoint, set(old.gates) - set(task.gates)):
            if gate.type is CheckpointKind.APPROVAL and gate.state(board.at) is not CheckpointState.PASSED:
                board.check_person(f"take the approval {gate.id} off a task")
        board.commit(task)
        return task_info(board, task)

    return change_board(edit_task, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/tasks/finish", Need.WRITE)
def finish_task(context: Context, request: CloseTaskRequest, upstream: Upstream) -> TaskInfo:
    """Mark a task as done, and end its lease. If it has one, only the holder can say so."""

    def work(board: Board, request: CloseTaskRequest) -> TaskInfo:
        task = board.task(request.id)
        board.check_workable(task)
        last = leases.latest_lease(board, task.id)
        if last and not last.ended and board.me.acts_for(last.holder):
            # Raises if the caller's lease ran out, since others may have worked on it.
            leases.live_lease(board, task.id)
        return _close_task(board, task, TaskState.DONE, request.result)

    return change_board(finish_task, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/tasks/cancel", Need.WRITE)
def cancel_task(context: Context, request: CloseTaskRequest, upstream: Upstream) -> TaskInfo:
    """Cancel a task. Those that need it stay blocked. If it has a lease, only the holder can cancel it."""

    def work(board: Board, request: CloseTaskRequest) -> TaskInfo:
        task = board.task(request.id)
        check_open(task)
        return _close_task(board, task, TaskState.CANCELLED, request.result)

    return change_board(cancel_task, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/tasks/reopen", Need.WRITE)
def reopen_task(context: Context, request: TaskRequest, upstream: Upstream) -> TaskInfo:
    """Open a task again. Open tasks that need it are blocked again."""

    def work(board: Board, request: TaskRequest) -> TaskInfo:
        task = board.task(request.id)
        if task.closing:
            check_task_limit(board, 1)
            task = task.revised(closing=None)
            board.commit(task)
        return task_info(board, task)

    return change_board(reopen_task, context, existing_project(context, request.project), request, work, upstream)


@operation("POST", "/v1/tasks/next", Need.READ)
def next_task(context: Context, request: BoardRequest) -> NextTask:
    """Name the most pressing ready task that is for the caller's role, or for any."""
    if (project := project_to_read(context, request.project)) is None:
        return NextTask()
    board = board_of(context, project)
    return _next_task_reply(board, board.next_task())


@operation("POST", "/v1/tasks/take", Need.WRITE)
def take_task(context: Context, request: TakeTaskRequest, upstream: Upstream) -> NextTask:
    """Take the next task and its lease in one step, so that two agents get different ones."""

    def work(board: Board, request: TakeTaskRequest) -> NextTask:
        if task := board.next_task():
            leases.acquire(board, task.id, request.ttl_seconds)
        return _next_task_reply(board, task)

    project = project_to_read(context, request.project)
    return change_board(take_task, context, project, request, work, upstream) if project else NextTask()


def check_task_limit(board: Board, more: int) -> None:
    """Raise Invalid if the board cannot take this many more open tasks."""
    if len(board.open_tasks) + more > MAX_OPEN:
        raise Invalid(f"A project has at most {MAX_OPEN:,} open tasks.", fix="Finish or cancel some.")


def _given_fields(board: Board, request: AddTaskRequest | EditTaskRequest) -> dict[str, Any]:
    """Return the task fields that the request gives, in the form in which they are stored."""

    def distinct(kind: type[Task | Checkpoint], ids: list[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(board.whole_id(kind, id) for id in ids if id))

    converters: dict[str, Any] = {"title": clean_title, "text": str, "priority": int, "role": agent_role}
    converters |= {"needs": partial(distinct, Task), "gates": partial(distinct, Checkpoint)}
    return {
        name: convert(value) for name, convert in converters.items() if (value := getattr(request, name)) is not None
    }


def _close_task(board: Board, task: Task, state: TaskState, result: str) -> TaskInfo:
    """Store the task as closed, and release its lease, which must be the caller's."""
    ended = [leases.own_lease(board, task.id).revised(ended="released")] if task.id in board.leases else []
    task = task.revised(closing=Closing(state, board.me, board.at, result))
    board.commit(task, *ended)
    return task_info(board, task)


def _next_task_reply(board: Board, task: Task | None) -> NextTask:
    """Return the reply that names the next task, with the counts of open tasks by state."""
    counts = Counter(str(board.state(each)) for each in board.open_tasks)
    return NextTask(task_info(board, task) if task else None, dict(counts))
