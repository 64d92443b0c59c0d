"""The operation that says which project a folder is in, and how much is known of it."""

from msgspec import Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.projects.resolve import callers_checkout, project_to_read


class ProjectCountsRequest(Request, frozen=True):
    project: ProjectName = ""


class ProjectCounts(Struct, kw_only=True):
    # Its name. It is empty if nothing is known of the folder.
    project: str
    sessions: int
    memories: int
    is_repository: bool
    other_projects: list[str]


@operation("POST", "/local/project-counts", Need.READ)
def count_project(context: Context, request: ProjectCountsRequest) -> ProjectCounts:
    """Name the caller's project and the others, and count its sessions and memories."""
    project = project_to_read(context, request.project)
    memories, sessions = context.store.project_counts(project.id) if project else (0, 0)
    return ProjectCounts(
        project=project.name if project else "",
        sessions=sessions,
        memories=memories,
        is_repository=bool(project) or callers_checkout(context).is_repository,
        other_projects=[each.name for each in context.store.projects() if each != project],
    )
