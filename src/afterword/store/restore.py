"""Restores a backup, in place of a data dir's store or into an empty database."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from io import BufferedReader
from typing import NamedTuple

from msgspec.structs import replace

from afterword.model.memory import PERSON
from afterword.model.purge import Purge
from afterword.model.versioned_record import VersionedRecord
from afterword.store import backups
from afterword.store.local.journal import Journal, Position
from afterword.store.local.store import LocalStore
from afterword.store.migrate import set_aside
from afterword.store.open import open_postgres
from afterword.store.restore_access import AccessRecord, revoke_again
from afterword.support.data_dir import DataDir
from afterword.support.files import sync

Redact = Callable[[str], str]


class RestoreReport(NamedTuple):
    """The report of a restore, or of a backup's check."""

    made: datetime
    events: int
    memories: int
    warnings: list[str]
    # Those that were made after the backup, and have been carried out on it.
    purges: int = 0
    revocations: int = 0
    # Where what was in the data dir has been put; or empty.
    set_aside: str = ""
    database: str = ""


def check(file: BufferedReader, data_dir: DataDir, redact: Redact) -> RestoreReport:
    """Restore a backup into a scratch folder, and return what it holds."""
    with data_dir.scratch("check") as copy, _open_backup(file, copy, redact) as (_, restored):
        return restored


def restore(file: BufferedReader, data_dir: DataDir, redact: Redact) -> RestoreReport:
    """Replace the data dir's store with a backup.

    The caller holds the data dir's lock. Only a complete copy replaces what is there.
    """
    with data_dir.scratch("restore") as copy, _open_backup(file, copy, redact) as (store, restored):
        records = _read_purges_and_access(data_dir, restored.warnings)
        purges = _purge_again(store, records)
        revocations = revoke_again(store.unrestricted, records)
        counts = store.counts()
        store.close()
        for path in copy.root.rglob("*"):
            sync(path, is_last=False)
        sync(copy.root)
        if (aside := set_aside(data_dir, "restore")).exists():
            backups.link_or_copy(data_dir.format, DataDir(aside).format)  # It may be a newer one.
        for name in ("format", "journal", "wiki", "index"):
            (copy.root / name).rename(data_dir.root / name)
        _restore_spool_and_settings(copy, data_dir)
        sync(data_dir.root)
    done = restored._replace(events=counts.events, memories=counts.memories, purges=purges, revocations=revocations)
    return done._replace(set_aside=str(aside) if aside.exists() else "")


def restore_to_postgres(file: BufferedReader, data_dir: DataDir, url: str, redact: Redact) -> RestoreReport:
    """Load a backup into an empty database."""
    with (
        closing(open_postgres(url, data_dir, redact, mirrored=False)) as target,
        data_dir.scratch("restore") as copy,
        _open_backup(file, copy, redact) as (store, restored),
    ):
        target.load_journal(store.entries)
        _restore_spool_and_settings(copy, data_dir)
        return restored._replace(database=target.label)


@contextmanager
def _open_backup(file: BufferedReader, copy: DataDir, redact: Redact) -> Iterator[tuple[LocalStore, RestoreReport]]:
    """Unpack a backup into `copy`, and yield its open store and a report."""
    manifest = backups.unpack(file, copy)
    has_wiki = any(copy.wiki.glob("*"))
    store = LocalStore(copy, redact)
    try:
        if not has_wiki:  # It comes from PostgreSQL, or the wiki's disk was away.
            store.write_every_page()
        store.ingest_wiki_edits()
        counts = store.counts()
        problems = [each.replace(f"{copy.root}{os.sep}", "") for each in store.problems()]
        yield store, RestoreReport(manifest.made, counts.events, counts.memories, problems)
    finally:
        store.close(tidy=False)


def _read_purges_and_access(data_dir: DataDir, warnings: list[str]) -> list[VersionedRecord]:
    """Return the purges and access records of the store that is being replaced.

    They come from its journal, since the store may no longer open.
    """
    latest: dict[tuple[str, str], VersionedRecord] = {}
    try:
        if data_dir.journal.exists():
            with closing(Journal(data_dir.journal)) as journal:
                records = (entry.data for entry, _ in journal.read(Position(0, 0)) if entry)
                kept = (each for each in records if isinstance(each, Purge | AccessRecord))
                latest.update(((each.kind(), each.id), each) for each in kept)
    except OSError as error:
        warnings.append(f"The old journal cannot be read: {error}. Purge and revoke again what you have since.")
    return list(latest.values())


def _purge_again(store: LocalStore, records: list[VersionedRecord]) -> int:
    """Carry out the purges that were made after the backup, and return their number."""
    later = [record for record in records if isinstance(record, Purge) and store.get_record(Purge, record.id) is None]
    for purge in later:
        store.purge(replace(purge, version=1, done=False, found={}), PERSON)
    return len(later)


def _restore_spool_and_settings(copy: DataDir, data_dir: DataDir) -> None:
    """Restore the spool, and the settings unless the data dir has some."""
    backups.copy_folder(copy.spool, data_dir.spool)
    if copy.config.exists() and not data_dir.config.exists():
        copy.config.rename(data_dir.config)
