"""Names and ids that a project with several users needs: its team's project, and each user's personal memories."""

from afterword.model.access import EVERYONE, namespace
from afterword.model.project import Project
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest


def team_project_name(project: Project) -> str:
    """Return the name of the project that holds the memories of this project's team."""
    return f"@{namespace(project.name) or EVERYONE}"


def team_project(store: ScopedStore, project: str) -> str:
    """Return the id of the team's project, whose memories are recalled along with this one's, or ""."""
    if sharing := store.sharing(project):
        return sharing.team_project
    own = store.project(project)
    team = store.project(team_project_name(own)) if own else None
    return team.id if team and team.id != project else ""


def personal_id(store: ScopedStore, project: str, id: str) -> str:
    """Return the id of a personal memory. It depends on the user too, since two people may save the same text.

    Stored data may hold a personal memory under the id of its text alone. That one keeps its id.
    """
    return id if store.memory(id) else digest(id, store.visibility.name_in(project), length=len(id))
