"""What a user may commit. Every write through a view passes here, whichever operation it comes from."""

from collections.abc import Sequence

from afterword.model.access import User
from afterword.model.errors import Forbidden
from afterword.model.event import Event
from afterword.model.memory import LOCAL_USER, Actor, Memory, MemoryType, Origin, Repeat
from afterword.model.project import Project
from afterword.model.session import Claim
from afterword.model.sharing import VIA, MergeBase
from afterword.model.versioned_record import VersionedRecord
from afterword.model.visibility import Visibility
from afterword.store.protocol import Record, ScopedStore


def check_writes(whole: ScopedStore, visibility: Visibility, records: Sequence[Record], actor: Actor) -> None:
    """`whole` sees everything. To note a read is no write."""
    projects = set()
    for record in records:
        match record:
            case Project():
                visibility.check_name(record.name)
            case Memory():
                projects.add(record.project)
                if record.version > 1 and (old := whole.memory(record.id)):
                    _check_change(whole, visibility, old, record)
                    # What Afterword writes by itself gives way at the home, and nobody is waiting for an answer.
                    if actor.origin is not Origin.TOOL:
                        _check_home_would_keep(whole, visibility, old)
            case Repeat() if memory := whole.memory(record.memory):
                projects.add(memory.project)
            case Event() | Claim():
                projects.add(record.project)
            case VersionedRecord() if record.project and record.for_audit:
                projects.add(record.project)
    for project in projects:
        visibility.check_write(project)


def _check_change(whole: ScopedStore, visibility: Visibility, old: Memory, new: Memory) -> None:
    if not Visibility(visibility.user).sees_memory(old) or not visibility.admits(old.project):
        raise Forbidden(f"The id {old.id} is taken.", fix="Save it in other words.")
    if visibility.user != LOCAL_USER:
        _check_own_session(visibility, old)
    if new.owner and not old.owner and is_shared(whole, old.project):
        raise Forbidden(
            f"Memory {old.id} has been shared, and cannot become personal.",
            fix="Forget it, and save a personal one.",
        )


def _check_own_session(visibility: Visibility, old: Memory) -> None:
    sender = old.author.rpartition(VIA)[2]
    if old.type is MemoryType.SESSION and old.session and visibility.user != sender:
        raise Forbidden(f"The page {old.id} tells of a session of {old.author}'s.", fix="Only they can change it.")


def _check_home_would_keep(whole: ScopedStore, visibility: Visibility, old: Memory) -> None:
    """On a server that shares the project, refuse a change that the project's home would undo."""
    sharing = whole.sharing(old.project)
    if sharing is None or sharing.user == LOCAL_USER or old.owner:
        return
    _check_own_session(visibility, old)
    if sharing.read_only and whole.get_record(MergeBase, old.id, old.project):
        raise Forbidden(
            f"{sharing.user} may only read {sharing.name} on {sharing.home}, and this would change memory {old.id}.",
            fix="Ask an admin there, or save a memory of your own with the scope personal.",
        )


def is_shared(store: ScopedStore, project: str) -> bool:
    """Whether what is shared in it may reach anyone else."""
    return bool(store.sharing(project) or store.list_records(User))
