"""Pauses capture, records opt-outs, and keeps out of an import what was left out when it happened.

The current pause is a file in the data dir, so that it holds without a server. Past ones are in the store.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from afterword.agents.claude_code_transcript import transcript_events
from afterword.agents.compressed_files import uncompressed_name
from afterword.agents.transcript_files import line_records
from afterword.model.event import Event, Kind, RawEvent, now
from afterword.model.memory import SERVER
from afterword.model.opt_out import OptOut, OptOutReason, Pause, opt_out_id
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore
from afterword.support.data_dir import DataDir
from afterword.support.files import signature, write_atomically

# Some agents report their start after the first prompt.
_OPENING_EVENTS = 3
_UNSAVED_PREFIX = "opt-out-"
# How long after a hook its agent may still be writing. An opt-out is extended no more often than this.
_MARGIN = timedelta(minutes=2)


def read_pause(path: Path) -> Pause | None:
    """Return the pause that the file holds, which may have ended. One that cannot be read still pauses."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Pause)
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        made = path.lstat().st_mtime
        return Pause(id=f"{made:.0f}", start=datetime.fromtimestamp(made, UTC))


def current_pause(path: Path) -> Pause | None:
    """Return the pause that is in force. Its start is not looked at, since the clock may have been set back."""
    pause = read_pause(path)
    return pause if pause and not pause.has_ended(now()) else None


def start_pause(path: Path, end: datetime | None) -> Pause:
    """Pause until `end`. A pause that is in force keeps its start."""
    pause = replace(current_pause(path) or Pause(id=secrets.token_hex(6), start=now()), end=end)
    try:
        write_atomically(path, msgspec.json.encode(pause))
    except OSError:  # A full disk may still take an empty file, which pauses until the person resumes.
        path.touch()
        return current_pause(path) or pause
    return pause


def end_pause(store: ScopedStore, path: Path) -> None:
    """Move the file's pause into the store, ended by now."""
    if pause := read_pause(path):
        ended = pause if pause.has_ended(now()) else replace(pause, end=now())
        store.commit([ended.replacing(store.get_record(Pause, pause.id))], SERVER)
        path.unlink(missing_ok=True)


def store_ended_pause(store: ScopedStore, path: Path) -> None:
    """Move the file's pause into the store if it has run out."""
    if current_pause(path) is None:
        end_pause(store, path)


def record_opt_out(store: ScopedStore, opt_out: OptOut) -> None:
    """Store that the session's current turn is left out, and until when the session has been so."""

    def attempt() -> None:
        stored = store.get_record(OptOut, opt_out.id)
        until = opt_out.time + 2 * _MARGIN
        if stored is None or not stored.is_off:
            store.commit([replace(opt_out, until=until).replacing(stored)], SERVER)
        elif stored.until is None or stored.until < until - _MARGIN:
            store.commit([stored.revised(until=until)], SERVER)

    retry_on_conflict(attempt)


def is_in_turn_left_out(store: ScopedStore, event: Event) -> bool:
    """Return whether a hook's event belongs to a turn that began with capture off.

    The rest of such a turn would reveal what it was about. The next prompt or start is captured again.
    """
    stored = store.get_record(OptOut, opt_out_id(event.session))
    if stored is None:
        return False
    if not stored.is_off:
        return event.is_completion and not _is_command_start_stored(store, event)
    if event.subagent or not (event.kind is Kind.PROMPT or (event.kind is Kind.START and event.title != "compact")):
        record_opt_out(store, replace(stored, time=event.time))
        return True
    retry_on_conflict(lambda: _switch_on(store, stored.id))
    return False


def has_turns_left_out(store: ScopedStore, session: str) -> bool:
    """Return whether capture was ever off in the session."""
    return store.get_record(OptOut, opt_out_id(session)) is not None


def may_retell_turns_left_out(store: ScopedStore, event: Event) -> bool:
    """Return whether a live session's event is a summary that may tell of a time when capture was off.

    A session that was first seen as it resumed may be a fork of any other. An import can tell which.
    """
    if event.kind is not Kind.SUMMARY:
        return False
    if has_turns_left_out(store, event.session):
        return True
    project = store.project_of_session(event.agent, event.session) or ""
    opening = store.events(project, event.session, limit=_OPENING_EVENTS)
    source = next((each.title for each in opening if each.kind is Kind.START), "resume")
    return source in ("resume", "fork", "compact") and bool(store.list_records(OptOut))


def _is_command_start_stored(store: ScopedStore, completion: Event) -> bool:
    """Return whether the start of a command that ran in the background is stored."""
    project = store.project_of_session(completion.agent, completion.session)
    return any(each.command == completion.command for each in store.events(project or "", completion.session))


def _switch_on(store: ScopedStore, id: str) -> None:
    stored = store.get_record(OptOut, id)
    if stored and stored.is_off:
        store.commit([stored.revised(is_off=False)], SERVER)


