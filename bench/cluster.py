"""PostgreSQL for the benchmarks: the tests' cluster, with its default settings and fsync on."""

import sys
import time
from contextlib import contextmanager

from afterword.cli.client import stop_server

from harness import ROOT, workspace

sys.path.append(str(ROOT / "tests"))
from services import Postgres


@contextmanager
def cluster():
    with workspace() as folder:
        postgres = Postgres(folder, durable=True)
        try:
            yield postgres
        finally:
            postgres.stop()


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
            place.env = local
