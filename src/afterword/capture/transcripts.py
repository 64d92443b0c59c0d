"""Events from an agent's own transcript: a whole file to import, or the end of a live one to fill hooks' gaps."""

import itertools
import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.agents.payload import Payload, recent_records
from afterword.agents.transcript_files import file_records
from afterword.capture.delivery import Delivery, assign_project, is_folder_name
from afterword.capture.events import clean_message, to_event
from afterword.capture.opt_outs import ImportFilter
from afterword.capture.ordering import in_written_order, place_among
from afterword.capture.typed_text import typed_text
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import Event, Kind, RawEvent
from afterword.model.memory import Actor
from afterword.model.opt_out import OptOutReason
from afterword.model.project import Checkout
from afterword.model.session import Session
from afterword.projects.checkout import examine
from afterword.projects.registry import project_named
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.support.data_dir import DataDir
from afterword.support.files import signature
from afterword.text.strings import digest

IMPORTABLE = {name: agent for name, agent in AGENTS.items() if agent.importable}
_BATCH = 200
MAX_VISIBLE_EVENTS = 1000
MAX_VISIBLE_OUTPUT = 4000
_RECORDS_TO_RECOGNISE = 50
_GZIP = "compressed with gzip"
_MAGIC = {b"SQLite format 3": "an SQLite database", b"PK\3\4": "a zip archive", b"\x1f\x8b": _GZIP}


class Imported(Struct):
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
    """Also gives the project of each session in the file."""
    if (agent := recognise(path, agent_name)) is None:
        return Imported(), {}
    result = Imported(agent.name)
    projects: dict[str, str] = {}

    def readable() -> Iterator[Payload]:
        for record in _records(agent, path):
            result.damaged_lines += record.value is None
            yield record

    fallback_time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    raws = opt_outs.without_forks(_after_their_parents(agent, path, agent.read_transcript(readable()), private), path)
    converted = (
        pair for pair in _converted(agent, raws, private, str(path.parent), fallback_time) if opt_outs.allows(pair[1])
    )
    for session, of_session in itertools.groupby(converted, key=lambda pair: pair[1].session):
        checkout, first = next(of_session)
        if project:
            target = project_named(store, project, actor).id
        else:
            target = assign_project(store, Delivery(checkout, [first]), actor)[0].project
        projects[session] = target
        stored = store.events(target, session)
        captured = _Captured(agent, stored)
        written = itertools.chain([first], (event for _, event in of_session))  # noqa: B031
        events = place_among(stored, in_written_order(written))
        while batch := list(itertools.islice(events, _BATCH)):
            added = store.commit([replace(e, project=target) for e in batch if not captured.holds(e)], actor)
            result.added, result.known = result.added + added, result.known + len(batch) - added
            if added:
                result.sessions.add(session)
                result.projects.add(found.name if (found := store.project(target)) else target)
    result.opted_out = opt_outs.sessions
    return result, projects


def _after_their_parents(
    agent: Agent, path: Path, raws: Iterable[RawEvent], private: PrivateValues
) -> Iterator[RawEvent]:
    """Yield the events. Before a subagent's first, learn the private values in its session's own file."""
    seen: set[str] = set()
    for raw in raws:
        if raw.session not in seen and raw.subagent and re.fullmatch(r"[\w-]{1,100}", raw.session):
            for parent in {folder / f"{raw.session}.jsonl" for folder in path.parents[:4]} - {path}:
                if _has_private_tags(parent, signature(str(parent))):
                    for each in agent.read_transcript(_records(agent, parent)):
                        private.learn(each)
        seen.add(raw.session)
        yield raw


