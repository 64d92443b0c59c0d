"""The operation that exports a store or a project to one file."""

import os
import tempfile

from msgspec import Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.opt_outs import store_ended_pause
from afterword.model.access import User
from afterword.model.audit import AuditEvent
from afterword.model.errors import Invalid
from afterword.projects.resolve import project_to_read
from afterword.store.protocol import SystemStore


class ExportRequest(Request, frozen=True):
    project: ProjectName = ""


class Exported(Struct):
    path: str
    records: int


@operation("POST", "/local/export", Need.OWNER, for_agents=True)
def export(context: Context, request: ExportRequest, system: SystemStore) -> Exported:
    """Write an export into the data dir, from where the caller takes it. A service can write nowhere else."""
    project = project_to_read(context, request.project) if request.project else None
    context.store.ingest_wiki_edits()
    store_ended_pause(system.unrestricted, context.data_dir.pause)
    if context.store.list_records(User):
        context.store.commit([AuditEvent("export", project.id if project else "")], context.actor)
    descriptor, path = tempfile.mkstemp(prefix="export-", suffix=".jsonl", dir=context.data_dir.root)
    try:
        with os.fdopen(descriptor, "wb") as file:
            count = sum(bool(file.write(line + b"\n")) for line in context.store.export(project.id if project else ""))
    except Exception as error:
        os.unlink(path)
        if isinstance(error, OSError):
            raise Invalid(f"The export cannot be written: {error.strerror}.", fix="Free some space.") from error
        raise
    return Exported(path, count - 1)
