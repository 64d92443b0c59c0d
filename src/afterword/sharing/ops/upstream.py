"""The operations that an upstream server offers to its replicas: joining a project, and syncing it."""

import secrets
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.operation import Need, Request, operation
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.model.project import MAX_NAME, Alias, Project
from afterword.model.purge import PurgeKind
from afterword.projects.identity import alias_values
from afterword.projects.registry import free_name, safe_name
from afterword.projects.remote_urls import canonical_form
from afterword.projects.resolve import existing_project
from afterword.projects.team_project import is_restricted, team_project_to_write
from afterword.redaction.cleaning import clean
from afterword.sharing import purges, upstream
from afterword.sharing.protocol import ProjectPlace, SyncBatch, SyncReply
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore, SystemStore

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
    project, is_new = retry_on_conflict(lambda: _find_or_create_project(context, request, keys, system.unrestricted))
    return JoinReply(_project_place(context, project, system), is_new, context.actor.user)


def _project_place(context: Context, project: Project, system: SystemStore) -> ProjectPlace:
    """Return the project's id, name and team here. The team's project is created if it is missing."""
    team = team_project_to_write(context, project, system)
    team = None if team == project else team
    return ProjectPlace(
        id=project.id,
        name=project.name,
        team_id=team.id if team else "",
        team_name=team.name if team else "",
        restricted=is_restricted(context, project),
    )


def _find_or_create_project(
    context: Context, request: JoinRequest, keys: list[str], unrestricted: ScopedStore
) -> tuple[Project, bool]:
    """Return the project for a repository, and whether it is new. Its unknown remotes, `keys`, become aliases."""
    name = safe_name(request.name)
    targets = {key: unrestricted.alias_target(key) for key in keys}
    project = None
    if not request.by_name:
        known = next(filter(None, targets.values()), None) or _find_by_other_address(keys, unrestricted)
        project = unrestricted.project(known or request.id)
    if project is None:
        project = _find_by_name(context, request, name, unrestricted)
    new_keys = [key for key, target in targets.items() if target is None]

    if project:
        _check_may_join(context, project, unrestricted)
        aliases = [Alias(key, project.id) for key in new_keys] if context.rights.may_write(project.id) else []
        context.store.commit(aliases, context.actor)
        return project, False
    if request.by_name and not request.id:
        existing_project(context, name)  # The caller has nothing to start it with, so this says what there is.
    project = Project(_free_id(unrestricted, request.id), free_name(unrestricted, name))
    context.store.commit([project, *(Alias(key, project.id) for key in new_keys)], context.actor)
    return project, True


def _find_by_other_address(keys: list[str], unrestricted: ScopedStore) -> str | None:
    """Return the project that has one of these remotes in another form, as an older version stored or sends it."""
    wanted = {canonical_form(key.removeprefix("remote:")) for key in keys}
    for project in unrestricted.projects() if wanted else ():
        if not wanted.isdisjoint(map(canonical_form, alias_values(unrestricted, project.id, "remote"))):
            return project.id
    return None


def _find_by_name(context: Context, request: JoinRequest, name: str, unrestricted: ScopedStore) -> Project | None:
    """Return the project of that name, unless its remote shows that it is another repository's."""
    namesake = unrestricted.project(name)
    if namesake is None or request.by_name:
        return namesake
    if not any(key.startswith("remote:") for key in unrestricted.aliases(namesake.id)):
        return namesake
    if not request.remotes and context.rights.admits(namesake.id):
        raise Invalid(
            f"There is a project {name} already, which has a remote, and this folder has none.",
            fix=f"If they are one, say `--as {name}`. If not, give another name with `--as`.",
        )
    return None


def _check_may_join(context: Context, project: Project, unrestricted: ScopedStore) -> None:
    if not context.rights.admits(project.id):
        raise Forbidden(f"{context.actor.user} has no access to this repository's project.", fix="Ask an admin.")
    if sharing := unrestricted.sharing(project.id):  # So that no two servers can be each other's upstream.
        raise Invalid(f"The project {project.name} is at home on {sharing.home}.", fix="Share it with that server.")


def _free_id(unrestricted: ScopedStore, wanted: str) -> str:
    """Return the wanted id if no project has it or had it before a purge, or else a random one."""
    if wanted and not unrestricted.project(wanted) and not purges.was_purged(unrestricted, wanted):
        return wanted
    return secrets.token_hex(6)


class SyncRequest(Request, frozen=True, kw_only=True, forbid_unknown_fields=False):
    project: Annotated[str, Meta(min_length=1, max_length=MAX_NAME, description="Its id, as `join` gave it.")]
    cursor: Annotated[str, Meta(max_length=1000, description="From the last reply.")] = ""
    parcel: SyncBatch | None = None
    purges: Annotated[list[str], Meta(description="The ids of those that the caller has carried out.")] = []  # noqa: RUF012


@operation("POST", "/v1/sync", Need.READ)
def sync(context: Context, request: SyncRequest, system: SystemStore) -> SyncReply:
    """Take in another server's changes to a project, and answer with this one's. A repeat changes nothing."""
    user = context.actor.user
    batch = request.parcel or SyncBatch()
    if project := context.store.project(request.project):
        for purge in batch.purges:
            purges.apply_from_replica(system, project.id, context.rights, purge)
    id = project.id if project else request.project
    is_gone = system.unrestricted.project(id) is None
    if project or is_gone:
        sent = [purge.id for purge in batch.purges if purge.what is not PurgeKind.PROJECT]
        if missed := purges.for_replica(system.unrestricted, id, user, {*request.purges, *sent}):
            return SyncReply(cursor=request.cursor, is_anew=False, is_more=True, may_write=False, purges=missed)
    if project is None:
        raise NotFound(
            f"{context.actor.user} has no access to this project at its home, or it is gone.",
            fix="Ask an admin, or run `afterword share` again.",
        )
    may_write = context.rights.may_write(project.id)
    reply = upstream.exchange(context.store, project.id, user, batch, request.cursor, may_write=may_write)
    reply.place = _project_place(context, project, system)
    return reply
