"""Imports all the sessions in an agent's transcript file."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from afterword.agents.agent import Agent
from afterword.agents.compressed_files import DamagedCompression, open_decompressed
from afterword.agents.payload import Payload
from afterword.capture.amendments import with_amendments
from afterword.capture.delivery import Delivery, assign_project
from afterword.capture.hooked_events import HookedEvents
from afterword.capture.opt_outs import ImportFilter
from afterword.capture.ordering import in_written_order, place_among
from afterword.capture.transcripts import convert_events, read_records
from afterword.importers.forks import session_files, with_copies_marked, with_original_sessions
from afterword.importers.recognition import recognise_agent
from afterword.model.event import Event, RawEvent
from afterword.model.memory import Actor
from afterword.projects.past_folders import FolderHints, PastFolders
from afterword.projects.registry import ensure_named_project
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.support.files import signature

_BATCH_SIZE = 200


class Imported(Struct):
    """The counts of what importing one file or folder did."""

    # Empty if the file is.
    agent: str = ""
    added: int = 0
    known: int = 0
    damaged_lines: int = 0
    # It was not read, since an earlier import had all of it.
    unchanged: bool = False
    # Why it gave no event, if it did not, and whether the last import gave the same reason.
    why_nothing: str = ""
    was_reported: bool = False
    # The sessions of which some or all was left out, since capture was off or they were purged.
    opted_out: set[str] = set()
    sessions: set[str] = set()
    projects: set[str] = set()


def import_transcript(
    store: ScopedStore,
    path: Path,
    actor: Actor,
    private: PrivateValues,
    opt_outs: ImportFilter,
    *,
    agent_name: str = "",
    project: str = "",
    hints: FolderHints,
) -> tuple[Imported, dict[str, str]]:
    """Store a transcript's new events. Return the counts, and the project of each session in the file."""
    if (agent := recognise_agent(path, agent_name)) is None:
        return Imported(why_nothing="It is empty."), {}
    result = Imported(agent.name)
    projects: dict[str, str] = {}

    def read_counting_damage() -> Iterator[Payload]:
        for record in read_records(agent, path):
            if record.value is None:
                result.damaged_lines += 1
            yield record

    fallback_time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    raws = opt_outs.without_forks(
        _learn_parents_private_values(agent, path, agent.read_transcript(read_counting_damage()), private), path
    )
    raws = with_copies_marked(store, agent, path, with_original_sessions(agent, path, raws))
    folders = PastFolders(store, agent.name, hints)
    converted = (
        pair
        for pair in convert_events(agent, raws, private, folders, str(path.parent), fallback_time)
        if opt_outs.allows(pair[1])
    )
    for session, of_session in itertools.groupby(converted, key=lambda pair: pair[1].session):
        checkout, first = next(of_session)
        if project:
            target = ensure_named_project(store, project, actor).id
        else:
            target = assign_project(store, Delivery(checkout, [first]), actor)[0].project
        projects[session] = target
        stored = store.events(target, session)
        hooked_events = HookedEvents(agent, stored if first.subagent else _matchable_by_text(agent, stored))
        written = itertools.chain([first], (event for _, event in of_session))  # noqa: B031
        events = with_amendments(stored, place_among(stored, in_written_order(written)))
        while batch := list(itertools.islice(events, _BATCH_SIZE)):
            added = store.commit([replace(e, project=target) for e in batch if not hooked_events.match(e)], actor)
            result.added += added
            result.known += len(batch) - added
            if added:
                result.sessions.add(session)
                found = store.project(target)
                result.projects.add(found.name if found else target)
    result.opted_out = opt_outs.sessions
    if not projects:
        result.why_nothing = _explain_nothing(result, agent, folders)
    return result, projects


def _matchable_by_text(agent: Agent, stored: list[Event]) -> list[Event]:
    """Return a session's events, marked to be matched as a hook's are if its transcript may have other ids by now."""
    if not (agent.importable and agent.importable.rewrites_sessions):
        return stored
    return [each if each.subagent or each.amends else replace(each, fingerprint=each.id) for each in stored]


def _explain_nothing(result: Imported, agent: Agent, folders: PastFolders) -> str:
    """Return why an agent's transcript gave no event."""
    if folders.switched_off:
        return f"Capture is switched off for {min(folders.switched_off)}, by .afterword.toml."
    if result.opted_out:
        return "Capture was off for its session, or that was purged. --opted-out takes it all the same."
    if result.damaged_lines:
        return "It is cut short or damaged, and no message could be read."
    return f"It has no prompt, reply or tool call of its own, in any known format of {agent.label}'s."


def _learn_parents_private_values(
    agent: Agent, path: Path, raws: Iterable[RawEvent], private: PrivateValues
) -> Iterator[RawEvent]:
    """Yield the events. Before a subagent's first, learn the private values in its session's own file."""
    seen: set[str] = set()
    for raw in raws:
        if raw.session not in seen and raw.subagent:
            for parent in {each for folder in path.parents[:5] for each in session_files(folder, raw.session)} - {path}:
                if _has_private_tags(parent, signature(str(parent))):
                    for each in agent.read_transcript(read_records(agent, parent)):
                        private.learn(each)
        seen.add(raw.session)
        yield raw


@lru_cache(maxsize=16)
def _has_private_tags(path: Path, _signature: tuple[int, ...]) -> bool:
    try:
        with open_decompressed(path) as file:
            return any(b"private>" in line.lower() for line in file)
    except DamagedCompression:  # None came before the damage.
        return False
