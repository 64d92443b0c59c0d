"""Has an LLM read a finished session: it retells the events, and sums them up on the session's page."""

from collections.abc import Container
from contextlib import suppress

from afterword.learning.llm.client import (
    BudgetedLlm,
    CheckedAnswer,
    LlmTask,
    Point,
    SourceText,
    render_points,
    sources_that_fit,
)
from afterword.learning.llm.sources import event_sources, split_into_parts
from afterword.model.errors import Conflict, Invalid
from afterword.model.memory import Actor, Memory, Origin, Status
from afterword.model.page_headings import Heading
from afterword.model.passages import is_generated
from afterword.model.session import Session
from afterword.model.speaker import apply_amendments
from afterword.store.protocol import ScopedStore

MAX_PARTS = 8
_COMPRESS = LlmTask(
    "compress", "Retell this part of a coding session, in order: what was asked, tried and found.", max_points=5
)
_PAGE = LlmTask(
    "pages",
    "Sum up this coding session: its goal, what was changed and why, and what is left. Give it a short title.",
    max_points=4,
    wants_title=True,
)


def enrich_page(store: ScopedStore, llm: BudgetedLlm, session: Session, uses: Container[str]) -> None:
    """Add the model's retelling and summary to a session's page, as far as `uses` has them."""
    page = store.memory(session.page_id)
    if page is None or page.status is not Status.ACTIVE or not is_generated(page) or page.is_shared_summary:
        return
    sources = list(event_sources(apply_amendments(store.events(session.project, session.id))))
    if not sources:
        return
    parts = split_into_parts(sources) if "compress" in uses else []
    # Of a very long session, only the start and the end are read.
    parts = [*parts[:1], *parts[1:][1 - MAX_PARTS :]]
    steps = [point for part in parts for point in llm.ask(_COMPRESS, part).points]
    # What fits is read as it happened. Only a long session is read in its retelling.
    if len(parts) > 1 and steps:
        sources = [sources[0], *(SourceText(step.text, step.ids) for step in steps)]
    summary = llm.ask(_PAGE, sources_that_fit(sources)) if "pages" in uses else CheckedAnswer("", [])
    if steps or summary.points:
        actor = Actor(session.owner, Origin.TOOL, session.role)
        with suppress(Conflict, Invalid):  # The session went on meanwhile, or a person changed its page.
            store.commit([_enriched_page(page, llm.name, summary, steps)], actor)


def _enriched_page(page: Memory, model: str, summary: CheckedAnswer, steps: list[Point]) -> Memory:
    """Return the page with the model's sections first, in place of any that it wrote before."""
    opening, *sections = page.text.split("\n\n## ")
    written = {Heading.SUMMARY: summary.points, "What happened": steps}
    added = [f"{heading}, by {model}\n{render_points(points)}" for heading, points in written.items() if points]
    plain = [section for section in sections if not section.startswith(tuple(written))]
    title = summary.title if summary.points else ""
    return page.revised(title=title or page.title, text="\n\n## ".join([opening, *added, *plain]))
