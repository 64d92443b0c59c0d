"""The MCP tools for the board."""

import msgspec

from afterword.api.tool import COORDINATION, PROJECT_HELP, Tool
from afterword.board import render as board_render
from afterword.board.leases import LeaseInfo
from afterword.board.ops import board, checkpoints, leases, routines, signals, tasks
from afterword.board.ops.board import BoardInfo, CheckpointInfo, TaskInfo
from afterword.board.ops.routines import RoutineRun
from afterword.board.ops.signals import Inbox, SignalInfo
from afterword.board.ops.tasks import NextTask
from afterword.model.board import CheckpointKind
from afterword.text.fence import fenced

Reply = BoardInfo | TaskInfo | NextTask | RoutineRun | LeaseInfo | CheckpointInfo | SignalInfo | Inbox
_MAX_LINES = 50


def render_reply(reply: Reply) -> str:
    """Return a board operation's reply as text for the agent. What others may have written is fenced."""
    plain = msgspec.to_builtins(reply)
    match reply:
        case BoardInfo():
            return fenced(board_render.whole_board(plain, _MAX_LINES))
        case TaskInfo():
            return fenced(board_render.task_in_full(plain))
        case NextTask():
            return fenced(board_render.next_task(plain)) if reply.task else board_render.next_task(plain)
        case RoutineRun():
            return fenced("\n".join(map(board_render.task_line, plain["tasks"])))
        case LeaseInfo():
            return board_render.lease_line(plain)
        case CheckpointInfo():
            return fenced(board_render.checkpoint_line(plain))
        case SignalInfo():
            return board_render.sent_line(plain)
        case Inbox():
            return fenced(board_render.inbox(plain)) if reply.signals else board_render.inbox(plain)


def holder_id_in(reply: Reply) -> str:
    """Return the holder id that a reply names, which a caller without one was given for the occasion."""
    match reply:
        case LeaseInfo(ended="", holder=worker) | SignalInfo(sender=worker):
            return worker.id
        case NextTask(task=TaskInfo(lease=LeaseInfo(holder=worker))):
            return worker.id
    return ""


_TTL = f"How long the lease holds. Default {leases.DEFAULT_SECONDS}."
BOARD_TOOLS = (
    Tool(
        "board",
        "What agents on this project are doing: tasks and what blocks them, leases, checkpoints and routines.",
        board.read_board,
        {"id": "With read: a task's, to see it in full.", "project": PROJECT_HELP},
        render_reply,
        toolset=COORDINATION,
        holder_in=holder_id_in,
        actions={"list": board.read_board, "read": tasks.read_task},
    ),
    Tool(
        "next_task",
        "Take the most pressing task that is ready for you, with its lease; or only peek at it.",
        tasks.take_task,
        {"ttl_seconds": _TTL, "project": PROJECT_HELP},
        render_reply,
        writes=True,
        toolset=COORDINATION,
        holder_in=holder_id_in,
        actions={"take": tasks.take_task, "peek": tasks.next_task},
    ),
    Tool(
        "task",
        "Add a task to the shared board, change or close one, or add the tasks of a routine.",
        tasks.add_task,
        {
            "id": "The task's.",
            "title": "",
            "text": "Details.",
            "priority": "1 to 10, highest first. Default 5.",
            "role": "Only agents in this role get it.",
            "needs": "Ids of tasks that must be done first.",
            "gates": "Ids of checkpoints that must pass first.",
            "result": "With finish or cancel: what came of it.",
            "name": "The routine's.",
            "project": PROJECT_HELP,
        },
        render_reply,
        writes=True,
        toolset=COORDINATION,
        holder_in=holder_id_in,
        actions={
            "add": tasks.add_task,
            "edit": tasks.edit_task,
            "finish": tasks.finish_task,
            "cancel": tasks.cancel_task,
            "reopen": tasks.reopen_task,
            "run_routine": routines.run_routine,
        },
    ),
    Tool(
        "lease",
        "Claim a task, file, folder or name for a while. Other agents are refused it, and told if they edit it.",
        leases.take_lease,
        {
            "resource": "A task's id, a path from the repository's root, or a name such as deploy:staging.",
            "ttl_seconds": _TTL,
            "note": "What you are doing with it.",
            "project": PROJECT_HELP,
        },
        render_reply,
        writes=True,
        toolset=COORDINATION,
        holder_in=holder_id_in,
        actions={"take": leases.take_lease, "renew": leases.renew_lease, "release": leases.release_lease},
    ),
    Tool(
        "checkpoint",
        "Make tasks wait for something outside the board, or say how it went. Only the user can approve.",
        checkpoints.add_checkpoint,
        {
            "title": "",
            "kind": f"One of: {', '.join(CheckpointKind)}.",
            "tasks": "Ids of the tasks that wait for it.",
            "wait_seconds": "For a timer.",
            "id": "With resolve: the checkpoint's.",
            "passed": "With resolve.",
            "note": "With resolve.",
            "project": PROJECT_HELP,
        },
        render_reply,
        writes=True,
        toolset=COORDINATION,
        holder_in=holder_id_in,
        actions={"add": checkpoints.add_checkpoint, "resolve": checkpoints.resolve_checkpoint},
    ),
    Tool(
        "signal",
        "Send other agents or users a short message, or read yours. New ones also arrive by themselves.",
        signals.send_signal,
        {
            "text": "",
            "to": "everyone (the default), user:NAME, role:NAME or holder:ID.",
            "reply_to": "A signal's id. The reply goes to its sender.",
            "ttl_seconds": "Default 86400.",
            "thread": "With read: a signal's id, for its whole thread.",
            "project": PROJECT_HELP,
        },
        render_reply,
        writes=True,
        toolset=COORDINATION,
        holder_in=holder_id_in,
        actions={"send": signals.send_signal, "read": signals.read_signals},
    ),
)
