"""Builds the hints beside a prompt or a subagent's task: the memories and the findings that bear on it."""

from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from afterword import agents
from afterword.brief.builder import BriefBuilder
from afterword.brief.finding_matches import findings_for
from afterword.brief.memory_matches import memories_for_prompt
from afterword.brief.quotes import Quoter
from afterword.brief.rendered import RenderedContext, memory_source, render_items
from afterword.brief.selection import MAX_TOPIC_CHARS
from afterword.brief.topics import Topic, topic_of, topic_so_far
from afterword.model.event import Event
from afterword.model.memory import Memory
from afterword.model.shown import ShownKind
from afterword.model.vectors import Vector
from afterword.sessions.turns import Turn
from afterword.text.items import Item, Rank
from afterword.text.packing import size_in_bytes
from afterword.text.strings import clip

_MEMORIES, _FINDINGS = "Memories that may bear on this", "From earlier work that may bear on this"
_embedding_pool = ThreadPoolExecutor(4, "topic")


def prepare_hints(builder: BriefBuilder) -> None:
    """Start to load the project's passages and vectors. A large project's take longer than a prompt's hook may."""

    def load() -> list[Item]:
        vector = builder.embedding.query("hints", for_a_hook=True)
        with builder.store.corpus(builder.project) as corpus:
            if vector:
                corpus.similarity(vector, np.zeros(0, np.intp))
        return []

    builder.start_search(load)


def hints_for_prompt(builder: BriefBuilder, quoter: Quoter, prompt: Event, budget_bytes: int) -> RenderedContext:
    """Return what bears on a prompt, except what its session has been shown."""
    session = quoter.reader

    def earlier_turns() -> list[Turn]:
        return [turn for turn in quoter.logs.of(session).turns if turn.id != prompt.id]

    def find() -> list[Item]:
        topic = topic_of(prompt.text, earlier_turns, is_first=not (session.used_tools or session.replied))
        return _items(builder, quoter, topic, budget_bytes)

    return render_items(builder.start_search(find)(), budget_bytes)


def hints_for_subagent(builder: BriefBuilder, quoter: Quoter, subagent: str, budget_bytes: int) -> RenderedContext:
    """Return what bears on a subagent's task or, if that is not known, on its session's. It gets this once."""
    session, mark = quoter.reader, ShownKind.SUBAGENT.mark(subagent)
    if mark in session.shown:
        return RenderedContext()

    def find() -> list[Item]:
        agent = agents.AGENTS.get(session.agent)
        task = agent.subagent_task(session.transcript, subagent) if agent else ""
        if task:
            topic = topic_of(task, list, is_first=True)._replace(name="the subagent's task")
        else:
            topic = topic_so_far(quoter.logs.of(session).turns)
        return _items(builder, quoter.afresh(), topic, budget_bytes)

    return render_items(builder.start_search(find)(), budget_bytes)._replace(shown=(mark,))


def _items(builder: BriefBuilder, quoter: Quoter, topic: Topic, budget_bytes: int) -> list[Item]:
    """Return the items for the findings, then those for the memories."""
    text = clip(topic.text, MAX_TOPIC_CHARS)
    may_match = bool(text and builder.store.curated_memories(builder.project, builder.at, 1))
    needs_vector = may_match or (topic.terms and topic.is_english)
    vector = _embedding_pool.submit(builder.embedding.query, text if needs_vector else "", for_a_hook=True)
    quotes = findings_for(quoter, topic, vector.result, builder.settings.hint_threshold, builder.at)
    items = _memory_items(builder, topic._replace(text=text), vector.result(), quoter.reader.shown) if may_match else []
    # Decisions get reversed, so the last word comes first.
    latest = sorted(quotes[: builder.settings.hints], key=lambda each: each.event.order, reverse=True)
    return quoter.items(_FINDINGS, latest, budget_bytes - size_in_bytes(items), topic) + items


def _memory_items(builder: BriefBuilder, topic: Topic, vector: Vector | None, shown: Container[str]) -> list[Item]:
    found = memories_for_prompt(
        builder.store, builder.project, topic.text, vector, limit=builder.settings.hints, shown=shown, at=builder.at
    )
    found = builder.selector.new_to_recipient(found)
    why = f"It matches {topic.name}, by {'words and meaning together' if vector else 'its words'}."

    def item(memory: Memory, line: str) -> Item:
        matched = [word for word in topic.words_in(memory.text) if word in line]
        return Item(_MEMORIES, line, Rank.ESSENTIAL, memory.id, source=memory_source(memory, why, matched))

    return list(map(item, found, builder.lines(found)))
