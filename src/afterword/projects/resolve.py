"""Finds the project that a request is about: the one that it names, or else that of the caller's folder."""

import os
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
    if not name:
        return registry.ensure_project(context.store, _follow_callers_checkout(context), context.actor)
    if project := registry.find_named_project(context.store, name):
        return project
    if checkout := _checkout_named(context, name) or _new_checkout_called(context, name):
        return registry.ensure_project(context.store, checkout, context.actor)
    return registry.ensure_named_project(context.store, name, context.actor)


def project_to_read(context: Context, name: str) -> Project | None:
    """Return the project, or None for a folder about which nothing is known yet. An unknown name raises NotFound."""
    if not name:
        return registry.find_project(context.store, _follow_callers_checkout(context))
    if project := registry.find_named_project(context.store, name):
        return project
    if checkout := _checkout_named(context, name):
        return registry.find_project(context.store, checkout)
    # Installed clients without error codes go by the start of this message.
    raise _no_such_project(context, f"There is no project {name!r}.")


def existing_project(context: Context, name: str) -> Project:
    """Return the project, or raise NotFound."""
    if (project := project_to_read(context, name)) is None:
        raise NotFound("Nothing is known about this folder yet.", fix="Name a project with --project.")
    return project


def _checkout_named(context: Context, name: str) -> Checkout | None:
    """Return the checkout whose path a caller on this machine gave in place of a project's name, if they did."""
    is_path = name in (".", "..") or name.startswith(("/", "./", "../", "~/"))
    if not (is_path and context.folder):
        return None
    folder = os.path.join(context.folder, os.path.expanduser(name))
    if not os.path.isdir(folder):
        raise _no_such_project(context, f"There is no project {name!r}, and no such folder.")
    return examine_folder(os.path.realpath(folder))[0]


def _new_checkout_called(context: Context, name: str) -> Checkout | None:
    """Return the caller's repository if it has no project yet, and its first would get this name."""
    if not context.folder:
        return None
    with suppress(Invalid):  # A faulty rules file here says nothing about the named project.
        checkout = callers_checkout(context)
        own_name = registry.caseless_name(registry.default_name(checkout))
        has_the_name = checkout.is_repository and own_name == registry.caseless_name(name)
        if has_the_name and not checkout.declared_name and registry.find_project(context.store, checkout) is None:
            return checkout
    return None


def _follow_callers_checkout(context: Context) -> Checkout:
    """Return the caller's checkout, after updating its project for any change of its remote."""
    checkout = callers_checkout(context)
    with suppress(Unavailable):  # A read must work on a full disk.
        context.follow_checkout(checkout)
    return checkout


def _no_such_project(context: Context, cause: str) -> NotFound:
    known = _project_names(context) or "none"
    return NotFound(cause, fix=f"The projects are: {known}.", code=ErrorCode.NO_SUCH_PROJECT)


def _project_names(context: Context) -> str:
    return ", ".join(project.name for project in context.store.projects()[:_MAX_NAMES_LISTED])
