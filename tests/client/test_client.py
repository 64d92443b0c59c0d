"""The Python client, against the real server, and against a mock for what that never does."""

import inspect
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

import afterword.client
from afterword.cli.client import stop_server
from afterword.client import Client, ClientError, Episode, Event, Memory, Result, ReviewItem

from tests.helpers.machine import Machine

MANUAL = (Path(__file__).parents[2] / "docs/reference/python.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("client"))
    yield machine
    machine.close()


@pytest.fixture
def machine(shared, monkeypatch):
    for name, value in shared.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(shared.repo)
    return shared


@pytest.fixture(params=["local", "url"])
def client(request, machine):
    if request.param == "local":
        return Client(request.node.name)
    rest = machine.rest()
    return Client(request.node.name, url=f"{rest.url}/", token=f"{rest.token}\r\n")


def failure(call, *arguments, **options):
    with pytest.raises(ClientError) as caught:
        call(*arguments, **options)
    return caught.value.status, str(caught.value)


def test_the_example_starts_the_server_and_runs_on_the_standard_library_alone(machine, tmp_path):
    stop_server(machine.home)
    (script := tmp_path / "example.py").write_text(f"{EXAMPLE}print(system_prompt)\n")
    env = machine.env | {"PYTHONPATH": str(Path(afterword.__file__).parents[1])}

    done = subprocess.run([sys.executable, "-S", "-W", "error", script], env=env, capture_output=True, text=True)

    assert (len(EXAMPLE.splitlines()), done.stderr) == (10, "")
    found, _, system_prompt = done.stdout.partition("<afterword-memory")
    assert found.splitlines() == [
        "decision Refunds over 100 euros need a manager's approval.",
        "prompt Can I refund 250 euros?",
    ]
    assert "manager's approval" in system_prompt


def test_a_memory_is_saved_read_found_and_forgotten(client):
    assert (client.search("walrus"), client.context()) == ([], "")

    saved = client.remember("Đà Nẵng → 東京 walrus", type="lesson", key="trip", confidence=0, importance=0.9, ttl="2d")

    assert (saved.type, saved.key, saved.confidence, saved.importance) == ("lesson", "trip", 0, 0.9)
    assert saved.created.utcoffset() == timedelta()
    assert client.read(saved.id) == saved
    assert [(result.id, result.text) for result in client.search("walrus")] == [(saved.id, "Đà Nẵng → 東京 walrus")]
    assert client.search("walrus", type="fact") == []
    assert "walrus" in client.context() and "walrus" not in client.context(budget=1)
    assert client.forget(saved.id).status == "archived"
    assert client.search("walrus") == []


def test_events_keep_their_times_and_are_stored_once(client):
    then = datetime(2026, 1, 31, 9, tzinfo=timezone(timedelta(hours=2)))
    events = [
        Event(session="s", kind="prompt", text="Count walruses", time=then),
        Event(session="s", kind="tool", text="7"),
    ]

    assert [client.add_events(iter(events)), client.add_events(events), client.add_events([])] == [2, 0, 0]
    [result] = client.search("count", type="prompt")
    assert (result.session, result.time) == ("s", datetime(2026, 1, 31, 7, tzinfo=UTC))


def test_the_servers_refusals_arrive_whole(client):
    assert failure(client.read, "no such?id#\r\n") == (
        404,
        "There is no memory 'no such?id#'. Find its id with a search.",
    )
    assert failure(client.forget, "")[0] is None
    assert "A number from 0 to 1" in failure(client.remember, "Text", confidence=2)[1]
    assert "At most 1,000" in failure(client.add_events, [Event(session="s", kind="tool", text="")] * 1001)[1]


def test_without_a_project_it_shares_the_folders_and_outlives_a_stop(machine):
    client = Client()
    stop_server(machine.home)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(client.remember, [f"Narwhal {number}" for number in range(4)]))

    assert sorted(machine.found("narwhal")) == [f"Narwhal {number}" for number in range(4)]


def test_a_client_installed_later_leaves_the_running_server_be(machine, monkeypatch):
    pid = machine.json("status")["pid"]
    monkeypatch.setattr("afterword.hook.transport.BUILD", "9.0.0+99999999999")

    assert Client("nothing").search("walrus") == []
    assert machine.json("status")["pid"] == pid


