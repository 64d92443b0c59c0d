"""The operations that change a memory: edit, resolve, restore and forget."""

from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.operation import Need, Request, operation
from afterword.capture.given_text import safe_key, safe_text
from afterword.memories import consent, slots
from afterword.memories.anchors import WorkingTree
from afterword.memories.dismissals import end_dismissal
from afterword.memories.lookup import MemoryRequest, existing_memory
from afterword.memories.ops.remember import Fraction, Markdown
from afterword.memories.writer import MemoryWriter
from afterword.model import proposal
from afterword.model.durations import expiry
from afterword.model.errors import Conflict, Forbidden, Invalid, NotFound
from afterword.model.event import now
from afterword.model.memory import LIVE, SUMMARY_TYPES, Link, LinkType, Memory, MemoryType, Scope, Source, Status
from afterword.model.titles import title_after_edit
from afterword.projects.resolve import checkout_root
from afterword.store.authorization import is_shared
from afterword.store.committing import retry_on_conflict
from afterword.store.conflict_resolution import confirm
from afterword.text.strings import clip, headline

MAX_TITLE = 200
VersionNumber = Annotated[int, Meta(ge=1)] | None


class EditRequest(Request, frozen=True, kw_only=True):
    id: str
    text: Markdown | None = None
    title: Annotated[
        Annotated[str, Meta(max_length=MAX_TITLE)] | None,
        Meta(description=f"At most {MAX_TITLE} characters. With an empty one, it is the text's first line."),
    ] = None
    type: Annotated[MemoryType | None, Meta(description=f"One of {', '.join(MemoryType)}.")] = None
    key: Annotated[str | None, Meta(description="An empty one removes it.")] = None
    confidence: Annotated[Fraction | None, Meta(description="A number from 0 to 1.")] = None
    importance: Annotated[Fraction | None, Meta(description="A number from 0 to 1.")] = None
    pinned: bool | None = None
    scope: Annotated[Literal["project", "personal"] | None, Meta(description="project shares a personal one.")] = None
    ttl: Annotated[str | None, Meta(description="How long it holds from now, such as 12h, 30d or 2w; or never.")] = None
    reanchor: Annotated[bool, Meta(description="Whether to note that it holds for the code as it is now.")] = False
    version: Annotated[VersionNumber, Meta(description="The one that you read. If it has moved on, 409.")] = None


@operation("POST", "/v1/memories/{id}/edit", Need.WRITE)
def edit(context: Context, request: EditRequest, writer: MemoryWriter) -> Memory:
    """Change a memory's fields that are given. With `version`, 409 if it has moved on."""

    def attempt() -> Memory:
        old = existing_memory(context, request.id)
        if request.version not in (None, old.version):
            raise _Outdated(f"Memory {old.id} is at version {old.version} by now.", fix="Read it again.")
        changes = _changes(context, old, request)
        new = replace(old, **changes)
        if not consent.is_person(context):
            _check_agents_edit(context, old, new)
        elif old.status is Status.PROPOSED:
            new = _edited_proposal(old, new)
        elif replace(new, pinned=new.pinned or old.pinned, confidence=max(new.confidence, old.confidence)) != old:
            # Any edit but one that unpins it or lowers its confidence says that the memory holds.
            new = replace(_confirmed(context, old), **changes)
        if old.status is Status.STALE and old.type not in SUMMARY_TYPES:
            new = replace(new, status=Status.ACTIVE)
        is_accepted = old.status is Status.PROPOSED and new.status is Status.ACTIVE
        is_contesting = is_accepted or "key" in changes or "scope" in changes
        saved = writer.save(new.revised(), context.actor, contest=is_contesting)
        if saved.pinned and not old.pinned and saved.status in LIVE:
            end_dismissal(context.store, saved.id, context.actor)
        return saved

    context.store.ingest_wiki_edits()
    try:
        return retry_on_conflict(attempt)
    except _Outdated as error:
        raise Conflict(str(error)) from error


class _Outdated(Invalid):
    """A conflict that trying again would not settle."""


