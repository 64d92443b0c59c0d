"""What a project's home does for the servers that share it."""

import secrets
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.operation import Need, Request, operation
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.model.project import MAX_NAME, Alias, Project
from afterword.model.purge import PurgeKind
from afterword.projects.registry import free_name, safe_name
from afterword.projects.resolve import existing_project
from afterword.projects.team_project import is_restricted, team_project_to_write
from afterword.redaction.cleaning import clean
from afterword.sharing import purges, upstream
from afterword.sharing.protocol import ProjectPlace, SyncBatch, SyncReply
from afterword.store.protocol import SystemStore, retry_on_conflict

GitRemote = Annotated[str, Meta(min_length=1, max_length=1000)]


class JoinRequest(Request, frozen=True, kw_only=True):
    name: Annotated[str, Meta(min_length=1, max_length=MAX_NAME, description=f"1 to {MAX_NAME} characters.")]
    id: Annotated[str, Meta(pattern=r"^([0-9a-f]{12})?(?!\n)$", description="Its id on the caller's server.")] = ""
    remotes: Annotated[list[GitRemote], Meta(max_length=20, description="Up to 20, each host/owner/name.")] = []  # noqa: RUF012
    by_name: Annotated[bool, Meta(description="Whether the name decides, whatever the remotes say.")] = False


class JoinReply(Struct):
    place: ProjectPlace
    is_new: bool
    user: str


@operation("POST", "/v1/sync/join", Need.READ)
def join(context: Context, request: JoinRequest, system: SystemStore) -> JoinReply:
    """Find the project that a repository has here, or start it."""
    keys = [f"remote:{clean(remote)}" for remote in request.remotes]
    project, is_new = retry_on_conflict(lambda: _joined(context, request, keys, system))
    return JoinReply(_place(context, project, system), is_new, context.actor.user)


def _place(context: Context, project: Project, system: SystemStore) -> ProjectPlace:
    team = team_project_to_write(context, project, system)
    team = None if team == project else team
    return ProjectPlace(
        id=project.id,
        name=project.name,
        team_id=team.id if team else "",
        team_name=team.name if team else "",
        restricted=is_restricted(context, project),
    )


def _joined(context: Context, request: JoinRequest, keys: list[str], system: SystemStore) -> tuple[Project, bool]:
    name = safe_name(request.name)
    targets = {key: system.unrestricted.alias_target(key) for key in keys}
    same = None if request.by_name else system.unrestricted.project(next(filter(None, targets.values()), request.id))
    if same is None and (namesake := system.unrestricted.project(name)):
        is_other = not request.by_name and any(
            key.startswith("remote:") for key in system.unrestricted.aliases(namesake.id)
        )
        if is_other and not keys and context.rights.admits(namesake.id):
            raise Invalid(
                f"There is a project {name} already, which has a remote, and this folder has none.",
                fix=f"If they are one, say `--as {name}`. If not, give another name with `--as`.",
            )
        same = None if is_other else namesake
    if same is None and request.by_name and not request.id:
        existing_project(context, name)  # The caller has nothing to start it with, so this says what there is.
    if same and not context.rights.admits(same.id):
        raise Forbidden(f"{context.actor.user} has no access to this repository's project.", fix="Ask an admin.")
    if same and (sharing := system.unrestricted.sharing(same.id)):  # So that no two servers can be each other's home.
        raise Invalid(f"The project {same.name} is at home on {sharing.home}.", fix="Share it with that server.")
    is_free = request.id and not system.unrestricted.project(request.id) and not purges.was_purged(system, request.id)
    id = request.id if is_free else secrets.token_hex(6)
    project = same or Project(id, free_name(system.unrestricted, name))
    aliases = [Alias(key, project.id) for key, target in targets.items() if target is None]
    context.store.commit(
        [*([] if same else [project]), *(aliases if not same or context.rights.may_write(same.id) else [])],
        context.actor,
    )
    return project, same is None


class SyncRequest(Request, frozen=True, kw_only=True, forbid_unknown_fields=False):
    project: Annotated[str, Meta(min_length=1, max_length=MAX_NAME, description="Its id, as `join` gave it.")]
    cursor: Annotated[str, Meta(max_length=1000, description="From the last reply.")] = ""
    parcel: SyncBatch | None = None
    purges: Annotated[list[str], Meta(description="The ids of those that the caller has carried out.")] = []  # noqa: RUF012


@operation("POST", "/v1/sync", Need.READ)
def sync(context: Context, request: SyncRequest, system: SystemStore) -> SyncReply:
    """Take in another server's changes to a project, and answer with this one's. A repeat changes nothing."""
    user, parcel = context.actor.user, request.parcel or SyncBatch()
    if project := context.store.project(request.project):
        for purge in parcel.purges:
            purges.apply_from_replica(system, project.id, context.rights, purge)
    id = project.id if project else request.project
    is_gone = system.unrestricted.project(id) is None
    if project or is_gone:
        sent = [purge.id for purge in parcel.purges if purge.what is not PurgeKind.PROJECT]
        if missed := purges.for_replica(system, id, user, {*request.purges, *sent}):
            return SyncReply(cursor=request.cursor, is_anew=False, is_more=True, may_write=False, purges=missed)
    if project is None:
        raise NotFound(
            f"{context.actor.user} has no access to this project at its home, or it is gone.",
            fix="Ask an admin, or run `afterword share` again.",
        )
    may_write = context.rights.may_write(project.id)
    reply = upstream.exchange(context.store, project.id, user, parcel, request.cursor, may_write=may_write)
    reply.place = _place(context, project, system)
    return reply
