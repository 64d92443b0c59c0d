"""Decides whether a text given to `remember` is a new memory, and saves it accordingly.

The first rule that applies decides:

1. A memory has the same text and key, and is no longer live: it is revived.
2. Such a memory is live, and the caller may change it: it is updated.
3. Such a memory is live, and the caller may not: a repeat of it is counted.
4. An agent gives no key, files or links, and a more trusted memory has the same words: a repeat of that is counted.
5. The memory is new.

Whatever is then stored goes through `MemoryWriter.save`, which supersedes or contradicts other memories.
A proposal in the same words stops waiting once they are saved as the person's.
"""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from afterword.api.context import Context
from afterword.memories import consent, proposals
from afterword.memories.writer import MemoryWriter, is_less_trusted
from afterword.model import conflict, proposal
from afterword.model.errors import Forbidden
from afterword.model.event import now
from afterword.model.memory import LinkType, Memory, MemoryType, Repeat, Scope, Source, Status
from afterword.projects.teams import personal_id
from afterword.store.authorization import is_shared
from afterword.store.committing import commit_each, retry_on_conflict
from afterword.store.conflict_resolution import confirm
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest, headline


@dataclass(frozen=True)
class Draft:
    """What a caller asks to remember, checked and redacted."""

    project: str
    text: str
    key: str | None
    # The other fields of `Memory` that the caller set, by name.
    fields: dict[str, Any]
    # An agent gave it as the user's words, and a prompt shows that.
    is_quoted: bool

    @property
    def is_pinned(self) -> bool:
        return "pinned" in self.fields

    @property
    def retiring(self) -> list[str]:
        """Return the ids of the memories that it is to supersede."""
        return [link.to for link in self.fields.get("links", ()) if link.type is LinkType.SUPERSEDES]

    def applied_to(self, memory: Memory) -> Memory:
        """Return the memory with the fields that the caller set."""
        return replace(memory, **self.fields)


def save_draft(context: Context, draft: Draft, unrestricted: ScopedStore, writer: MemoryWriter) -> Memory:
    """Save the draft by the rules above, and return the memory that now holds its text."""
    with writer.lock(draft.project, draft.key, draft.text):
        memory = retry_on_conflict(lambda: _save_once(context, draft, unrestricted, writer))
        if consent.is_person(context) or draft.is_quoted:
            # Without a link: undoing one makes its target active, which a proposal never was.
            repeated = proposals.waiting_with_words(context.store, draft.project, draft.text)
            commit_each(context.store, [each.revised(status=Status.SUPERSEDED) for each in repeated], context.actor)
        return memory


def _save_once(context: Context, draft: Draft, unrestricted: ScopedStore, writer: MemoryWriter) -> Memory:
    id, old = _id_and_stored(context, draft, unrestricted)
    if draft.is_pinned:
        consent.check_may_pin(context, draft.project, draft.text, old)
    if old and not old.is_live(now()):
        _check_may_revive(context, old)
        memory = _revived(context, draft, old)
    elif old and _may_update(context, draft, old):
        _count_repeat(context, old)
        memory = _updated(context, draft, old)
    elif old:
        return _repeat(context, draft, old, writer)
    else:
        _check_not_rejected(context, draft)
        memory = _new_memory(context, draft, id)
        if duplicate := _more_trusted_duplicate(context, memory, writer):
            return _repeat(context, draft, duplicate, writer)
    return writer.save(memory, context.actor, retiring=draft.retiring)


def _id_and_stored(context: Context, draft: Draft, unrestricted: ScopedStore) -> tuple[str, Memory | None]:
    """Return the id for the draft, and the memory that has that id if it is the same one.

    An id is made from the text, so that two who save it at once collide. It is passed over if its memory has been
    edited since, or is another user's.
    """
    is_personal = draft.fields.get("scope") is Scope.PERSONAL
    number = 0
    while True:
        id = digest(draft.project, draft.key or "", draft.text, str(number), length=12)
        if is_personal:
            id = personal_id(context.store, draft.project, id)
        old = unrestricted.memory(id)
        if old is None:
            return id, None
        # Saying to oneself what a team has shared does not take it from them.
        is_the_teams = is_personal and not old.owner and is_shared(unrestricted, draft.project)
        if old.text == draft.text and context.rights.sees_memory(old) and not is_the_teams:
            return id, old
        number += 1


