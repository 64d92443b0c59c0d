"""The operation that shows and changes who may use a project."""

from typing import Annotated

from msgspec import Meta, Struct

from afterword.access.ops.users import find_user
from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.model.access import EVERYONE, Access, User, UserRole, namespace
from afterword.model.errors import Conflict, Invalid, NotFound
from afterword.projects.resolve import existing_project
from afterword.store.protocol import SystemStore
from afterword.store.rights import rights_of_users
from afterword.text.strings import clip

MAX_GRANTS = 1000


class AccessRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    grants: Annotated[
        Annotated[dict[str, UserRole], Meta(max_length=MAX_GRANTS)] | None,
        Meta(description="The whole list: up to 1,000 users or @teams, as member or reader. Empty is admins only."),
    ] = None
    changes: Annotated[
        dict[str, UserRole | None],
        Meta(max_length=MAX_GRANTS, description="Up to 1,000 grants to set, or with null to withdraw. Others stay."),
    ] = {}  # noqa: RUF012
    reset: Annotated[bool, Meta(description="Whether to drop the list, and open it to its namespace.")] = False
    version: Annotated[int | None, Meta(description="The one that you read. If it has moved on, 409.")] = None


class ProjectAccess(Struct):
    project: str
    namespace: str
    restricted: Annotated[bool, Meta(description="Whether only admins and those in `grants` have access.")]
    grants: dict[str, UserRole]
    users: Annotated[dict[str, UserRole], Meta(description="What that comes to for each user who has access.")]
    version: int


@operation("POST", "/v1/access", Need.ADMIN, on_team_server=True)
def access(context: Context, request: AccessRequest, system: SystemStore) -> ProjectAccess:
    """Show who may use a project, or change that with `grants`, `changes` or `reset`. Only `reset` opens it."""
    project = existing_project(context, request.project)
    actions = [request.grants is not None, bool(request.changes), request.reset]
    if actions.count(True) > 1:
        raise Invalid("`grants`, `changes` and `reset` do not go together.", fix="Give one of them.")
    with context.store.exclusively("access", project.id):
        current = context.store.get_record(Access, project.id) or Access(id=project.id, version=0)
        if any(actions):
            if request.version not in (None, current.version):
                raise Conflict(f"Access to {project.name} was changed meanwhile.", fix="Look at it again.")
            current = current.revised(grants=_new_grants(context, current, request), closed=not request.reset)
            context.store.commit([current], context.actor)
        users = rights_of_users(system)
        roles = {name: role for name, rights in users.items() if (role := rights.role_in(project.id))}
    return ProjectAccess(
        project.name, namespace(project.name), current.is_restricted, current.grants, roles, current.version
    )


def _new_grants(context: Context, current: Access, request: AccessRequest) -> dict[str, UserRole]:
    """Return the project's grants with the request applied."""
    if request.reset:
        return {}
    grants = dict(current.grants if request.grants is None else request.grants)
    for who, role in request.changes.items():
        if role:
            grants[who] = role
        elif grants.pop(who, None) is None:
            fix = "Look at its list again." if current.is_restricted else "The project is open, and has no list."
            raise NotFound(f"There is no grant to {clip(who, 60)!r}.", fix=fix)
    if len(grants) > MAX_GRANTS:
        raise Invalid(f"A project has at most {MAX_GRANTS:,} grants.", fix="Grant access to teams instead.")
    # An existing grant stays valid when its team has lost its last user.
    _check_grants(context, {who: role for who, role in grants.items() if current.grants.get(who) != role})
    return grants


def _check_grants(context: Context, grants: dict[str, UserRole]) -> None:
    """Raise unless each grant is to a known user or team, as member or reader."""
    teams = {EVERYONE, *(team for user in context.store.list_records(User) for team in user.teams)}
    for who, role in grants.items():
        if role is UserRole.ADMIN:
            raise Invalid("A project has no admins of its own.", fix="Grant member or reader.")
        if not who.startswith("@"):
            find_user(context, who, even_removed=True)
        elif who[1:] not in teams:
            raise Invalid(
                f"No user is in a team {clip(who[1:], 60)!r}.", fix=f"The teams are: {', '.join(sorted(teams))}."
            )
