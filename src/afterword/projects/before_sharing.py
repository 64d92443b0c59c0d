"""Prepares a project to become visible to other people: personal pages stay personal, and no task may be open."""

from afterword.api.context import Context
from afterword.model.board import Task
from afterword.model.errors import Invalid
from afterword.model.memory import PERSONAL_TYPES, Actor, Scope
from afterword.model.project import Project
from afterword.model.sharing import MergeBase, Sharing
from afterword.store.authorization import is_shared
from afterword.store.committing import commit_each
from afterword.store.protocol import ScopedStore
from afterword.text.strings import counted


def make_personal(store: ScopedStore, projects: list[str], actor: Actor) -> list[str]:
    """Make personal the preferences and session pages that nobody else has seen yet, and return a note if any were.

    While one person worked alone, their scope made no difference.
    """
    unseen = [
        memory
        for project in projects
        if not is_shared(store, project)
        for memory in store.memories(project)
        if memory.type in PERSONAL_TYPES
        and not memory.owner
        and store.get_record(MergeBase, memory.id, project) is None
    ]
    if refused := commit_each(store, (memory.revised(scope=Scope.PERSONAL) for memory in unseen), actor):
        raise Invalid(f"Nothing was shared, since a page could not be made personal: {next(iter(refused.values()))}")
    count = counted(len(unseen), "preference or past session was", "preferences and past sessions were")
    return [f"{count} made personal. `afterword edit ID --scope project` shares one."] if unseen else []


def check_board_is_clear(context: Context, project: Project) -> None:
    """Raise Invalid if the project has open tasks.

    Tasks from before its last sharing ended do not count: they belong to the former upstream server.
    """
    earlier = context.store.get_record(Sharing, project.id)
    stopped = earlier.stopped if earlier else None
    if any(
        not task.closing and (not stopped or task.created > stopped)
        for task in context.store.list_records(Task, project.id)
    ):
        raise Invalid(
            f"{project.name} has open tasks, and its board would be its home's from here on.",
            fix="Finish or cancel them, and add them again once it is shared.",
        )
