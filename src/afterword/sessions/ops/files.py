"""The operation that returns what sessions did to a file, and what was learned about it."""

from datetime import datetime
from itertools import chain, islice
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.memories.warnings import warning_checker_for
from afterword.model.event import Event, now
from afterword.model.memory import Memory
from afterword.projects.checkout import relative_path
from afterword.projects.git_renames import former_names
from afterword.projects.resolve import callers_checkout, checkout_root, project_to_read
from afterword.sessions.file_history import editing_sessions, memories_about


class FileChange(Struct, kw_only=True):
    session: str
    page: Annotated[str, Meta(description="The id of the session's page.")]
    agent: str
    title: str
    time: datetime
    edits: int
    commit: Annotated[str, Meta(description="The session's first after its last edit, as `HASH subject`; or empty.")]


class FileHistory(Struct, kw_only=True):
    path: str
    memories: list[Memory] = []
    warnings: dict[str, list[str]] = {}
    changes: Annotated[list[FileChange], Meta(description="By session, newest first.")] = []
    events: Annotated[list[Event], Meta(description="The latest reads and edits, oldest first.")] = []


class FileRequest(Request, frozen=True, kw_only=True):
    path: Annotated[str, Meta(min_length=1, max_length=4096, description="Absolute, or from the repository's root.")]
    limit: Annotated[int, Meta(ge=1, le=200, description="From 1 to 200.")] = 20
    project: ProjectName = ""


@operation("POST", "/v1/files/history", Need.READ)
def file_history(context: Context, request: FileRequest) -> FileHistory:
    """List what was done to a file, and what was learned about it."""
    store = context.store
    paths = [request.path]
    if context.folder:
        checkout = callers_checkout(context)
        paths = [relative_path(request.path, base, checkout) for base in (checkout.root, context.folder)]
    if (project := project_to_read(context, request.project)) is None:
        return FileHistory(path=paths[-1])
    path = next((path for path in paths if store.file_events(project.id, path, 1)), paths[-1])
    checker = warning_checker_for(context, project.id)
    former_paths = former_names(checkout_root(context, project.id), path)
    memories = memories_about(store, project.id, path, checker.tree, now(), former_paths)[: request.limit]
    past = (editing_sessions(store, project.id, name, max_events=2000) for name in (path, *former_paths))
    file_changes = [
        FileChange(
            session=session.id,
            page=session.page_id,
            agent=session.agent,
            title=title,
            time=time,
            edits=edits,
            commit=commit,
        )
        for session, title, time, edits, commit in islice(chain.from_iterable(past), request.limit)
    ]
    events = store.file_events(project.id, path, request.limit)[::-1]
    return FileHistory(
        path=path, memories=memories, warnings=checker.warnings(memories), changes=file_changes, events=events
    )
