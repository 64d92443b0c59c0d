"""Races between servers on one PostgreSQL database, and ways to stop one of them half-way."""

import json
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg

from afterword.capture.ops import events
from afterword.model.event import Event, Kind, now
from afterword.store.open import open_postgres
from afterword.store.postgres.write_locks import LockKind
from afterword.support.data_dir import DataDir

from tests.helpers.machine import DIRECT, eventually

RACERS = 50


def race(servers, work, count=RACERS):
    """What each got. They start together, on the servers in turn."""
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        return work(servers[number % len(servers)], number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def say(server, *ids, project="shop", session="one"):
    said = [{"id": id, "project": project, "session": session, "kind": "prompt", "text": f"Walrus {id}"} for id in ids]
    return server.do(events.add_events, events=said).accepted


@contextmanager
def locked(url, project):
    with psycopg.connect(url) as connection:
        connection.execute(f"SELECT pg_advisory_xact_lock({LockKind.PROJECT.value}, hashtext(%s))", [project])
        yield


def start_projects(server, *names):
    for name in names:
        say(server, f"first in {name}", project=name, session=name)
    return [server.store.project(name).id for name in names]


def event(id, project, **fields):
    usual = {"session": "one", "agent": "test", "kind": Kind.PROMPT, "time": now(), "text": f"Walrus {id}"}
    return Event(id=id, project=project, **usual | fields)


def opened(url, tmp_path):
    return closing(open_postgres(url, DataDir(tmp_path), str, mirrored=False))


def waiting_for_locks(postgres, url):
    sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    return postgres.sql(sql, url)[0][0]


@contextmanager
def held_up(monkeypatch, owner, name):
    """The method's next call does its work, says so, and does not return until the block ends."""
    real, arrived, free = getattr(owner, name), threading.Event(), threading.Event()

    def slow(*arguments):
        monkeypatch.setattr(owner, name, real)
        result = real(*arguments)
        arrived.set()
        free.wait()
        return result

    monkeypatch.setattr(owner, name, slow)
    try:
        yield lambda: eventually(arrived.is_set)
    finally:
        free.set()


def follow(server, after=""):
    """Each event's id, with the cursor after it."""
    headers = {"Authorization": f"Bearer {server.token}", "Last-Event-ID": after}
    stream = DIRECT.open(urllib.request.Request(f"{server.url}/v1/stream", headers=headers), timeout=30)

    def read():
        with stream:
            for line in map(bytes.decode, stream):
                if line.startswith("id: "):
                    cursor = line[4:].strip()
                elif line.startswith("data: ") and (event := json.loads(line[6:]).get("event")):
                    yield event["id"], cursor

    return closing(read())
