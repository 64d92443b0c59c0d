"""Listing, renaming and merging projects."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from afterword.capture.projects import MAX_NAME, safe_name
from afterword.consolidate.learning.learner import profile_id
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import Status
from afterword.model.project import Merger, Project, Renaming
from afterword.operations.admin import NoRequest
from afterword.operations.context import Context
from afterword.operations.operation import Request, operation
from afterword.store.protocol import commit_each

Named = Annotated[str, Meta(min_length=1, max_length=MAX_NAME, description=f"1 to {MAX_NAME} characters.")]


class ProjectInfo(Struct, kw_only=True):
    id: str
    name: str
    memories: int
    sessions: int
    last_active: datetime | None
    remotes: list[str]
    paths: list[str]


class Projects(Struct):
    projects: list[ProjectInfo]


class RenameRequest(Request, frozen=True):
    project: Named
    name: Named


class MergeRequest(Request, frozen=True):
    project: Named
    into: Named


@operation("GET", "/v1/projects")
def list_projects(context: Context, request: NoRequest) -> Projects:
    """By name."""
    return Projects([_info(context, project) for project in context.store.projects()])


@operation("POST", "/v1/projects/rename")
def rename_project(context: Context, request: RenameRequest) -> ProjectInfo:
    """Its wiki folder follows, and the old name still leads to it."""
    project, name = _existing(context, request.project), safe_name(request.name)
    if not request.name.strip():
        raise Invalid("The new name is empty.")
    if name != project.name:
        context.store.reorganise(Renaming(project.id, name), context.actor)
    return _info(context, Project(project.id, name))


@operation("POST", "/v1/projects/merge")
def merge_project(context: Context, request: MergeRequest) -> ProjectInfo:
    """Move a project's memories, sessions and repositories to another, for good. Its name then leads there."""
    project, into = _existing(context, request.project), _existing(context, request.into)
    if project == into:
        raise Invalid(f"{request.project} and {request.into} are one project already.")
    context.store.reorganise(Merger(project.id, into.id), context.actor)
    if (
        (profile := context.store.memory(profile_id(project.id)))
        and profile.is_live(now())
        and not profile.edited_by_hand
    ):
        commit_each(context.store, [profile.revised(status=Status.SUPERSEDED)], context.actor)
    return _info(context, into)


def _existing(context: Context, name: str) -> Project:
    project = context.project_to_read(name)
    assert project
    return project


def _info(context: Context, project: Project) -> ProjectInfo:
    aliases = [key.partition(":")[::2] for key in context.store.aliases(project.id)]
    memories, sessions = context.store.project_counts(project.id)
    latest = context.store.sessions(project.id, owner=context.actor.user, limit=1)
    return ProjectInfo(
        id=project.id,
        name=project.name,
        memories=memories,
        sessions=sessions,
        last_active=latest[0].last_active if latest else None,
        remotes=[value for kind, value in aliases if kind == "remote"],
        paths=[value for kind, value in aliases if kind == "path"],
    )
