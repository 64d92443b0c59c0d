"""Imports all the sessions in an agent's transcript file."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from afterword.agents.agent import Agent
from afterword.agents.payload import Payload
from afterword.capture.amendments import with_amendments
from afterword.capture.delivery import Delivery, assign_project
from afterword.capture.hooked_events import HookedEvents
from afterword.capture.opt_outs import ImportFilter
from afterword.capture.ordering import in_written_order, place_among
from afterword.capture.transcripts import convert_events, read_records
from afterword.importers.forks import session_files, with_copies_marked, with_original_sessions
from afterword.importers.private_scan import may_have_private_tags
from afterword.importers.recognition import recognise_agent
from afterword.model.event import Event, RawEvent
from afterword.model.memory import Actor
from afterword.model.project import Checkout
from afterword.projects.past_folders import FolderHints, PastFolders
from afterword.projects.registry import ensure_named_project
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.support.files import signature
from afterword.support.foreground import FOREGROUND

# A hook may have to wait for one batch.
_BATCH_SIZE = 100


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


class Reading(NamedTuple):
    """A transcript's redacted events, each with its checkout. `folders` and `result` fill as they are read."""

    agent: Agent
    events: Iterable[tuple[Checkout, Event]]
    folders: PastFolders
    result: Imported


def read_transcript(
    store: ScopedStore, path: Path, private: PrivateValues, opt_outs: ImportFilter, agent_name: str, hints: FolderHints
) -> Reading | None:
    """Begin to read a transcript. Return None if the file is empty."""
    if (agent := recognise_agent(path, agent_name)) is None:
        return None

    def stored_events(session: str) -> list[Event]:
        return store.events(store.project_of_session(agent.name, session) or "", session)

    result = Imported(agent.name, opted_out=opt_outs.sessions)
    folders = PastFolders(store, agent.name, hints)
    return Reading(agent, read_events(agent, path, result, private, opt_outs, folders, stored_events), folders, result)


def read_events(
    agent: Agent,
    path: Path,
    result: Imported,
    private: PrivateValues,
    opt_outs: ImportFilter,
    folders: PastFolders,
    stored_events: Callable[[str], list[Event]],
) -> Iterator[tuple[Checkout, Event]]:
    """Yield a transcript's events that may be stored, and count its damaged lines in `result`."""

    def read_counting_damage() -> Iterator[Payload]:
        for record in read_records(agent, path):
            if record.value is None:
                result.damaged_lines += 1
            yield record

    fallback_time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    raws = opt_outs.without_forks(
        _learn_parents_private_values(agent, path, agent.read_transcript(read_counting_damage()), private), path
    )
    raws = with_copies_marked(stored_events, agent, path, with_original_sessions(agent, path, raws))
    for checkout, event in convert_events(agent, raws, private, folders, str(path.parent), fallback_time):
        if opt_outs.allows(event):
            yield checkout, event


def store_transcript(store: ScopedStore, reading: Reading, actor: Actor, project: str = "") -> dict[str, str]:
    """Store a transcript's new events, and count them in its result. Return the project of each of its sessions."""
    agent, converted, folders, result = reading
    projects: dict[str, str] = {}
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
            FOREGROUND.give_way()
            added = store.commit([replace(e, project=target) for e in batch if not hooked_events.match(e)], actor)
            result.added += added
            result.known += len(batch) - added
            if added:
                result.sessions.add(session)
                found = store.project(target)
                result.projects.add(found.name if found else target)
    if not projects:
        result.why_nothing = _explain_nothing(result, agent, folders)
    return projects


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
    return may_have_private_tags(path)
