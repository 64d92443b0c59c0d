"""Finds the project that a request is about: the one that it names, or else that of the caller's folder."""

from contextlib import suppress

from afterword.api.context import Context
from afterword.model.errors import ErrorCode, Invalid, NotFound, Unavailable
from afterword.model.memory import LOCAL_USER
from afterword.model.project import Checkout, Project
from afterword.projects import registry
from afterword.projects.checkout import examine_folder

_MAX_NAMES_LISTED = 20


def callers_checkout(context: Context) -> Checkout:
    """Return the checkout that the caller works in. Raise Invalid for a caller without a folder."""
    if not context.folder:
        known = _project_names(context) or "there are none yet"
        raise Invalid("No project was named.", fix=f"Give `project`, a name or an id ({known}).")
    return examine_folder(context.folder)[0]


def checkout_root(context: Context, project: str) -> str:
    """Return the root of the caller's checkout if it is the project's, or of another known one, or an empty string."""
    if context.actor.user != LOCAL_USER:  # The server's own checkout says nothing about theirs.
        return ""
    try:
        checkout = callers_checkout(context) if context.folder else None
    except Invalid:
        checkout = None
    return registry.project_root(context.store, project, checkout)


def project_to_write(context: Context, name: str) -> Project:
    """Return the project, and create it if it is new."""
    if name:
        return registry.ensure_named_project(context.store, name, context.actor)
    return registry.ensure_project(context.store, _follow_callers_checkout(context), context.actor)


def project_to_read(context: Context, name: str) -> Project | None:
    """Return the project, or None for a folder about which nothing is known yet. An unknown name raises NotFound."""
    if not name:
        return registry.find_project(context.store, _follow_callers_checkout(context))
    if (project := registry.find_named_project(context.store, name)) is None:
        known = _project_names(context) or "none"
        # Installed clients without error codes go by the start of this message.
        cause = f"There is no project {name!r}."
        raise NotFound(cause, fix=f"The projects are: {known}.", code=ErrorCode.NO_SUCH_PROJECT)
    return project


def existing_project(context: Context, name: str) -> Project:
    """Return the project, or raise NotFound."""
    if (project := project_to_read(context, name)) is None:
        raise NotFound("Nothing is known about this folder yet.", fix="Name a project with --project.")
    return project


def _follow_callers_checkout(context: Context) -> Checkout:
    """Return the caller's checkout, after updating its project for any change of its remote."""
    checkout = callers_checkout(context)
    with suppress(Unavailable):  # A read must work on a full disk.
        context.follow_checkout(checkout)
    return checkout


def _project_names(context: Context) -> str:
    return ", ".join(project.name for project in context.store.projects()[:_MAX_NAMES_LISTED])
