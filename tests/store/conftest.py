import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from afterword.store.postgres import journal, stalls

from tests.helpers.hosted import Hosted
from tests.helpers.inside import Inside
from tests.helpers.machine import eventually


@pytest.fixture
def pair(tmp_path, empty_store, patient, monkeypatch):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 10)  # No racer is turned away because the machine is busy.
    first = Inside(tmp_path / "first", database_url=empty_store)
    second = Inside(tmp_path / "second", repo=first.repo, database_url=empty_store)
    second.numbers = first.numbers
    yield first, second
    for each in (first, second):
        each.store.close(tidy=False)


@pytest.fixture
def hosted(tmp_path, empty_store):
    servers = [Hosted(tmp_path / name, empty_store) for name in ("first", "second")]
    yield servers
    for each in servers:
        each.close()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as pool:
        yield pool


@pytest.fixture
def open_write(pool, monkeypatch):
    """`with open_write(work, …):` runs the work up to its first commit, which comes at the end of the block."""

    @contextmanager
    def hold(work, *arguments, **options):
        append, arrived, free = journal.append, threading.Event(), threading.Event()

        def append_and_wait(db, entries):
            monkeypatch.setattr(journal, "append", append)
            append(db, entries)
            db.send()
            arrived.set()
            free.wait()

        monkeypatch.setattr(journal, "append", append_and_wait)
        writing = pool.submit(work, *arguments, **options)
        try:
            eventually(lambda: arrived.is_set() or (writing.done() and writing.result()))
            yield
        finally:
            free.set()
        writing.result()

    return hold
