"""Moves what came from one checkout out of a project, and into another."""

import os
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model.dismissal import Dismissal, dismissal_id
from afterword.model.memory import LIVE, LOCAL_USER, RETIRED, SERVER, Actor, LinkType, Memory, Status, profile_id
from afterword.model.passages import is_generated
from afterword.model.project import Checkout, Split
from afterword.model.session import Consolidation, Saving, Session, page_id
from afterword.model.sharing import Sharing
from afterword.projects.checkout import checkout_at
from afterword.store.committing import commit_each
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.text.strings import digest

_NO_LIMIT = 2**31


class CheckoutData(NamedTuple):
    """The sessions and memories that one checkout has in a project."""

    sessions: list[Session]
    memories: list[Memory]
    # The live memories and proposals of which nothing says where they came from.
    unplaced: list[Memory]


def find_checkout_data(store: ScopedStore, project: str, checkout: Checkout) -> CheckoutData:
    """Return what the checkout, with its worktrees, has in the project."""

    @cache
    def is_here(folder: str) -> bool:
        folder = os.path.realpath(folder)
        while not os.path.lexists(f"{folder}/.git") and folder not in (checkout.main_root, "/"):
            folder = os.path.dirname(folder)
        return folder == checkout.main_root or checkout_at(folder).main_root == checkout.main_root

    return _find_data(store, project, is_here, checkout.created)


def _find_data(store: ScopedStore, project: str, is_here: Callable[[str], bool], since: float) -> CheckoutData:
    """Return the sessions and memories that were stored from a folder that `is_here`, after the time `since`."""
    sessions = [
        session
        for session in store.newest_sessions(project, after="", limit=_NO_LIMIT)
        if session.owner == LOCAL_USER
        and os.path.isabs(session.worktree)
        and session.first_stored.timestamp() >= since
        and is_here(session.worktree)
    ]
    own, unplaced = _find_memories(store, project, {session.id for session in sessions}, is_here, since)
    # A memory goes along if all that it was derived from does.
    own |= {each.id: each for each in unplaced if each.derived_from and own.keys() >= set(each.derived_from)}
    unplaced = [each for each in unplaced if each.id not in own and each.status not in RETIRED]
    return CheckoutData(sessions, list(own.values()), unplaced)


def _find_memories(
    store: ScopedStore, project: str, session_ids: set[str], is_here: Callable[[str], bool], since: float
) -> tuple[dict[str, Memory], list[Memory]]:
    """Return by id the memories that came from these sessions or folders, and then those of unknown origin."""
    saved = {
        each.written
        for each in store.list_records(Saving, project)
        if each.session in session_ids and each.written_version == 1
    }
    own: dict[str, Memory] = {}
    unplaced: list[Memory] = []
    for memory in store.memories(project):
        first = next(iter(store.versions(memory.id)), None)
        folder = first.folder if first and first.since.timestamp() >= since else ""
        if memory.session in session_ids or memory.id in saved or (folder and is_here(folder)):
            own[memory.id] = memory
        elif not (memory.session or (first and first.folder)) and memory.id != profile_id(project):
            unplaced.append(memory)
    return own, unplaced


def move_checkout_data(system: SystemStore, project: str, into: str, data: CheckoutData, actor: Actor) -> None:
    """Move the sessions and memories. What was learned from the project as a whole is learned again in each."""
    store = system.unrestricted
    if store.get_record(Sharing, project):
        # Another server knows these ids as this project's, so the memories go as copies.
        _copy_memories(store, into, data, actor)
        split = Split(project=project, into=into, sessions={each.id: "" for each in data.sessions}, memories=())
        retired = [each.revised(status=Status.ARCHIVED) for each in data.memories if each.status not in RETIRED]
    else:
        sessions = {each.id: each.page_id for each in data.sessions}
        split = Split(project=project, into=into, sessions=sessions, memories=tuple(each.id for each in data.memories))
        retired = []
    wrongly_superseded = _superseded_across(store, [each.id for each in data.memories])
    if split.sessions or split.memories:
        system.split(split, actor)
        _renew_profile(store, project)
    revived = [each.revised(status=Status.ACTIVE) for each in map(store.memory, wrongly_superseded) if each]
    commit_each(store, [*retired, *revived], actor)


def _copy_memories(store: ScopedStore, into: str, data: CheckoutData, actor: Actor) -> None:
    """Store copies of the memories in the other project, each with any dismissals that it has."""
    new_pages = {each.page_id: page_id(into, each.id) for each in data.sessions}
    copies = {}
    for memory in data.memories:
        if memory.status not in RETIRED and not is_generated(memory):
            id = digest("split", into, memory.id, length=12)
            # So that a purge of any of its sessions still takes an episode's page.
            sources = tuple(new_pages.get(each, each) for each in memory.derived_from) if memory.episode else ()
            copies[memory.id] = replace(memory, id=id, project=into, path="", links=(), derived_from=sources, version=1)
    commit_each(store, list(copies.values()), actor)
    for old in store.list_records(Dismissal):
        if copy := copies.get(old.target):
            new = replace(old, id=dismissal_id(old.user, copy.id), target=copy.id)
            store.commit([new.replacing(store.get_record(Dismissal, new.id))], actor)


def _superseded_across(store: ScopedStore, moved: Collection[str]) -> set[str]:
    """Return the memories that were superseded only by ones which are about to be in the other project."""
    crossing = {
        edge.target
        for edge in store.edges(list(moved))
        if edge.type is LinkType.SUPERSEDES and (edge.source in moved) != (edge.target in moved)
    }
    for edge in store.edges(list(crossing)):
        if edge.type is LinkType.SUPERSEDES and (edge.source in moved) == (edge.target in moved):
            crossing.discard(edge.target)
    return {id for id in crossing if (memory := store.memory(id)) and memory.status is Status.SUPERSEDED}


def _renew_profile(store: ScopedStore, project: str) -> None:
    """Retire the project's profile as if it had faded, so that it is made again from the sessions that stay."""
    profile = store.memory(profile_id(project))
    if profile and profile.status in LIVE and not profile.edited_by_hand:
        commit_each(store, [profile.revised(text="To be learned again.", status=Status.ARCHIVED)], SERVER)
    store.commit([Consolidation(project, each.id, 0) for each in store.sessions(project, limit=1)], SERVER)
