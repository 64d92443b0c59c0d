"""Saving, reading and forgetting memories."""

import os
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.given_text import safe_key, safe_text
from afterword.memories import consent
from afterword.memories.anchors import WorkingTree
from afterword.memories.lookup import existing_memory
from afterword.memories.writer import MemoryWriter, is_less_trusted
from afterword.model import conflict, lookup_keys
from afterword.model.durations import expiry
from afterword.model.errors import Forbidden, Invalid
from afterword.model.event import Event, now
from afterword.model.memory import (
    MAX_TEXT,
    PERSONAL_TYPES,
    Anchor,
    Link,
    LinkType,
    Memory,
    MemoryType,
    Origin,
    Repeat,
    Scope,
    Source,
    Status,
)
from afterword.model.project import Project
from afterword.projects.checkout import relative_path
from afterword.projects.resolve import callers_checkout, checkout_root, project_to_write
from afterword.projects.team_project import is_restricted, team_project_to_write
from afterword.projects.teams import personal_id
from afterword.redaction.cleaning import clean
from afterword.redaction.private_tags import PRIVATE_MARK
from afterword.store.authorization import is_shared
from afterword.store.conflict_resolution import MAX_RIVALS, confirm
from afterword.store.protocol import SystemStore, retry_on_conflict
from afterword.text.strings import clip, digest, headline

Fraction = Annotated[float, Meta(ge=0, le=1, description="A number from 0 to 1.")]
Markdown = Annotated[str, Meta(max_length=MAX_TEXT, description=f"Markdown, at most {MAX_TEXT:,} characters.")]


class RememberRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    text: Markdown
    type: Annotated[MemoryType | None, Meta(description=f"One of {', '.join(MemoryType)}. The default is fact.")] = None
    key: Annotated[str | None, Meta(description="What the memory is about, such as db.port.")] = None
    confidence: Annotated[Fraction | None, Meta(description="A number from 0 to 1. The default is 0.8.")] = None
    importance: Annotated[Fraction | None, Meta(description="A number from 0 to 1. The default is 0.5.")] = None
    scope: Annotated[
        Scope | None,
        Meta(description=f"One of {', '.join(Scope)}. The default is project; in a team, personal for a preference."),
    ] = None
    source: Annotated[Source | None, Meta(description="inferred (the default), or explicit if a person said so.")] = (
        None
    )
    files: Annotated[list[str], Meta(max_length=20, description="Up to 20 files that it is about.")] = []  # noqa: RUF012
    symbol: Annotated[str, Meta(max_length=200, description="A function, class or constant in the first file.")] = ""
    links: Annotated[
        list[Link], Meta(max_length=20, description=f"Up to 20, each {{type, to}}. The types: {', '.join(LinkType)}.")
    ] = []  # noqa: RUF012
    pinned: Annotated[bool, Meta(description="Whether every brief starts with it.")] = False
    ttl: Annotated[str | None, Meta(description="How long it holds, such as 90m, 12h, 30d or 2w.")] = None


@operation("POST", "/v1/memories", Need.WRITE)
def remember(context: Context, request: RememberRequest, system: SystemStore, writer: MemoryWriter) -> Memory:
    """Save a memory. Saving the same text again updates that memory, so a retry is safe."""
    text, key = safe_text(context, request.text), safe_key(context, request.key)
    if not text.replace(PRIVATE_MARK, "").strip():
        raise Invalid("There is nothing to remember: the text is empty, or all of it is private.")
    expires, origin = expiry(request.ttl), context.actor.origin
    if request.symbol and not request.files:
        raise Invalid("A symbol needs the file that defines it.", fix="Give that too.")
    project = _project_for(context, request, system).id
    is_about_a_person = request.type in PERSONAL_TYPES and is_shared(context.store, project)
    scope = request.scope or (Scope.PERSONAL if is_about_a_person else None)
    is_quoting = origin is not Origin.PERSON and request.source is Source.EXPLICIT
    backing = _backing(context, project, text, key) if is_quoting else None
    links = tuple(_permitted_link(context, project, link, text) for link in request.links)
    chosen = {
        "type": request.type,
        "confidence": request.confidence,
        "importance": request.importance,
        "scope": scope,
        "source": None if is_quoting and not backing else request.source,
        "pinned": request.pinned or None,
        "anchors": _anchors(context, project, request) or None,
        "links": links or None,
        "events": backing and (backing.id,),
        "expires": expires,
    }
    given: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
    retiring = [link.to for link in links if link.type is LinkType.SUPERSEDES]

    def attempt() -> Memory:
        id, old = _id_for(context, project, key, text, system, is_personal=scope is Scope.PERSONAL)
        if request.pinned:
            consent.check_may_pin(context, project, text, old)
        if old is None:
            new = Memory(id=id, project=project, title=headline(text), text=text, key=key, origin=origin, created=now())
            new = replace(new, **{"author": context.actor.user, "type": MemoryType.FACT, **given})
            twin = (
                None if origin is Origin.PERSON or request.links or request.files or key else writer.find_duplicate(new)
            )
            if twin and is_less_trusted(new, than=twin):
                return _repeated_by_agent(context, twin, writer, pinned=request.pinned)
        elif not old.is_live(now()):
            _check_may_revive(context, old)
            fresh = {
                "status": Status.ACTIVE,
                "expires": None,
                "origin": origin,
                "pinned": False,
                "source": Source.INFERRED,
            }
            new = replace(old, **{**fresh, **given})
        elif origin is Origin.PERSON or _is_agents_own(old, origin, is_backed=backing is not None):
            is_deciding = origin is Origin.PERSON and (request.source is Source.EXPLICIT or bool(retiring))
            new = confirm(context.store, old) if is_deciding else old
            new = replace(_said_again(context, new), **{"origin": origin, "status": Status.ACTIVE, **given})
        else:
            return _repeated_by_agent(context, old, writer, pinned=request.pinned)
        return writer.save(new, context.actor, retiring=retiring)

    with writer.lock(project, key, text):
        return retry_on_conflict(attempt)


