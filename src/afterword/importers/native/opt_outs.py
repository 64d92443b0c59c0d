"""Keeps out the notes that an agent may have written while capture was off."""

from datetime import datetime, timedelta

from afterword.capture.opt_outs import ImportFilter, read_pause
from afterword.importers.native.source import NativeNote
from afterword.model.event import Action, Event, now
from afterword.model.memory import SERVER
from afterword.model.opt_out import OptOut, OptOutReason, Pause, opt_out_id
from afterword.redaction.cleaning import clean
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.support.data_dir import DataDir

# Between a tool's write and its hook.
_MAX_HOOK_DELAY = timedelta(seconds=10)
_MAX_FILE_EVENTS = 10


class NoteFilter:
    """A filter for one project's notes. A file does not say who last wrote it, so it goes by the time."""

    def __init__(self, system: SystemStore, data_dir: DataDir, project: str) -> None:
        self._store, self._project = system.unrestricted, project
        self._sessions = ImportFilter(self._store, data_dir)
        self._pauses = [*self._store.list_records(Pause), *filter(None, [read_pause(data_dir.pause)])]
        self._opt_outs = self._store.list_records(OptOut)

    def allows(self, note: NativeNote, writing: Event | None) -> bool:
        """Return whether a new or changed note may be stored. `writing` is the captured call that last wrote it.

        A refusal is recorded, since a note keeps what it said when it is edited later with capture on.
        """
        id = opt_out_id(f"{self._project} {note.draft.id}")
        if self._store.get_record(OptOut, id):
            return False
        was_off = writing is None and any(self._was_off(time, note) for time in note.times)
        if was_off or any(map(self._sessions.has_opted_out, note.sessions)):
            self._store.commit([OptOut(id=id, reason=OptOutReason.NOTE, time=now(), is_off=False)], SERVER)
            return False
        return True

    def _was_off(self, time: datetime, note: NativeNote) -> bool:
        if any(pause.covers(time) for pause in self._pauses):
            return True
        return not note.names_all_sessions and any(each.covers(time) for each in self._opt_outs)


def captured_writing(store: ScopedStore, project: str, note: NativeNote) -> Event | None:
    """Return the captured tool call that left the note's file as it is, if there is one."""
    events = store.file_events(project, clean(str(note.file)), _MAX_FILE_EVENTS)
    edit = next((each for each in events if each.action is Action.EDIT), None)
    is_latest = edit and not note.names_all_sessions and timedelta() <= edit.time - max(note.times) <= _MAX_HOOK_DELAY
    return edit if is_latest else None
