"""Takes the lock that lets only one process at a time use a data dir's store."""

import os
import time

from afterword.hook.spawn import ALREADY_RUNNING, SERVER_LOCK, try_lock
from afterword.support.data_dir import DataDir
from afterword.support.disk_reserve import use_or_keep_reserve


def take_server_lock(data_dir: DataDir) -> int:
    """Take the server's lock and return its descriptor, or exit if a server holds it."""
    # A client that checks for a server holds the lock for an instant.
    for _ in range(25):
        if (lock := try_lock(str(data_dir), SERVER_LOCK)) is not None:
            use_or_keep_reserve(data_dir)
            os.ftruncate(lock, 0)
            os.write(lock, f"{os.getpid()}\n".encode())
            return lock
        time.sleep(0.02)
    os.write(2, os.fsencode(f"afterword: A server is running for {data_dir} already. `afterword stop` stops it.\n"))
    raise SystemExit(ALREADY_RUNNING)