@lru_cache(maxsize=16)
def _has_private_tags(path: Path, _signature: tuple[int, ...]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return any(b"private>" in line.lower() for line in file)


def visible_events(session: Session, stored: list[Event], private: PrivateValues) -> list[Event]:
    """What the person saw of a session: from its transcript, which has more of each output, or else as it is stored.

    Only turns whose prompt was captured are taken, so a turn with capture switched off stays out.
    """
    own = [event for event in stored if not event.subagent or event.kind is Kind.SUBAGENT]
    prompts = {event.text for event in own if event.kind is Kind.PROMPT}
    raws: deque[RawEvent] = deque(maxlen=MAX_VISIBLE_EVENTS)
    is_captured = False
    with suppress(OSError, ValueError, Invalid):
        for raw in _own_raws(session):
            if raw.kind is Kind.PROMPT and (typed := clean_message(private.hide(typed_text(raw.text), session.id))):
                is_captured = typed in prompts
            if is_captured:
                raws.append(replace(raw, session=session.id))
        if raws:
            agent = AGENTS[session.agent]
            read = _converted(agent, raws, private, session.worktree, session.started, MAX_VISIBLE_OUTPUT)
            return [event for _, event in read]
    return own[-MAX_VISIBLE_EVENTS:]


def starting_folder(session: Session) -> str:
    """Empty if its transcript does not say."""
    with suppress(OSError, ValueError, Invalid):
        return next((raw.folder for raw in _own_raws(session) if is_folder_name(raw.folder)), "")
    return ""


def _own_raws(session: Session) -> Iterator[RawEvent]:
    if (agent := AGENTS.get(session.agent)) and os.path.isfile(session.transcript):
        raws = agent.read_transcript(_records(agent, Path(session.transcript)))
        yield from (raw for raw in raws if not raw.subagent or raw.kind is Kind.SUBAGENT)


class GapFiller:
    """Reads a transcript again only when it has grown."""

    def __init__(self, store: ScopedStore, actor: Actor, data_dir: DataDir, private: PrivateValues) -> None:
        self._read = lru_cache(maxsize=256)(lambda project, id, _state: self._fill(project, id))
        self._store, self._actor, self._data_dir, self._private = store, actor, data_dir, private

    def __call__(self, session: Session) -> None:
        # A file that cannot be read, or a full disk, costs only what the hooks did not see.
        with suppress(OSError, ValueError, Invalid, Unavailable):
            self._read(session.project, session.id, (os.stat(session.transcript).st_size, session.prompts))

    def _fill(self, project: str, id: str) -> None:
        # Only the data dir's owner has transcripts on this machine.
        if (session := self._store.session(project, id)) and session.owner == self._actor.user:
            pauses = ImportFilter(self._store, self._data_dir, [OptOutReason.PURGE])
            _fill_gaps(self._store, session, self._actor, self._private, pauses)


def _fill_gaps(
    store: ScopedStore, session: Session, actor: Actor, private: PrivateValues, pauses: ImportFilter
) -> None:
    """No hook reports what an agent says between tool calls, a call that the user declined, or a long command's end.

    Only turns whose prompt was captured are filled in, so a turn with capture switched off stays out.
    """
    agent = AGENTS.get(session.agent)
    if not agent or _joins_replies(agent) or not (recent := recent_records(session.transcript)):
        return
    stored = store.events(session.project, session.id)
    captured, ids = _Captured(agent, stored), {event.id for event in stored}
    prompts = [event for event in stored if event.kind is Kind.PROMPT and not event.subagent]
    # The stored ones need not be redacted again only to be dropped.
    raws = (
        replace(raw, session=session.id)
        for raw in agent.read_transcript(recent)
        if raw.kind is Kind.PROMPT or digest(agent.name, session.id, raw.kind, raw.key) not in ids
        # The hook of such a call may still be on its way, and would bring it a second time.
        if not raw.subagent and (raw.kind is not Kind.TOOL or _gives_call_ids(agent))
    )
    # The transcript's end may begin in the middle of the last turn. Its own clock runs a little apart from the hook's.
    since = prompts[-1].time - timedelta(seconds=1) if prompts else None
    missing: list[Event] = []
    before_prompt: list[Event] = []
    converted = _converted(agent, raws, private, session.worktree, session.last_active)
    for event in in_written_order(each for _, each in converted):
        event = replace(event, project=session.project)
        if not pauses.allows(event):
            since = None
        elif event.kind is Kind.PROMPT:
            since = event.order if any(prompt.text == event.text for prompt in prompts) else None
            missing += before_prompt if since else []
            before_prompt = []
        elif since and event.order >= since and event.kind is not Kind.COMPACTION and not captured.holds(event):
            missing.append(event)
        elif event.by_user:  # It is what "fix these" refers to.
            before_prompt.append(event)
    store.commit(list(place_among(stored, missing)), actor)


class _Captured:
    """What hooks have already delivered. Tool calls are known by id if they have one, and the rest by their text."""

    def __init__(self, agent: Agent, events: list[Event]) -> None:
        hooked = [e for e in events if e.fingerprint and not (e.kind is Kind.TOOL and _gives_call_ids(agent))]
        self._texts = Counter(map(self._sameness, hooked))
        self._turns = [event.text for event in hooked if event.kind is Kind.REPLY and _joins_replies(agent)]

    def holds(self, event: Event) -> bool:
        if self._texts and self._texts[sameness := self._sameness(event)] > 0:
            self._texts[sameness] -= 1
            return True
        return event.kind is Kind.REPLY and any(event.text in turn for turn in self._turns)

    @staticmethod
    def _sameness(event: Event) -> tuple[Kind, str]:
        if event.kind is Kind.TOOL:  # Not its result, which a transcript may have shortened or left out.
            return Kind.TOOL, f"{event.title}\n{event.command}"
        return Kind.SUBAGENT if event.subagent and event.kind is Kind.REPLY else event.kind, event.text


def _gives_call_ids(agent: Agent) -> bool:
    return agent.importable is None or agent.importable.hooks_give_call_ids


def _joins_replies(agent: Agent) -> bool:
    return agent.importable is not None and agent.importable.hooks_join_replies


def _converted(
    agent: Agent, raws: Iterable[RawEvent], private: PrivateValues, folder: str, at: datetime, room: int = 0
) -> Iterator[tuple[Checkout, Event]]:
    look_at = cache(examine)
    roots: dict[str, str] = {}
    for raw in raws:
        # A record whose folder is missing or relative still has a place.
        if is_folder_name(named := os.path.join("/", raw.folder)) and raw.folder:
            folder = named
        raw = replace(raw, folder=folder)
        # Where the repository is gone, nothing else says that a subfolder belongs to it.
        first = roots.setdefault(raw.session, raw.folder)
        checkout, rules = look_at(raw.folder)
        if not checkout.clone and raw.folder.startswith(f"{first}/"):
            checkout = look_at(first)[0]
        at = raw.time or at
        sameness = (agent.name, raw.session, raw.subagent, raw.kind, str(raw.time), raw.subject, raw.text)
        minted = "" if raw.key else digest(*sameness)
        checkout = replace(checkout, branch="")  # Today's branch says nothing about the past.
        convert = partial(
            to_event, agent=agent.name, minted_id=minted, at=at, checkout=checkout, rules=rules, room=room
        )
        if event := private.capture(raw, convert):
            yield checkout, event


def _records(agent: Agent, path: Path) -> Iterator[Payload]:
    return agent.importable.read(path) if agent.importable else iter(())


def recognise(path: Path, agent_name: str = "") -> Agent | None:
    """None if the file is empty."""

    def is_its(agent: Agent) -> bool:
        opening = itertools.islice(_records(agent, path), _RECORDS_TO_RECOGNISE)
        return agent.importable is not None and any(map(agent.importable.recognises, opening))

    found = next(filter(is_its, sorted(IMPORTABLE.values(), key=lambda agent: agent.name != agent_name)), None)
    if found and agent_name not in ("", found.name):
        raise Invalid(f"It is a transcript of {found.label}.", fix=f"Leave out --from, or say --from {found.name}.")
    if found or (first := next(file_records(path), None)) is None:
        return found
    *others, last = (agent.label for agent in IMPORTABLE.values())
    looks = _looks(path, first)
    fix = "Unzip it first. A backup of Afterword's is for `afterword backup --restore`." if looks == _GZIP else ""
    raise Invalid(f"It is {looks}, and no transcript of {', '.join(others)} or {last}.", fix=fix)


def _looks(path: Path, first: Payload) -> str:
    with path.open("rb") as file:
        start = file.read(16)
    named = (name for magic, name in _MAGIC.items() if start.startswith(magic))
    return next(named, "not JSON" if first.value is None else "JSON of another kind")
