"""Reads a live session's transcript, to fill in what its hooks missed and to show what the person saw."""

import os
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.agents.payload import Payload, recent_records
from afterword.capture.amendments import with_amendments
from afterword.capture.delivery import is_folder_name
from afterword.capture.derived_events import capture_with_derived
from afterword.capture.events import clean_message, to_event
from afterword.capture.opt_outs import ImportFilter
from afterword.capture.ordering import in_written_order, place_among
from afterword.capture.typed_text import read_prompt
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import Event, Kind, RawEvent
from afterword.model.memory import Actor
from afterword.model.opt_out import OptOutReason
from afterword.model.project import Checkout
from afterword.model.session import Session
from afterword.model.speaker import apply_amendments
from afterword.projects.checkout import examine_folder
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.support.data_dir import DataDir
from afterword.text.strings import digest

MAX_VISIBLE_EVENTS = 1000
MAX_VISIBLE_OUTPUT = 4000


def visible_events(session: Session, stored: list[Event], private: PrivateValues) -> list[Event]:
    """Return what the person saw of a session: from its transcript, which has more output, or else as stored.

    Only turns whose prompt was captured are taken, so a turn with capture switched off stays out.
    """
    own = [event for event in stored if not event.subagent or event.kind is Kind.SUBAGENT]
    prompts = {event.text for event in own if event.kind is Kind.PROMPT}
    raws: deque[RawEvent] = deque(maxlen=MAX_VISIBLE_EVENTS)
    is_captured = False
    with suppress(OSError, ValueError, Invalid):
        for raw in _main_agent_events(session):
            if raw.kind is Kind.PROMPT and not raw.is_taken_back:
                typed = clean_message(private.hide(read_prompt(raw.text, is_typed=raw.by_user).text, session.id))
                if typed:
                    is_captured = typed in prompts
            if is_captured or raw.is_taken_back:
                raws.append(replace(raw, session=session.id))
        if raws:
            agent = AGENTS[session.agent]
            read = convert_events(agent, raws, private, session.worktree, session.started, MAX_VISIBLE_OUTPUT)
            return apply_amendments(event for _, event in read)
    return apply_amendments(own)[-MAX_VISIBLE_EVENTS:]


def starting_folder(session: Session) -> str:
    """Return the folder in which the session began, or "" if its transcript does not say."""
    with suppress(OSError, ValueError, Invalid):
        return next((raw.folder for raw in _main_agent_events(session) if is_folder_name(raw.folder)), "")
    return ""


def _main_agent_events(session: Session) -> Iterator[RawEvent]:
    """Yield the raw events of the session's transcript, without the steps of its subagents."""
    agent = AGENTS.get(session.agent)
    if agent and os.path.isfile(session.transcript):
        raws = agent.read_transcript(read_records(agent, Path(session.transcript)))
        yield from (raw for raw in raws if not raw.subagent or raw.kind is Kind.SUBAGENT)


class GapFiller:
    """A callable that stores what a session's hooks missed. It reads a transcript again only when that has grown."""

    def __init__(self, store: ScopedStore, actor: Actor, data_dir: DataDir, private: PrivateValues) -> None:
        self._read = lru_cache(maxsize=256)(lambda project, id, _state: self._fill(project, id))
        self._store, self._actor, self._data_dir, self._private = store, actor, data_dir, private

    def __call__(self, session: Session) -> None:
        # A file that cannot be read, or a full disk, costs only what the hooks did not see.
        with suppress(OSError, ValueError, Invalid, Unavailable):
            self._read(session.project, session.id, (os.stat(session.transcript).st_size, session.prompts))

    def _fill(self, project: str, id: str) -> None:
        # Only the data dir's owner has transcripts on this machine.
        session = self._store.session(project, id)
        if session and session.owner == self._actor.user:
            pauses = ImportFilter(self._store, self._data_dir, [OptOutReason.PURGE])
            _fill_gaps(self._store, session, self._actor, self._private, pauses)


def _fill_gaps(
    store: ScopedStore, session: Session, actor: Actor, private: PrivateValues, pauses: ImportFilter
) -> None:
    """Store the events at the end of a session's transcript that no hook delivered.

    No hook reports what an agent says between tool calls, a call that the user declined, or a long command's end.

    Only turns whose prompt was captured are filled in, so a turn with capture switched off stays out.
    """
    agent = AGENTS.get(session.agent)
    if not agent:
        return
    recent = recent_records(session.transcript)
    if not recent:
        return
    stored = store.events(session.project, session.id)
    ids = {event.id for event in stored}
    raws = [
        replace(raw, session=session.id, is_copy=raw.is_copy or bool(raw.copied_from))
        for raw in agent.read_transcript(recent)
        if _may_fill_a_gap(raw, agent, session.id, ids)
    ]
    queued = {digest(agent.name, session.id, raw.kind, raw.key) for raw in raws if raw.is_queued}
    converted = convert_events(agent, raws, private, session.worktree, session.last_active)
    events = [replace(event, project=session.project) for event in in_written_order(each for _, each in converted)]
    found = _find_missing(agent, stored, (event for event in events if not event.amends), pauses, queued)
    missing = list(place_among(stored, found))
    known = ids | {event.id for event in missing}
    amendments = [event for event in with_amendments([*stored, *missing], events) if event.amends in known]
    store.commit([*missing, *amendments], actor)


