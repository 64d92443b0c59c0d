"""The operations that return the brief or a query's context without a hook, and that take something out of hints."""

from typing import Annotated

from msgspec import Meta

from afterword.api.context import Context
from afterword.api.fields import ContextText, ProjectName, QueryText
from afterword.api.operation import Need, Request, operation
from afterword.brief.contributors import builder_for
from afterword.brief.recipient import Recipient
from afterword.embeddings.service import EmbeddingService
from afterword.episodes import sent_handoffs
from afterword.episodes.choice import Location
from afterword.episodes.dismissals import dismiss_finding
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.lookup import location_in
from afterword.episodes.ops.episodes import ChangeEpisodeRequest, EpisodeInfo, change_episode
from afterword.memories.lookup import MemoryRequest, memory_or_event_id
from afterword.memories.ops import edit
from afterword.memories.writer import MemoryWriter
from afterword.model.dismissal import Reason
from afterword.model.episode_status import EpisodeStatus
from afterword.model.event import Event, now
from afterword.model.memory import Memory
from afterword.projects.resolve import checkout_root, project_to_read
from afterword.sessions.findings import may_hold_findings
from afterword.text.packing import BYTES_PER_TOKEN, estimate_tokens, pack


class ContextRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    query: QueryText = ""
    budget: Annotated[
        Annotated[int, Meta(ge=1, le=100_000)] | None,
        Meta(description="From 1 to 100,000 tokens, at four bytes each. The default is the brief_tokens setting."),
    ] = None
    at_checkout: Annotated[bool, Meta(description="Choose the handoff as for a session in the project's checkout.")] = (
        False
    )


@operation("POST", "/v1/context", Need.READ)
def recall_context(
    context: Context, request: ContextRequest, handoffs: Handoffs, embedding: EmbeddingService
) -> ContextText:
    """Build text for a system prompt: what bears on the query or, without one, the brief. It claims nothing."""
    text = ""
    budget = request.budget or context.settings.brief_tokens
    if project := project_to_read(context, request.project):
        root = checkout_root(context, project.id)
        folder = context.folder.removeprefix(f"{root}/") if root and context.folder.startswith(f"{root}/") else ""
        builder = builder_for(context, embedding, project.id, root, recipient=Recipient(folder=folder))
        if request.query.strip():
            text = builder.context(request.query, budget)
        else:
            is_in_checkout = request.at_checkout or not request.project
            location = location_in(context, project.id) if is_in_checkout else Location()
            handoff = handoffs.for_new_session(context.store, project.id, location, now())
            sent_handoff = sent_handoffs.offered_to(context.store, project.id, "", now())
            text = builder.brief(handoff, sent_handoff, branch=location.branch, budget_tokens=budget).text
    elif not request.query.strip():
        text = pack(builder_for(context, embedding, "", "").personal_items(), budget * BYTES_PER_TOKEN).text
    return ContextText(text, estimate_tokens(text))


class ForgetRequest(Request, frozen=True, kw_only=True):
    id: Annotated[str, Meta(max_length=200)]
    status: EpisodeStatus | None = None


@operation("POST", "/local/forget", Need.WRITE)
def forget_item(
    context: Context, request: ForgetRequest, writer: MemoryWriter, handoffs: Handoffs
) -> Memory | Event | EpisodeInfo:
    """Archive a memory, mark an event's findings as wrong or, with a status, close an episode."""
    if request.status:
        return change_episode.handler(context, ChangeEpisodeRequest(id=request.id, status=request.status), handoffs)
    id = memory_or_event_id(context, request.id)
    events = [] if context.store.memory(id) else context.store.events_by_id(id)
    findings = list(filter(may_hold_findings, events))
    for finding in findings:
        dismiss_finding(context, writer, finding, Reason.WRONG)
    return findings[0] if findings else edit.forget.handler(context, MemoryRequest(id), writer)
