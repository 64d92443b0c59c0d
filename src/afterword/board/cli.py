"""The `board`, `task`, `next`, `lease`, `checkpoint`, `routine`, `signal` and `inbox` commands."""

from typing import Any

from afterword.board import render as board_render
from afterword.cli.arguments import ProjectArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.model.board import holder_line
from afterword.model.durations import seconds_in
from afterword.model.errors import Invalid

commands = Commands()
_LEASE_TTL_HELP = "how long the lease holds, such as 90s, 30m (the default) or 1d"


@commands.add("board", ProjectArguments)
def show_board(arguments: ProjectArguments) -> None:
    """Print the project's whole board."""
    board = _post(arguments, "board")
    print_result(arguments, board, board_render.whole_board(board))


class TaskDetails(ProjectArguments):
    text: str | None = option("--text", "TEXT", "the details")
    priority: int | None = option("--priority", "N", "1 to 10, highest first (default 5)", type=int)
    role: str | None = option("--role", "R", "only agents in this role get it; '' for any")
    needs: list[str] | None = option(
        "--needs", "ID", "a task to do first; may be repeated; '' for none", action="append"
    )
    gates: list[str] | None = option(
        "--gate", "ID", "a checkpoint to pass first; may be repeated; '' for none", action="append"
    )

    def details(self) -> dict[str, object]:
        """Return these flags as fields of a request."""
        return {
            "text": self.text,
            "priority": self.priority,
            "role": self.role,
            "needs": self.needs,
            "gates": self.gates,
        }


class AddTaskArguments(TaskDetails):
    title: str = positional("TITLE", "the new task's title")


@commands.add_verb("task", "add", AddTaskArguments)
def add_task(arguments: AddTaskArguments) -> None:
    """Add a task."""
    task = _post(arguments, "tasks", title=arguments.title, **arguments.details())
    print_result(arguments, task, board_render.task_line(task))


class TaskArguments(ProjectArguments):
    id: str = positional("ID", "a task's id")


@commands.add_verb("task", "show", TaskArguments)
def show_task(arguments: TaskArguments) -> None:
    """Print a task in full."""
    task = _post(arguments, "tasks/read", id=arguments.id)
    print_result(arguments, task, board_render.task_in_full(task))


class EditTaskArguments(TaskArguments, TaskDetails):
    title: str | None = option("--title", "TEXT", "with edit: a new title")


@commands.add_verb("task", "edit", EditTaskArguments)
def edit_task(arguments: EditTaskArguments) -> None:
    """Change a task."""
    task = _post(arguments, "tasks/edit", id=arguments.id, title=arguments.title, **arguments.details())
    print_result(arguments, task, board_render.task_line(task))


class CloseTaskArguments(TaskArguments):
    result: str | None = option("--result", "TEXT", "with finish or cancel: what came of it")


@commands.add_verb("task", "finish", CloseTaskArguments)
def finish_task(arguments: CloseTaskArguments) -> None:
    """Close a task as done."""
    task = _post(arguments, "tasks/finish", id=arguments.id, result=arguments.result)
    print_result(arguments, task, board_render.task_line(task))


@commands.add_verb("task", "cancel", CloseTaskArguments)
def cancel_task(arguments: CloseTaskArguments) -> None:
    """Close a task as not done."""
    task = _post(arguments, "tasks/cancel", id=arguments.id, result=arguments.result)
    print_result(arguments, task, board_render.task_line(task))


@commands.add_verb("task", "reopen", TaskArguments)
def reopen_task(arguments: TaskArguments) -> None:
    """Open a closed task again."""
    task = _post(arguments, "tasks/reopen", id=arguments.id)
    print_result(arguments, task, board_render.task_line(task))


class NextArguments(ProjectArguments):
    take: bool = switch("--take", help="lease it in the same step")
    ttl: str | None = option("--ttl", "D", _LEASE_TTL_HELP)


@commands.add("next", NextArguments)
def show_next_task(arguments: NextArguments) -> None:
    """Print the most pressing task that is ready, and lease it if asked."""
    if arguments.ttl and not arguments.take:
        raise Invalid("--ttl is for a lease.", fix="Add --take.")
    found = _post(arguments, "tasks/take" if arguments.take else "tasks/next", ttl_seconds=_seconds(arguments.ttl))
    text = board_render.next_task(found)
    if found["task"] and found["task"]["lease"]:
        text = _with_holder_id(text, found["task"]["lease"]["holder"])
    print_result(arguments, found, text)


class LeaseArguments(ProjectArguments):
    resource: str = positional("RESOURCE", "a task's id, a path, or a name such as deploy:staging")


class RenewLeaseArguments(LeaseArguments):
    ttl: str | None = option("--ttl", "D", _LEASE_TTL_HELP)


class TakeLeaseArguments(RenewLeaseArguments):
    note: str | None = option("--note", "TEXT", "with take: what you are doing with it")


@commands.add_verb("lease", "take", TakeLeaseArguments)
def take_lease(arguments: TakeLeaseArguments) -> None:
    """Take a lease."""
    seconds = _seconds(arguments.ttl)
    lease = _post(arguments, "leases", resource=arguments.resource, ttl_seconds=seconds, note=arguments.note)
    print_result(arguments, lease, _with_holder_id(board_render.lease_line(lease), lease["holder"]))


@commands.add_verb("lease", "renew", RenewLeaseArguments)
def renew_lease(arguments: RenewLeaseArguments) -> None:
    """Extend your lease."""
    lease = _post(arguments, "leases/renew", resource=arguments.resource, ttl_seconds=_seconds(arguments.ttl))
    print_result(arguments, lease, board_render.lease_line(lease))


