"""Sets disk space aside, so that the server can start and brief agents on a full disk."""

import shutil
from contextlib import suppress

from afterword.support.data_dir import DataDir

# SQLite needs some room even to read.
RESERVED_BYTES = 512 * 1024


def use_or_keep_reserve(data_dir: DataDir) -> None:
    """Give the reserve up if the disk is full, and set it aside again once there is room."""
    path = data_dir.root / "run/reserve"
    with suppress(OSError):
        free = shutil.disk_usage(data_dir.root).free
        if free < RESERVED_BYTES:
            path.unlink(missing_ok=True)
        elif free > 4 * RESERVED_BYTES and not path.exists():
            path.write_bytes(bytes(RESERVED_BYTES))