def _may_fill_a_gap(raw: RawEvent, agent: Agent, session: str, stored_ids: Container[str]) -> bool:
    """Return whether a transcript's event is worth converting. Prompts always are, since they mark the turns."""
    if raw.subagent:
        return False
    if raw.kind is Kind.PROMPT:
        return True
    if raw.copied_from or _joins_replies(agent):
        return False
    # The hook of such a call may still be on its way, and would bring it a second time.
    if raw.kind is Kind.TOOL and not _gives_call_ids(agent):
        return False
    # The stored ones need not be redacted again only to be dropped.
    return digest(agent.name, session, raw.kind, raw.key) not in stored_ids


def _find_missing(
    agent: Agent, stored: list[Event], events: Iterable[Event], pauses: ImportFilter, queued: Container[str]
) -> list[Event]:
    """Return the transcript's events that are not stored, from the turns whose prompt is.

    `queued` holds the ids of the prompts that were sent in the middle of a turn. Such a prompt may fire no hook.
    """
    hooked_events = HookedEvents(agent, stored)
    prompts = [event for event in stored if event.kind is Kind.PROMPT and not event.subagent]
    # The transcript's end may begin in the middle of the last turn. Its own clock runs a little apart from the hook's.
    since = prompts[-1].time - timedelta(seconds=1) if prompts else None
    missing: list[Event] = []
    before_prompt: list[Event] = []
    for event in events:
        is_in_turn = since is not None and event.order >= since
        if not pauses.allows(event):
            since = None
        elif event.id in queued and is_in_turn:
            if not hooked_events.match(event):
                missing.append(event)
        elif event.kind is Kind.PROMPT:
            if event.id not in queued:
                hooked_events.match(event)
            since = event.order if any(prompt.text == event.text for prompt in prompts) else None
            if since:
                missing += before_prompt
            before_prompt = []
        elif is_in_turn and event.kind is not Kind.COMPACTION and not hooked_events.match(event):
            missing.append(event)
        elif event.by_user:  # It is what "fix these" refers to.
            before_prompt.append(event)
    return missing


class HookedEvents:
    """The events that hooks have delivered. Tool calls are known by id if they have one, and the rest by text."""

    def __init__(self, agent: Agent, events: list[Event]) -> None:
        hooked = [e for e in events if e.fingerprint and not (e.kind is Kind.TOOL and _gives_call_ids(agent))]
        self._texts = Counter(map(self._match_key, hooked))
        self._turns = [event.text for event in hooked if event.kind is Kind.REPLY and _joins_replies(agent)]

    def match(self, event: Event) -> bool:
        """Return whether a hook delivered this event. A match uses up the stored event, unless that joins replies."""
        if self._texts and not event.amends:
            key = self._match_key(event)
            if self._texts[key] > 0:
                self._texts[key] -= 1
                return True
        return event.kind is Kind.REPLY and any(event.text in turn for turn in self._turns)

    @staticmethod
    def _match_key(event: Event) -> tuple[Kind, str]:
        if event.kind is Kind.TOOL:  # Not its result, which a transcript may have shortened or left out.
            return Kind.TOOL, f"{event.title}\n{event.command}"
        if event.subagent and event.kind is Kind.REPLY:
            return Kind.SUBAGENT, event.text
        if event.kind is Kind.PROMPT:  # An earlier version may have stored it with a wrapper.
            return event.kind, read_prompt(event.text).text or event.text
        return event.kind, event.text


def _gives_call_ids(agent: Agent) -> bool:
    return agent.importable is None or agent.importable.hooks_give_call_ids


def _joins_replies(agent: Agent) -> bool:
    return agent.importable is not None and agent.importable.hooks_join_replies


def convert_events(
    agent: Agent, raws: Iterable[RawEvent], private: PrivateValues, folder: str, at: datetime, max_output_chars: int = 0
) -> Iterator[tuple[Checkout, Event]]:
    """Yield each raw event that may be kept, redacted, with its checkout.

    `folder` and `at` stand in until a record gives its own folder and time.
    """
    examine_cached = cache(examine_folder)
    roots: dict[str, str] = {}
    for raw in raws:
        # A record whose folder is missing or relative still has a place.
        absolute = os.path.join("/", raw.folder)
        if raw.folder and is_folder_name(absolute):
            folder = absolute
        raw = replace(raw, folder=folder)
        # Where the repository is gone, nothing else says that a subfolder belongs to it.
        first = roots.setdefault(raw.session, raw.folder)
        checkout, rules = examine_cached(raw.folder)
        if not checkout.clone and raw.folder.startswith(f"{first}/"):
            checkout = examine_cached(first)[0]
        at = raw.time or at
        identity = (agent.name, raw.session, raw.subagent, raw.kind, str(raw.time), raw.subject, raw.text)
        minted = "" if raw.key else digest(*identity)
        checkout = replace(checkout, branch="")  # Today's branch says nothing about the past.
        convert = partial(
            to_event,
            agent=agent.name,
            minted_id=minted,
            at=at,
            checkout=checkout,
            rules=rules,
            max_output_chars=max_output_chars,
        )
        for event in capture_with_derived(raw, private, convert):
            if not raw.is_copy:
                yield checkout, event


def read_records(agent: Agent, path: Path) -> Iterator[Payload]:
    """Yield the records of a transcript file, or none if the agent has no readable transcripts."""
    return agent.importable.read(path) if agent.importable else iter(())