def _check_may_revive(context: Context, memory: Memory) -> None:
    """Raise if an agent would bring back what a person retired, and no later prompt says it again."""
    if consent.is_person(context):
        return
    if memory.status is Status.PROPOSED:
        raise Forbidden(f"This waits as proposal {memory.id}.", fix="The user can run `afterword review`.")
    if not consent.was_retired_by_person(context, memory):
        return
    since = consent.last_decided_at(context, [memory])
    if not consent.prompt_that_says(context, memory.project, proposal.words_of(memory), since):
        raise Forbidden(
            f"This was saved before as memory {memory.id}, which the user has {memory.status}.",
            fix=f"If it holds again, tell them. They can run `afterword restore {memory.id}`.",
        )


def _check_not_rejected(context: Context, draft: Draft) -> None:
    """Raise if an agent would save the words of a proposal that the person rejected."""
    if not consent.is_person(context) and (
        rejected := proposals.rejected_with_words(context.store, draft.project, draft.text)
    ):
        _check_may_revive(context, rejected)


def _revived(context: Context, draft: Draft, old: Memory) -> Memory:
    """Return the memory as active and the caller's, without its old expiry, pin or confirmation."""
    origin = context.actor.origin
    fresh = replace(old, status=Status.ACTIVE, expires=None, origin=origin, pinned=False, source=Source.INFERRED)
    return draft.applied_to(fresh)


def _may_update(context: Context, draft: Draft, old: Memory) -> bool:
    """Return whether the caller is a person, or an agent that saves again what an agent saved."""
    if consent.is_person(context):
        return True
    if old.origin is not context.actor.origin or old.pinned or old.edited_by_hand:
        return False
    return draft.is_quoted or not conflict.is_confirmed(old)


def _updated(context: Context, draft: Draft, old: Memory) -> Memory:
    """Return the memory with the draft's fields. A person who states it, or supersedes with it, confirms it."""
    is_deciding = draft.fields.get("source") is Source.EXPLICIT or bool(draft.retiring)
    memory = confirm(context.store, old) if consent.is_person(context) and is_deciding else old
    return draft.applied_to(replace(memory, origin=context.actor.origin, status=Status.ACTIVE))


def _new_memory(context: Context, draft: Draft, id: str) -> Memory:
    memory = Memory(
        id=id,
        project=draft.project,
        type=MemoryType.FACT,
        title=headline(draft.text),
        text=draft.text,
        key=draft.key,
        origin=context.actor.origin,
        author=context.actor.user,
        created=now(),
    )
    return draft.applied_to(memory)


def _more_trusted_duplicate(context: Context, new: Memory, writer: MemoryWriter) -> Memory | None:
    """Return a more trusted memory in the same words, if an agent's new one adds no key, file or link."""
    if consent.is_person(context) or new.key or new.anchors or new.links:
        return None
    duplicate = writer.find_duplicate(new)
    return duplicate if duplicate and is_less_trusted(new, than=duplicate) else None


def _repeat(context: Context, draft: Draft, memory: Memory, writer: MemoryWriter) -> Memory:
    """Count an agent's repeat, and change nothing but for a pin that the user asked for."""
    _count_repeat(context, memory)
    if not draft.is_pinned or memory.pinned:
        return memory
    consent.check_may_pin(context, memory.project, memory.text, memory)
    return writer.save(memory.revised(pinned=True), context.actor, contest=False)


def _count_repeat(context: Context, memory: Memory) -> None:
    """Record that the memory was said again. That counts once a day, so that a retry does not."""
    today = now().date()
    if today != memory.created.date():
        context.store.commit([Repeat(memory.id, today.isoformat())], context.actor)
