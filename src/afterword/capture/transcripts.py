"""Events from an agent's own transcript: a whole file to import, or the end of a live one to fill hooks' gaps."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.agents.payload import Payload, recent_records, records
from afterword.capture.checkout import examine
from afterword.capture.delivery import Delivery, filed, is_folder_name
from afterword.capture.events import to_event
from afterword.capture.projects import project_named
from afterword.model.errors import Invalid
from afterword.model.event import Event, Kind, RawEvent
from afterword.model.memory import Actor
from afterword.model.project import Checkout
from afterword.model.session import Session
from afterword.model.text import digest
from afterword.store.protocol import Store

IMPORTABLE = {name: agent for name, agent in AGENTS.items() if agent.importable}
_BATCH = 200
_RECORDS_TO_RECOGNISE = 50


class Imported(Struct):
    # Empty if the file is.
    agent: str = ""
    added: int = 0
    known: int = 0
    damaged_lines: int = 0
    sessions: set[str] = set()
    projects: set[str] = set()


def import_transcript(store: Store, path: Path, actor: Actor, *, agent_name: str = "", project: str = "") -> Imported:
    if (agent := _recognise(path, agent_name)) is None:
        return Imported()
    result = Imported(agent.name)

    def readable() -> Iterator[Payload]:
        for record in records(path):
            result.damaged_lines += record.value is None
            yield record

    fallback_time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    converted = _converted(agent, agent.read_transcript(readable()), str(path.parent), fallback_time)
    for _, of_session in itertools.groupby(converted, key=lambda pair: pair[1].session):
        checkout, first = next(of_session)
        if project:
            target = project_named(store, project, actor).id
        else:
            target = filed(store, Delivery(checkout, [first]), actor)[0].project
        captured = _Captured(store.events(target, first.session))
        events = itertools.chain([first], (event for _, event in of_session))  # noqa: B031
        while batch := list(itertools.islice(events, _BATCH)):
            added = store.commit([replace(e, project=target) for e in batch if not captured.holds(e)], actor)
            result.added, result.known = result.added + added, result.known + len(batch) - added
            if added:
                result.sessions.add(first.session)
                result.projects.add(found.name if (found := store.project(target)) else target)
    return result


class GapFiller:
    """Reads a transcript again only when it has grown."""

    def __init__(self, store: Store, actor: Actor) -> None:
        self._read = lru_cache(maxsize=256)(lambda project, id, _state: self._fill(project, id))
        self._store, self._actor = store, actor

    def __call__(self, session: Session) -> None:
        # A transcript or a rules file that cannot be read costs only what the hooks did not see.
        with suppress(OSError, ValueError, Invalid):
            self._read(session.project, session.id, (os.stat(session.transcript).st_size, session.prompts))

    def _fill(self, project: str, id: str) -> None:
        if session := self._store.session(project, id):
            _fill_gaps(self._store, session, self._actor)


def _fill_gaps(store: Store, session: Session, actor: Actor) -> None:
    """No hook reports what an agent says between tool calls, a call that the user declined, or a long command's end.

    Only turns whose prompt was captured are filled in, so a turn with capture switched off stays out.
    """
    agent = AGENTS.get(session.agent)
    if not agent or not (recent := recent_records(session.transcript)):
        return
    stored = store.events(session.project, session.id)
    captured, ids = _Captured(stored), {event.id for event in stored}
    prompts = [event for event in stored if event.kind is Kind.PROMPT and not event.subagent]
    # The stored ones need not be redacted again only to be dropped.
    raws = (
        replace(raw, session=session.id)
        for raw in agent.read_transcript(recent)
        if raw.kind is Kind.PROMPT or digest(agent.name, session.id, raw.kind, raw.key) not in ids
    )
    # The transcript's end may begin in the middle of the last turn. Its own clock runs a little apart from the hook's.
    since = prompts[-1].time - timedelta(seconds=1) if prompts else None
    missing: list[Event] = []
    before_prompt: list[Event] = []
    for _, event in _converted(agent, raws, session.worktree, session.last_active):
        event = replace(event, project=session.project)
        if event.kind is Kind.PROMPT:
            since = event.time if any(prompt.text == event.text for prompt in prompts) else None
            missing += before_prompt if since else []
            before_prompt = []
        elif since and event.time >= since and event.kind is not Kind.COMPACTION and not captured.holds(event):
            missing.append(event)
        elif event.by_user:  # It is what "fix these" refers to.
            before_prompt.append(event)
    store.commit(missing, actor)


class _Captured:
    """What hooks have already delivered. Tool calls are known by id, and other events by their text."""

    def __init__(self, events: list[Event]) -> None:
        self._texts = Counter((event.kind, event.text) for event in events if event.fingerprint)

    def holds(self, event: Event) -> bool:
        kind = Kind.SUBAGENT if event.subagent and event.kind is Kind.REPLY else event.kind
        if kind is Kind.TOOL or self._texts[kind, event.text] == 0:
            return False
        self._texts[kind, event.text] -= 1
        return True


def _converted(agent: Agent, raws: Iterable[RawEvent], folder: str, at: datetime) -> Iterator[tuple[Checkout, Event]]:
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
        minted = digest(agent.name, raw.session, raw.subagent, raw.kind, str(raw.time), raw.subject, raw.text)
        checkout = replace(checkout, branch="")  # Today's branch says nothing about the past.
        if event := to_event(raw, agent=agent.name, minted_id=minted, at=at, checkout=checkout, rules=rules):
            yield checkout, event


def _recognise(path: Path, agent_name: str) -> Agent | None:
    opening = list(itertools.islice(records(path), _RECORDS_TO_RECOGNISE))
    found = [a for a in IMPORTABLE.values() if a.importable and any(map(a.importable.recognises, opening))]
    wanted = [agent for agent in found if agent_name in ("", agent.name)]
    if wanted or not opening:
        return next(iter(wanted), None)
    if found:
        raise Invalid(f"It is a {found[0].label} transcript.", fix=f"Leave out --from, or say --from {found[0].name}.")
    raise Invalid(f"It is not a {' or '.join(agent.label for agent in IMPORTABLE.values())} transcript.")
