"""Opens the store that the settings name: local or PostgreSQL."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from afterword.model.errors import Invalid, Unavailable
from afterword.store.local.store import LocalStore
from afterword.store.postgres.mirror import mark_as_mirror
from afterword.store.protocol import SystemStore
from afterword.support.data_dir import DataDir
from afterword.support.settings import Settings

if TYPE_CHECKING:
    from afterword.store.postgres.store import PostgresStore


def open_store(data_dir: DataDir, settings: Settings, redact: Callable[[str], str]) -> SystemStore:
    """Open PostgreSQL if `database_url` is set, and otherwise the local store."""
    if not settings.database_url:
        return LocalStore(data_dir, redact)
    if holds_local_store(data_dir):
        raise Invalid(
            f"`database_url` is set, and {data_dir} holds a local store.",
            fix="Move it there with `afterword migrate postgres`, or set AFTERWORD_HOME to another folder.",
        )
    store = open_postgres(settings.database_url, data_dir, redact, mirrored=settings.wiki_mirror)
    mark_as_mirror(data_dir)
    return store


def holds_local_store(data_dir: DataDir) -> bool:
    """Return whether the data dir holds a local store with anything in it that a person would miss."""
    if data_dir.mirror_mark.exists():
        return False
    for path in sorted(data_dir.journal.glob("*.jsonl")):
        if re.search(rb'"record":"(?:project|user)"', path.read_bytes()):
            return True
    return any(data_dir.wiki.glob("[!.]*"))


def open_postgres(url: str, data_dir: DataDir, redact: Callable[[str], str], *, mirrored: bool) -> "PostgresStore":
    """Open the PostgreSQL store. Raise Unavailable if its driver is not installed."""
    try:
        from afterword.store.postgres.store import PostgresStore
    except ImportError as error:
        raise Unavailable(
            "`database_url` is set, and Afterword was installed without its PostgreSQL driver.",
            fix="Install it with the extra: `pip install '.[postgres]'` in a clone.",
        ) from error
    return PostgresStore(url, data_dir, redact, mirrored=mirrored)
