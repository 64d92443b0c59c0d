import gc
import itertools
import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from afterword.embeddings.download import DEFAULT_MODEL, download, is_downloaded
from afterword.hook import origin
from afterword.model.errors import Unavailable
from afterword.store import history
from afterword.store.open import open_postgres
from afterword.support.data_dir import DataDir

from tests.helpers.hosted import Hosted
from tests.helpers.inside import Clock, Inside
from tests.helpers.machine import DATA_SETS, HOOK_TIME_LIMITS, Machine
from tests.helpers.mock_server import MockServer
from tests.helpers.services import Postgres

pytest_plugins = ["tests.helpers.installs", "tests.helpers.mock_llm", "tests.helpers.relays"]

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")
# By default the collector goes through all that is imported and collected, again and again.
gc.set_threshold(20_000)


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("install"))


def pytest_addoption(parser):
    parser.addoption("--all-on-postgres", action="store_true", help="run every test that can be on both stores")


def pytest_generate_tests(metafunc):
    """The tests that are marked `contract` run on each store."""
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if (
        "database_url" in metafunc.fixturenames
        and ("contract" in marks or metafunc.config.getoption("--all-on-postgres"))
        and "local_only" not in marks
    ):
        metafunc.parametrize("database_url", ["local", "postgres"], indirect=True)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    cluster = Postgres(folder := tmp_path_factory.mktemp("cluster"))
    open_postgres(url := cluster.database(), DataDir(folder), str, mirrored=False).close()
    cluster.template = url.rpartition("/")[2]
    yield cluster
    cluster.stop()


@pytest.fixture
def empty_store(postgres):
    """The URL of a database with Afterword's tables."""
    yield (url := postgres.database(postgres.template))
    postgres.drop(url)


@pytest.fixture
def database_url(request):
    return request.getfixturevalue("empty_store") if getattr(request, "param", "") == "postgres" else ""


@pytest.fixture(autouse=True)
def unflushed(request, monkeypatch):
    """A test's own process does not wait for the disk, unless it is marked `durability`. Those that it starts do."""
    if not request.node.get_closest_marker("durability"):
        for name in ("fsync", "fdatasync"):
            monkeypatch.setattr(os, name, lambda descriptor: None, raising=False)
        monkeypatch.delattr("fcntl.F_FULLFSYNC", raising=False)
        monkeypatch.setattr("afterword.store.local.database._SYNCHRONOUS", "off")
        monkeypatch.setattr(history, "_OPTIONS", (*history._OPTIONS, "core.fsync=none"))


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """A path for each test's HOME. `mktemp` would list all earlier tests' folders each time."""
    folder = tmp_path_factory.mktemp("homes")
    return (folder / str(number) for number in itertools.count())


@pytest.fixture(autouse=True)
def scratch_home(homes, monkeypatch):
    """No test can reach the real user's agents or data."""
    (home := next(homes)).mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in list(os.environ):
        if (
            name.startswith(("AFTERWORD_", "XDG_", "CLAUDE_", "CODEX_", "GEMINI_", "COPILOT_"))
            or name in origin.VARIABLES
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.close()


@pytest.fixture
def patient(monkeypatch):
    """What a hook is told must not depend on how busy the machine is."""
    for name in HOOK_TIME_LIMITS:
        monkeypatch.setattr(name, 60)


@pytest.fixture
def inside(tmp_path, patient, database_url):
    inside = Inside(tmp_path, database_url=database_url)
    yield inside
    inside.store.close(tidy=False)


@pytest.fixture
def clock():
    with Clock() as clock:
        yield clock


@pytest.fixture
def mock_server():
    server = MockServer()
    yield server
    server.close()


@pytest.fixture(scope="session")
def model():
    """The default model's folder, fetched once into the checkout."""
    pytest.importorskip("onnxruntime", reason="ONNX Runtime has no build for this Python")
    folder = Path(__file__).parents[1] / ".models" / DEFAULT_MODEL
    try:
        if not is_downloaded(folder):
            download(folder, lambda _: None)
    except Unavailable as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return folder


@pytest.fixture(scope="session")
def real_transcripts(tmp_path_factory):
    if not (archive := DATA_SETS / "transcripts.tar.xz").exists():
        pytest.skip("transcripts.tar.xz is an outside data set; AFTERWORD_DATA_SETS names its folder")
    folder = tmp_path_factory.mktemp("real")
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder / "transcripts"


@pytest.fixture
def server(tmp_path, patient, database_url):
    server = Hosted(tmp_path, database_url)
    yield server
    server.close()