def _changes(context: Context, old: Memory, request: EditRequest) -> dict[str, Any]:
    """Return the fields of the memory that the request changes, by name."""
    given = {name: getattr(request, name) for name in ("type", "confidence", "importance", "pinned")}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if request.text is not None:
        text = safe_text(context, request.text)
        if text != old.text:
            changes |= _text_changes(context, old, text)
    if request.title is not None:
        title = clip(safe_text(context, request.title), MAX_TITLE)
        changes["title"] = title or headline(changes.get("text", old.text)) or old.title
    if request.scope:
        changes["scope"] = Scope(request.scope)
    if request.key is not None:
        changes["key"] = safe_key(context, request.key)
        if old.key and old.key.casefold() != (changes["key"] or "").casefold():
            changes["links"] = tuple(link for link in old.links if link.type is not LinkType.CONTRADICTS)
    if request.ttl is not None:
        changes["expires"] = None if request.ttl == "never" else expiry(request.ttl)
    if request.reanchor:
        tree = WorkingTree(checkout_root(context, old.project))
        present = (tree.check(anchor).now for anchor in old.anchors)
        changes["anchors"] = tuple(dict.fromkeys(filter(None, present)))
    return changes


def _check_agents_edit(context: Context, old: Memory, new: Memory) -> None:
    """Raise unless an agent may make this edit."""
    fix = f"They can run `afterword edit {old.id}`."
    if old.status is Status.PROPOSED:
        raise Forbidden("Only the user can change a proposal.", fix="They can run `afterword review`.")
    if new.scope is not old.scope:
        raise Forbidden("Only the user can change who sees a memory.", fix=fix)
    if new.pinned and not old.pinned:
        consent.check_may_pin(context, old.project, new.text, old)
    if replace(new, pinned=new.pinned and old.pinned) != old:
        if old.type in SUMMARY_TYPES or new.type in SUMMARY_TYPES:
            raise Forbidden("Only the user can edit a session's page, or an episode's.", fix=fix)
        consent.check_may_change(context, old, "edit")


def _edited_proposal(old: Memory, new: Memory) -> Memory:
    """Return a proposal after a person's edit. A pin or a new text puts it in force."""
    if new.text != old.text or (new.pinned and not old.pinned):
        return proposal.in_force(new)
    if new.scope is not old.scope:
        fix = f"Accept it first, with `afterword review --accept {old.id}`."
        raise Invalid("A proposal quotes your session, so it stays personal.", fix=fix)
    return new


def _confirmed(context: Context, memory: Memory) -> Memory:
    """Return the memory as confirmed, if it is a person who acts. Sessions and slots have no rivals."""
    is_confirmable = consent.is_person(context) and memory.type not in SUMMARY_TYPES and not memory.slot
    return confirm(context.store, memory) if is_confirmable else memory


def _text_changes(context: Context, old: Memory, text: str) -> dict[str, Any]:
    """Return the fields that change with a new text. Raises Invalid if the memory cannot have it."""
    if old.slot:
        # Raises if the text does not fit.
        budget_bytes = context.settings.slot_bytes
        slots.next_version(
            context.store, old.project, old.slot, text, context.actor.origin, length=None, budget_bytes=budget_bytes
        )
    elif not text:
        raise Invalid("The new text is empty.", fix=f"To be rid of the memory, run `afterword forget {old.id}`.")
    title = old.title if old.slot else title_after_edit(old, text)
    changes = {"text": text, "title": title, "origin": context.actor.origin}
    return changes if consent.is_person(context) else {**changes, "source": Source.INFERRED}


class ResolveRequest(Request, frozen=True, kw_only=True):
    id: str
    rival: Annotated[str, Meta(description="The id of the memory that it conflicts with.")]
    both_hold: Annotated[bool, Meta(description="Whether to keep both, as related.")] = False


