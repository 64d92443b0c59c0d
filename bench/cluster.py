"""PostgreSQL for the benchmarks: the tests' cluster, with its default settings and fsync on."""

import shutil
import sys
import time
from contextlib import contextmanager

from afterword.cli.client import stop_server

from harness import ROOT, scratch, workspace

sys.path.append(str(ROOT))
from tests.helpers.database_proxy import DatabaseProxy  # noqa: F401
from tests.helpers.inside import Inside  # noqa: F401
from tests.helpers.machine import free_port
from tests.helpers.services import Postgres


class Kept(Postgres):
    """One that an earlier run has left."""

    def __init__(self, folder):
        self.data, self.port = folder / "postgres", free_port()
        with (self.data / "postgresql.conf").open("a") as file:
            file.write(f"port = {self.port}\n")
        self.start()


@contextmanager
def cluster(kept=None):
    with workspace(kept) as folder:
        postgres = Kept(folder) if (folder / "postgres").exists() else Postgres(folder, durable=True)
        try:
            yield postgres
        finally:
            postgres.stop("fast" if kept else "immediate")


@contextmanager
def scratch_on_postgres():
    with cluster() as postgres, scratch(database_url=postgres.database()) as place:
        yield place


def wait_for_indexes(store):
    if builder := getattr(store.vectors, "builder", None):
        builder.join()


def _put_back(home):
    """The local store, for the next run."""
    for aside in home.backups.glob("before-migrate-*"):
        for part in aside.iterdir():
            shutil.rmtree(home.root / part.name, ignore_errors=True)
            part.rename(home.root / part.name)
        aside.rmdir()
    home.database_url.unlink(missing_ok=True)


@contextmanager
def migrated(place):
    """Meanwhile its server is on a copy of its store, vectors included, that `afterword migrate` has made."""
    local = place.env
    with cluster() as postgres:
        place.env = local | {"AFTERWORD_DATABASE_URL": postgres.database(), "AFTERWORD_WIKI_MIRROR": "false"}
        try:
            start = time.monotonic()
            moved = place.command("migrate", "postgres")
            copied = time.monotonic()
            place.settle()
            print(
                f"Migrated {moved['events']:,} events and {moved['vectors']:,} vectors in {copied - start:.0f} s; "
                f"all were searchable by meaning {time.monotonic() - copied:.0f} s later.\n"
            )
            yield
        finally:
            stop_server(place.home)
            _put_back(place.home)
            place.env = local
