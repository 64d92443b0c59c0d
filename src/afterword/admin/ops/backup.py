"""The operations that make a backup and verify the store. They are for whoever has the data dir."""

import os
import shutil
import tempfile
import time
from contextlib import suppress

from msgspec import Struct

from afterword.api.context import Context
from afterword.api.operation import Need, NoRequest, operation
from afterword.capture.opt_outs import store_ended_pause
from afterword.model.access import User
from afterword.model.audit import AuditEvent
from afterword.model.errors import Invalid
from afterword.store import backups
from afterword.store.protocol import SystemStore
from afterword.store.values import Verification
from afterword.support.data_dir import DataDir

_UNCLAIMED, _CLAIMED_WITHIN_SECONDS = "unclaimed-backup-", 600


class BackedUp(Struct):
    path: str
    lines: int


@operation("POST", "/local/backup", Need.OWNER, for_agents=True)
def backup(context: Context, request: NoRequest, system: SystemStore) -> BackedUp:
    """Write a backup into the data dir, from where the caller takes it. A service can write nowhere else."""
    data_dir, store = context.data_dir, system
    store_ended_pause(store.unrestricted, data_dir.pause)
    if store.unrestricted.list_records(User):
        store.unrestricted.commit([AuditEvent("backup")], context.actor)
    try:
        with data_dir.scratch("backup") as copy:
            _remove_unclaimed(data_dir)
            # Before the journal, to which its events may move meanwhile.
            backups.copy_folder(data_dir.spool, copy.spool)
            backups.copy_settings(data_dir, copy)
            store.copy_to(copy)
            descriptor, packed = tempfile.mkstemp(prefix=_UNCLAIMED, suffix=".tar.gz", dir=copy.root)
            with os.fdopen(descriptor, "wb") as file:
                lines = backups.pack(copy, file).lines
            return BackedUp(str(shutil.move(packed, data_dir.root)), lines)
    except OSError as error:
        fix = f"Free some space in {data_dir}, or check its permissions."
        raise Invalid(f"The backup cannot be made: {error}.", fix=fix) from error


def _remove_unclaimed(data_dir: DataDir) -> None:
    """Delete the backups that interrupted commands never took away."""
    for path in data_dir.root.glob(f"{_UNCLAIMED}*"):
        with suppress(FileNotFoundError):
            if abs(time.time() - path.stat().st_mtime) > _CLAIMED_WITHIN_SECONDS:
                path.unlink()


@operation("POST", "/local/verify", Need.OWNER, for_agents=True)
def verify(context: Context, request: NoRequest, system: SystemStore) -> Verification:
    """Read all that is stored, and compare the index and the wiki with the journal."""
    return system.verify()
