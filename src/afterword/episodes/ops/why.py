"""The operation that finds the sources of a memory, or the episode behind a git commit or a line of code."""

import os
import re
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from afterword.api.context import Context
from afterword.api.operation import Need, Request, operation
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.why.matching import Match
from afterword.episodes.why.origins import CodeOrigin, Evidence, render_lines, render_origin
from afterword.episodes.why.places import find_file, find_place, readings
from afterword.episodes.why.reasons import Topic, describe_match
from afterword.episodes.why.tracing import Tracer, records_of
from afterword.memories.ops.history import Reasons, reasons_for
from afterword.model.commits import commit_of
from afterword.model.errors import Invalid, NotFound
from afterword.model.event import Kind
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.speaker import apply_amendments
from afterword.projects.resolve import callers_checkout
from afterword.sessions.pages import write_page
from afterword.text.strings import clip


class WhyRequest(Request, frozen=True):
    id: Annotated[str, Meta(max_length=4096)]


class CommitReasons(Reasons, kw_only=True):
    """The reasons for the page of the session behind a commit, with the commit's origin."""

    origins: list[CodeOrigin]
    text: str


class LineReasons(Struct):
    path: str
    origins: list[CodeOrigin]
    text: str


@operation("POST", "/local/why", Need.READ)
def why_anything(context: Context, request: WhyRequest, handoffs: Handoffs) -> Reasons | LineReasons:
    """Say where a memory came from or, for a git commit or a line of code, which episode wrote it and why."""
    name = request.id
    if context.store.memory(name):
        return reasons_for(context, name)
    folders = [context.folder, callers_checkout(context).root] if context.folder else []
    if places := list(readings(name)):
        if not folders:
            raise Invalid("There is no folder to look in.", fix="Ask `file_history`, with a line and a project.")
        place = find_place(places, folders)
        traced = Tracer(context, handoffs, os.path.dirname(place.path)).trace_lines(place)
        return LineReasons(traced.path, traced.origins, render_lines(*traced))
    memories = list(map(Candidate.of, context.store.memories_by_prefix(name)))
    if memories and not find_file(name, folders):
        commit = Tracer(context, handoffs, context.folder).find_commit(name) if context.folder else None
        commits = [Candidate(commit.hash, "git commit")] if commit else []
        return reasons_for(context, complete_id(name, [*memories, *commits], context.actor.origin))
    if found := _trace_commit(context, handoffs, name):
        return found
    if find_file(name, folders):
        fix = "Add a line, as in PATH:12. `afterword history PATH` shows a whole file's past."
        raise Invalid(f"{clip(name, 200)} is a file.", fix=fix)
    if _is_hash(name):
        raise NotFound(f"{name} is no memory, and no commit that is here or that a session was seen to make.")
    return reasons_for(context, name)


def _trace_commit(context: Context, handoffs: Handoffs, name: str) -> CommitReasons | None:
    """Return the reasons for a commit, or None if there is none such. Raise NotFound if no session is behind it."""
    tracer = Tracer(context, handoffs, context.folder) if context.folder else None
    commit = tracer.find_commit(name) if tracer else None
    origin, matches = tracer.trace_commit(commit) if tracer and commit else (None, [])
    hash = commit.hash if commit else name.lower()
    if not matches and _is_hash(hash):
        origin, matches = _trace_hash(context, handoffs, hash) or (origin, [])
    if origin is None:
        return None
    if not matches:
        raise NotFound(render_origin(origin))
    reasons = _session_reasons(context, handoffs, matches[0])
    return CommitReasons(**asdict(reasons), origins=[origin], text=render_origin(origin))


def _trace_hash(context: Context, handoffs: Handoffs, hash: str) -> tuple[CodeOrigin, list[Match]] | None:
    """Return the origin of a commit that a session was seen to make in any project. It needs no checkout."""
    for project in dict.fromkeys(event.project for event in context.store.commit_events(hash)):
        records = records_of(context, handoffs, project)
        for each in records.committers_by_hash(hash):
            match = Match(each.moment, [Evidence.HASH], is_guess=False, committer=each)
            episode = describe_match(records, match, Topic.of([], each.commit.subject), "")
            return CodeOrigin(commit=None, episodes=[episode]), [match]
    return None


def _session_reasons(context: Context, handoffs: Handoffs, match: Match) -> Reasons:
    """Return the reasons for the page of a match's session. Its events are the last prompts, and the commit or edit."""
    store, session = context.store, match.moment.session
    if store.memory(session.page_id) is None:
        write_page(store, session, handoffs.index.logs.of(session))
    reasons = reasons_for(context, session.page_id)
    earlier = [
        each for each in apply_amendments(store.events(session.project, session.id)) if each.order <= match.moment.time
    ]
    commits = [each for each in earlier if each.order == match.moment.time and commit_of(each)]
    prompts = [each for each in earlier if each.kind is Kind.PROMPT]
    reasons.events = [*prompts[-3:], *([match.edit] if match.edit else commits[-1:])]
    return reasons


def _is_hash(name: str) -> bool:
    return bool(re.fullmatch("[0-9a-fA-F]{7,64}", name))
