"""The operation that returns the brief, or the context for a query, to a caller that has no hooks."""

from typing import Annotated

from msgspec import Meta

from afterword.api.context import Context
from afterword.api.fields import ContextText, ProjectName, QueryText
from afterword.api.operation import Need, Request, operation
from afterword.brief.builder import personal_items
from afterword.brief.contributors import builder_for
from afterword.embeddings.service import EmbeddingService
from afterword.model.event import now
from afterword.model.project import Project
from afterword.projects.checkout import examine_folder
from afterword.projects.resolve import checkout_root, project_to_read
from afterword.sessions import sent_handoffs
from afterword.sessions.handoffs import Handoffs
from afterword.sessions.lookup import callers_worktree_and_branch, latest_handoff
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
    settings = context.settings
    budget = request.budget or settings.brief_tokens
    if project := project_to_read(context, request.project):
        builder = builder_for(context, embedding, project.id, checkout_root(context, project.id))
        if request.query.strip():
            text = builder.context(request.query, budget)
        else:
            worktree, branch = (
                _checkout_worktree_and_branch(context, project)
                if request.at_checkout
                else callers_worktree_and_branch(context, request.project)
            )
            sent_handoff = sent_handoffs.offered_to(context.store, project.id, "", now())
            text = builder.brief(
                latest_handoff(context, project, worktree, branch, handoffs),
                sent_handoff,
                branch=branch,
                budget_tokens=budget,
            ).text
    elif not request.query.strip():
        text = pack(personal_items(context.store, settings, "", now()), budget * BYTES_PER_TOKEN).text
    return ContextText(text, estimate_tokens(text))


def _checkout_worktree_and_branch(context: Context, project: Project) -> tuple[str, str]:
    """Return the worktree and branch of the project's checkout, or empty strings if it has none here."""
    root = checkout_root(context, project.id)
    checkout = examine_folder(root)[0] if root else None
    return (checkout.root, checkout.branch) if checkout else ("", "")
