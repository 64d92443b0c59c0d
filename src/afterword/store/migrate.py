"""Moves a whole store between a data dir and PostgreSQL. The copy is checked against the source."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import now
from afterword.store.local.copy_journal import write_journal
from afterword.store.local.store import LocalStore
from afterword.store.open import holds_local_store, open_postgres
from afterword.store.postgres.mirror import mark_as_mirror
from afterword.store.sql.store import SqlStore
from afterword.store.sql.system_queries import CONTENTS
from afterword.support.data_dir import DataDir
from afterword.support.files import write_atomically

_STORE_FOLDERS = ("index", "wiki", "journal")
Redact = Callable[[str], str]


class MigrationReport(NamedTuple):
    """The report of a migration."""

    database: str
    entries: int
    events: int
    memories: int
    vectors: int
    # Where what was in the data dir has been put; or empty.
    set_aside: str = ""
    # About pages that did not arrive as their files have them.
    warnings: tuple[str, ...] = ()


def to_postgres(data_dir: DataDir, url: str, redact: Redact) -> MigrationReport:
    """Move the data dir's store into PostgreSQL.

    The caller holds the data dir's lock. The data dir is switched to the database only once the copy is checked.
    """
    if not holds_local_store(data_dir):
        raise Invalid(f"{data_dir} holds no local store.", fix="Name the data dir in AFTERWORD_HOME.")
    with (
        closing(open_postgres(url, data_dir, redact, mirrored=False)) as target,
        closing(LocalStore(data_dir, redact)) as source,
    ):
        source.ingest_wiki_edits()
        target.load_journal(source.entries)
        moved = _copy_vectors_and_compare(source, target, target.label)._replace(warnings=tuple(source.problems()))
    # From here on no hook can start a server on the local store, whatever its variables.
    write_atomically(data_dir.database_url, url.encode(), mode=0o600)
    aside = set_aside(data_dir, "migrate")
    _copy_git_history(aside, data_dir)
    mark_as_mirror(data_dir)
    return moved._replace(set_aside=str(aside))


def to_local(data_dir: DataDir, url: str, redact: Redact) -> MigrationReport:
    """Copy the store in PostgreSQL into the data dir.

    The caller holds the data dir's lock. Only a complete copy replaces what is there.
    """
    with closing(open_postgres(url, data_dir, redact, mirrored=False)) as source, data_dir.scratch("migrate") as fresh:
        if not source.projects():
            raise Invalid(f"The database at {source.label} holds no project.", fix="Check `database_url`.")
        head = source.last_entry()
        write_journal(source.entries(), fresh.journal)
        target = LocalStore(fresh, redact)
        try:
            target.write_every_page()
            if source.has_servers() or source.last_entry() != head:
                raise Unavailable("Other servers are using the database.", fix="Stop them, and try again.")
            moved = _copy_vectors_and_compare(source, target, source.label)
        finally:
            target.close(tidy=False)
        aside = set_aside(data_dir, "migrate")
        for name in (*_STORE_FOLDERS, "format"):
            (fresh.root / name).rename(data_dir.root / name)
        _copy_git_history(aside, data_dir)
    data_dir.database_url.unlink(missing_ok=True)
    return moved._replace(set_aside=str(aside) if aside.exists() else "")


def set_aside(data_dir: DataDir, occasion: str) -> Path:
    """Move the data dir's index, wiki and journal into a new folder among its backups, and return that folder."""
    aside = data_dir.backups / f"before-{occasion}-{now():%Y%m%d-%H%M%S-%f}"
    for name in (name for name in _STORE_FOLDERS if (data_dir.root / name).exists()):
        aside.mkdir(parents=True, exist_ok=True)
        (data_dir.root / name).rename(aside / name)
    return aside


def _copy_git_history(aside: Path, data_dir: DataDir) -> None:
    if (history := aside / "wiki/.git").is_dir():
        shutil.copytree(history, data_dir.wiki / ".git", symlinks=True)


def _copy_vectors_and_compare(source: SqlStore, target: SqlStore, label: str) -> MigrationReport:
    """Copy the vectors, and return what was moved. Raise Unavailable if the two stores then differ."""
    vectors = 0
    for space, batch in source.vectors.everything():
        target.vectors.save(space, batch)
        vectors += len(batch)
    original, copied = _digests(source), _digests(target)
    if differing := [name for name in original if original[name] != copied[name]]:
        raise Unavailable(
            f"The copy differs from the store in its {', '.join(differing)}.",
            fix="Do not use it. Run `afterword reindex` on the store, and try again with an empty target.",
        )
    return MigrationReport(label, original["journal"][0], original["events"][0], original["memories"][0], vectors)


def _digests(store: SqlStore) -> dict[str, tuple[int, str]]:
    """Return a row count and a checksum for the journal, for each table derived from it, and for the vectors."""
    parts: dict[str, Iterable[bytes]] = {"journal": map(msgspec.json.encode, store.entries())}
    parts |= {table: store.queries.contents(table) for table in CONTENTS}
    parts["vectors"] = (b"%d %s" % pair for _, batch in store.vectors.everything() for pair in batch.items())
    digests = {}
    for name, rows in parts.items():
        # A sum, so that the order of rows does not matter.
        count = total = 0
        for row in rows:
            count += 1
            total += int.from_bytes(hashlib.sha256(row).digest())
        digests[name] = (count, f"{total:x}")
    return digests
