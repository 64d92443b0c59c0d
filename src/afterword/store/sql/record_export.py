"""Selects the versioned records for an export, and adapts them on import: the board, access, opt-outs, tombstones."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from msgspec.structs import replace

from afterword.model.access import Access
from afterword.model.board import ReadReceipt
from afterword.model.dismissal import Dismissal
from afterword.model.opt_out import OptOut, Pause
from afterword.model.project import KnownCheckout
from afterword.model.purge import Purge, PurgeKind
from afterword.model.session import Saving
from afterword.model.sharing import Sharing
from afterword.model.versioned_record import VersionedRecord
from afterword.store.records import UpstreamRecord
from afterword.store.sql.entries import Entry
from afterword.store.sql.system_queries import SystemQueries

# Users, their tokens, and the ties to other servers belong to one server, and only a backup has them.
ExportedRecord = UpstreamRecord | ReadReceipt | KnownCheckout | Saving | Access | OptOut | Pause | Purge | Dismissal
RecordKey = tuple[str, str, str]


def record_key(record: VersionedRecord, merged: Mapping[str, str]) -> RecordKey:
    """Return a record's kind, project and id, following any merger of its project."""
    return record.kind(), merged.get(record.project, record.project), record.id


def record_entries_to_export(
    reader: SystemQueries, last_entries: Iterable[Entry], projects: set[str], only: str
) -> Iterator[Entry]:
    """Yield each versioned record of the projects as it stands, with the time and the actor of its last entry."""
    merged = reader.merged_projects()
    for entry in last_entries:
        if not isinstance(old := entry.data, ExportedRecord):
            continue
        record = reader.get_record(type(old), old.id, merged.get(old.project, old.project))
        if isinstance(record, Purge):
            record = replace(record, within=merged.get(record.within, record.within))
            # A secret can be guessed from its fingerprint, so a project's export has only those that it needs.
            is_wanted = not only or only in (record.within, *(merged.get(id, id) for id in record.found))
        elif isinstance(record, Access):
            is_wanted = record.id in projects
        elif isinstance(record, Dismissal):
            memory = reader.memory(record.target)
            is_wanted = memory.project in projects if memory else not only
        elif isinstance(record, Pause | OptOut):
            is_wanted = isinstance(record, OptOut) or not only
        else:
            is_wanted = record is not None and record.project in projects
        if is_wanted and isinstance(record, ExportedRecord):
            yield replace(entry, data=record)


def record_to_import(
    reader: SystemQueries, record: ExportedRecord, projects: Mapping[str, str], new_projects: set[str]
) -> ExportedRecord | None:
    """Return an export's record as it is to be stored here, or None if it is not to be imported."""
    if isinstance(record, Purge):
        return None if reader.get_record(Purge, record.id) else _as_pending_purge(reader, record, projects)
    if isinstance(record, Access):  # A project that was here keeps who may use it.
        return replace(record, id=projects[record.id]) if projects[record.id] in new_projects else None
    if isinstance(record, OptOut | Pause | Dismissal):
        return record
    record = replace(record, project=projects[record.project])
    # A shared project's board belongs to its upstream server.
    return None if isinstance(record, UpstreamRecord) and reader.sharing(record.project) else record


def is_outdated(
    record: VersionedRecord, stored: VersionedRecord | None, time: datetime, stored_time: datetime | None
) -> bool:
    """Return whether the stored record already says the same, or is newer."""
    if stored is None:
        return False
    return record.replacing(stored) == stored.revised() or (stored_time is not None and stored_time >= time)


def _as_pending_purge(reader: SystemQueries, purge: Purge, projects: Mapping[str, str]) -> Purge:
    """Return an imported purge as one that is still to be carried out here.

    A secret or a session goes from this store too. A whole project is never deleted by an import.
    """
    shared_projects = tuple(sharing.id for sharing in reader.list_records(Sharing) if sharing.home)
    return replace(
        purge,
        within=projects.get(purge.within, purge.within),
        only_own=purge.only_own or bool(shared_projects),
        for_homes=shared_projects,
        found={},
        done=purge.what is PurgeKind.PROJECT,
    )
