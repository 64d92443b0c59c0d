"""Works out what a session saved through Afterword's own tools and commands, whose calls are not captured."""

import re
from bisect import bisect_right
from datetime import datetime, timedelta
from typing import NamedTuple, get_args

from afterword.model.board import Checkpoint, Routine, Signal, Task
from afterword.model.event import Action, Event, Kind, RawEvent
from afterword.model.memory import AGENT, Memory, Origin
from afterword.model.passages import is_generated
from afterword.model.session import Saving, Session
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.store.values import Version
from afterword.text.strings import digest, headline

_MAX_CHANGES = 200
_MAX_CALL_TIME = timedelta(hours=1)
_IN_MID_TURN = (Kind.PROMPT, Kind.TOOL, Kind.SUBAGENT, Kind.COMPACTION, Kind.SUMMARY, Kind.PLAN, Kind.COMMIT)
_MAX_QUOTE_CHARS = 40
_WRITING_CALL = re.compile(
    r"afterword[\W_]{0,4}(?:remember|edit|(?:write_)?slot|(?:next_)?task|signal|checkpoint|routine)"
)
WrittenRecord = Task | Checkpoint | Signal | Routine
# The id of the session that a hook saw write it, by a record's id and version.
_Writers = dict[tuple[str, int], str]


def store_savings(system: SystemStore, session: Session, call: RawEvent) -> None:
    """Store what one of our own calls wrote: what it names, of all that was written since the session's last event."""
    if not _WRITING_CALL.search(call.subject if call.action is Action.COMMAND else call.tool):
        return
    store = system.unrestricted
    found: dict[str, Saving] = {}
    for change in store.changes("", _MAX_CHANGES):
        record = change.record
        if change.time < session.last_stored:
            continue
        if isinstance(record, Memory) and _wrote_memory(store, call, record, change.actor.origin):
            version = record.version
        elif isinstance(record, WrittenRecord) and any(_quotes(call.subject, text) for text in record_texts(record)):
            version = 0
        else:
            continue
        id = digest(record.id, str(version))
        if not store.get_record(Saving, id, session.project):
            found[id] = Saving(
                project=session.project, id=id, session=session.id, written=record.id, written_version=version
            )
    store.commit(list(found.values()), AGENT)


def _wrote_memory(store: ScopedStore, call: RawEvent, memory: Memory, origin: Origin) -> bool:
    """Return whether the call made a change, of this origin, that left the memory as it is."""
    is_agents = origin is Origin.AGENT
    # The shell of an agent that sets no variable writes as the person.
    is_shells = origin is Origin.PERSON and call.action is Action.COMMAND and not call.by_user
    if not (is_agents or is_shells) or is_generated(memory):
        return False
    # The memory is as it stands now, which an agent that only said it again has not changed.
    if store.versions(memory.id)[-1].by is not origin or (memory.pinned and not is_agents):
        return False
    return _quotes(call.subject, memory.text) or (is_agents and memory.id in call.text)


def record_texts(record: WrittenRecord) -> list[str]:
    """Return the free text of a record on the board."""
    parts = [record, *record.steps] if isinstance(record, Routine) else [record]
    texts = [getattr(part, name, "") for part in parts for name in ("title", "text")]
    if isinstance(record, Task) and record.closing:
        texts.append(record.closing.result)
    return [text for text in texts if text]


def _quotes(arguments: str, text: str) -> bool:
    """Return whether a call's arguments hold the start of the text's first or last line, however they are escaped."""
    lines = (headline(line)[:_MAX_QUOTE_CHARS] for line in (text, text.rstrip().rpartition("\n")[2]))
    plain = _letters(arguments.replace("\\n", " "))
    return any(quoted in plain for quoted in map(_letters, lines) if len(quoted) >= 6)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


class Saved(NamedTuple):
    """What one session saved."""

    # The memories that the session made.
    memories: list[Memory]
    # By the id of a memory or a board record that was there before, or stays: the texts that the session put into it.
    texts: dict[str, list[str]]
    # The memories written while it and another session were both at work, with nothing to say which wrote them.
    ambiguous: list[Memory]


