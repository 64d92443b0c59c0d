"""Turns the store's changes into the messages of /v1/stream: events, memories, and audit entries for the rest."""

from datetime import datetime

from msgspec import Struct

from afterword.model.audit import AuditLine
from afterword.model.board import Checkpoint, Lease, Task
from afterword.model.event import Event
from afterword.model.jobs import JobRun, Spending
from afterword.model.memory import LOCAL_USER, Memory, Origin, Repeat, Use
from afterword.model.project import Merger, Project, Renaming
from afterword.model.session import Briefing, Claim, Hinting
from afterword.model.snapshot import Snapshot
from afterword.model.versioned_record import VersionedRecord
from afterword.store.protocol import ScopedStore
from afterword.store.values import Change
from afterword.text.strings import counted


class StreamMessage(Struct, kw_only=True, omit_defaults=True):
    """`kind` is event, memory, audit or access. `project` is empty for what concerns all."""

    kind: str
    time: datetime
    by: Origin
    project: str
    user: str = LOCAL_USER
    event: Event | None = None
    memory: Memory | None = None
    text: str = ""
    session: str = ""
    # The id of the task, checkpoint or lease that it is about.
    on_board: str = ""


def access_message(time: datetime) -> StreamMessage:
    """Return the message that users, tokens or grants have changed. It does not say whose."""
    return StreamMessage(kind="access", time=time, by=Origin.TOOL, project="", text="Your rights may have changed")


def stream_message(store: ScopedStore, change: Change) -> StreamMessage | None:
    """Return the message for a change, or None if it is mere bookkeeping."""
    message = StreamMessage(
        kind="audit",
        time=change.time,
        by=change.actor.origin,
        project=getattr(change.record, "project", ""),
        user=change.actor.user,
    )
    match record := change.record:
        case Event():
            message.kind, message.event = "event", record
        case Memory():
            message.kind, message.memory = "memory", record
        case Use() | Repeat():
            message.memory = store.memory(record.memory)
            message.project = message.memory.project if message.memory else ""
            message.text = "A memory was read" if isinstance(record, Use) else "A memory was borne out again"
        case Briefing() | Hinting() if record.tokens:
            what = "a brief" if isinstance(record, Briefing) else "hints"
            message.text = f"A session was given {what} of {counted(record.tokens, 'token')}"
            message.session = record.session
        case Claim():
            message.text, message.session = "A session took a handoff", record.session
        case Project():
            message.project, message.text = record.id, f"The project {record.name} was created"
        case Renaming():
            message.text = f"The project was renamed {record.name}"
        case Merger():
            message.project, message.text = record.into, "Another project was merged into this one"
        case Snapshot():
            message.text = f"The snapshot {record.name} was taken"
        case JobRun():
            message.text = f"The {record.name} job ran: {record.outcome}"
        case Spending():
            message.text = f"The LLM took {counted(record.tokens, 'token')} for {record.use}"
        case VersionedRecord() if record.audit_text:
            _describe(message, record.kind(), record.id, record.audit_text)
        case AuditLine():
            _describe(message, record.action, record.subject, record.detail)
        case _:
            return None
    return message


def _describe(message: StreamMessage, kind: str, id: str, detail: str) -> None:
    """Give the message a record's line in the audit log."""
    # A lease's id is only a hash of what it is on.
    message.text = f"Lease on {detail}" if kind == Lease.kind() else f"{kind.capitalize()} {id}: {detail}"
    if kind in (Task.kind(), Checkpoint.kind(), Lease.kind()):
        message.on_board = id