def test_proxies_are_ignored_for_loopback(machine, mock_server, monkeypatch):
    rest = machine.rest()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, mock_server.url)

    for url in (rest.url, rest.url.replace("127.0.0.1", "localhost")):
        assert Client("proxied", url=url, token=rest.token).remember("A walrus.").text == "A walrus."
    assert failure(Client("proxied", url=rest.url, token="wrong").context)[0] == 401
    assert mock_server.requests == []


def test_new_fields_and_values_are_tolerated(mock_server):
    known = {"id": "a", "type": "dream", "title": "", "text": "", "session": None, "score": 1, "warnings": []}
    mock_server.answer = lambda *_: (200, {"results": [known | {"time": "2026-01-31T09:00:00Z", "mood": 1}], "next": 2})

    results = Client("p", url=f"{mock_server.url}/memory", token="t").search("q")

    assert results == [Result(**known, time=datetime(2026, 1, 31, 9, tzinfo=UTC))]
    assert mock_server.requests[0][0] == "/memory/v1/search"


@pytest.mark.parametrize(
    "answer", [(302, b""), (200, b"<html>"), (200, {}), (200, []), (404, b"Not found"), (502, b"")]
)
def test_another_kind_of_server_is_named_and_its_redirect_is_not_followed(mock_server, answer):
    mock_server.answer = lambda *_: answer

    status, message = failure(Client("p", url=mock_server.url, token="t").search, "q")

    assert (status, len(mock_server.requests)) == (answer[0], 1)
    assert "is not Afterword's" in message


def test_a_server_that_is_away_or_cannot_start(mock_server, tmp_path, monkeypatch):
    client = Client("p", url=mock_server.url, token="t")
    mock_server.close()
    assert re.match(f"{mock_server.url} did not answer: .*refused", failure(client.context)[1])

    monkeypatch.setenv("AFTERWORD_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text("prot = 1")
    assert "`prot` is not a setting" in failure(Client("p").context)[1]

    monkeypatch.setenv("AFTERWORD_HOME", "data")
    assert "absolute path" in failure(Client)[1]


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("localhost:1", "hunter2"),
        ("http://me:hunter2@localhost:1", "t"),
        ("http://[", "t"),
        ("", "hunter2"),
        ("http://localhost:1", ""),
        ("http://localhost:1", "hunter2\nX: y"),
    ],
)
def test_a_bad_url_or_token_is_refused_at_once_and_not_repeated(url, token):
    assert "hunter2" not in failure(Client, url=url, token=token)[1]


def test_the_manual_has_the_whole_surface():
    methods = [name for name in vars(Client) if not name.startswith("_")]

    assert afterword.client.__all__ == ["Client", "ClientError", "Episode", "Event", "Memory", "Result", "ReviewItem"]
    assert re.findall(r"^\| `(\w+)\(", MANUAL, re.MULTILINE) == methods
    for method in methods:
        written = re.search(rf"`{method}\((.*?)\)`", MANUAL)[1]
        assert (
            re.findall(r"(?<![=\w])[a-z_]+", written) == list(inspect.signature(getattr(Client, method)).parameters)[1:]
        )
    for kind in (Episode, Event, Memory, Result, ReviewItem):
        row = re.search(rf"^\| `{kind.__name__}` .*", MANUAL, re.MULTILINE)[0]
        assert all(f"`{field.name}`" in row for field in fields(kind))


def code_of(call, *arguments):
    with pytest.raises(ClientError) as caught:
        call(*arguments)
    return caught.value.code


def test_failures_have_codes(client):
    assert code_of(client.read, "0123456789ab") == "not_found"
    assert code_of(client.remember, "") == "invalid"
    assert code_of(client.read, "") == "invalid"


def test_a_missing_token_is_told_from_a_wrong_one(machine):
    assert code_of(Client("shop", url=machine.rest().url, token="aw_wrong").search, "cart") == "unauthorized"
    assert machine.rest().send("GET", "/v1/status", headers={"Authorization": ""})[1]["code"] == "no_token"
