"""Tells what a session saved through Afterword's own tools and commands, whose calls are not captured."""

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
from afterword.text.strings import digest, headline

_RECENT_CHANGES = 200
_LONGEST_CALL = timedelta(hours=1)
_LONGEST_QUOTE = 40
_WRITING_CALL = re.compile(
    r"afterword[\W_]{0,4}(?:remember|edit|(?:write_)?slot|(?:next_)?task|signal|checkpoint|routine)"
)
WrittenRecord = Task | Checkpoint | Signal | Routine


def store_savings(store: SystemStore, session: Session, call: RawEvent) -> None:
    """Store what one of our own calls wrote: what it names, of all that was written since the session's last event."""
    if not _WRITING_CALL.search(call.subject if call.action is Action.COMMAND else call.tool):
        return
    # The shell of an agent that sets no variable writes as the person.
    origins = (Origin.AGENT, Origin.PERSON) if call.action is Action.COMMAND and not call.by_user else (Origin.AGENT,)
    found: dict[str, Saving] = {}
    for change in store.unrestricted.changes("", _RECENT_CHANGES):
        record = change.record
        if change.time < session.last_stored:
            continue
        if isinstance(record, Memory) and change.actor.origin in origins and not is_generated(record):
            is_agents = change.actor.origin is Origin.AGENT
            # The record is as it stands now, which an agent that only said it again has not changed.
            if store.unrestricted.versions(record.id)[-1].by is not change.actor.origin or (
                record.pinned and not is_agents
            ):
                continue
            is_named = _quotes(call.subject, record.text) or (is_agents and record.id in call.text)
            version = record.version
        elif isinstance(record, WrittenRecord):
            is_named, version = any(_quotes(call.subject, text) for text in record_texts(record)), 0
        else:
            continue
        id = digest(record.id, str(version))
        if is_named and not store.unrestricted.get_record(Saving, id, session.project):
            found[id] = Saving(
                project=session.project, id=id, session=session.id, written=record.id, written_version=version
            )
    store.unrestricted.commit(list(found.values()), AGENT)


def record_texts(card: WrittenRecord) -> list[str]:
    """Return the free text of a card on the board."""
    parts = [card, *card.steps] if isinstance(card, Routine) else [card]
    texts = [getattr(part, name, "") for part in parts for name in ("title", "text")]
    return list(filter(None, [*texts, card.closing.result if isinstance(card, Task) and card.closing else ""]))


def _quotes(arguments: str, text: str) -> bool:
    """Return whether a call's arguments hold the start of the text's first or last line, however they are escaped."""
    lines = (headline(line)[:_LONGEST_QUOTE] for line in (text, text.rstrip().rpartition("\n")[2]))
    plain = _letters(arguments.replace("\\n", " "))
    return any(quoted in plain for quoted in map(_letters, lines) if len(quoted) >= 6)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


class Saved(NamedTuple):
    # Those that the session made.
    memories: list[Memory]
    # By the id of a memory or a card that was there before, or stays: the texts that the session put into it.
    texts: dict[str, list[str]]
    # Those that were written while it and another session were both at work, with nothing to say which wrote them.
    doubtful: list[Memory]


def saved_by(store: ScopedStore, session: Session) -> Saved:
    """Return what the session saved. Where no hook saw the call, that goes by which sessions were in mid-turn."""
    noted = {(each.written, each.written_version): each.session for each in store.list_records(Saving, session.project)}
    own = {written for written, by in noted.items() if by == session.id}
    saved, turns = Saved([], {}, []), _Turns(store, session)
    elsewhere = filter(None, (store.memory(id) for id, _ in own))
    memories = {each.id: each for each in (*store.memories(session.project), *elsewhere) if not each.imported_from}
    for memory in memories.values():
        before = ""
        for number, version in enumerate(store.versions(memory.id) if not is_generated(memory) else ()):
            added, before = _added_lines(before, version.memory.text), version.memory.text
            written, moment = (memory.id, version.memory.version), version.since
            is_unnoted = written not in noted and (version.by, version.user) == (Origin.AGENT, session.owner)
            if not added or not (written in own or (is_unnoted and turns.is_in_own(moment))):
                continue
            if written not in own and turns.is_in_another(moment):
                saved.doubtful.append(memory)
            elif number == 0:
                saved.memories.append(memory)
                break
            else:
                saved.texts.setdefault(memory.id, []).extend(added)
    for card in (card for kind in get_args(WrittenRecord) for card in store.list_records(kind, session.project)):
        by, sent = (card.sender, card.sent) if isinstance(card, Signal) else (card.by, getattr(card, "created", None))
        is_unnoted = (card.id, 0) not in noted and (by.origin, by.user) == (Origin.AGENT, session.owner)
        is_in_its_turn = sent is not None and turns.is_in_own(sent) and not turns.is_in_another(sent)
        if (card.id, 0) in own or (is_unnoted and is_in_its_turn):
            saved.texts[card.id] = record_texts(card)
    return saved


def _added_lines(before: str, after: str) -> list[str]:
    old = set(before.splitlines())
    return [line for line in after.splitlines() if line.strip() and line not in old]


class _Turns:
    """When the agent of a session, and those of its owner's other sessions in the project, were at work."""

    def __init__(self, store: ScopedStore, session: Session) -> None:
        self._store, self._session = store, session
        self._events: dict[str, list[Event]] = {}

    def is_in_own(self, moment: datetime) -> bool:
        return self._is_in_turn(self._session, moment)

    def is_in_another(self, moment: datetime) -> bool:
        others = self._store.sessions(self._session.project, limit=2**31)
        return any(
            self._is_in_turn(each, moment)
            for each in others
            if each.id != self._session.id and each.owner == self._session.owner
        )

    def _is_in_turn(self, session: Session, moment: datetime) -> bool:
        if not session.started <= moment <= session.last_active + _LONGEST_CALL:
            return False
        if session.id not in self._events:
            self._events[session.id] = self._store.events(session.project, session.id)
        events = self._events[session.id]
        at = bisect_right(events, moment, key=lambda event: event.time)
        last, following = events[at - 1], events[at].kind if at < len(events) else None
        # A transcript has the agent's words in mid-turn too.
        goes_on = last.kind is Kind.REPLY and following in (Kind.REPLY, Kind.TOOL)
        is_at_work = goes_on or last.kind in (Kind.PROMPT, Kind.TOOL, Kind.SUBAGENT, Kind.COMPACTION)
        return is_at_work and moment - last.time <= _LONGEST_CALL
