"""The operations that list, rename and merge projects."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.dependencies import Upstream
from afterword.api.operation import Need, NoRequest, Request, operation
from afterword.model.errors import Invalid
from afterword.model.memory import LOCAL_USER
from afterword.model.project import MAX_NAME, Project, Renaming
from afterword.projects.before_sharing import check_board_is_clear, make_personal
from afterword.projects.merge import merge_projects
from afterword.projects.registry import safe_name
from afterword.projects.resolve import existing_project
from afterword.store.protocol import SystemStore
from afterword.store.rights import check_stays_closed, rights_of_users
from afterword.text.strings import clip

Named = Annotated[str, Meta(min_length=1, max_length=MAX_NAME, description=f"1 to {MAX_NAME} characters.")]


class ProjectInfo(Struct, kw_only=True):
    id: str
    name: str
    former_names: list[str]
    memories: int
    sessions: int
    last_active: datetime | None
    remotes: list[str]
    paths: list[str]
    may_write: bool = True
    home: Annotated[str, Meta(description="The server that it is shared with; or empty.")] = ""


class Projects(Struct):
    projects: list[ProjectInfo]


class RenameRequest(Request, frozen=True):
    project: Named
    name: Named


class MergeRequest(Request, frozen=True):
    project: Named
    into: Named


@operation("GET", "/v1/projects", Need.READ)
def list_projects(context: Context, request: NoRequest) -> Projects:
    """List the projects, by name."""
    return Projects([project_info(context, project) for project in context.store.projects()])


@operation("POST", "/v1/projects/rename", Need.ADMIN)
def rename_project(context: Context, request: RenameRequest, system: SystemStore, upstream: Upstream) -> ProjectInfo:
    """Rename a project. Its wiki folder follows, and the old name still leads to it."""
    project = existing_project(context, request.project)
    name = safe_name(request.name)
    if not request.name.strip():
        raise Invalid("The new name is empty.")
    # On the upstream server, its name decides who sees it.
    if upstream.forward(rename_project, context, project, RenameRequest(project.id, name)) is None:
        check_stays_closed(system, project, Project(project.id, name))
    if name != project.name:
        system.reorganise(Renaming(project.id, name), context.actor)
    return project_info(context, Project(project.id, name))


@operation("POST", "/v1/projects/merge", Need.ADMIN)
def merge_project(context: Context, request: MergeRequest, system: SystemStore, upstream: Upstream) -> ProjectInfo:
    """Move a project's memories, sessions and repositories to another, for good. Its name then leads there."""
    project, into = existing_project(context, request.project), existing_project(context, request.into)
    if project == into:
        raise Invalid(f"{request.project} and {request.into} are one project already.")
    check_and_merge(context, project, into, system, upstream)
    return project_info(context, into)


def check_and_merge(context: Context, project: Project, into: Project, system: SystemStore, upstream: Upstream) -> None:
    """Merge a project into another, unless that would show it to someone who cannot see it now."""
    if sharing := context.store.sharing(project.id):
        other = context.store.sharing(into.id)
        if other is None or other.home != sharing.home:
            raise Invalid(f"{project.name} is at home on {sharing.home}.", fix="Merge the other project into it.")
        # The sync that follows brings the merger here.
        upstream.forward(merge_project, context, project, MergeRequest(project.id, into.id))
        return
    users = rights_of_users(system)
    if gaining := [name for name, rights in users.items() if rights.admits(into.id) and not rights.admits(project.id)]:
        raise Invalid(
            f"That would show {project.name} to {clip(', '.join(gaining), 200)}.",
            fix="Give both projects the same access first, with `afterword access`.",
        )
    check_stays_closed(system, project, into)
    if context.store.sharing(into.id):
        check_board_is_clear(context, project)
        make_personal(context.store, [project.id], context.actor)
    merge_projects(system, project, into, context.actor)


def project_info(context: Context, project: Project) -> ProjectInfo:
    """Return a project's description, with its counts, remotes and paths."""
    aliases = [key.partition(":")[::2] for key in context.store.aliases(project.id)]
    memories, sessions = context.store.project_counts(project.id)
    latest = context.store.sessions(project.id, limit=1)
    sharing = context.store.sharing(project.id)
    return ProjectInfo(
        id=project.id,
        name=project.name,
        former_names=context.store.former_names(project.id),
        memories=memories,
        sessions=sessions,
        last_active=latest[0].last_active if latest else None,
        remotes=[value for kind, value in aliases if kind == "remote"],
        paths=[value for kind, value in aliases if kind == "path" and context.actor.user == LOCAL_USER],
        may_write=context.rights.may_write(project.id),
        home=sharing.home if sharing else "",
    )
