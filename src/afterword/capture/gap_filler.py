"""Stores what a live session's hooks missed, from its transcript.

No hook reports what an agent says between tool calls, a call that the user declined, or a long command's end.
"""

import itertools
import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.agents.payload import MAX_LINE_BYTES, TAIL_BYTES, Payload
from afterword.agents.transcript_files import parse_record
from afterword.capture.amendments import with_amendments
from afterword.capture.hooked_events import HookedEvents, gives_call_ids
from afterword.capture.opt_outs import ImportFilter, has_turns_left_out, may_retell_turns_left_out
from afterword.capture.ordering import in_written_order, place_among
from afterword.capture.transcripts import convert_events
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import Event, Kind, RawEvent
from afterword.model.memory import Actor
from afterword.model.opt_out import OptOutReason
from afterword.model.session import Session
from afterword.projects.past_folders import PastFolders
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.support.data_dir import DataDir
from afterword.support.files import write_atomically
from afterword.text.strings import digest

_FIRST_PAGE = 1000
# How far a transcript's clock may be from the hooks'.
_CLOCK_MARGIN = timedelta(minutes=2)
_MAX_PROMPT_GAP = timedelta(seconds=10)


class _Position(Struct, frozen=True):
    """How far a session's transcript has been read. It is derived: without it, all is read again."""

    size: int = 0
    # The end of the last whole line.
    offset: int = 0
    # The session's counts at that time.
    prompts: int = 0
    events: int = 0
    # When the turn at that place began, or None if it is not captured.
    turn_start: datetime | None = None


class GapFiller:
    """A callable that stores what a session's hooks missed. Each call reads on from where the last one stopped."""

    def __init__(self, store: ScopedStore, actor: Actor, data_dir: DataDir, private: PrivateValues) -> None:
        self._store, self._actor, self._data_dir, self._private = store, actor, data_dir, private

    def __call__(self, session: Session) -> None:
        # A file that cannot be read, or a full disk, costs only what the hooks did not see.
        with suppress(OSError, ValueError, Invalid, Unavailable):
            # Only the data dir's owner has transcripts on this machine.
            if session.owner == self._actor.user and session.agent in AGENTS and os.path.isfile(session.transcript):
                self._catch_up(self._store.session(session.project, session.id) or session)

    def _catch_up(self, session: Session) -> None:
        size = os.path.getsize(session.transcript)
        path = self._data_dir.index / "filled" / digest(session.project, session.id, session.transcript)
        last = _read_position(path)
        if last.size > size or last.events > session.events:  # The file was replaced, or a backup restored.
            last = _Position()
        if (last.size, last.prompts) != (size, session.prompts):
            reached = self._fill(session, last, size)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, msgspec.json.encode(reached))

    def _fill(self, session: Session, last: _Position, size: int) -> _Position:
        """Store the missing events after a position, and return the new one."""
        agent = AGENTS[session.agent]
        # A call's result, a queued prompt or a rewind is understood only with the records before it.
        start = max(0, last.offset - TAIL_BYTES)
        lines = _Lines(session.transcript, start)
        read = agent.read_transcript(lines)
        opening = list(itertools.islice(read, _FIRST_PAGE))
        earliest = min((raw.time for raw in opening if raw.time), default=None) if start else None
        stored = self._stored_since(session, earliest, session.events - last.events)
        ids = {event.id for event in stored}
        raws = [
            replace(raw, session=session.id, is_copy=raw.is_copy or bool(raw.copied_from))
            for raw in itertools.chain(opening, read)
            if _may_fill_a_gap(raw, agent, session.id, ids)
        ]
        queued = {digest(agent.name, session.id, raw.kind, raw.key) for raw in raws if raw.is_queued}
        folders = PastFolders(self._store, agent.name)
        converted = convert_events(agent, raws, self._private, folders, session.worktree, session.last_active)
        events = [replace(event, project=session.project) for event in in_written_order(each for _, each in converted)]
        turns = _CapturedTurns(agent, stored, is_timed=has_turns_left_out(self._store, session.id))
        if start:
            turns.start = last.turn_start
        pauses = ImportFilter(self._store, self._data_dir, [OptOutReason.PURGE])
        found = turns.find_missing((event for event in events if not event.amends), pauses, queued)
        missing = list(
            place_among(stored, (each for each in found if not may_retell_turns_left_out(self._store, each)))
        )
        self._store.commit([*missing, *_amendments_of([*stored, *missing], events)], self._actor)
        now_stored = self._store.session(session.project, session.id) or session
        return _Position(size, lines.end, session.prompts, now_stored.events, turns.start)

    def _stored_since(self, session: Session, time: datetime | None, at_least: int) -> list[Event]:
        """Return the session's last events, from before a time on. Without a time, return them all."""
        count = at_least + _FIRST_PAGE
        while time and count < session.events:
            events = self._store.events(session.project, session.id, offset=session.events - count)
            if events and events[0].time < time - _CLOCK_MARGIN:
                return events
            count *= 2
        return self._store.events(session.project, session.id)


