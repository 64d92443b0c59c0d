"""Finds the session that a request names."""

from afterword.api.context import Context
from afterword.capture.ops.events import id_for_user
from afterword.model.errors import NotFound
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import MemoryType
from afterword.model.session import Session
from afterword.projects.resolve import project_to_read
from afterword.text.strings import clip


def find_session(context: Context, project_name: str, id: str) -> Session:
    """Return the session with this id, or whose page has it. The start of either will do. Raise NotFound for none."""
    session = session_or_none(context, project_name, id)
    if session is None:
        whole = complete_id(id, session_candidates(context, project_name, id), context.actor.origin)
        session = session_or_none(context, project_name, whole)
    if session is None:
        raise NotFound(f"This project has no session {clip(id, 80)!r}.", fix="The timeline lists the recent ones.")
    return session


def session_or_none(context: Context, project_name: str, id: str) -> Session | None:
    """Return the session with this whole id, or whose page has it, if there is one."""
    store = context.store
    page = store.memory(id)
    session = store.session(page.project, page.session) if page and page.session else None
    if session is None and (project := project_to_read(context, project_name)):
        session = store.session(project.id, id) or store.session(project.id, id_for_user(context, id))
    return session


def session_candidates(context: Context, project_name: str, prefix: str) -> list[Candidate]:
    """Return the project's sessions, and the sessions' pages, whose ids start with the prefix."""
    project = project_to_read(context, project_name)
    sessions = context.store.sessions_by_prefix(prefix, project.id) if project else []
    pages = context.store.memories_by_prefix(prefix, MemoryType.SESSION)
    return [*map(Candidate.of, sessions), *map(Candidate.of, pages)]
