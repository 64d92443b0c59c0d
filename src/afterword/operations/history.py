"""A memory's past, where it came from, and its neighbours. The same for a file, and for a commit."""

import re
from datetime import datetime
from itertools import chain, islice
from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context, ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.checkout import relative_path
from afterword.capture.git import git
from afterword.capture.renames import former_names
from afterword.consolidate.handoffs import Handoffs
from afterword.consolidate.pages import write_page
from afterword.consolidate.standing import standings
from afterword.model.commits import commit_of
from afterword.model.errors import NotFound
from afterword.model.event import Event, Kind, now
from afterword.model.memory import LinkType, Memory
from afterword.model.text import clip
from afterword.operations.memories import MemoryRequest, existing
from afterword.projects.resolve import callers_checkout, checkout_root, project_to_read
from afterword.recall import occasions
from afterword.recall.doubts import doubts_for
from afterword.store.protocol import Edge, Version, View

MAX_RELATED = 50
_MOST_EVENTS = 20


class MemoryHistory(Struct):
    versions: Annotated[list[Version], Meta(description="Oldest first.")]
    chain: Annotated[list[Memory], Meta(description="It, and those that it superseded or that superseded it, by age.")]


@operation("GET", "/v1/memories/{id}/history", Need.READ)
def history(context: Context, request: MemoryRequest) -> MemoryHistory:
    """Each version of a memory, and the chain of memories that replaced one another."""
    memory = existing(context, request.id)
    replaced, _ = _reach(context.store, memory, MAX_RELATED, LinkType.SUPERSEDES)
    return MemoryHistory(context.store.versions(memory.id), sorted(replaced, key=lambda each: each.created))


class Reasons(Struct, kw_only=True):
    memory: Memory
    strength: Annotated[float, Meta(description="How much of it is left, from 1 down to 0.")]
    confidence: Annotated[float, Meta(description="Its page's confidence, after repeats and idle time.")]
    reads: int
    repeats: int
    last_touched: datetime
    warnings: list[str]
    rivals: Annotated[list[Memory], Meta(description="Those that it conflicts with.")]
    events: Annotated[list[Event], Meta(description="Those that it came from, or that bore it out.")]
    memories: Annotated[list[Memory], Meta(description="Those that it was written from.")]


@operation("GET", "/v1/memories/{id}/why", Need.READ)
def why(context: Context, request: MemoryRequest) -> Reasons:
    """Where a memory came from, and how strong it is."""
    return reasons_for(context, request.id)


def reasons_for(context: Context, id: str) -> Reasons:
    """Return a memory's sources, strength and warnings."""
    store, memory = context.store, existing(context, id)
    left = standings(store, context.settings.half_lives, [memory], now())[memory.id]
    ids = dict.fromkeys([*memory.events, *(repeat.event for repeat in store.repeats(memory.id)[-10:])])
    events = [event for id in ids for event in store.events_by_id(id) if event.project == memory.project]
    if memory.session and not memory.events:
        events = [event for event in store.events(memory.project, memory.session) if event.text or event.command]
    doubts = doubts_for(context, memory.project).about([memory])[memory.id]
    return Reasons(
        memory=memory,
        strength=round(left.strength, 4),
        confidence=round(left.confidence, 4),
        reads=left.activity.reads,
        repeats=left.activity.repeats,
        last_touched=left.activity.touched,
        warnings=[doubt.text for doubt in doubts],
        rivals=list(filter(None, map(store.memory, dict.fromkeys(doubt.rival for doubt in doubts)))),
        events=[*events[:1], *events[1:][1 - _MOST_EVENTS :]],
        memories=list(filter(None, map(store.memory, memory.derived_from))),
    )


class WhyRequest(Request, frozen=True):
    id: str


@operation("POST", "/local/why", Need.READ)
def why_anything(context: Context, request: WhyRequest, handoffs: Handoffs) -> Reasons:
    """For a git commit: its session's page, and the prompt that led to it."""
    store = context.store
    if store.memory(request.id) or not (wanted := _commit_named(context, request.id)):
        return reasons_for(context, request.id)
    for event in store.commit_events(wanted):
        own = commit_of(event).partition(" ")[0]
        is_same_commit = own.startswith(wanted) or wanted.startswith(own)
        if is_same_commit and (session := store.session(event.project, event.session)):
            if store.memory(session.page_id) is None:
                write_page(store, session, handoffs.summary(session))
            reasons = reasons_for(context, session.page_id)
            earlier = [each for each in store.events(session.project, session.id) if each.order <= event.order]
            reasons.events = [*[each for each in earlier if each.kind is Kind.PROMPT][-3:], event]
            return reasons
    raise NotFound(
        f"{clip(request.id, 80)} is no memory, and no commit that a session was seen to make.",
        fix="A rebase or a squash gives a commit a new hash: search for its subject instead.",
    )


