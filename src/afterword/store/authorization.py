"""Checks what a user may commit. Every write through a `ScopedStore` passes here, whichever operation made it."""

from collections.abc import Sequence

from afterword.model.access import User
from afterword.model.errors import Forbidden
from afterword.model.event import Event
from afterword.model.memory import LOCAL_USER, SUMMARY_TYPES, Actor, Memory, Origin, Repeat
from afterword.model.project import Project
from afterword.model.session import Claim
from afterword.model.sharing import VIA, MergeBase
from afterword.model.versioned_record import VersionedRecord
from afterword.model.visibility import Visibility
from afterword.store.protocol import ScopedStore
from afterword.store.records import Record


def check_writes(unrestricted: ScopedStore, visibility: Visibility, records: Sequence[Record], actor: Actor) -> None:
    """Raise Forbidden unless the user may commit these records. Recording a read does not count as a write."""
    projects = set()
    for record in records:
        match record:
            case Project():
                visibility.check_name(record.name)
            case Memory():
                projects.add(record.project)
                if record.version > 1 and (old := unrestricted.memory(record.id)):
                    _check_change(unrestricted, visibility, old, record)
                    # What Afterword writes by itself gives way upstream, and nobody is waiting for an answer.
                    if actor.origin is not Origin.TOOL:
                        _check_upstream_would_keep(unrestricted, visibility, old)
            case Repeat() if memory := unrestricted.memory(record.memory):
                projects.add(memory.project)
            case Event() | Claim():
                projects.add(record.project)
            case VersionedRecord() if record.project and record.audit_text:
                projects.add(record.project)
    for project in projects:
        visibility.check_write(project)


def _check_change(unrestricted: ScopedStore, visibility: Visibility, old: Memory, new: Memory) -> None:
    """Raise Forbidden unless the user may replace this version of a memory."""
    if not Visibility(visibility.user).sees_memory(old) or not visibility.admits(old.project):
        raise Forbidden(f"The id {old.id} is taken.", fix="Save it in other words.")
    if visibility.user != LOCAL_USER:
        _check_own_session(visibility, old)
    if new.owner and not old.owner and is_shared(unrestricted, old.project):
        raise Forbidden(
            f"Memory {old.id} has been shared, and cannot become personal.",
            fix="Forget it, and save a personal one.",
        )


def _check_own_session(visibility: Visibility, old: Memory) -> None:
    """Raise Forbidden if the memory is the page of another user's session or episode."""
    sender = old.author.rpartition(VIA)[2]
    if old.type in SUMMARY_TYPES and old.session and visibility.user != sender:
        raise Forbidden(f"The page {old.id} tells of a session of {old.author}'s.", fix="Only they can change it.")


def _check_upstream_would_keep(unrestricted: ScopedStore, visibility: Visibility, old: Memory) -> None:
    """Raise Forbidden for a change that the project's upstream server would undo."""
    sharing = unrestricted.sharing(old.project)
    if sharing is None or sharing.user == LOCAL_USER or old.owner:
        return
    _check_own_session(visibility, old)
    if sharing.read_only and unrestricted.get_record(MergeBase, old.id, old.project):
        raise Forbidden(
            f"{sharing.user} may only read {sharing.name} on {sharing.home}, and this would change memory {old.id}.",
            fix="Ask an admin there, or save a memory of your own with the scope personal.",
        )


def is_shared(store: ScopedStore, project: str) -> bool:
    """Return whether the project's shared memories can reach another user, here or on another server."""
    return bool(store.sharing(project) or store.list_records(User))
