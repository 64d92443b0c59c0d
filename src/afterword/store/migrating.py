"""Moves a whole store between a data dir and PostgreSQL. The copy is checked against the source."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from afterword.home import Home
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import now
from afterword.store.local.journal import Journal
from afterword.store.local.store import LocalStore
from afterword.store.opening import open_postgres
from afterword.store.sql.entries import Entry
from afterword.store.sql.store import SqlStore

Redact = Callable[[str], str]


class Moved(NamedTuple):
    database: str
    entries: int
    events: int
    memories: int
    vectors: int
    # Where what was in the data dir has been put; or empty.
    set_aside: str = ""


def to_postgres(home: Home, url: str, redact: Redact) -> Moved:
    """The caller holds the data dir's lock."""
    if not any(path.stat().st_size for path in home.journal.glob("*.jsonl")):
        raise Invalid(f"{home} holds no local store.", fix="Name the data dir in AFTERWORD_HOME.")
    with (
        closing(open_postgres(url, home, redact, mirrored=False)) as target,
        closing(LocalStore(home, redact)) as source,
    ):
        source.take_in_edits()
        target.take_journal(source.entries())
        return _checked(source, target, target.label)


def to_local(home: Home, url: str, redact: Redact) -> Moved:
    """The caller holds the data dir's lock. Only a copy that is whole takes the place of what is there."""
    with (
        closing(open_postgres(url, home, redact, mirrored=False)) as source,
        tempfile.TemporaryDirectory(prefix="migrating-", dir=home.root) as folder,
    ):
        if not source.projects():
            raise Invalid(f"The database at {source.label} holds no project.", fix="Check `database_url`.")
        fresh, head = Home(Path(folder)), source.last_entry()
        _write_journal(fresh, source.entries())
        target = LocalStore(fresh, redact)
        try:
            target.write_every_page()
            if source.last_entry() != head:
                raise Unavailable("The database was written to meanwhile.", fix="Stop its servers, and try again.")
            moved = _checked(source, target, source.label)
        finally:
            target.close(tidy=False)
        return moved._replace(set_aside=_swap_in(fresh, home))


def _write_journal(home: Home, entries: Iterable[Entry]) -> None:
    waiting = iter(entries)
    with closing(Journal(home.journal)) as journal:
        while batch := list(islice(waiting, 1000)):
            journal.append(batch)


def _swap_in(fresh: Home, home: Home) -> str:
    aside = home.backups / f"before-migrate-{now():%Y%m%d-%H%M%S-%f}"
    history = next((path for path in (home.root / "mirror/.git", home.wiki / ".git") if path.is_dir()), None)
    if history:
        shutil.copytree(history, fresh.wiki / ".git")
    if old := [name for name in ("journal", "index", "wiki", "mirror") if (home.root / name).exists()]:
        aside.mkdir(parents=True)
    for name in old:
        (home.root / name).rename(aside / name)
    for name in ("index", "wiki", "format", "journal"):
        (fresh.root / name).rename(home.root / name)
    return str(aside) if old else ""


def _checked(source: SqlStore, target: SqlStore, label: str) -> Moved:
    vectors = 0
    for space, batch in source.vectors.everything():
        target.vectors.save(space, batch)
        vectors += len(batch)
    ours, theirs = _digests(source), _digests(target)
    if differing := [name for name in ours if ours[name] != theirs[name]]:
        raise Unavailable(
            f"The copy differs from the store in its {', '.join(differing)}.",
            fix="Do not use it. Run `afterword reindex` on the store, and try again with an empty target.",
        )
    return Moved(label, ours["journal"][0], ours["events"][0], ours["memories"][0], vectors)


def _digests(store: SqlStore) -> dict[str, tuple[int, str]]:
    """Of the truth, and of what each store has made of it."""
    parts: dict[str, Iterable[bytes]] = {"journal": map(msgspec.json.encode, store.entries())}
    parts |= {table: store.contents(table) for table in ("events", "memories", "sessions", "cards")}
    parts["vectors"] = (b"%d %s" % pair for _, batch in store.vectors.everything() for pair in batch.items())
    digests = {}
    for name, rows in parts.items():
        # A sum, so that the order of rows does not matter.
        count = total = 0
        for row in rows:
            count, total = count + 1, total + int.from_bytes(hashlib.sha256(row).digest())
        digests[name] = (count, f"{total:x}")
    return digests
