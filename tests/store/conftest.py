from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.store.postgres import stalls

from tests.helpers.hosted import Hosted
from tests.helpers.inside import Inside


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
