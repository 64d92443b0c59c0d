"""The operations on named snapshots of the whole wiki: list, take, compare and roll back."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.operation import Need, NoRequest, Request, operation
from afterword.memories.ops.edit import would_publish
from afterword.model.errors import Invalid, NotFound
from afterword.model.event import now
from afterword.model.memory import SUMMARY_TYPES, Memory, Status
from afterword.model.passages import is_generated, is_searched
from afterword.model.snapshot import Snapshot
from afterword.redaction.cleaning import clean
from afterword.store.committing import commit_each

Name = Annotated[str, Meta(pattern=r"^\w[\w.-]{0,79}$", description="Up to 80 letters, digits, dots and hyphens.")]


class SnapshotRequest(Request, frozen=True):
    name: Name


class SnapshotInfo(Struct):
    name: str
    time: datetime


class Snapshots(Struct):
    snapshots: list[SnapshotInfo]


class Difference(Struct):
    then: Annotated[Memory | None, Meta(description="null for a memory that is new.")]
    now: Memory


class Differences(Struct):
    differences: list[Difference]


class RolledBack(Struct):
    changed: int
    undo: Annotated[str, Meta(description="A snapshot from just before.")]
    left_alone: Annotated[dict[str, str], Meta(description="The memories that could not be written, each with why.")]


@operation("GET", "/v1/snapshots", Need.READ)
def list_snapshots(context: Context, request: NoRequest) -> Snapshots:
    """List the snapshots, oldest first."""
    return Snapshots([SnapshotInfo(*each) for each in context.store.snapshots().items()])


@operation("POST", "/v1/snapshots", Need.WRITE)
def take_snapshot(context: Context, request: SnapshotRequest) -> SnapshotInfo:
    """Name the state of every project's memories. It takes no room."""
    if clean(request.name).strip() != request.name:
        raise Invalid("That name looks like a secret.", fix="Choose another.")
    context.store.ingest_wiki_edits()
    context.store.commit([Snapshot(request.name)], context.actor)
    return SnapshotInfo(request.name, context.store.snapshots()[request.name])


@operation("GET", "/v1/snapshots/{name}/diff", Need.READ)
def diff_snapshot(context: Context, request: SnapshotRequest) -> Differences:
    """List the memories that have changed since a snapshot."""
    return _differences(context, request)


def _differences(context: Context, request: SnapshotRequest) -> Differences:
    known = context.store.snapshots()
    if request.name not in known:
        names = ", ".join(list(known)[-20:]) or "none"
        raise NotFound(f"There is no snapshot {request.name!r}.", fix=f"The snapshots are: {names}.")
    context.store.ingest_wiki_edits()
    found = []
    for id, then in context.store.changed_since(request.name).items():
        if current := context.store.memory(id):
            is_as_it_was = then is not None and current.as_it_was(then) == current.revised()
            # An episode's generated page follows its events, and says nothing else.
            if not is_as_it_was and (is_searched(current) or current.status is Status.ARCHIVED):
                found.append(Difference(then, current))
    return Differences(sorted(found, key=lambda each: each.now.path))


@operation("POST", "/v1/snapshots/{name}/rollback", Need.ADMIN)
def roll_back(context: Context, request: SnapshotRequest) -> RolledBack:
    """Give each memory a new version that says what it said then. Newer ones are archived, but not sessions' pages."""
    differences = _differences(context, request).differences
    undo = f"before-rollback-{now():%Y%m%d-%H%M%S-%f}"
    context.store.commit([Snapshot(undo)], context.actor)
    versions = [new for each in differences if (new := _rolled_back(each)) != each.now.revised()]
    refused = {}
    for each in versions:
        sharing = None if each.owner else context.store.sharing(each.project)
        if sharing:
            refused[each.id] = f"It is shared, and only an admin on {sharing.home} can roll it back."
    private = (each.now.id for each in differences if each.then and would_publish(context, each.now, each.then))
    refused |= dict.fromkeys({*private} & {each.id for each in versions}, "It was personal then, and is shared now.")
    refused |= commit_each(context.store, [each for each in versions if each.id not in refused], context.actor)
    return RolledBack(len(versions) - len(refused), undo, refused)


def _rolled_back(difference: Difference) -> Memory:
    """Return the memory's next version after a rollback.

    A session's page follows its events, and those cannot be taken back. To archive a proposal would be to reject it.
    """
    then, current = difference.then, difference.now
    if then is None:
        stays = current.type in SUMMARY_TYPES or current.status is Status.PROPOSED
        return current.revised() if stays else current.revised(status=Status.ARCHIVED)
    if is_generated(current) and (then.status is Status.ARCHIVED) == (current.status is Status.ARCHIVED):
        return current.revised()
    return replace(current.as_it_was(then), pinned=current.pinned or then.pinned)
