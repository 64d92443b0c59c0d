"""The words in which the coordination tools answer."""

import msgspec

from afterword.model import board_text as text
from afterword.operations.board import BoardInfo, CheckpointInfo, TaskInfo
from afterword.operations.routines import RoutineRun
from afterword.operations.signals import Inbox, SignalInfo
from afterword.operations.tasks import NextTask
from afterword.recall.fence import fenced
from afterword.team.leases import LeaseInfo

Reply = BoardInfo | TaskInfo | NextTask | RoutineRun | LeaseInfo | CheckpointInfo | SignalInfo | Inbox
_MOST_LINES = 50


def show(reply: Reply) -> str:
    """What others may have written is fenced."""
    plain = msgspec.to_builtins(reply)
    match reply:
        case BoardInfo():
            return fenced(text.whole_board(plain, _MOST_LINES))
        case TaskInfo():
            return fenced(text.task_in_full(plain))
        case NextTask():
            return fenced(text.next_task(plain)) if reply.task else text.next_task(plain)
        case RoutineRun():
            return fenced("\n".join(map(text.task_line, plain["tasks"])))
        case LeaseInfo():
            return text.lease_line(plain)
        case CheckpointInfo():
            return fenced(text.checkpoint_line(plain))
        case SignalInfo():
            return text.sent_line(plain)
        case Inbox():
            return fenced(text.inbox(plain)) if reply.signals else text.inbox(plain)


def holder_given(reply: Reply) -> str:
    """The id that a caller without one was given for the occasion."""
    match reply:
        case LeaseInfo(ended="", holder=worker) | SignalInfo(sender=worker):
            return worker.id
        case NextTask(task=TaskInfo(lease=LeaseInfo(holder=worker))):
            return worker.id
    return ""