@operation("POST", "/v1/memories/{id}/resolve", Need.WRITE)
def resolve(context: Context, request: ResolveRequest) -> Memory:
    """Settle a conflict: this memory supersedes its rival, or both hold."""

    def attempt() -> Memory:
        memory, rival = existing_memory(context, request.id), existing_memory(context, request.rival)
        if memory.project != rival.project or memory.id == rival.id or not memory.is_live(now()):
            raise Invalid(
                f"Memory {memory.id} is in no conflict with {rival.id}.", fix="Name two live ones of one project."
            )
        kind = LinkType.RELATES_TO if request.both_hold else LinkType.SUPERSEDES
        consent.check_may_change(context, rival, "forget")
        kept = _confirmed(context, memory).revised(links=(*_links_except_to(memory, rival), Link(kind, rival.id)))
        if request.both_hold:
            consent.check_may_change(context, memory, "edit")
            other = _confirmed(context, rival).revised(links=_links_except_to(rival, memory))
        else:
            kept = replace(kept, pinned=memory.pinned or (rival.pinned and rival.is_live(now())))
            other = rival.revised(links=_links_except_to(rival, memory), status=Status.SUPERSEDED)
        context.store.commit([kept, other], context.actor)
        return existing_memory(context, memory.id)

    return retry_on_conflict(attempt)


def _links_except_to(memory: Memory, other: Memory) -> tuple[Link, ...]:
    return tuple(link for link in memory.links if link.to != other.id)


def would_publish(context: Context, current: Memory, then: Memory) -> bool:
    """Return whether going back would show others words that were only ever personal."""
    if not then.owner or current.owner or not is_shared(context.store, current.project):
        return False
    return all(each.memory.owner or each.memory.text != then.text for each in context.store.versions(current.id))


class RestoreRequest(Request, frozen=True, kw_only=True):
    id: str
    version: Annotated[VersionNumber, Meta(description="One from its history. The default is the last.")] = None


@operation("POST", "/v1/memories/{id}/restore", Need.WRITE)
def restore(context: Context, request: RestoreRequest, writer: MemoryWriter) -> Memory:
    """Make a memory active again, as it is or as it was. It keeps its pin. Under its key, it then wins."""
    store = context.store

    def attempt() -> Memory:
        current = existing_memory(context, request.id)
        consent.check_may_change(context, current, "restore")
        versions = {each.memory.version: each.memory for each in store.versions(current.id)}
        if (wanted := versions.get(request.version or current.version)) is None:
            kept = ", ".join(map(str, list(versions)[-20:]))
            raise NotFound(f"Memory {current.id} has no version {request.version}.", fix=f"It has: {kept}.")
        if would_publish(context, current, wanted):
            fix = f"To share those words, give them to `afterword edit {current.id}`."
            raise Invalid(f"Version {wanted.version} was personal, and memory {current.id} is shared now.", fix=fix)
        if proposal.was_proposed(versions.values()) and not {current.status, wanted.status} <= set(LIVE):
            if not consent.is_person(context):
                raise Forbidden("Only the user can accept a proposal.", fix="They can run `afterword review`.")
            wanted = proposal.in_force(wanted)
        _remove_superseding_links(context, current.id)
        expires = wanted.expires if wanted.expires and wanted.expires > now() else None
        restored = replace(current.as_it_was(wanted), status=Status.ACTIVE, expires=expires)
        if consent.is_person(context):
            restored = replace(_confirmed(context, restored), pinned=current.pinned or wanted.pinned)
        else:
            restored = replace(restored, pinned=False, scope=current.scope, source=Source.INFERRED)
        return writer.save(restored, context.actor)

    store.ingest_wiki_edits()
    return retry_on_conflict(attempt)


def _remove_superseding_links(context: Context, id: str) -> None:
    """Remove the links by which other memories supersede this one."""
    store = context.store
    for edge in store.edges([id]):
        if edge.type is not LinkType.SUPERSEDES or edge.target != id:
            continue
        if rival := store.memory(edge.source):
            links = tuple(link for link in rival.links if link != Link(LinkType.SUPERSEDES, id))
            if links != rival.links:
                store.commit([rival.revised(links=links)], context.actor)


@operation("POST", "/v1/memories/{id}/forget", Need.WRITE)
def forget(context: Context, request: MemoryRequest, writer: MemoryWriter) -> Memory:
    """Archive a memory: it leaves search and briefs, and its page stays. A session's page takes its events along."""

    def attempt() -> Memory:
        memory = existing_memory(context, request.id)
        if memory.status is Status.ARCHIVED:
            return memory
        consent.check_may_change(context, memory, "forget")
        return writer.save(memory.revised(status=Status.ARCHIVED), context.actor)

    return retry_on_conflict(attempt)
