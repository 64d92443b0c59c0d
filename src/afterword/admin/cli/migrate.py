"""migrate."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from afterword.admin.cli.status import take_lock
from afterword.capture.cleaning import clean
from afterword.cli.client import output, stop_server
from afterword.home import Home, find_home
from afterword.model.errors import Invalid
from afterword.model.text import counted
from afterword.settings import load_settings
from afterword.store import migrating


@contextmanager
def alone_in(home: Home) -> Iterator[None]:
    """No server runs meanwhile, and hooks spool."""
    os.umask(0o077)
    logging.getLogger("psycopg").setLevel(logging.ERROR)  # It would report the rollback after Ctrl-C.
    stop_server(home)
    lock = take_lock(home)
    try:
        yield
    finally:
        os.close(lock)


def migrate(arguments: Namespace) -> None:
    home = find_home()
    if not (url := load_settings(home).database_url):
        raise Invalid(
            "No database is named.", fix="Set AFTERWORD_DATABASE_URL to postgresql://user:password@host/name."
        )
    with alone_in(home):
        moved = (migrating.to_postgres if arguments.to == "postgres" else migrating.to_local)(home, url, clean)
    amounts = [
        counted(moved.memories, "memory", "memories"),
        counted(moved.events, "event"),
        counted(moved.vectors, "vector"),
    ]
    place = f"to {moved.database}" if arguments.to == "postgres" else f"from {moved.database} to {home}"
    lines = [f"Copied {', '.join(amounts)} {place}, and checked the copy against the original."]
    if arguments.to == "postgres":
        lines.append(f"This data dir now uses the database, whose URL is kept in {home.database_url}.")
    else:
        lines.append("Unset `database_url` to use it. The database is unchanged.")
    if moved.set_aside:
        lines.append(f"What was here, with any other files in the wiki, is in {moved.set_aside}.")
    lines += [f"Warning: Not copied as it is: {warning}" for warning in moved.warnings]
    output(arguments, {**moved._asdict(), "verified": True}, lambda _: "\n".join(lines))
