"""Has an LLM read a finished session: it compresses the events, sums them up on the page, and extracts facts."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from afterword.learning.instructions import find_instructions
from afterword.learning.llm.client import (
    MAX_SOURCES_CHARS,
    BudgetedLlm,
    CheckedAnswer,
    LlmTask,
    Point,
    SourceText,
    render_points,
    sources_that_fit,
)
from afterword.memories.writer import MemoryWriter
from afterword.model.errors import Conflict, Invalid
from afterword.model.event import Action, Event, Kind, Outcome, now
from afterword.model.memory import SERVER, Actor, Link, LinkType, Memory, MemoryType, Origin, Status
from afterword.model.page_headings import Heading
from afterword.model.passages import is_generated
from afterword.model.session import Enrichment, Session
from afterword.model.speaker import apply_amendments, is_typed_prompt
from afterword.store.authorization import is_shared
from afterword.store.protocol import ScopedStore
from afterword.text.command_output import error_lines, tally
from afterword.text.strings import clip, digest, headline
from afterword.text.terms import query_terms

MAX_PARTS = 8
_MAX_KNOWN_MEMORIES = 6
# A model's word is no ground to retire a memory, or to speak for the user.
_LINKS = (LinkType.RELATES_TO, LinkType.DEPENDS_ON, LinkType.FIXES, LinkType.CONTRADICTS)
_TYPES = (MemoryType.FACT, MemoryType.DECISION, MemoryType.ARCHITECTURE, MemoryType.BUG, MemoryType.PATTERN)
_COMPRESS = LlmTask(
    "compress", "Retell this part of a coding session, in order: what was asked, tried and found.", max_points=5
)
_PAGE = LlmTask(
    "pages",
    "Sum up this coding session: its goal, what was changed and why, and what is left. Give it a short title.",
    max_points=4,
    wants_title=True,
)
_FACTS = (
    "List what this coding session showed about the project that will still be true and useful in a month: "
    "causes, constraints, decisions and their reasons. Leave out progress reports."
)


def enrich(store: ScopedStore, writer: MemoryWriter, llm: BudgetedLlm, session: Session, uses: Container[str]) -> None:
    """Apply the LLM's `uses` to a session, and record that it has been read."""
    page = store.memory(session.page_id)
    actor = Actor(session.owner, Origin.TOOL, session.role)
    is_active = page is not None and page.status is Status.ACTIVE
    sources = list(_event_sources(store.events(session.project, session.id))) if is_active else []
    if page and sources:
        parts = _split_into_parts(sources) if "compress" in uses else []
        steps = [point for part in parts for point in llm.ask(_COMPRESS, part).points]
        # What fits is read as it happened. Only a long session is read in its retelling.
        if len(parts) > 1 and steps:
            sources = [sources[0], *(SourceText(step.text, step.ids) for step in steps)]
        sources = sources_that_fit(sources)
        is_rewritable = is_generated(page) and not page.is_shared_session
        summary = llm.ask(_PAGE, sources) if "pages" in uses and is_rewritable else CheckedAnswer("", [])
        facts = list(_extract_facts(store, llm, session, sources)) if "facts" in uses else []
        # The session went on meanwhile, or a person changed its page.
        with suppress(Conflict, Invalid):
            if is_rewritable and (steps or summary.points):
                store.commit([_enriched_page(page, llm.name, summary, steps)], actor)
        for fact in facts:
            _save_if_new(store, writer, fact, actor)
    store.commit([Enrichment(session.project, session.id, session.events)], SERVER)


def _save_if_new(store: ScopedStore, writer: MemoryWriter, fact: Memory, actor: Actor) -> None:
    with writer.lock(fact.project, None, fact.text), suppress(Conflict, Invalid):
        if store.memory(fact.id) is None and writer.find_duplicate(fact) is None:
            writer.save(fact, actor)


