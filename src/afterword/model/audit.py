"""The audit log's entries, and what they say of each record. What is personal is named only by its id."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from afterword.model.access import Access
from afterword.model.memory import Memory, Origin
from afterword.model.project import Merger, Project, Renaming, Split
from afterword.model.session import Claim, Session
from afterword.model.sharing import Sharing
from afterword.model.snapshot import Snapshot
from afterword.model.versioned_record import VersionedRecord


class AuditLine(NamedTuple):
    """What the audit log says of one record."""

    project: str
    action: str
    subject: str
    detail: str = ""


def audit_line(record: object) -> AuditLine | None:
    """Return a record's line in the audit log, or None for mere bookkeeping. A session stands for all of its events."""
    match record:
        case Memory():
            title = "personal" if record.owner else record.title
            return AuditLine(record.project, "memory", record.id, f"version {record.version}, {record.status}: {title}")
        case Session():
            return AuditLine(record.project, "session", record.id, record.agent)
        case Claim():
            return AuditLine(record.project, "claim", record.offer.session, f"by session {record.session}")
        case Project():
            return AuditLine(record.id, "project", record.id, f"created as {record.name}")
        case Renaming():
            return AuditLine(record.project, "project", record.project, f"renamed {record.name}")
        case Merger():
            return AuditLine(record.into, "project", record.project, "merged into this one")
        case Split():
            return AuditLine(record.project, "project", record.project, f"split, in part to {record.into}")
        case Snapshot():
            return AuditLine("", "snapshot", record.name)
        case AuditEvent():
            return AuditLine(record.project, record.action, "")
        case VersionedRecord() if record.audit_text:
            project = record.id if isinstance(record, Access | Sharing) else record.project
            return AuditLine(project, record.kind(), record.id, record.audit_text)
    return None


class AuditEvent(Struct, frozen=True, omit_defaults=True, tag="deed", tag_field="record"):
    """An action that changes nothing, and still belongs in the audit log."""

    action: str
    project: str = ""


class AuditEntry(Struct, frozen=True, kw_only=True):
    """One entry of the audit log."""

    number: int
    time: datetime
    user: str
    origin: Origin
    role: str
    project: str
    action: str
    subject: str
    detail: str


class AuditQuery(Struct, frozen=True, kw_only=True):
    """A filter on the audit log. An empty field matches every entry."""

    user: str = ""
    project: str = ""
    action: str = ""
    text: str = ""
    since: datetime | None = None
    until: datetime | None = None
    # An entry's number.
    before: int = 0
    limit: int = 100