def _amendments_of(known: list[Event], read: list[Event]) -> list[Event]:
    """Return the amendments that a transcript's events make to the known prompts."""
    ids = {event.id for event in known}
    return [event for event in with_amendments(known, read) if event.amends in ids]


def _read_position(path: Path) -> _Position:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Position)
    except (OSError, ValueError):
        return _Position()


class _Lines:
    """The records of a transcript from an offset on, which its agent may still be writing."""

    def __init__(self, path: str, start: int) -> None:
        self._path = path
        # The end of the last whole line that was read.
        self.end = start

    def __iter__(self) -> Iterator[Payload]:
        with open(self._path, "rb") as file:
            file.seek(self.end)
            while line := file.readline(MAX_LINE_BYTES):
                if line.endswith(b"\n"):
                    self.end = file.tell()
                if record := parse_record(line):
                    yield record


def _may_fill_a_gap(raw: RawEvent, agent: Agent, session: str, stored_ids: Container[str]) -> bool:
    """Return whether a transcript's event is worth converting. Prompts always are, since they mark the turns."""
    if raw.subagent:
        return False
    if raw.kind is Kind.PROMPT:
        return True
    if raw.copied_from:
        return False
    # The hook of such a call may still be on its way, and would bring it a second time.
    if raw.kind is Kind.TOOL and not (gives_call_ids(agent) or raw.needs_no_hook):
        return False
    # The stored ones need not be redacted again only to be dropped.
    return digest(agent.name, session, raw.kind, raw.key) not in stored_ids


class _CapturedTurns:
    """Follows a transcript's turns. Only those whose prompt is stored count, so one with capture off stays out."""

    def __init__(self, agent: Agent, stored: list[Event], *, is_timed: bool) -> None:
        """With `is_timed`, a prompt's words are not enough: the same may have been sent with capture off."""
        self._hooked = HookedEvents(agent, stored)
        self._is_timed = is_timed
        self._prompt_times: defaultdict[str, list[datetime]] = defaultdict(list)
        # When the current turn began, or None if it is not captured.
        self.start: datetime | None = None
        for prompt in (event for event in stored if event.kind is Kind.PROMPT and not event.subagent):
            self._prompt_times[prompt.text].append(prompt.time)
            # The transcript may lack the last prompt. Its own clock runs a little apart from the hook's.
            self.start = prompt.time - timedelta(seconds=1)

    def find_missing(self, events: Iterable[Event], pauses: ImportFilter, queued: Container[str]) -> list[Event]:
        """Return the events of captured turns that no hook delivered.

        `queued` holds the ids of the prompts that were sent in the middle of a turn. Such a prompt may fire no hook.
        """
        missing: list[Event] = []
        before_prompt: list[Event] = []
        for event in events:
            is_in_turn = self.start is not None and event.order >= self.start
            if not pauses.allows(event):
                if event.kind is not Kind.SUMMARY:  # That may be left out for an earlier turn's sake.
                    self.start = None
            elif event.id in queued and is_in_turn:
                if not self._hooked.match(event):
                    missing.append(event)
            elif event.kind is Kind.PROMPT:
                if event.id not in queued:
                    self._hooked.match(event)
                self.start = event.order if self._is_stored(event) else None
                if self.start:
                    missing += before_prompt
                before_prompt = []
            elif is_in_turn and event.kind is not Kind.COMPACTION and not self._hooked.match(event):
                missing.append(event)
            elif event.by_user:  # It is what "fix these" refers to.
                before_prompt.append(event)
        return missing

    def _is_stored(self, prompt: Event) -> bool:
        times = self._prompt_times.get(prompt.text, [])
        return any(not self._is_timed or abs(time - prompt.time) <= _MAX_PROMPT_GAP for time in times)
