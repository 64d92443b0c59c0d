"""Changing a memory, and bringing one back."""

from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from afterword.capture.anchors import WorkingTree
from afterword.consolidate import slots
from afterword.model.errors import Conflict, Invalid, NotFound
from afterword.model.event import now
from afterword.model.memory import Link, LinkType, Memory, MemoryType, Scope, Source, Status
from afterword.model.text import headline
from afterword.operations.context import Context
from afterword.operations.memories import Fraction, Markdown, existing, expiry, safe_key, safe_text
from afterword.operations.operation import Need, Request, operation
from afterword.store.guard import has_company
from afterword.store.protocol import retrying

VersionNumber = Annotated[int, Meta(ge=1)] | None


class EditRequest(Request, frozen=True, kw_only=True):
    id: str
    text: Markdown | None = None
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
def edit(context: Context, request: EditRequest) -> Memory:
    """Change a memory's fields that are given. With `version`, 409 if it has moved on."""

    def attempt() -> Memory:
        old = existing(context, request.id)
        if request.version not in (None, old.version):
            raise _Outdated(f"Memory {old.id} is at version {old.version} by now.", fix="Read it again.")
        given = {name: getattr(request, name) for name in ("type", "confidence", "importance", "pinned")}
        changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        if request.text is not None and (text := safe_text(context, request.text)) != old.text:
            changes |= _reworded(context, old, text)
        if request.scope:
            changes["scope"] = Scope(request.scope)
        if request.key is not None:
            changes["key"] = safe_key(request.key)
        if request.ttl is not None:
            changes["expires"] = None if request.ttl == "never" else expiry(request.ttl)
        if request.reanchor:
            tree = WorkingTree(context.root(old.project))
            present = (tree.check(anchor).now for anchor in old.anchors)
            changes["anchors"] = tuple(dict.fromkeys(filter(None, present)))
        if old.status is Status.STALE and old.type is not MemoryType.SESSION:
            changes["status"] = Status.ACTIVE
        return context.keeper.keep(
            old.revised(**changes), context.actor, contest="key" in changes or "scope" in changes
        )

    context.store.take_in_edits()
    try:
        return retrying(attempt)
    except _Outdated as error:
        raise Conflict(str(error)) from error


class _Outdated(Invalid):
    """A conflict that trying again would not settle."""


def _reworded(context: Context, old: Memory, text: str) -> dict[str, Any]:
    if old.slot:
        room = context.services.settings.slot_bytes
        slots.filled(context.store, old.project, old.slot, text, context.actor.origin, length=None, room=room)
    elif not text:
        raise Invalid("The new text is empty.", fix=f"To be rid of the memory, run `afterword forget {old.id}`.")
    title = headline(text) if old.title == headline(old.text) else old.title
    return {"text": text, "title": title, "origin": context.actor.origin}


class ResolveRequest(Request, frozen=True, kw_only=True):
    id: str
    rival: Annotated[str, Meta(description="The id of the memory that it conflicts with.")]
    both_hold: Annotated[bool, Meta(description="Whether to keep both, as related.")] = False


@operation("POST", "/v1/memories/{id}/resolve", Need.WRITE)
def resolve(context: Context, request: ResolveRequest) -> Memory:
    """Settle a conflict: this memory supersedes its rival, or both hold."""

    def attempt() -> Memory:
        memory, rival = existing(context, request.id), existing(context, request.rival)
        if memory.project != rival.project or memory.id == rival.id or not memory.is_live(now()):
            raise Invalid(
                f"Memory {memory.id} is in no conflict with {rival.id}.", fix="Name two live ones of one project."
            )
        kind = LinkType.RELATES_TO if request.both_hold else LinkType.SUPERSEDES
        kept = memory.revised(links=(*_links_but_to(memory, rival), Link(kind, rival.id)))
        other = rival.revised(
            links=_links_but_to(rival, memory), status=rival.status if request.both_hold else Status.SUPERSEDED
        )
        context.store.commit([kept, other], context.actor)
        return existing(context, memory.id)

    return retrying(attempt)


def _links_but_to(memory: Memory, other: Memory) -> tuple[Link, ...]:
    return tuple(link for link in memory.links if link.to != other.id)


def would_publish(context: Context, current: Memory, then: Memory) -> bool:
    """Whether going back would show others words that were only ever personal."""
    if not then.owner or current.owner or not has_company(context.store, current.project):
        return False
    return all(each.memory.owner or each.memory.text != then.text for each in context.store.versions(current.id))


class RestoreRequest(Request, frozen=True, kw_only=True):
    id: str
    version: Annotated[VersionNumber, Meta(description="One from its history. The default is the last.")] = None


@operation("POST", "/v1/memories/{id}/restore", Need.WRITE)
def restore(context: Context, request: RestoreRequest) -> Memory:
    """Make a memory active again, as it is or as it was. Under its key, it then wins."""
    store = context.store

    def attempt() -> Memory:
        current = existing(context, request.id)
        versions = {each.memory.version: each.memory for each in store.versions(current.id)}
        if (wanted := versions.get(request.version or current.version)) is None:
            kept = ", ".join(map(str, list(versions)[-20:]))
            raise NotFound(f"Memory {current.id} has no version {request.version}.", fix=f"It has: {kept}.")
        if would_publish(context, current, wanted):
            fix = f"To share those words, give them to `afterword edit {current.id}`."
            raise Invalid(f"Version {wanted.version} was personal, and memory {current.id} is shared now.", fix=fix)
        for edge in store.edges([current.id]):
            if edge.type is LinkType.SUPERSEDES and edge.target == current.id and (rival := store.memory(edge.source)):
                links = tuple(link for link in rival.links if (link.type, link.to) != (edge.type, current.id))
                if links != rival.links:
                    store.commit([rival.revised(links=links)], context.actor)
        expires = wanted.expires if wanted.expires and wanted.expires > now() else None
        source = Source.EXPLICIT if wanted.key else wanted.source
        restored = replace(current.as_it_was(wanted), status=Status.ACTIVE, expires=expires, source=source)
        return context.keeper.keep(restored, context.actor)

    store.take_in_edits()
    return retrying(attempt)
