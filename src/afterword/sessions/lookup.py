"""Finds the session or the handoff that a request names."""

from afterword.api.context import Context
from afterword.capture.ops.events import id_for_user
from afterword.model.errors import NotFound
from afterword.model.event import now
from afterword.model.project import Project
from afterword.model.session import Session
from afterword.projects.resolve import callers_checkout, project_to_read
from afterword.sessions.handoffs import Handoff, Handoffs
from afterword.text.strings import clip


def find_session(context: Context, project_name: str, id: str) -> Session:
    """Return the session with this id, or whose page has it. Raise NotFound if there is none."""
    store = context.store
    page = store.memory(id)
    session = store.session(page.project, page.session) if page and page.session else None
    if session is None and (project := project_to_read(context, project_name)):
        session = store.session(project.id, id) or store.session(project.id, id_for_user(context, id))
    if session is None:
        raise NotFound(f"This project has no session {clip(id, 80)!r}.", fix="The timeline lists the recent ones.")
    return session


def find_handoff(context: Context, project_name: str, session: str, handoffs: Handoffs) -> Handoff | None:
    """Return the handoff of the named session or, without one, of the latest work."""
    if session:
        return handoffs.for_session(find_session(context, project_name, session), now())
    project = project_to_read(context, project_name)
    return (
        latest_handoff(context, project, *callers_worktree_and_branch(context, project_name), handoffs)
        if project
        else None
    )


def callers_worktree_and_branch(context: Context, named_project: str) -> tuple[str, str]:
    """Return the caller's worktree and branch, or empty strings if it asks about a project by name."""
    checkout = None if named_project else callers_checkout(context)
    return (checkout.root, checkout.branch) if checkout else ("", "")


def latest_handoff(
    context: Context, project: Project, worktree: str, branch: str, handoffs: Handoffs
) -> Handoff | None:
    """Return the handoff that the caller would be offered in this worktree and branch."""
    return handoffs.choose(project.id, context.rights, worktree=worktree, branch=branch, at=now())
