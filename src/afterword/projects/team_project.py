"""Finds or creates the project that holds a whole team's memories."""

import secrets
from contextlib import suppress

from afterword.api.context import Context
from afterword.model.access import Access
from afterword.model.errors import Forbidden
from afterword.model.project import Project
from afterword.projects.teams import team_project_name
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import SystemStore


def is_restricted(context: Context, project: Project) -> bool:
    """Return whether access to the project is restricted, here or on its upstream server."""
    if sharing := context.store.sharing(project.id):
        return sharing.restricted
    access = context.store.get_record(Access, project.id)
    return access is not None and access.is_restricted


def team_project_to_write(context: Context, project: Project, system: SystemStore) -> Project | None:
    """Return the project of this one's team, and create it if the user may. None if they have no access to it."""
    name = team_project_name(project)
    if sharing := system.unrestricted.sharing(project.id):
        return context.store.project(sharing.team_project)
    if team := context.store.project(name):
        return team

    def create() -> None:
        if system.unrestricted.project(name) is None:
            context.store.commit([Project(secrets.token_hex(6), name)], context.actor)

    if context.rights.may_write(project.id):
        with suppress(Forbidden):  # They have a grant, and are not in the team.
            retry_on_conflict(create)
    return context.store.project(name)
