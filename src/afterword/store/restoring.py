"""Puts a backup in the place of a data dir's store, or into an empty database."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from afterword.home import Home
from afterword.model.memory import PERSON
from afterword.model.purge import Purge
from afterword.store import backups
from afterword.store.local.journal import Journal, Position
from afterword.store.local.store import LocalStore
from afterword.store.migrating import set_aside
from afterword.store.opening import holds_local_store, open_postgres

Redact = Callable[[str], str]


class Restored(NamedTuple):
    made: datetime
    events: int
    memories: int
    warnings: list[str]
    # Purges that were made after the backup, and have been carried out on it.
    purges: int = 0
    # Where what was in the data dir has been put; or empty.
    set_aside: str = ""
    database: str = ""


def check(path: Path, home: Home, redact: Redact) -> Restored:
    """Restores it into a scratch folder."""
    with _unpacked(path, home, redact, "check") as (_, _, restored):
        return restored


def restore(path: Path, home: Home, redact: Redact) -> Restored:
    """The caller holds the data dir's lock. Only a copy that is whole takes the place of what is there."""
    with _unpacked(path, home, redact) as (copy, store, restored):
        later = [purge for purge in _purges(home) if store.card(Purge, purge.id) is None]
        for purge in later:
            store.purge(replace(purge, version=1, done=False, found={}), PERSON)
        counts = store.counts()
        store.close()
        is_in_use = holds_local_store(home)
        aside = set_aside(home, "restore")
        for name in ("format", "journal", "wiki", "index"):
            (copy.root / name).rename(home.root / name)
        if not is_in_use:
            shutil.rmtree(aside, ignore_errors=True)
        _keep_the_rest(copy, home)
    done = restored._replace(events=counts.events, memories=counts.memories, purges=len(later))
    return done._replace(set_aside=str(aside) if is_in_use else "")


def restore_to_postgres(path: Path, home: Home, url: str, redact: Redact) -> Restored:
    with (
        closing(open_postgres(url, home, redact, mirrored=False)) as target,
        _unpacked(path, home, redact) as (copy, store, restored),
    ):
        target.take_journal(store.entries)
        _keep_the_rest(copy, home)
        return restored._replace(database=target.label)


@contextmanager
def _unpacked(
    path: Path, home: Home, redact: Redact, purpose: str = "restore"
) -> Iterator[tuple[Home, LocalStore, Restored]]:
    with home.scratch(purpose) as copy:
        manifest = backups.unpack(path, copy)
        has_wiki = copy.wiki.exists()
        store = LocalStore(copy, redact)
        try:
            if not has_wiki:  # It comes from PostgreSQL.
                store.write_every_page()
            store.take_in_edits()
            counts = store.counts()
            problems = [each.replace(f"{copy.root}{os.sep}", "") for each in store.problems()]
            yield copy, store, Restored(manifest.made, counts.events, counts.memories, problems)
        finally:
            store.close(tidy=False)


def _purges(home: Home) -> list[Purge]:
    """From the journal, since the store may no longer open."""
    with suppress(OSError), closing(Journal(home.journal)) as journal:
        records = (entry.data for entry, _ in journal.read(Position(0, 0)) if entry)
        return list({record.id: record for record in records if isinstance(record, Purge)}.values())
    return []


def _keep_the_rest(copy: Home, home: Home) -> None:
    """Settings that are here already stay."""
    backups.copy_folder(copy.spool, home.spool)
    if copy.config.exists() and not home.config.exists():
        copy.config.rename(home.config)
