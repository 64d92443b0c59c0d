"""The words in which MCP tools answer."""

from afterword.consolidate.pages import byline
from afterword.model.event import Event, Outcome
from afterword.model.memory import LOCAL_USER, LinkType, Memory, MemoryType
from afterword.model.text import clip, counted, keep_ends
from afterword.operations import events, history, recall, snapshots
from afterword.operations.slots import Slots
from afterword.recall.fence import fenced
from afterword.recall.packing import describe_actor, memory_line, provenance, saved_and_changed

MAX_READ = 40_000
_MOST_LINES = 50


def show_results(found: recall.Results) -> str:
    lines = []
    for result in found.results:
        session = f", session {result.session}" if result.session else ""
        saver, dates = result.saved_by, saved_and_changed(result.time, result.last_edit, result.origin)
        by = f", by {saver.user}" if saver.user != LOCAL_USER else ""
        by += f", role {saver.role}" if saver.role else ""
        title = "" if result.title.removeprefix("$ ")[:20] in " ".join(result.text.split()) else f"{result.title}: "
        text = f"{title}{result.text} {' '.join(result.warnings)}".strip().replace("\n", "\n  ")
        lines.append(f"- {text}\n  ({result.type}, origin {saver.origin}{by}, {dates}{session}, id {result.id})")
    return fenced("\n".join(lines)) if lines else "Nothing matches. Try other words, or fewer."


def show_item(item: Memory | Event) -> str:
    if isinstance(item, Memory):
        return fenced(f"{item.title} ({item.status} {provenance(item)})\n\n{keep_ends(item.text, MAX_READ)}")
    return fenced("\n".join(filter(None, [f"{_event_line(item)}, session {item.session}", item.command, item.text])))


def show_timeline(timeline: events.Timeline) -> str:
    sessions = [
        f"- {line.session.last_active:%Y-%m-%d %H:%M} {byline(line.session)}: {clip(line.title, 120)} "
        f"(session {line.session.id})"
        for line in timeline.sessions
    ]
    happened = [_happened(event) for event in timeline.events]
    return fenced("\n".join(sessions + happened)) if sessions or happened else "Nothing is recorded."


def _event_line(event: Event) -> str:
    outcome = "" if event.outcome is Outcome.OK else f" ({event.outcome})"
    return f"{event.time:%Y-%m-%d %H:%M} {event.agent} {event.kind}{outcome}, id {event.id}"


def show_saved(memory: Memory) -> str:
    outcomes = {
        LinkType.SUPERSEDES: "It supersedes {}.",
        LinkType.CONTRADICTS: "It contradicts {}, and both stay active. Forget the wrong one, or ask the user.",
    }
    notes = [outcomes[link.type].format(link.to) for link in memory.links if link.type in outcomes]
    return " ".join([f"Saved, id {memory.id}.", *notes])


def show_file(file: history.FileHistory) -> str:
    sections = {
        "Learned": [memory_line(memory, warnings=file.warnings[memory.id]) for memory in file.memories],
        "Changed": [
            f"- {each.time:%Y-%m-%d} {each.agent}: {each.title} "
            f"({f'commit {each.commit}, ' if each.commit else ''}session {each.session})"
            for each in file.changes[:5]
        ],
        "Events": [_happened(event) for event in file.events],
    }
    text = "\n\n".join("\n".join([f"## {heading}", *lines]) for heading, lines in sections.items() if lines)
    return fenced(text) if text else "Nothing is recorded."


def show_slots(found: Slots) -> str:
    lines = [f"{memory_line(slot, 5000)} [{len(slot.text)} of {slot.max_length} characters]" for slot in found.slots]
    return fenced("\n".join(lines)) if lines else "There are no slots. The user makes one with `afterword slot`."


def show_history(past: history.MemoryHistory) -> str:
    versions = [
        f"- version {each.memory.version}, {each.since:%Y-%m-%d}, by {describe_actor(each.actor)}, "
        f"{each.memory.status}: {clip(each.memory.text, 300)}"
        for each in past.versions[-_MOST_LINES:]
    ]
    chain = ["", "Replaced one another, oldest first:", *map(_brief_line, past.chain)] if len(past.chain) > 1 else []
    return fenced("\n".join(versions + chain))


def show_reasons(reasons: history.Reasons) -> str:
    counts = (
        f"Strength {reasons.strength:.2f}, confidence {reasons.confidence:.2f}, {counted(reasons.repeats, 'repeat')}."
    )
    sources = [*map(_happened, reasons.events), *map(_brief_line, reasons.memories)]
    lines = [
        " ".join([_brief_line(reasons.memory), *reasons.warnings]),
        counts,
        *(["From:", *sources] if sources else []),
    ]
    return fenced("\n".join(lines))


def show_graph(graph: history.MemoryGraph) -> str:
    links = [f"{edge.source} {edge.type} {edge.target}" for edge in graph.links] or ["It has no links."]
    return fenced("\n".join([*map(_brief_line, graph.memories), "", *links]))


def show_snapshots(found: snapshots.Snapshots) -> str:
    lines = [f"- {each.name} ({each.time:%Y-%m-%d %H:%M})" for each in found.snapshots[-_MOST_LINES:]]
    return "\n".join(lines) or "There are no snapshots."


def show_differences(found: snapshots.Differences) -> str:
    lines = [
        f"{_brief_line(each.now)}\n  "
        + (f"was {each.then.status}: {clip(each.then.text, 200)}" if each.then else "is new")
        for each in found.differences[:_MOST_LINES]
    ]
    return fenced("\n".join([f"{counted(len(found.differences), 'memory differs', 'memories differ')}.", *lines]))


def _brief_line(memory: Memory) -> str:
    text = memory.title if memory.type is MemoryType.SESSION else memory.text
    return f"- {clip(text, 200)} ({memory.status} {provenance(memory)})"


def _happened(event: Event) -> str:
    return f"- {_event_line(event)}: {clip(f'{event.title} {event.text}', 240)}"
