"""Reads the plan of an agent that keeps it in a file, and names only that when it asks for approval."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

MAX_PLAN_BYTES = 1024 * 1024


def read_plan_file(path: Path, asked: datetime | None) -> str:
    """Return the plan, or an empty string if the file is gone, too large, or has changed since the agent asked.

    A link is not followed, since it could lead to any file.
    """
    with suppress(OSError, ValueError):
        status = path.stat()
        is_unchanged = asked is None or status.st_mtime <= asked.timestamp()
        if is_unchanged and path.is_file() and not path.is_symlink() and status.st_size <= MAX_PLAN_BYTES:
            return path.read_text("utf-8", "replace")
    return ""
