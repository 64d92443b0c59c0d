"""The `remember` operation. `memories.deduplication` decides whether its text is a new memory."""

import os
from typing import Annotated

from msgspec import Meta

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.given_text import safe_key, safe_text
from afterword.memories import consent
from afterword.memories.anchors import WorkingTree
from afterword.memories.deduplication import Draft, save_draft
from afterword.memories.dismissals import end_dismissal
from afterword.memories.lookup import existing_memory
from afterword.memories.writer import MemoryWriter
from afterword.model import lookup_keys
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
    Scope,
    Source,
)
from afterword.model.project import Project
from afterword.projects.checkout import relative_path
from afterword.projects.resolve import callers_checkout, checkout_root, project_to_write
from afterword.projects.team_project import is_restricted, team_project_to_write
from afterword.redaction.cleaning import clean
from afterword.redaction.private_tags import PRIVATE_MARK
from afterword.store.authorization import is_shared
from afterword.store.conflict_resolution import MAX_RIVALS
from afterword.store.protocol import SystemStore
from afterword.text.strings import clip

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
    draft = _draft_of(context, request, system)
    memory = save_draft(context, draft, system.unrestricted, writer)
    end_dismissal(context.store, memory.id, context.actor)
    return memory


def _draft_of(context: Context, request: RememberRequest, system: SystemStore) -> Draft:
    """Check and redact a request, and return what it asks to save. Its project is created if need be."""
    text = safe_text(context, request.text)
    key = safe_key(context, request.key)
    if not text.replace(PRIVATE_MARK, "").strip():
        raise Invalid("There is nothing to remember: the text is empty, or all of it is private.")
    expires = expiry(request.ttl)
    if request.symbol and not request.files:
        raise Invalid("A symbol needs the file that defines it.", fix="Give that too.")
    project = _project_for(context, request, system).id
    is_about_a_person = request.type in PERSONAL_TYPES and is_shared(context.store, project)
    # An agent's word that the user said so counts only if a prompt shows it.
    is_quoting = not consent.is_person(context) and request.source is Source.EXPLICIT
    prompt = _quoted_prompt(context, project, text, key) if is_quoting else None
    links = tuple(_permitted_link(context, project, link, text) for link in request.links)
    fields = {
        "type": request.type,
        "confidence": request.confidence,
        "importance": request.importance,
        "scope": request.scope or (Scope.PERSONAL if is_about_a_person else None),
        "source": None if is_quoting and not prompt else request.source,
        "pinned": request.pinned or None,
        "anchors": _anchors(context, project, request) or None,
        "links": links or None,
        "events": (prompt.id,) if prompt else None,
        "expires": expires,
    }
    given = {name: value for name, value in fields.items() if value is not None}
    return Draft(project, text, key, given, is_quoted=prompt is not None)


def _quoted_prompt(context: Context, project: str, text: str, key: str | None) -> Event | None:
    """Return the prompt that an agent quotes, unless a person has decided on that key since."""
    rivals = context.store.memories_by_key(project, [lookup_keys.of_key(key)], now(), MAX_RIVALS) if key else []
    since = consent.last_decided_at(context, [rival for rival in rivals if rival.text != text])
    return consent.quoted_prompt(context, project, text, since)


def _project_for(context: Context, request: RememberRequest, system: SystemStore) -> Project:
    """Return the project to save in: the caller's, or for the scope team its team project."""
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


def _anchors(context: Context, project: str, request: RememberRequest) -> tuple[Anchor, ...]:
    """Return an anchor for each file of the request. The symbol is in the first."""
    if not request.files:
        return ()
    tree = WorkingTree(checkout_root(context, project))
    first, *others = (clip(clean(_path_in_project(context, file)), 500) for file in request.files)
    return tree.anchor(first, clip(clean(request.symbol), 200)), *map(tree.anchor, others)


def _path_in_project(context: Context, file: str) -> str:
    """Return a file's path from the repository's root.

    Agents give paths from the repository's root, and people from where they stand.
    """
    if not context.folder:
        return file
    checkout = callers_checkout(context)
    paths = [relative_path(file, base, checkout) for base in (context.folder, checkout.root)]
    return next((path for path in paths if os.path.exists(os.path.join(checkout.root, path))), paths[0])