def _commit_named(context: Context, name: str) -> str:
    """Its hash, or empty. A name such as HEAD is looked up in the caller's checkout."""
    if re.fullmatch("[0-9a-f]{7,64}", name.lower()):
        return name.lower()
    if not context.folder:
        return ""
    return "".join(git(context.folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")).strip()


class MemoryGraph(Struct):
    memories: list[Memory]
    links: list[Edge]


@operation("GET", "/v1/memories/{id}/graph", Need.READ)
def graph(context: Context, request: MemoryRequest) -> MemoryGraph:
    """The memories within two links of one."""
    return graph_around(context, request.id)


def graph_around(context: Context, id: str) -> MemoryGraph:
    return MemoryGraph(*_reach(context.store, existing(context, id), 2))


def _reach(store: View, start: Memory, depth: int, only: LinkType | None = None) -> tuple[list[Memory], list[Edge]]:
    found, frontier, edges = {start.id: start}, [start.id], set()
    for _ in range(depth):
        near = {edge for edge in store.edges(frontier) if only in (None, edge.type)}
        edges |= near
        frontier = sorted({end for edge in near for end in (edge.source, edge.target)} - found.keys())
        found |= {each.id: each for each in map(store.memory, frontier[: MAX_RELATED - len(found)]) if each}
        if not frontier or len(found) >= MAX_RELATED:
            break
    inside = (edge for edge in edges if edge.source in found and edge.target in found)
    return list(found.values()), sorted(inside, key=lambda edge: (edge.source, edge.target, edge.type))


class FileChange(Struct, kw_only=True):
    session: str
    page: Annotated[str, Meta(description="The id of the session's page.")]
    agent: str
    title: str
    time: datetime
    edits: int
    commit: Annotated[str, Meta(description="The session's first after its last edit, as `HASH subject`; or empty.")]


class FileHistory(Struct, kw_only=True):
    path: str
    memories: list[Memory] = []
    warnings: dict[str, list[str]] = {}
    changes: Annotated[list[FileChange], Meta(description="By session, newest first.")] = []
    events: Annotated[list[Event], Meta(description="The latest reads and edits, oldest first.")] = []


class FileRequest(Request, frozen=True, kw_only=True):
    path: Annotated[str, Meta(min_length=1, max_length=4096, description="Absolute, or from the repository's root.")]
    limit: Annotated[int, Meta(ge=1, le=200, description="From 1 to 200.")] = 20
    project: ProjectName = ""


@operation("POST", "/v1/files/history", Need.READ)
def file_history(context: Context, request: FileRequest) -> FileHistory:
    """What was done to a file, and what was learned about it."""
    store, paths = context.store, [request.path]
    if context.folder:
        checkout = callers_checkout(context)
        paths = [relative_path(request.path, base, checkout) for base in (checkout.root, context.folder)]
    if (project := project_to_read(context, request.project)) is None:
        return FileHistory(path=paths[-1])
    path = next((path for path in paths if store.file_events(project.id, path, 1)), paths[-1])
    doubts, formerly = doubts_for(context, project.id), former_names(checkout_root(context, project.id), path)
    memories = occasions.learned_about(store, project.id, path, doubts.tree, now(), formerly)[: request.limit]
    past = (occasions.changes(store, project.id, name, looking_back=2000) for name in (path, *formerly))
    changes = [
        FileChange(
            session=session.id,
            page=session.page_id,
            agent=session.agent,
            title=title,
            time=time,
            edits=edits,
            commit=commit,
        )
        for session, title, time, edits, commit in islice(chain.from_iterable(past), request.limit)
    ]
    events = store.file_events(project.id, path, request.limit)[::-1]
    return FileHistory(path=path, memories=memories, warnings=doubts.warnings(memories), changes=changes, events=events)
