"""Keeps the server stopped while a command works on the store itself."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from afterword.cli.client import stop_server
from afterword.cli.server_lock import take_server_lock
from afterword.support.data_dir import DataDir


@contextmanager
def server_stopped(data_dir: DataDir) -> Iterator[None]:
    """Stop the server and hold its lock, so that none starts. Hooks spool meanwhile."""
    os.umask(0o077)
    logging.getLogger("psycopg").setLevel(logging.ERROR)  # It would report the rollback after Ctrl-C.
    stop_server(data_dir)
    lock = take_server_lock(data_dir)
    try:
        yield
    finally:
        os.close(lock)
