"""Makes and restores backups with the real command."""

from pathlib import Path

from afterword.admin.ops.backup import backup
from afterword.redaction.cleaning import clean
from afterword.store import restore as store_restore


def backed_up(inside):
    return Path(inside.do(backup).path).rename(inside.repo.with_name("backup.tar.gz"))


def restore(path, home, url=""):
    with path.open("rb") as file:
        return (
            store_restore.restore_to_postgres(file, home, url, clean)
            if url
            else store_restore.restore(file, home, clean)
        )
