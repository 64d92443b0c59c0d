"""Writes and searches a second, through REST, on a local store and on PostgreSQL. Both flush each write to disk.

The two servers run side by side and take turns. Events are tool calls, which get no vectors, so the model is idle while
they are written. Passages and queries are those of scale.py.
"""

import argparse
import copy
import http.client
import itertools
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from scale import fill, real_vectors, writer

from afterword.model.memory import PERSON
from afterword.model.project import Project
from afterword.redaction.cleaning import clean
from afterword.store.open import open_store
from afterword.support.settings import Settings

from cluster import scratch_on_postgres, wait_for_indexes
from harness import scratch, table

# On PostgreSQL, vectors are compared exactly in the first, and through HNSW in the second.
PROJECTS = {"small": 2000, "large": 10_000}
BATCH = 500


def prepare(place, texts, real):
    place.command("stop")
    settings = Settings(database_url=place.env.get("AFTERWORD_DATABASE_URL", ""))
    with closing(open_store(place.home, settings, clean)) as store:
        for name, size in PROJECTS.items():
            store.commit([Project(name, name)], PERSON)
            fill(store, name, texts[:size], 0, real)
        wait_for_indexes(store)
    place.settle()


def rate(place, path, bodies, clients):
    """Requests a second. Each client has a connection of its own."""

    def send(share):
        own = copy.copy(place)
        own.connection = http.client.HTTPConnection(place.connection.host, place.connection.port)
        with closing(own.connection):
            for body in share:
                own.rest("POST", path, **body)

    with ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        list(pool.map(send, [bodies[client::clients] for client in range(clients)]))
        return len(bodies) / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    write, chance, ids = writer(), random.Random(1), itertools.count()
    texts, real = write(max(PROJECTS.values())), real_vectors(write)

    def writes(requests, size):
        event = {"project": "written", "agent": "bench", "kind": "tool"}
        return [
            {
                "events": [
                    event | {"id": f"e{next(ids)}", "session": f"s{at % 16}", "text": text} for text in write(size)
                ]
            }
            for at in range(requests)
        ]

    def searches(project):
        sources = chance.sample(texts[: PROJECTS[project]], 64)
        return [{"project": project, "query": " ".join(chance.sample(text.split(), 8))} for text in sources]

    # Each a name, a path, a round's requests, the clients, and what one request counts for. Writes leave work behind.
    loads = [
        (f"Searches of {size:,} passages", "/v1/search", lambda name=name: searches(name), clients, 1)
        for name, size in PROJECTS.items()
        for clients in (1, 16)
    ]
    loads += [("Events, singly", "/v1/events", lambda: writes(160, 1), clients, 1) for clients in (1, 16)]
    loads += [(f"Events, {BATCH} at a time", "/v1/events", lambda: writes(2, BATCH), 1, BATCH)]
    rows = []
    with scratch() as local, scratch_on_postgres() as postgres:
        for place in (local, postgres):
            prepare(place, texts, real)
        for name, path, requests, clients, worth in loads:
            rates = {local: [], postgres: []}
            for turn in range(rounds + 1):
                bodies = requests()
                for place in list(rates)[:: (-1) ** turn]:
                    rates[place].append(worth * rate(place, path, bodies, clients))
            ours, theirs = (each[1:] for each in rates.values())  # The first round warms up.
            ratios = sorted(b / a for a, b in zip(ours, theirs, strict=True))
            spread = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            rows.append([name, clients, *(f"{statistics.median(each):,.0f}" for each in (ours, theirs)), spread])
    table(["A second", "Clients", "Local", "PostgreSQL", "PostgreSQL ÷ local"], rows)


if __name__ == "__main__":
    main()
