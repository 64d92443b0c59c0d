"""What the audit log says of a record. It names what is personal only by its id."""

from typing import NamedTuple

from afterword.model.jobs import Snapshot
from afterword.model.memory import Memory
from afterword.model.project import Merger, Project, Renaming, Split
from afterword.model.session import Claim, Session
from afterword.model.team import Access, Deed, Sharing
from afterword.model.versioned_record import Card


class Line(NamedTuple):
    project: str
    action: str
    subject: str
    detail: str = ""


def audit_line(record: object) -> Line | None:
    """None for mere bookkeeping. A session stands for all of its events."""
    match record:
        case Memory():
            title = "personal" if record.owner else record.title
            return Line(record.project, "memory", record.id, f"version {record.version}, {record.status}: {title}")
        case Session():
            return Line(record.project, "session", record.id, record.agent)
        case Claim():
            return Line(record.project, "claim", record.offer.session, f"by session {record.session}")
        case Project():
            return Line(record.id, "project", record.id, f"created as {record.name}")
        case Renaming():
            return Line(record.project, "project", record.project, f"renamed {record.name}")
        case Merger():
            return Line(record.into, "project", record.project, "merged into this one")
        case Split():
            return Line(record.project, "project", record.project, f"split, in part to {record.into}")
        case Snapshot():
            return Line("", "snapshot", record.name)
        case Deed():
            return Line(record.project, record.action, "")
        case Card() if record.for_audit:
            project = record.id if isinstance(record, Access | Sharing) else record.project
            return Line(project, record.kind(), record.id, record.for_audit)
    return None
