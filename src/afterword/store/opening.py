"""The one place that chooses a store."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from afterword.home import Home
from afterword.model.errors import Unavailable
from afterword.settings import Settings
from afterword.store.local.store import LocalStore
from afterword.store.protocol import Store

if TYPE_CHECKING:
    from afterword.store.postgres.store import PostgresStore


def open_store(home: Home, settings: Settings, redact: Callable[[str], str]) -> Store:
    if settings.database_url:
        return open_postgres(settings.database_url, home, redact, mirrored=settings.wiki_mirror)
    return LocalStore(home, redact)


def open_postgres(url: str, home: Home, redact: Callable[[str], str], *, mirrored: bool) -> "PostgresStore":
    try:
        from afterword.store.postgres.store import PostgresStore
    except ImportError as error:
        raise Unavailable(
            "`database_url` is set, and Afterword was installed without its PostgreSQL driver.",
            fix="Install it with the extra: `pip install '.[postgres]'` in a clone.",
        ) from error
    return PostgresStore(url, home, redact, mirrored=mirrored)