@commands.add_verb("lease", "release", LeaseArguments)
def release_lease(arguments: LeaseArguments) -> None:
    """End your lease."""
    lease = _post(arguments, "leases/release", resource=arguments.resource)
    print_result(arguments, lease, board_render.lease_line(lease))


@commands.add_verb("lease", "break", LeaseArguments)
def break_lease(arguments: LeaseArguments) -> None:
    """End anyone's lease, as an admin."""
    lease = _post(arguments, "leases/break", resource=arguments.resource)
    print_result(arguments, lease, board_render.lease_line(lease))


class AddCheckpointArguments(ProjectArguments):
    title: str = positional("TITLE", "the new checkpoint's title")
    kind: str | None = option("--kind", "K", "ci, approval, deploy, external (the default) or timer")
    tasks: list[str] | None = option("--task", "ID", "a task that waits; may be repeated", action="append")
    wait: str | None = option("--wait", "D", "a timer that passes after this long, such as 2h")


@commands.add_verb("checkpoint", "add", AddCheckpointArguments)
def add_checkpoint(arguments: AddCheckpointArguments) -> None:
    """Add a checkpoint."""
    kind = arguments.kind or ("timer" if arguments.wait else None)
    seconds = _seconds(arguments.wait)
    added = _post(
        arguments, "checkpoints", title=arguments.title, kind=kind, tasks=arguments.tasks, wait_seconds=seconds
    )
    print_result(arguments, added, board_render.checkpoint_line(added))


class ResolveCheckpointArguments(ProjectArguments):
    id: str = positional("ID", "a checkpoint's id")
    note: str | None = option("--note", "TEXT", "with pass or fail: why")


@commands.add_verb("checkpoint", "pass", ResolveCheckpointArguments)
def pass_checkpoint(arguments: ResolveCheckpointArguments) -> None:
    """Mark a checkpoint as passed."""
    checkpoint = _post(arguments, "checkpoints/resolve", id=arguments.id, passed=True, note=arguments.note)
    print_result(arguments, checkpoint, board_render.checkpoint_line(checkpoint))


@commands.add_verb("checkpoint", "fail", ResolveCheckpointArguments)
def fail_checkpoint(arguments: ResolveCheckpointArguments) -> None:
    """Mark a checkpoint as failed."""
    checkpoint = _post(arguments, "checkpoints/resolve", id=arguments.id, passed=False, note=arguments.note)
    print_result(arguments, checkpoint, board_render.checkpoint_line(checkpoint))


class RoutineArguments(ProjectArguments):
    name: str = positional("NAME", "letters, digits, dots and hyphens")


class AddRoutineArguments(RoutineArguments):
    file: str = positional("FILE", "its steps in YAML or JSON; - for standard input")


@commands.add_verb("routine", "add", AddRoutineArguments)
def add_routine(arguments: AddRoutineArguments) -> None:
    """Define a routine."""
    from afterword.board.routine_file import read_steps  # PyYAML is slow to load.

    routine = _post(arguments, "routines", name=arguments.name, steps=read_steps(arguments.file))
    print_result(arguments, routine, board_render.routine_line(routine))


class RunRoutineArguments(RoutineArguments):
    title: str | None = option("--title", "TEXT", "with run: put this before each task's title")


@commands.add_verb("routine", "run", RunRoutineArguments)
def run_routine(arguments: RunRoutineArguments) -> None:
    """Turn a routine's steps into tasks."""
    run = _post(arguments, "routines/run", name=arguments.name, title=arguments.title)
    print_result(arguments, run, "\n".join(map(board_render.task_line, run["tasks"])))


@commands.add_verb("routine", "remove", RoutineArguments)
def remove_routine(arguments: RoutineArguments) -> None:
    """Remove a routine."""
    removed = _post(arguments, "routines/remove", name=arguments.name)
    print_result(arguments, removed, f"Removed the routine {arguments.name}.")


class SignalArguments(ProjectArguments):
    text: str = positional("TEXT", "up to 2,000 characters")
    to: str | None = option("--to", "WHO", "everyone (the default), user:NAME, role:NAME, holder:ID or session:ID")
    reply_to: str | None = option("--reply-to", "ID", "answer this signal's sender, in its thread")
    ttl: str | None = option("--ttl", "D", "when it expires, such as 10m or 1d (the default); at most 7d")


@commands.add("signal", SignalArguments)
def send_signal(arguments: SignalArguments) -> None:
    """Send a short message to agents or users."""
    fields = {"text": arguments.text, "to": arguments.to, "reply_to": arguments.reply_to}
    sent = _post(arguments, "signals", ttl_seconds=_seconds(arguments.ttl), **fields)
    print_result(arguments, sent, _with_holder_id(board_render.sent_line(sent), sent["sender"]))


class InboxArguments(ProjectArguments):
    thread: str | None = positional("ID", "a signal's id, for its whole thread", nargs="?")
    all: bool = switch("--all", help="with those that you have read or sent")
    peek: bool = switch("--peek", help="leave them unread")


@commands.add("inbox", InboxArguments)
def read_inbox(arguments: InboxArguments) -> None:
    """Print the caller's signals."""
    found = _post(arguments, "signals/read", thread=arguments.thread, all=arguments.all, peek=arguments.peek)
    print_result(arguments, found, board_render.inbox(found))


def _post(arguments: ProjectArguments, route: str, **fields: object) -> Any:
    return call("POST", f"/v1/{route}", {"project": arguments.project, **fields})


def _with_holder_id(text: str, worker: Any) -> str:
    """Add a line with the holder id. If an agent ran the command, its hook reads it and ties the id to its session."""
    return f"{text}\n{holder_line(worker['id'])}"


def _seconds(duration: str | None) -> int | None:
    return None if duration is None else seconds_in(duration)
