"""Keeps preferences and session pages personal when a project first becomes visible to other people."""

from afterword.model.errors import Invalid
from afterword.model.memory import PERSONAL_TYPES, Actor, Scope
from afterword.model.team import Agreement
from afterword.model.text import counted
from afterword.store.authorization import has_company
from afterword.store.protocol import View, commit_each


def make_personal(store: View, projects: list[str], actor: Actor) -> list[str]:
    """Make personal the preferences and session pages that nobody else has seen yet, and return a note if any were.

    While one person worked alone, their scope made no difference.
    """
    unseen = [
        memory
        for project in projects
        if not has_company(store, project)
        for memory in store.memories(project)
        if memory.type in PERSONAL_TYPES and not memory.owner and store.card(Agreement, memory.id, project) is None
    ]
    if refused := commit_each(store, (memory.revised(scope=Scope.PERSONAL) for memory in unseen), actor):
        raise Invalid(f"Nothing was shared, since a page could not be made personal: {next(iter(refused.values()))}")
    count = counted(len(unseen), "preference or past session was", "preferences and past sessions were")
    return [f"{count} made personal. `afterword edit ID --scope project` shares one."] if unseen else []
