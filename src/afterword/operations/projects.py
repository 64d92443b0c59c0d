"""Listing, renaming and merging projects."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from afterword.capture.projects import MAX_NAME, safe_name
from afterword.consolidate.learning.learner import profile_id
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER, Memory, Status
from afterword.model.passages import is_generated
from afterword.model.project import Merger, Project, Renaming
from afterword.operations.context import Context
from afterword.operations.operation import Need, NoRequest, Request, operation
from afterword.store.protocol import View, commit_each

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
    """By name."""
    return Projects([_info(context, project) for project in context.store.projects()])


@operation("POST", "/v1/projects/rename", Need.ADMIN)
def rename_project(context: Context, request: RenameRequest) -> ProjectInfo:
    """Its wiki folder follows, and the old name still leads to it."""
    project, name = context.existing_project(request.project), safe_name(request.name)
    if not request.name.strip():
        raise Invalid("The new name is empty.")
    if name != project.name:
        context.services.store.reorganise(Renaming(project.id, name), context.actor)
    return _info(context, Project(project.id, name))


@operation("POST", "/v1/projects/merge", Need.ADMIN)
def merge_project(context: Context, request: MergeRequest) -> ProjectInfo:
    """Move a project's memories, sessions and repositories to another, for good. Its name then leads there."""
    project, into = context.existing_project(request.project), context.existing_project(request.into)
    if project == into:
        raise Invalid(f"{request.project} and {request.into} are one project already.")
    if sharing := context.store.sharing(project.id):
        raise Invalid(
            f"{project.name} is at home on {sharing.home}.", fix="Merge it there, or merge the other into it."
        )
    merge(context, project, into)
    return _info(context, into)


def merge(context: Context, project: Project, into: Project) -> None:
    store = context.services.store
    own = [memory for memory in store.memories(into.id) if memory.is_live(now())]
    moved = [memory.id for memory in store.memories(project.id) if memory.is_live(now())]
    store.reorganise(Merger(project.id, into.id), context.actor)
    commit_each(store, _without_doubles(store, project, own, filter(None, map(store.memory, moved))), context.actor)


def _without_doubles(store: View, source: Project, own: list[Memory], moved: Iterable[Memory]) -> Iterator[Memory]:
    """The next versions of the moved memories that the project already had in some form."""
    texts, slots = (
        {(each.type, each.owner, each.text) for each in own},
        {each.slot.lower() for each in own if each.slot},
    )
    for memory in moved:
        session = store.session(memory.project, memory.session or "") if is_generated(memory) else None
        is_old_profile = memory.id == profile_id(source.id) and not memory.edited_by_hand
        if memory.slot:
            name = f"{memory.slot[:26]}-{source.id}"
            yield from [memory.revised(slot=name, title=f"Slot {name}")] if memory.slot.lower() in slots else []
        elif (
            session.page_id != memory.id
            if session
            else is_old_profile or ((memory.type, memory.owner, memory.text) in texts and not memory.pinned)
        ):
            yield memory.revised(status=Status.SUPERSEDED)


def _info(context: Context, project: Project) -> ProjectInfo:
    aliases = [key.partition(":")[::2] for key in context.store.aliases(project.id)]
    memories, sessions = context.store.project_counts(project.id)
    latest = context.store.sessions(project.id, limit=1)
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
        home=sharing.home if (sharing := context.store.sharing(project.id)) else "",
    )