def _backing(context: Context, project: str, text: str, key: str | None) -> Event | None:
    """Return the prompt that an agent quotes, unless a person has decided on that key since."""
    rivals = context.store.memories_by_key(project, [lookup_keys.of_key(key)], now(), MAX_RIVALS) if key else []
    since = consent.last_decided_at(context, [rival for rival in rivals if rival.text != text])
    return consent.prompt_that_says(context, project, text, since)


def _is_agents_own(memory: Memory, origin: Origin, *, is_backed: bool) -> bool:
    """Return whether an agent that saves the memory again may change it."""
    if memory.origin is not origin or memory.pinned or memory.edited_by_hand:
        return False
    return is_backed or not conflict.is_confirmed(memory)


def _repeated_by_agent(context: Context, memory: Memory, writer: MemoryWriter, *, pinned: bool) -> Memory:
    """Count the repeat, and change nothing but for a pin that the user asked for."""
    _said_again(context, memory)
    if not pinned or memory.pinned:
        return memory
    consent.check_may_pin(context, memory.project, memory.text, memory)
    return writer.save(memory.revised(pinned=True), context.actor, contest=False)


def _check_may_revive(context: Context, memory: Memory) -> None:
    if consent.is_person(context) or not consent.was_retired_by_person(context, memory):
        return
    if not consent.prompt_that_says(context, memory.project, memory.text, consent.last_decided_at(context, [memory])):
        raise Forbidden(
            f"This was saved before as memory {memory.id}, which the user has {memory.status}.",
            fix=f"If it holds again, tell them. They can run `afterword restore {memory.id}`.",
        )


def _id_for(
    context: Context, project: str, key: str | None, text: str, system: SystemStore, *, is_personal: bool
) -> tuple[str, Memory | None]:
    """The id for a text, and the memory that has that id if it is the same one.

    An id is made from the text, so that two who save it at once collide. It is passed over if its memory has been
    edited since, or is another user's.
    """
    whole, number = system.unrestricted, 0
    while True:
        id = digest(project, key or "", text, str(number), length=12)
        if is_personal:
            id = personal_id(context.store, project, id)
        if (old := whole.memory(id)) is None:
            return id, None
        # Saying to oneself what a team has shared does not take it from them.
        is_the_teams = is_personal and not old.owner and is_shared(whole, project)
        if old.text == text and context.rights.sees_memory(old) and not is_the_teams:
            return id, old
        number += 1


def _project_for(context: Context, request: RememberRequest, system: SystemStore) -> Project:
    project = project_to_write(context, request.project)
    if request.scope is not Scope.TEAM or not is_shared(context.store, project.id):
        return project
    if is_restricted(context, project):
        raise Forbidden(
            f"Access to {project.name} is restricted, and the whole team would see this.", fix="Leave the scope out."
        )
    if (team := team_project_to_write(context, project, system)) is None:
        raise Forbidden(f"You are not in the team whose project {project.name} is.", fix="Leave the scope out.")
    return team


def _permitted_link(context: Context, project: str, link: Link, text: str) -> Link:
    """Return the link by id. Unasked, an agent's memory can only contradict a person's, not supersede it."""
    target = existing_memory(context, link.to)
    if target.project != project:
        raise Invalid(f"Memory {target.id} is in another project.", fix="Link only within one.")
    if link.type is not LinkType.SUPERSEDES or consent.is_person(context) or not target.is_live(now()):
        return Link(link.type, target.id)
    if target.pinned:
        raise Invalid(f"The user pinned memory {target.id}.", fix="Use the link type contradicts instead.")
    since = consent.last_decided_at(context, [target])
    is_allowed = consent.may_overrule(context, target) or consent.prompt_that_says(context, project, text, since)
    return Link(LinkType.SUPERSEDES if is_allowed else LinkType.CONTRADICTS, target.id)


def _said_again(context: Context, memory: Memory) -> Memory:
    """It counts once a day, so that a retry does not."""
    if (today := now().date()) != memory.created.date():
        context.store.commit([Repeat(memory.id, today.isoformat())], context.actor)
    return memory


def _anchors(context: Context, project: str, request: RememberRequest) -> tuple[Anchor, ...]:
    if not request.files:
        return ()
    tree = WorkingTree(checkout_root(context, project))
    first, *others = (clip(clean(_in_project(context, file)), 500) for file in request.files)
    return tree.anchor(first, clip(clean(request.symbol), 200)), *map(tree.anchor, others)


def _in_project(context: Context, file: str) -> str:
    """Agents give paths from the repository's root, and people from where they stand."""
    if not context.folder:
        return file
    checkout = callers_checkout(context)
    paths = [relative_path(file, base, checkout) for base in (context.folder, checkout.root)]
    return next((path for path in paths if os.path.exists(os.path.join(checkout.root, path))), paths[0])
