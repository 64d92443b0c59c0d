"""The one place that chooses a store."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from afterword.model.errors import Invalid, Unavailable
from afterword.store.local.store import LocalStore
from afterword.store.postgres.mirror import mark_as_mirror
from afterword.store.protocol import Store
from afterword.support.data_dir import Home
from afterword.support.settings import Settings

if TYPE_CHECKING:
    from afterword.store.postgres.store import PostgresStore


def open_store(home: Home, settings: Settings, redact: Callable[[str], str]) -> Store:
    if not settings.database_url:
        return LocalStore(home, redact)
    if holds_local_store(home):
        raise Invalid(
            f"`database_url` is set, and {home} holds a local store.",
            fix="Move it there with `afterword migrate postgres`, or set AFTERWORD_HOME to another folder.",
        )
    store = open_postgres(settings.database_url, home, redact, mirrored=settings.wiki_mirror)
    mark_as_mirror(home)
    return store


def holds_local_store(home: Home) -> bool:
    """One with anything in it that a person would miss."""
    if home.mirror_mark.exists():
        return False
    for path in sorted(home.journal.glob("*.jsonl")):
        if re.search(rb'"record":"(?:project|user)"', path.read_bytes()):
            return True
    return any(home.wiki.glob("[!.]*"))


def open_postgres(url: str, home: Home, redact: Callable[[str], str], *, mirrored: bool) -> "PostgresStore":
    try:
        from afterword.store.postgres.store import PostgresStore
    except ImportError as error:
        raise Unavailable(
            "`database_url` is set, and Afterword was installed without its PostgreSQL driver.",
            fix="Install it with the extra: `pip install '.[postgres]'` in a clone.",
        ) from error
    return PostgresStore(url, home, redact, mirrored=mirrored)
