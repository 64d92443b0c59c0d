"""Puts a backup in the place of a data dir's store, or into an empty database."""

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


class Restored(NamedTuple):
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


def check(file: BufferedReader, data_dir: DataDir, redact: Redact) -> Restored:
    """Restores it into a scratch folder."""
    with data_dir.scratch("check") as copy, _opened(file, copy, redact) as (_, restored):
        return restored


def restore(file: BufferedReader, data_dir: DataDir, redact: Redact) -> Restored:
    """The caller holds the data dir's lock. Only a copy that is whole takes the place of what is there."""
    with data_dir.scratch("restore") as copy, _opened(file, copy, redact) as (store, restored):
        cards = _cards(data_dir, restored.warnings)
        purges, tokens = _purge_again(store, cards), revoke_again(store, cards)
        counts = store.counts()
        store.close()
        for path in copy.root.rglob("*"):
            sync(path)
        if (aside := set_aside(data_dir, "restore")).exists():
            backups.link_or_copy(data_dir.format, DataDir(aside).format)  # It may be a newer one.
        for name in ("format", "journal", "wiki", "index"):
            (copy.root / name).rename(data_dir.root / name)
        _keep_the_rest(copy, data_dir)
        sync(data_dir.root)
    done = restored._replace(events=counts.events, memories=counts.memories, purges=purges, revocations=tokens)
    return done._replace(set_aside=str(aside) if aside.exists() else "")


def restore_to_postgres(file: BufferedReader, data_dir: DataDir, url: str, redact: Redact) -> Restored:
    with (
        closing(open_postgres(url, data_dir, redact, mirrored=False)) as target,
        data_dir.scratch("restore") as copy,
        _opened(file, copy, redact) as (store, restored),
    ):
        target.load_journal(store.entries)
        _keep_the_rest(copy, data_dir)
        return restored._replace(database=target.label)


@contextmanager
def _opened(file: BufferedReader, copy: DataDir, redact: Redact) -> Iterator[tuple[LocalStore, Restored]]:
    manifest = backups.unpack(file, copy)
    has_wiki = any(copy.wiki.glob("*"))
    store = LocalStore(copy, redact)
    try:
        if not has_wiki:  # It comes from PostgreSQL, or the wiki's disk was away.
            store.write_every_page()
        store.ingest_wiki_edits()
        counts = store.counts()
        problems = [each.replace(f"{copy.root}{os.sep}", "") for each in store.problems()]
        yield store, Restored(manifest.made, counts.events, counts.memories, problems)
    finally:
        store.close(tidy=False)


def _cards(data_dir: DataDir, warnings: list[str]) -> list[VersionedRecord]:
    """The purges and the access of the store that is replaced. From its journal, since it may no longer open."""
    cards: dict[tuple[str, str], VersionedRecord] = {}
    try:
        if data_dir.journal.exists():
            with closing(Journal(data_dir.journal)) as journal:
                records = (entry.data for entry, _ in journal.read(Position(0, 0)) if entry)
                kept = (each for each in records if isinstance(each, Purge | AccessRecord))
                cards.update(((each.kind(), each.id), each) for each in kept)
    except OSError as error:
        warnings.append(f"The old journal cannot be read: {error}. Purge and revoke again what you have since.")
    return list(cards.values())


def _purge_again(store: LocalStore, cards: list[VersionedRecord]) -> int:
    later = [card for card in cards if isinstance(card, Purge) and store.get_record(Purge, card.id) is None]
    for purge in later:
        store.purge(replace(purge, version=1, done=False, found={}), PERSON)
    return len(later)


def _keep_the_rest(copy: DataDir, data_dir: DataDir) -> None:
    """Settings that are here already stay."""
    backups.copy_folder(copy.spool, data_dir.spool)
    if copy.config.exists() and not data_dir.config.exists():
        copy.config.rename(data_dir.config)