def _event_sources(events: Sequence[Event]) -> Iterator[SourceText]:
    """Yield a short text for each event that is worth the model's reading."""
    for event in apply_amendments(events):
        if event.kind is Kind.TOOL and event.action in (Action.COMMAND, Action.EDIT, Action.OTHER, Action.QUESTION):
            result = (
                " ".join(error_lines(event.text, 2))
                if event.outcome is Outcome.FAILED
                else tally(event.text) or event.text
            )
            yield SourceText(
                clip(f"Tool call ({event.outcome}): {event.title} → {result}".rstrip(" →"), 320), (event.id,)
            )
        elif event.kind in (Kind.PROMPT, Kind.REPLY, Kind.SUBAGENT) and event.text:
            speaker = "User" if is_typed_prompt(event) else "Agent"
            yield SourceText(f"{speaker}: {clip(event.text, 900)}", (event.id,))


def _split_into_parts(sources: list[SourceText]) -> list[list[SourceText]]:
    """Split the sources into parts that each fit a question.

    Of a very long session, only the start and the end are kept.
    """
    parts: list[list[SourceText]] = [[]]
    for source in sources:
        if sum(len(each.text) for each in parts[-1]) + len(source.text) > MAX_SOURCES_CHARS:
            parts.append([])
        parts[-1].append(source)
    return [parts[0], *parts[1:][1 - MAX_PARTS :]]


def _enriched_page(page: Memory, model: str, summary: CheckedAnswer, steps: list[Point]) -> Memory:
    """Return the page with the model's sections first, in place of any that it wrote before."""
    opening, *sections = page.text.split("\n\n## ")
    written = {Heading.SUMMARY: summary.points, "What happened": steps}
    added = [f"{heading}, by {model}\n{render_points(points)}" for heading, points in written.items() if points]
    plain = [section for section in sections if not section.startswith(tuple(written))]
    title = summary.title if summary.points else ""
    return page.revised(title=title or page.title, text="\n\n## ".join([opening, *added, *plain]))


def _extract_facts(
    store: ScopedStore, llm: BudgetedLlm, session: Session, sources: list[SourceText]
) -> Iterator[Memory]:
    """Ask the model for lasting facts, and yield them as memories that are not stored yet."""
    known = dict(zip("ABCDEF", _related_memories(store, session.project, sources), strict=False))
    request = _FACTS
    choices: dict[str, Sequence[str]] = {"type": _TYPES}
    if known:
        listed = " ".join(f"({letter}) {clip(memory.text, 200)}" for letter, memory in known.items())
        request += f" Do not repeat these known memories, but say if a point has a link to one: {listed}"
        choices |= {"link": ("none", *_LINKS), "to": ("none", *known)}
    for point in llm.ask(LlmTask("facts", request, max_points=4, choices=choices), sources).points:
        if any(each.type is MemoryType.PREFERENCE for each in find_instructions(point.text)):
            continue
        link, target = point.fields.get("link"), known.get(point.fields.get("to", ""))
        yield Memory(
            id=digest("extracted", session.project, point.text, length=12),
            project=session.project,
            type=MemoryType(point.fields.get("type", MemoryType.FACT)),
            title=headline(point.text),
            text=point.text,
            # The model read tools' output, whatever it cites.
            origin=Origin.TOOL,
            confidence=0.6,
            importance=0.4,
            links=(Link(LinkType(link), target.id),) if target and link in _LINKS else (),
            session=session.id,
            events=point.ids[:8],
            created=now(),
        )


def _related_memories(store: ScopedStore, project: str, sources: list[SourceText]) -> list[Memory]:
    """Return the memories that share the most terms with the session."""
    terms = {term for source in sources for term in query_terms(source.text)}
    memories = [memory for memory in store.curated_memories(project, now(), 200) if not memory.slot]
    # The facts are shared, and the model could work what it is shown into them.
    memories = [memory for memory in memories if not memory.owner] if is_shared(store, project) else memories

    def share(memory: Memory) -> float:
        """Return the fraction of a memory's terms that the session has."""
        own = set(query_terms(memory.text))
        return len(own & terms) / max(len(own), 1)

    related = [memory for memory in memories if share(memory) >= 0.3]
    return sorted(related, key=share, reverse=True)[:_MAX_KNOWN_MEMORIES]
