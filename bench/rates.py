"""Writes and searches a second, through REST, on a local store and on PostgreSQL. Both flush each write to disk.

The servers run side by side and take turns. Events are tool calls, which get no vectors, so the model is idle while
they are written. Passages and queries are those of scale.py.
"""

import argparse
import copy
import http.client
import itertools
import multiprocessing
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
from scale import fill, real_vectors, writer

from afterword.model.memory import PERSON
from afterword.model.project import Project
from afterword.redaction.cleaning import clean
from afterword.store.open import open_store
from afterword.store.postgres.write_locks import LockKind
from afterword.support.settings import Settings

from cluster import DatabaseProxy, cluster, scratch_on_postgres, wait_for_indexes
from harness import scratch, table

# On PostgreSQL, vectors are compared exactly in the first, and through HNSW in the second.
PROJECTS = {"small": 2000, "large": 10_000}
BATCH = 500
DELAY_SECONDS = 0.002
# The writers that wait for a locked project, on both servers together.
WAITERS = 8
HEADER = ["A second", "Clients", "Local", "PostgreSQL", "PostgreSQL ÷ local"]
IDS = itertools.count()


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


def compare(places, path, requests, clients, rounds, *, settle=False):
    """Each place's rate in each round. With `settle`, the work that a turn leaves behind is done before the next."""
    rates = {place: [] for place in places}
    for turn in range(rounds + 1):
        bodies = requests()
        for place in places[:: (-1) ** turn]:
            rates[place].append(rate(place, path, bodies, clients))
            if settle:
                place.settle()
    return [each[1:] for each in rates.values()]  # The first round warms up.


def row(name, clients, base, other, worth=1):
    """`worth` is what one request counts for."""
    ratios = sorted(b / a for a, b in zip(base, other, strict=True))
    spread = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return [name, clients, *(f"{worth * statistics.median(each):,.0f}" for each in (base, other)), spread]


def writes(write, requests, size=1, projects=("written",), session_prefix="s"):
    """Requests for 16 sessions, and for the projects, in turn."""
    bodies = []
    for at in range(requests):
        session = f"{session_prefix}{at % 16}"
        event = {"project": projects[at % len(projects)], "session": session, "agent": "bench", "kind": "tool"}
        bodies.append({"events": [event | {"id": f"e{next(IDS)}", "text": text} for text in write(size)]})
    return bodies


def in_one_project(write, rounds):
    chance = random.Random(1)
    texts, real = write(max(PROJECTS.values())), real_vectors(write)

    def searches(project):
        sources = chance.sample(texts[: PROJECTS[project]], 64)
        return [{"project": project, "query": " ".join(chance.sample(text.split(), 8))} for text in sources]

    # Each a name, a path, a round's requests, the clients, and what one request counts for. Writes leave work behind.
    loads = [
        (f"Searches of {size:,} passages", "/v1/search", lambda name=name: searches(name), clients, 1)
        for name, size in PROJECTS.items()
        for clients in (1, 16)
    ]
    loads += [("Events, singly", "/v1/events", lambda: writes(write, 160), clients, 1) for clients in (1, 16)]
    loads += [(f"Events, {BATCH} at a time", "/v1/events", lambda: writes(write, 2, BATCH), 1, BATCH)]
    with scratch() as local, scratch_on_postgres() as postgres:
        for place in (local, postgres):
            prepare(place, texts, real)
        rows = [
            row(name, clients, *compare([local, postgres], path, requests, clients, rounds), worth)
            for name, path, requests, clients, worth in loads
        ]
    table(HEADER, rows)


def run_proxy(port, pipe):
    pipe.send(DatabaseProxy(port, DELAY_SECONDS).port)
    pipe.recv()


@contextmanager
def delayed(postgres, url):
    """The URL of a proxy for that database. It has a process of its own, so as not to wait for the clients' GIL."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=run_proxy, args=[postgres.port, theirs], daemon=True)
    process.start()
    try:
        yield url.replace(f":{postgres.port}/", f":{ours.recv()}/")
    finally:
        ours.send("stop")
        process.join()


def in_16_projects(write, rounds, requests):
    projects = [f"project{number}" for number in range(16)]

    def next_round():
        # New sessions, since the longer one has run, the longer its page waits, and the next turn with it.
        return writes(write, requests, 1, projects, f"s{next(IDS)}-")

    with (
        cluster() as postgres,
        delayed(postgres, postgres.database()) as far_url,
        scratch(embedding="none") as local,
        scratch(embedding="none", database_url=postgres.database()) as near,
        scratch(embedding="none", database_url=far_url) as far,
    ):
        ours, *theirs = compare([local, near, far], "/v1/events", next_round, 16, rounds, settle=True)
    names = ["Events in 16 projects", f"The same, with {DELAY_SECONDS * 1000:.0f} ms more for each round trip"]
    table(HEADER, [row(name, 16, ours, each) for name, each in zip(names, theirs, strict=True)])


def beside_a_locked_project(write, rounds, requests):
    """One client on each of two servers writes to one project, while writers on both wait for another."""
    with cluster() as postgres, ThreadPoolExecutor(4) as pool:
        url = postgres.database()
        with scratch(embedding="none", database_url=url) as one, scratch(embedding="none", database_url=url) as two:

            def start(project, requests, clients):
                shares = [(place, writes(write, requests // 2, 1, [project])) for place in (one, two)]
                return [pool.submit(rate, place, "/v1/events", bodies, clients // 2) for place, bodies in shares]

            def finish(started):
                return sum(each.result() for each in started)

            finish(start("locked", 2, 2))
            [(locked,)] = postgres.sql("SELECT id FROM afterword_index.projects", url)
            free, beside = [], []
            for _ in range(rounds + 1):
                free.append(finish(start("written", requests, 2)))
                with psycopg.connect(url) as holder:
                    holder.execute(f"SELECT pg_advisory_xact_lock({LockKind.PROJECT.value}, hashtext(%s))", [locked])
                    waiting = start("locked", WAITERS, WAITERS)
                    beside.append(finish(start("written", requests, 2)))
                    assert not any(each.done() for each in waiting), "the project was not locked throughout"
                finish(waiting)
    header = ["A second", "Clients", "No project locked", "Another project locked", "Locked ÷ not"]
    table(header, [row("Events through two servers", 2, free[1:], beside[1:])])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["one-project", "16-projects", "locked"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--requests", type=int, default=800, help="in a round of 16 projects; a quarter beside a lock")
    arguments = parser.parse_args()
    write = writer()
    if arguments.only in (None, "one-project"):
        in_one_project(write, arguments.rounds)
    if arguments.only in (None, "16-projects"):
        in_16_projects(write, arguments.rounds, arguments.requests)
    if arguments.only in (None, "locked"):
        beside_a_locked_project(write, arguments.rounds, arguments.requests // 4)


if __name__ == "__main__":
    main()
