"""Has an LLM extract lasting facts from an episode. Each cites the events that it rests on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from afterword.learning.instructions import find_instructions
from afterword.learning.llm.client import (
    BudgetedLlm,
    LlmTask,
    SourceText,
    sources_that_fit,
)
from afterword.learning.llm.sources import EpisodeTurn, event_sources, split_into_parts
from afterword.memories.writer import MemoryWriter
from afterword.model.errors import Conflict, Invalid
from afterword.model.event import now
from afterword.model.memory import Actor, Link, LinkType, Memory, MemoryType, Origin
from afterword.store.authorization import is_shared
from afterword.store.protocol import ScopedStore
from afterword.text.strings import clip, digest, headline
from afterword.text.terms import query_terms

_MAX_OUTLINE_CHARS = 400
_FINDINGS_PER_TURN = 3
_MAX_KNOWN_MEMORIES = 6
# A model's word is no ground to retire a memory, or to speak for the user.
_LINKS = (LinkType.RELATES_TO, LinkType.DEPENDS_ON, LinkType.FIXES, LinkType.CONTRADICTS)
_TYPES = (MemoryType.FACT, MemoryType.DECISION, MemoryType.ARCHITECTURE, MemoryType.BUG, MemoryType.PATTERN)
_FACTS = (
    "List what this piece of work showed about the project that will still be true and useful in a month: "
    "causes, constraints, decisions and their reasons. Leave out progress reports, and what was later reversed."
)


def extract_facts(
    store: ScopedStore, writer: MemoryWriter, llm: BudgetedLlm, actor: Actor, turns: Sequence[EpisodeTurn]
) -> None:
    """Ask the model for the lasting facts in an episode's turns, and store those that are new."""
    sources = list(event_sources(event for each in turns for event in each.events))
    if len(split_into_parts(sources)) > 1:
        sources = [source for each in turns for source in _outline(each)]
    if sources:
        for fact in _ask_for_facts(store, llm, turns, sources_that_fit(sources)):
            _save_if_new(store, writer, fact, actor)


def _outline(turn: EpisodeTurn) -> Iterator[SourceText]:
    """Yield what matters most in a turn: its prompt, and its weightiest findings or else its last reply."""
    ids = {event.id for event in turn.events}
    findings = [finding for finding in turn.turn.findings if finding.event in ids]
    weightiest = sorted(findings, key=lambda finding: finding.weight, reverse=True)[:_FINDINGS_PER_TURN]
    wanted = {turn.turn.id} if weightiest else {turn.turn.id, turn.turn.reply_id}
    for source in event_sources(event for event in turn.events if event.id in wanted):
        yield SourceText(clip(source.text, _MAX_OUTLINE_CHARS), source.ids)
    for finding in findings:
        if finding in weightiest:
            yield SourceText(f"Agent: {clip(finding.text, _MAX_OUTLINE_CHARS)}", (finding.event,))


def _save_if_new(store: ScopedStore, writer: MemoryWriter, fact: Memory, actor: Actor) -> None:
    with writer.lock(fact.project, None, fact.text), suppress(Conflict, Invalid):
        if store.memory(fact.id) is None and writer.find_duplicate(fact) is None:
            writer.save(fact, actor)


def _ask_for_facts(
    store: ScopedStore, llm: BudgetedLlm, turns: Sequence[EpisodeTurn], sources: list[SourceText]
) -> Iterator[Memory]:
    """Ask the model for lasting facts, and yield them as memories that are not stored yet."""
    project = turns[0].session.project
    session_of = {event.id: each.session for each in turns for event in each.events}
    known = dict(zip("ABCDEF", _related_memories(store, project, sources), strict=False))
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
        session = session_of[point.ids[-1]]
        pages = dict.fromkeys(session_of[id].page_id for id in point.ids)
        yield Memory(
            id=digest("extracted", project, point.text, length=12),
            project=project,
            type=MemoryType(point.fields.get("type", MemoryType.FACT)),
            title=headline(point.text),
            text=point.text,
            # The model read tools' output, whatever it cites.
            origin=Origin.TOOL,
            confidence=0.6,
            importance=0.4,
            links=(Link(LinkType(link), target.id),) if target and link in _LINKS else (),
            session=session.id,
            # So that purging any of the sessions removes it.
            derived_from=tuple(page for page in pages if page != session.page_id),
            events=point.ids[:8],
            created=now(),
        )


def _related_memories(store: ScopedStore, project: str, sources: list[SourceText]) -> list[Memory]:
    """Return the memories that share the most terms with the sources."""
    terms = {term for source in sources for term in query_terms(source.text)}
    memories = [memory for memory in store.curated_memories(project, now(), 200) if not memory.slot]
    # The facts are shared, and the model could work what it is shown into them.
    memories = [memory for memory in memories if not memory.owner] if is_shared(store, project) else memories

    def share(memory: Memory) -> float:
        """Return the fraction of a memory's terms that the sources have."""
        own = set(query_terms(memory.text))
        return len(own & terms) / max(len(own), 1)

    related = [memory for memory in memories if share(memory) >= 0.3]
    return sorted(related, key=share, reverse=True)[:_MAX_KNOWN_MEMORIES]
