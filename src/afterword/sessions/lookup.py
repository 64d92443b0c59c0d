"""Finds the session that a request names."""

from afterword.api.context import Context
from afterword.capture.ops.events import id_for_user
from afterword.model.errors import NotFound
from afterword.model.session import Session
from afterword.projects.resolve import project_to_read
from afterword.text.strings import clip


def find_session(context: Context, project_name: str, id: str) -> Session:
    """Return the session with this id, or whose page has it. Raise NotFound if there is none."""
    if (session := session_or_none(context, project_name, id)) is None:
        raise NotFound(f"This project has no session {clip(id, 80)!r}.", fix="The timeline lists the recent ones.")
    return session


def session_or_none(context: Context, project_name: str, id: str) -> Session | None:
    """Return the session with this id, or whose page has it, if there is one."""
    store = context.store
    page = store.memory(id)
    session = store.session(page.project, page.session) if page and page.session else None
    if session is None and (project := project_to_read(context, project_name)):
        session = store.session(project.id, id) or store.session(project.id, id_for_user(context, id))
    return session
