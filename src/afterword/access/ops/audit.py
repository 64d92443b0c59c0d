"""The operation that searches the audit log."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.fields import TIME_FORMAT, in_utc
from afterword.api.operation import Need, Request, operation
from afterword.model.audit import AuditEntry, AuditQuery
from afterword.projects.resolve import existing_project
from afterword.store.protocol import SystemStore


class AuditRequest(Request, frozen=True, kw_only=True):
    user: str = ""
    project: Annotated[str, Meta(description="A project's name or id. By default, all.")] = ""
    action: Annotated[str, Meta(description="Such as memory, session, claim, user, token, access or lease.")] = ""
    text: Annotated[str, Meta(max_length=1000, description="Up to 1,000 characters of its subject or detail.")] = ""
    since: Annotated[datetime | None, Meta(description=TIME_FORMAT)] = None
    until: Annotated[datetime | None, Meta(description=TIME_FORMAT)] = None
    before: Annotated[int, Meta(ge=0, le=2**53, description="For the next page: the last entry's number.")] = 0
    limit: Annotated[int, Meta(ge=1, le=5000, description="From 1 to 5,000.")] = 100


class AuditLog(Struct):
    entries: list[AuditEntry]


@operation("POST", "/v1/audit", Need.ADMIN, on_team_server=True)
def audit(context: Context, request: AuditRequest, system: SystemStore) -> AuditLog:
    """List who did what, newest first, each with its project's name. What is personal is named only by its id."""
    query = AuditQuery(
        user=request.user,
        project=existing_project(context, request.project).id if request.project else "",
        action=request.action,
        text=request.text,
        since=in_utc(request.since) if request.since else None,
        until=in_utc(request.until) if request.until else None,
        before=request.before,
        limit=request.limit,
    )
    entries = system.audit(query)
    names = {id: found.name for id in {each.project for each in entries} if (found := context.store.project(id))}
    return AuditLog([replace(each, project=names.get(each.project, each.project)) for each in entries])
