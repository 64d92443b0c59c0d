"""Merges one project into another, without duplicating what both had."""

from collections.abc import Iterable, Iterator

from afterword.model import proposal
from afterword.model.event import now
from afterword.model.memory import Actor, Memory, Origin, Status, profile_id
from afterword.model.passages import is_generated
from afterword.model.project import Merger, Project
from afterword.store.committing import commit_each
from afterword.store.protocol import ScopedStore, SystemStore


def merge_projects(system: SystemStore, project: Project, into: Project, actor: Actor) -> None:
    """Move all of `project` into `into`, supersede duplicate memories and rename slots that clash."""
    store = system.unrestricted
    own = [memory for memory in store.memories(into.id) if memory.is_live(now())]
    moved_ids = [memory.id for memory in store.memories(project.id) if memory.is_live(now())]
    system.reorganise(Merger(project.id, into.id), actor)
    moved = filter(None, map(store.memory, moved_ids))
    commit_each(store, _revised_duplicates(store, project, own, moved), actor)
    commit_each(store, _settled_proposals(store, into.id), actor)


def _settled_proposals(store: ScopedStore, project: str) -> Iterator[Memory]:
    """Yield as superseded each proposal whose words are in force, were rejected, or wait already."""
    memories = sorted(store.memories(project), key=lambda each: each.created)
    waiting = [each for each in memories if each.status is Status.PROPOSED]
    proposed = set(map(proposal.words_of, waiting))
    settled = {
        (each.owner, proposal.words_of(each))
        for each in memories
        if proposal.words_of(each) in proposed and (each.is_live(now()) or _was_archived_by_person(store, each))
    }
    for memory in waiting:
        words = proposal.words_of(memory)
        if settled & {(memory.owner, words), ("", words)}:
            yield memory.revised(status=Status.SUPERSEDED)
        settled.add((memory.owner, words))


def _was_archived_by_person(store: ScopedStore, memory: Memory) -> bool:
    return memory.status is Status.ARCHIVED and store.versions(memory.id)[-1].by is Origin.PERSON


def _revised_duplicates(
    store: ScopedStore, source: Project, own: list[Memory], moved: Iterable[Memory]
) -> Iterator[Memory]:
    """Yield the next versions of the moved memories that the project already had in some form."""
    texts = {(each.type, each.owner, each.text) for each in own}
    slots = {each.slot.lower() for each in own if each.slot}

    def is_duplicate(memory: Memory) -> bool:
        if memory.episode:  # `EpisodePages` retires those that are not needed.
            return False
        if is_generated(memory) and (session := store.session(memory.project, memory.session or "")):
            return session.page_id != memory.id
        is_old_profile = memory.id == profile_id(source.id) and not memory.edited_by_hand
        return is_old_profile or ((memory.type, memory.owner, memory.text) in texts and not memory.pinned)

    for memory in moved:
        if memory.slot and memory.slot.lower() in slots:
            name = f"{memory.slot[:26]}-{source.id}"
            yield memory.revised(slot=name, title=f"Slot {name}")
        elif not memory.slot and is_duplicate(memory):
            yield memory.revised(status=Status.SUPERSEDED)
