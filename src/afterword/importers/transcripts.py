"""Recognises an agent's transcript file, and imports all of its sessions."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.agents.payload import Payload
from afterword.agents.transcript_files import file_records
from afterword.capture.amendments import with_amendments
from afterword.capture.delivery import Delivery, assign_project
from afterword.capture.hooked_events import HookedEvents
from afterword.capture.opt_outs import ImportFilter
from afterword.capture.ordering import in_written_order, place_among
from afterword.capture.transcripts import convert_events, read_records
from afterword.importers.forks import SESSION_ID, with_copies_marked, with_original_sessions
from afterword.model.errors import Invalid
from afterword.model.event import RawEvent
from afterword.model.memory import Actor
from afterword.projects.registry import ensure_named_project
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.support.files import signature

IMPORTABLE = {name: agent for name, agent in AGENTS.items() if agent.importable}
_BATCH_SIZE = 200
_RECORDS_TO_RECOGNISE = 50
_GZIP = "compressed with gzip"
_MAGIC = {b"SQLite format 3": "an SQLite database", b"PK\3\4": "a zip archive", b"\x1f\x8b": _GZIP}


class Imported(Struct):
    """The counts of what importing one file or folder did."""

    # Empty if the file is.
    agent: str = ""
    added: int = 0
    known: int = 0
    damaged_lines: int = 0
    # It was not read, since an earlier import had all of it.
    unchanged: bool = False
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
) -> tuple[Imported, dict[str, str]]:
    """Store a transcript's new events. Return the counts, and the project of each session in the file."""
    if (agent := recognise_agent(path, agent_name)) is None:
        return Imported(), {}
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
    converted = (
        pair
        for pair in convert_events(agent, raws, private, str(path.parent), fallback_time)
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
        hooked_events = HookedEvents(agent, stored)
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
    return result, projects


def _learn_parents_private_values(
    agent: Agent, path: Path, raws: Iterable[RawEvent], private: PrivateValues
) -> Iterator[RawEvent]:
    """Yield the events. Before a subagent's first, learn the private values in its session's own file."""
    seen: set[str] = set()
    for raw in raws:
        if raw.session not in seen and raw.subagent and SESSION_ID.fullmatch(raw.session):
            for parent in {folder / f"{raw.session}.jsonl" for folder in path.parents[:4]} - {path}:
                if _has_private_tags(parent, signature(str(parent))):
                    for each in agent.read_transcript(read_records(agent, parent)):
                        private.learn(each)
        seen.add(raw.session)
        yield raw


@lru_cache(maxsize=16)
def _has_private_tags(path: Path, _signature: tuple[int, ...]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return any(b"private>" in line.lower() for line in file)


def recognise_agent(path: Path, agent_name: str = "") -> Agent | None:
    """Return the agent whose transcript the file is, or None if it is empty. Raise Invalid for any other file."""

    def is_recognised_by(agent: Agent) -> bool:
        opening = itertools.islice(read_records(agent, path), _RECORDS_TO_RECOGNISE)
        return agent.importable is not None and any(map(agent.importable.recognises, opening))

    found = next(
        filter(is_recognised_by, sorted(IMPORTABLE.values(), key=lambda agent: agent.name != agent_name)), None
    )
    if found and agent_name not in ("", found.name):
        raise Invalid(f"It is a transcript of {found.label}.", fix=f"Leave out --from, or say --from {found.name}.")
    if found:
        return found
    first = next(file_records(path), None)
    if first is None:
        return None
    *others, last = (agent.label for agent in IMPORTABLE.values())
    description = _describe_format(path, first)
    fix = "Unzip it first. A backup of Afterword's is for `afterword backup --restore`." if description == _GZIP else ""
    raise Invalid(f"It is {description}, and no transcript of {', '.join(others)} or {last}.", fix=fix)


def _describe_format(path: Path, first: Payload) -> str:
    """Return what a file that is no transcript seems to be, in words that complete "It is ..."."""
    with path.open("rb") as file:
        start = file.read(16)
    named = (name for magic, name in _MAGIC.items() if start.startswith(magic))
    return next(named, "not JSON" if first.value is None else "JSON of another kind")
