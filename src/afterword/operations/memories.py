"""Saving, reading and forgetting memories."""

import itertools
import re
from datetime import datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from afterword.capture.checkout import relative_path
from afterword.capture.cleaning import clean, without_own_output
from afterword.capture.redaction import PRIVATE_MARK
from afterword.model.errors import Invalid, NotFound
from afterword.model.event import now
from afterword.model.memory import MAX_TEXT, Anchor, Link, LinkType, Memory, MemoryType, Origin, Scope, Source, Status
from afterword.model.text import clip, digest, headline
from afterword.operations.context import Context, ProjectName
from afterword.operations.operation import Request, operation
from afterword.store.protocol import retrying

_DURATION = re.compile(r"(\d{1,5})([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
Fraction = Annotated[float, Meta(ge=0, le=1, description="A number from 0 to 1.")]


class RememberRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    text: Annotated[str, Meta(max_length=MAX_TEXT, description=f"Markdown, at most {MAX_TEXT:,} characters.")]
    type: Annotated[MemoryType | None, Meta(description=f"One of {', '.join(MemoryType)}. The default is fact.")] = None
    key: Annotated[str | None, Meta(description="What the memory is about, such as db.port.")] = None
    confidence: Annotated[Fraction | None, Meta(description="A number from 0 to 1. The default is 0.8.")] = None
    importance: Annotated[Fraction | None, Meta(description="A number from 0 to 1. The default is 0.5.")] = None
    scope: Annotated[Scope | None, Meta(description=f"One of {', '.join(Scope)}. The default is project.")] = None
    source: Annotated[Source | None, Meta(description="inferred (the default), or explicit if a person said so.")] = (
        None
    )
    files: Annotated[list[str], Meta(max_length=20, description="Up to 20 files that it is about.")] = []  # noqa: RUF012
    links: Annotated[
        list[Link], Meta(max_length=20, description=f"Up to 20, each {{type, to}}. The types: {', '.join(LinkType)}.")
    ] = []  # noqa: RUF012
    pinned: Annotated[bool, Meta(description="Whether every brief starts with it.")] = False
    ttl: Annotated[str | None, Meta(description="How long it holds, such as 90m, 12h, 30d or 2w.")] = None


class MemoryRequest(Request, frozen=True):
    id: str


@operation("POST", "/v1/memories")
def remember(context: Context, request: RememberRequest) -> Memory:
    """Save a memory. Saving the same text again updates that memory, so a retry is safe."""
    text = without_own_output(request.text) if context.actor.origin is not Origin.PERSON else request.text
    text = clean(text).strip()
    if not text.replace(PRIVATE_MARK, "").strip():
        raise Invalid("There is nothing to remember: the text is empty, or all of it is private.")
    key = clip(clean(request.key or ""), 200) or None
    chosen = {
        "type": request.type,
        "confidence": request.confidence,
        "importance": request.importance,
        "scope": request.scope,
        "source": request.source,
        "pinned": request.pinned or None,
        "anchors": tuple(Anchor(clip(clean(_in_project(context, file)), 500)) for file in request.files) or None,
        "expires": _expiry(request.ttl),
    }
    given: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
    project = context.project_to_write(request.project).id
    if request.links:
        given["links"] = tuple(Link(link.type, _linkable(context, project, link).id) for link in request.links)

    def attempt() -> Memory:
        # The id comes from the text, so that two who save it at once collide. A page edited since has moved on.
        ids = (digest(project, key or "", text, str(number), length=12) for number in itertools.count())
        id, old = next((id, old) for id in ids if (old := context.store.memory(id)) is None or old.text == text)
        origin = context.actor.origin
        if old is None:
            new = Memory(id=id, project=project, title=headline(text), text=text, key=key, origin=origin, created=now())
            return _commit(context, replace(new, **{"type": MemoryType.FACT, **given}))
        if not old.is_live(now()):
            new = replace(old, **{"status": Status.ACTIVE, "expires": None, "origin": origin, "pinned": False, **given})
        elif origin is Origin.PERSON or old.origin is origin:
            new = replace(old, origin=origin, **given)
        else:
            new = old  # An agent that repeats a person's memory does not get to change it.
        return old if new == old else _commit(context, replace(new, version=old.version + 1))

    return retrying(attempt)


@operation("GET", "/v1/memories/{id}")
def read_memory(context: Context, request: MemoryRequest) -> Memory:
    """Read a memory, whatever its status."""
    return _existing(context, request.id)


@operation("POST", "/v1/memories/{id}/forget")
def forget(context: Context, request: MemoryRequest) -> Memory:
    """Archive a memory: it leaves search and briefs, and its page stays. A session's page takes its events along."""

    def attempt() -> Memory:
        memory = _existing(context, request.id)
        if memory.status is Status.ARCHIVED:
            return memory
        if memory.pinned and context.actor.origin is not Origin.PERSON:
            raise Invalid("The user pinned this memory.", fix=f"They can run `afterword forget {memory.id}`.")
        return _commit(context, replace(memory, status=Status.ARCHIVED, version=memory.version + 1))

    return retrying(attempt)


def _existing(context: Context, id: str) -> Memory:
    if memory := context.store.memory(id):
        return memory
    if context.store.events_by_id(id):
        raise NotFound(f"{id} is an event, not a memory.", fix="To hide a session's events, forget its page.")
    raise NotFound(f"There is no memory {clip(id, 80)!r}.", fix="Find its id with a search.")


def _linkable(context: Context, project: str, link: Link) -> Memory:
    target = _existing(context, link.to)
    if target.project != project:
        raise Invalid(f"Memory {target.id} is in another project.", fix="Link only within one.")
    if link.type is LinkType.SUPERSEDES and target.pinned and context.actor.origin is not Origin.PERSON:
        raise Invalid(f"The user pinned memory {target.id}.", fix="Use the link type contradicts instead.")
    return target


def _commit(context: Context, memory: Memory) -> Memory:
    """In one commit with the memories that it supersedes."""
    targets = (link.to for link in memory.links if link.type is LinkType.SUPERSEDES and link.to != memory.id)
    outdated = [old for old in map(context.store.memory, dict.fromkeys(targets)) if old and old.is_live(now())]
    retired = [replace(old, status=Status.SUPERSEDED, version=old.version + 1) for old in outdated]
    context.store.commit([memory, *(retired if memory.is_live(now()) else [])], context.actor)
    return _existing(context, memory.id)


def _in_project(context: Context, file: str) -> str:
    return relative_path(file, context.folder, context.checkout()) if context.folder else file


def _expiry(ttl: str | None) -> datetime | None:
    if ttl is None:
        return None
    if not (match := _DURATION.fullmatch(ttl.strip().lower())):
        raise Invalid(f"{clip(ttl, 40)!r} is not a duration.", fix="Write it like 90m, 12h, 30d or 2w.")
    return now() + timedelta(seconds=int(match[1]) * _SECONDS[match[2]])
