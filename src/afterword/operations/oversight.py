"""Who may use which project, and the audit log."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.model.errors import Invalid
from afterword.model.team import EVERYONE, Access, AuditEntry, AuditQuery, User, UserRole, namespace
from afterword.model.text import clip
from afterword.operations.context import Context, ProjectName
from afterword.operations.events import TIME_FORMAT, in_utc
from afterword.operations.operation import Need, Request, operation
from afterword.operations.users import find_user
from afterword.store.protocol import retrying
from afterword.team.rights import rights_of_users


class AccessRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    grants: Annotated[
        Annotated[dict[str, UserRole], Meta(max_length=1000)] | None,
        Meta(description="Up to 1,000 users or @teams, each with member or reader. With none, its namespace decides."),
    ] = None


class ProjectAccess(Struct):
    project: str
    namespace: str
    grants: dict[str, UserRole]
    users: Annotated[dict[str, UserRole], Meta(description="What that comes to for each user who has access.")]


@operation("POST", "/v1/access", Need.ADMIN, on_team_server=True)
def access(context: Context, request: AccessRequest) -> ProjectAccess:
    """Who may use a project. With `grants`, they take the place of those that it had."""
    store, project = context.store, context.existing_project(request.project)
    if request.grants is not None:
        grants = request.grants
        _check_grants(context, grants)
        retrying(
            lambda: store.commit(
                [Access(id=project.id, grants=grants).after(store.card(Access, project.id))], context.actor
            )
        )
    users = rights_of_users(context.services.store)
    roles = {name: role for name, rights in users.items() if (role := rights.role_in(project.id))}
    saved = store.card(Access, project.id)
    return ProjectAccess(project.name, namespace(project.name), saved.grants if saved else {}, roles)


def _check_grants(context: Context, grants: dict[str, UserRole]) -> None:
    teams = {EVERYONE, *(team for user in context.store.cards(User) for team in user.teams)}
    for who, role in grants.items():
        if role is UserRole.ADMIN:
            raise Invalid("A project has no admins of its own.", fix="Grant member or reader.")
        if not who.startswith("@"):
            find_user(context, who, even_removed=True)
        elif who[1:] not in teams:
            raise Invalid(
                f"No user is in a team {clip(who[1:], 60)!r}.", fix=f"The teams are: {', '.join(sorted(teams))}."
            )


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
def audit(context: Context, request: AuditRequest) -> AuditLog:
    """Who did what, newest first, each with its project's name. What is personal is named only by its id."""
    query = AuditQuery(
        user=request.user,
        project=context.existing_project(request.project).id if request.project else "",
        action=request.action,
        text=request.text,
        since=request.since and in_utc(request.since),
        until=request.until and in_utc(request.until),
        before=request.before,
        limit=request.limit,
    )
    entries = context.services.store.audit(query)
    names = {id: found.name for id in {each.project for each in entries} if (found := context.store.project(id))}
    return AuditLog([replace(each, project=names.get(each.project, each.project)) for each in entries])
