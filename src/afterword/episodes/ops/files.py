"""The operation that returns what sessions did to a file, and what was learned about it."""

import os
from datetime import datetime
from itertools import chain, islice
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.why.origins import CodeOrigin
from afterword.episodes.why.places import Place, find_file, find_place, readings
from afterword.episodes.why.tracing import TracedLines, Tracer
from afterword.memories.warnings import warning_checker_for
from afterword.model.errors import Invalid
from afterword.model.event import Event, now
from afterword.model.memory import Memory
from afterword.projects.checkout import relative_path
from afterword.projects.git_renames import former_names
from afterword.projects.paths import possible_paths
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
    origins: Annotated[list[CodeOrigin], Meta(description="Of the lines that were asked about.")] = []
    untraced_lines: Annotated[int, Meta(description="How many of those are from further commits.")] = 0


class FileRequest(Request, frozen=True, kw_only=True):
    path: Annotated[str, Meta(min_length=1, max_length=4096, description="Absolute, or from the repository's root.")]
    line: Annotated[
        int | None, Meta(description="A line to trace to its episode. The path may end in :12-20 instead.")
    ] = None
    limit: Annotated[int, Meta(ge=1, le=200, description="From 1 to 200.")] = 20
    project: ProjectName = ""


@operation("POST", "/v1/files/history", Need.READ)
def file_history(context: Context, request: FileRequest, handoffs: Handoffs) -> FileHistory:
    """List what was done to a file, and what was learned about it."""
    store = context.store
    project = project_to_read(context, request.project)
    traced = _trace_lines(context, request, handoffs, checkout_root(context, project.id) if project else "")
    origins, untraced_lines = (traced.origins, traced.left_out) if traced else ([], 0)
    paths = [traced.path if traced else request.path]
    if context.folder and not traced:
        checkout = callers_checkout(context)
        paths = [relative_path(request.path, base, checkout) for base in (checkout.root, context.folder)]
    elif project and not traced:
        meant = possible_paths(context, [project.id], request.path)
        paths = [path for path in meant if store.file_events(project.id, path, 1)][:1] or [meant[0]]
    if project is None:
        return FileHistory(path=paths[-1], origins=origins, untraced_lines=untraced_lines)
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
        path=path,
        memories=memories,
        warnings=checker.warnings(memories),
        changes=file_changes,
        events=events,
        origins=origins,
        untraced_lines=untraced_lines,
    )


def _trace_lines(context: Context, request: FileRequest, handoffs: Handoffs, root: str) -> TracedLines | None:
    """Trace the lines that the request names, if it names any. `root` is the project's checkout, if it has one here."""
    if context.folder and not request.project:
        root = callers_checkout(context).root
    folders = [root, context.folder or root] if root else []
    places = [] if find_file(request.path, folders) else list(readings(request.path))
    if request.line is not None:
        paths = [*(each.path for each in places), request.path]
        places = [Place(path, request.line, request.line) for path in paths]
    elif not any(find_file(each.path, folders) for each in places):
        return None
    if not root:
        raise Invalid("A line is traced with git, and this server has no checkout of yours.", fix="Leave the line out.")
    place = find_place(places, folders)
    if not place.path.startswith(f"{root.rstrip('/')}/"):
        raise Invalid("That file is outside the project's checkout.", fix="Name its own project.")
    return Tracer(context, handoffs, os.path.dirname(place.path)).trace_lines(place)