class _StoredOptOuts:
    """The ids of the store's opt-outs that have one of these reasons."""

    def __init__(self, store: ScopedStore, reasons: Collection[OptOutReason]) -> None:
        self._store, self._reasons = store, reasons

    def __contains__(self, id: str) -> bool:
        stored = self._store.get_record(OptOut, id)
        return stored is not None and stored.reason in self._reasons

    def __iter__(self) -> Iterator[str]:
        return (each.id for each in self._store.list_records(OptOut) if each.reason in self._reasons)


class ImportFilter:
    """A filter that decides which events of one file an import leaves out."""

    def __init__(
        self,
        store: ScopedStore,
        data_dir: DataDir,
        reasons: Collection[OptOutReason] = tuple(OptOutReason),
        *,
        pauses: bool = True,
    ) -> None:
        """Leave out whole sessions for the `reasons`, and with `pauses` each turn that met a pause."""
        self._stored: _StoredOptOuts | frozenset[str] = _StoredOptOuts(store, reasons)
        self._pauses: list[Pause] = []
        if pauses:
            self._pauses = [*store.list_records(Pause), *filter(None, [read_pause(data_dir.pause)])]
        self._unsaved = unsaved_opt_outs(data_dir) if OptOutReason.VARIABLE in reasons else set()
        self._has_opted_out: dict[str, bool] = {}
        self._in_paused_turn: set[str] = set()
        self._allowed_prompts: set[str] = set()
        self._parents: defaultdict[str, set[str]] = defaultdict(set)
        # The sessions of which anything was left out.
        self.sessions: set[str] = set()

    def freeze(self) -> object:
        """Read all that the filter needs from the store, so that it can go to another process.

        Return a value that is equal for filters that leave out the same.
        """
        self._stored = frozenset(self._stored)
        return self._stored, self._unsaved, self._pauses

    def has_opted_out(self, session: str) -> bool:
        """Return whether the whole session is left out."""
        if session not in self._has_opted_out:
            id = opt_out_id(session)
            self._has_opted_out[session] = id in self._unsaved or id in self._stored
        return self._has_opted_out[session]

    def without_forks(self, raws: Iterable[RawEvent], path: Path) -> Iterator[RawEvent]:
        """Yield a transcript's events, less what it has copied from a session that opted out.

        Codex names a fork's parent, and all of that fork is left out. Claude Code keeps the ids of copied records,
        and their originals are in a file beside it that is named after its session.
        """
        opted_out = set(self._stored)
        beside = [each for each in path.parent.glob("*.jsonl*") if each != path] if opted_out else []
        originals = [each for each in beside if opt_out_id(uncompressed_name(each).removesuffix(".jsonl")) in opted_out]
        copied = {key for each in originals for key in _record_ids(each, signature(str(each)))}
        for raw in raws:
            if parent := raw.copied_from or raw.forked_from:
                self._parents[raw.session].add(parent)
            if raw.key in copied or (raw.forked_from and self.has_opted_out(raw.forked_from)):
                self.sessions.add(raw.session)
            else:
                yield raw

    def allows(self, event: Event) -> bool:
        """Return whether the event may be stored. Give each session's events in order."""
        session = event.session
        if event.amends:  # It stores no words, and begins no turn.
            return event.amends in self._allowed_prompts
        # An agent whose hooks did not run has only its times to go by.
        if any(pause.covers(event.time) for pause in self._pauses):
            self._in_paused_turn.add(session)
        elif event.kind is Kind.PROMPT and not event.subagent:
            self._in_paused_turn.discard(session)
        if self.has_opted_out(session) or session in self._in_paused_turn:
            self.sessions.add(session)
            return False
        if event.kind is Kind.PROMPT:
            self._allowed_prompts.add(event.id)
        return event.kind is not Kind.SUMMARY or self._is_whole(session)

    def _is_whole(self, session: str) -> bool:
        """Return whether nothing was left out of a session or of those that it copies, which a summary would retell."""
        return not any(each in self.sessions or self.has_opted_out(each) for each in (session, *self._parents[session]))


@lru_cache(maxsize=1024)
def _record_ids(transcript: Path, _signature: tuple[int, ...]) -> frozenset[str]:
    """Return the ids of a Claude Code transcript's records and tool calls."""
    return frozenset(raw.key for raw in transcript_events(line_records(transcript)) if raw.key)


def note_unsaved_opt_out(data_dir: DataDir, opt_out: OptOut) -> None:
    """Note an opt-out that could not be stored, as an empty file, which a full disk still takes."""
    (data_dir.root / "run" / f"{_UNSAVED_PREFIX}{opt_out.id}").touch()


def unsaved_opt_outs(data_dir: DataDir) -> set[str]:
    """Return the ids of the opt-outs that could only be noted as empty files."""
    return {path.name.removeprefix(_UNSAVED_PREFIX) for path in (data_dir.root / "run").glob(f"{_UNSAVED_PREFIX}*")}
