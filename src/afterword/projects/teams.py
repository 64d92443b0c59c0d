"""What changes for a project once others work on it too."""

from afterword.model.access import EVERYONE, namespace
from afterword.model.project import Project
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest


def team_project_name(project: Project) -> str:
    return f"@{namespace(project.name) or EVERYONE}"


def team_project(store: ScopedStore, project: str) -> str:
    """The one that holds the memories of this one's team, which are recalled along with its own. It may be empty."""
    if sharing := store.sharing(project):
        return sharing.team_project
    team = (own := store.project(project)) and store.project(team_project_name(own))
    return team.id if team and team.id != project else ""


def personal_id(store: ScopedStore, project: str, id: str) -> str:
    """Return the id of a personal memory. It depends on the user too, since two people may save the same text.

    Stored data may hold a personal memory under the id of its text alone. That one keeps its id.
    """
    return id if store.memory(id) else digest(id, store.visibility.name_in(project), length=len(id))
