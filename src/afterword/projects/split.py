"""Moves what came from one checkout out of a project, and into another."""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model.memory import LIVE, LOCAL_USER, SERVER, Actor, LinkType, Memory, Status, profile_id
from afterword.model.passages import is_generated
from afterword.model.project import Split
from afterword.model.session import Consolidation, Saving, Session
from afterword.model.sharing import Sharing
from afterword.store.protocol import ScopedStore, SystemStore, commit_each
from afterword.text.strings import digest

_ALL = 2**31


class CheckoutData(NamedTuple):
    """What one checkout has in a project."""

    sessions: list[Session]
    memories: list[Memory]
    # The live memories of which nothing says where they came from.
    unplaced: list[Memory]


def find_share(store: ScopedStore, project: str, is_here: Callable[[str], bool], since: float) -> CheckoutData:
    """Return the sessions and memories that were stored from a folder that `is_here`, after the time `since`."""
    sessions = [
        session
        for session in store.newest_sessions(project, after="", limit=_ALL)
        if session.owner == LOCAL_USER
        and os.path.isabs(session.worktree)
        and session.first_stored.timestamp() >= since
        and is_here(session.worktree)
    ]
    ids = {session.id for session in sessions}
    saved = {
        each.written
        for each in store.list_records(Saving, project)
        if each.session in ids and each.written_version == 1
    }
    own, unplaced = {}, []
    for memory in store.memories(project):
        first = next(iter(store.versions(memory.id)), None)
        folder = first.folder if first and first.since.timestamp() >= since else ""
        if memory.session in ids or memory.id in saved or (folder and is_here(folder)):
            own[memory.id] = memory
        elif not (memory.session or (first and first.folder)) and memory.id != profile_id(project):
            unplaced.append(memory)
    own |= {each.id: each for each in unplaced if each.derived_from and own.keys() >= set(each.derived_from)}
    return CheckoutData(
        sessions, list(own.values()), [each for each in unplaced if each.id not in own and each.status in LIVE]
    )


def move_share(store: SystemStore, project: str, into: str, share: CheckoutData, actor: Actor) -> None:
    """Move the sessions and memories. What was learned from the project as a whole is learned again in each."""
    if store.unrestricted.get_record(Sharing, project):
        # Another server knows these ids as this project's, so the memories go as copies.
        copies = [_copy(each, into) for each in share.memories if each.status in LIVE and not is_generated(each)]
        commit_each(store.unrestricted, copies, actor)
        split = Split(project=project, into=into, sessions={each.id: "" for each in share.sessions}, memories=())
        retired = [each.revised(status=Status.ARCHIVED) for each in share.memories if each.status in LIVE]
    else:
        sessions = {each.id: each.page_id for each in share.sessions}
        split = Split(project=project, into=into, sessions=sessions, memories=tuple(each.id for each in share.memories))
        retired = []
    wrongly_superseded = _superseded_across(store.unrestricted, [each.id for each in share.memories])
    if split.sessions or split.memories:
        store.split(split, actor)
        _renew_profile(store, project)
    revived = [
        each.revised(status=Status.ACTIVE) for each in map(store.unrestricted.memory, wrongly_superseded) if each
    ]
    commit_each(store.unrestricted, [*retired, *revived], actor)


def _copy(memory: Memory, into: str) -> Memory:
    id = digest("split", into, memory.id, length=12)
    return replace(memory, id=id, project=into, path="", links=(), derived_from=(), version=1)


def _superseded_across(store: ScopedStore, moved: Collection[str]) -> set[str]:
    """Return the memories that gave way only to ones which are about to be in the other project."""
    crossing = {
        edge.target
        for edge in store.edges(list(moved))
        if edge.type is LinkType.SUPERSEDES and (edge.source in moved) != (edge.target in moved)
    }
    for edge in store.edges(list(crossing)):
        if edge.type is LinkType.SUPERSEDES and (edge.source in moved) == (edge.target in moved):
            crossing.discard(edge.target)
    return {id for id in crossing if (memory := store.memory(id)) and memory.status is Status.SUPERSEDED}


def _renew_profile(store: SystemStore, project: str) -> None:
    """Retire the project's profile as if it had faded, so that it is made again from the sessions that stay."""
    if (
        (profile := store.unrestricted.memory(profile_id(project)))
        and profile.status in LIVE
        and not profile.edited_by_hand
    ):
        commit_each(store.unrestricted, [profile.revised(text="To be learned again.", status=Status.ARCHIVED)], SERVER)
    store.unrestricted.commit(
        [Consolidation(project, each.id, 0) for each in store.unrestricted.sessions(project, limit=1)], SERVER
    )
