"""How long backing up, verifying, purging and restoring take on each store, beside building the index again."""

import time

from afterword.cli.client import stop_server

from cluster import cluster
from harness import scratch, table
from viewer import fill

EVENTS, MEMORIES = 100_000, 3000


def measure(new_database=lambda: ""):
    with scratch(embedding="none", database_url=new_database()) as place:

        def timed(*arguments):
            start = time.perf_counter()
            place.command(*arguments)
            return time.perf_counter() - start

        fill(place, EVENTS, MEMORIES)
        events = place.command("status")["events"]
        seconds = {
            "`reindex`": timed("reindex"),
            "`backup`": timed("backup", "backup.tar.gz"),
            "`doctor --verify`": timed("doctor", "--verify"),
            "`purge session`": timed("purge", "session", "s3", "--yes"),
        }
        stop_server(place.home)
        place.home.root.rename(place.home.root.with_name("lost"))
        place.env["AFTERWORD_DATABASE_URL"] = new_database()
        seconds["`backup --restore`"] = timed("backup", "--restore", "backup.tar.gz")
        assert place.command("status")["events"] == events
        return seconds


def main():
    with cluster() as postgres:
        stores = measure(), measure(postgres.database)
    rows = [
        [name, *(cell for each in stores for cell in (each[name], f"{each[name] / each['`reindex`']:.2f}"))]
        for name in stores[0]
    ]
    table(["Command", "Local: s", "÷ `reindex`", "PostgreSQL: s", "÷ `reindex`"], rows)


if __name__ == "__main__":
    main()