def saved_by(store: ScopedStore, session: Session) -> Saved:
    """Return what the session saved. Where no hook saw the call, that goes by which sessions were in mid-turn."""
    savings = store.list_records(Saving, session.project)
    writers = {(each.written, each.written_version): each.session for each in savings}
    saved = Saved([], {}, [])
    turns = _Turns(store, session)
    # These may be in another project.
    known = filter(None, (store.memory(id) for (id, _), writer in writers.items() if writer == session.id))
    memories = {each.id: each for each in (*store.memories(session.project), *known) if not each.imported_from}
    for memory in memories.values():
        if not is_generated(memory):
            _add_memory(saved, memory, store.versions(memory.id), session, writers, turns)
    for kind in get_args(WrittenRecord):
        for record in store.list_records(kind, session.project):
            if _wrote_record(session, record, writers, turns):
                saved.texts[record.id] = record_texts(record)
    return saved


def _add_memory(
    saved: Saved, memory: Memory, versions: list[Version], session: Session, writers: _Writers, turns: "_Turns"
) -> None:
    """Add to `saved` what the session wrote, or may have written, in each version of a memory."""
    before = ""
    for number, version in enumerate(versions):
        added = _added_lines(before, version.memory.text)
        before = version.memory.text
        if not added:
            continue
        writer = writers.get((memory.id, version.memory.version))
        if writer is None:
            is_owners_agent = (version.by, version.user) == (Origin.AGENT, session.owner)
            if not (is_owners_agent and turns.is_in_own(version.since)):
                continue
            if turns.is_in_another(version.since):
                saved.ambiguous.append(memory)
                continue
        elif writer != session.id:
            continue
        if number == 0:
            saved.memories.append(memory)
            return
        saved.texts.setdefault(memory.id, []).extend(added)


def _wrote_record(session: Session, record: WrittenRecord, writers: _Writers, turns: "_Turns") -> bool:
    """Return whether a hook saw the session write a board record, or no other session can have."""
    if (record.id, 0) in writers:
        return writers[record.id, 0] == session.id
    if isinstance(record, Routine):  # It has no time of creation to go by.
        return False
    by, at = (record.sender, record.sent) if isinstance(record, Signal) else (record.by, record.created)
    is_owners_agent = (by.origin, by.user) == (Origin.AGENT, session.owner)
    return is_owners_agent and turns.is_in_own(at) and not turns.is_in_another(at)


def _added_lines(before: str, after: str) -> list[str]:
    old = set(before.splitlines())
    return [line for line in after.splitlines() if line.strip() and line not in old]


class _Turns:
    """The times at which a session's agent, and those of its owner's other sessions in the project, were at work."""

    def __init__(self, store: ScopedStore, session: Session) -> None:
        self._store, self._session = store, session
        self._events: dict[str, list[Event]] = {}

    def is_in_own(self, moment: datetime) -> bool:
        """Return whether the session was in mid-turn at that moment."""
        return self._is_in_turn(self._session, moment)

    def is_in_another(self, moment: datetime) -> bool:
        """Return whether another session of the same owner was in mid-turn at that moment."""
        others = self._store.sessions(self._session.project, limit=2**31)
        return any(
            self._is_in_turn(each, moment)
            for each in others
            if each.id != self._session.id and each.owner == self._session.owner
        )

    def _is_in_turn(self, session: Session, moment: datetime) -> bool:
        if not session.started <= moment <= session.last_active + _MAX_CALL_TIME:
            return False
        if session.id not in self._events:
            self._events[session.id] = self._store.events(session.project, session.id)
        events = self._events[session.id]
        at = bisect_right(events, moment, key=lambda event: event.time)
        last = events[at - 1]
        following = events[at].kind if at < len(events) else None
        # A transcript has the agent's words in mid-turn too.
        goes_on = last.kind is Kind.REPLY and following in (Kind.REPLY, Kind.TOOL)
        is_at_work = goes_on or last.kind in _IN_MID_TURN
        return is_at_work and moment - last.time <= _MAX_CALL_TIME
