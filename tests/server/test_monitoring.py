"""Probes, metrics, logs and shutdown."""

import json
import logging
import re
import socket
import subprocess
import sys
import urllib.request
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from afterword.install.doctor import running_server
from afterword.install.doctor.result import Severity
from afterword.server.logs import build_handlers
from afterword.store.open import open_postgres
from afterword.support.data_dir import DataDir
from afterword.support.settings import Settings

from tests.helpers.hosted import Hosted
from tests.helpers.machine import DIRECT, Rest, eventually
from tests.helpers.valkey_server import Valkey

PASSWORD = "Zq7/fake 91"
IN_A_URL = "Zq7%2Ffake%2091"


def scrape(url, token):
    request = urllib.request.Request(f"{url}/metrics", headers={"Authorization": f"Bearer {token}"})
    with DIRECT.open(request) as response:
        lines = response.read().decode().splitlines()
    return {name: float(value) for name, value in (line.split(" ") for line in lines if line[0] != "#")}


def test_without_its_database_a_server_is_alive_and_not_ready(tmp_path, postgres, empty_store):
    name = empty_store.rpartition("/")[2]
    with closing(Hosted(tmp_path, empty_store)) as server:
        anyone = Rest(server.url, "")

        def probes():
            asked = [
                ("/health?probe=live", "pod.example"),
                ("/health?probe=ready", "10.1.2.3"),
                ("/health", "localhost"),
            ]
            return [anyone.send("GET", path, headers={"Host": host})[0] for path, host in asked]

        assert probes() == [200, 200, 200]
        assert anyone.send("GET", "/health?probe=alive")[0] == 400
        assert anyone.send("GET", "/metrics?probe=live", headers={"Host": "pod.example"})[0] == 421
        postgres.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        postgres.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
        assert probes() == [200, 503, 503]
        assert name not in anyone.send("GET", "/health?probe=ready")[1]["detail"]
        assert scrape(server.url, server.token)["afterword_store_writable"] == 0
        postgres.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert probes() == [200, 200, 200]


def test_metrics_are_for_admins_and_hold_nothing_of_a_request(server):
    member, admin = server.user("walrus"), server.user("ann", role="admin")
    memory = member.post("/v1/memories", project="narwhal", text="It sleeps")
    member.post("/v1/events", events=[{"id": "e", "project": "narwhal", "session": "s", "kind": "prompt", "text": "a"}])
    for path in (f"/v1/memories/{memory['id']}", "/v1/memories/narwhal", "/narwhal", "/ui/narwhal.js"):
        member.send("GET", path)

    assert [Rest(server.url, "").send("GET", "/metrics")[0], member.send("GET", "/metrics")[0]] == [401, 403]
    samples = scrape(server.url, admin.token)
    assert not re.search(f"walrus|narwhal|{memory['id']}", str(samples))
    assert {
        'afterword_requests_total{route="/v1/memories/{id}",status="200"}': 1,
        'afterword_requests_total{route="/v1/memories/{id}",status="404"}': 1,
        'afterword_requests_total{route="none",status="401"}': 1,
        'afterword_request_seconds_bucket{route="/v1/memories/{id}",le="+Inf"}': 2,
        'afterword_request_seconds_count{route="/v1/memories/{id}"}': 2,
        "afterword_store_writable": 1,
        "afterword_waiting_sessions": 1,
    }.items() <= samples.items()


@pytest.mark.parametrize(
    ("settings", "variable"),
    [
        ({"database_url": f"postgresql://app:{IN_A_URL}@db/x"}, ""),
        ({"database_url": f"postgresql://db/x?user=app&password={IN_A_URL}&sslmode=require"}, ""),
        ({"cache_url": f"redis://:{IN_A_URL}@cache"}, ""),
        ({}, PASSWORD),
    ],
)
def test_logs_are_json_lines_without_secrets(tmp_path, capsys, monkeypatch, settings, variable):
    monkeypatch.setenv("PGPASSWORD", variable)
    key = "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p"
    error = ValueError(f'said "{PASSWORD}"\n{key}')
    record = logging.LogRecord("afterword", logging.ERROR, "", 0, "é\n%s", (settings,), (ValueError, error, None))

    for handler in build_handlers(tmp_path / "log", Settings(json_logs=True, **settings)):
        with closing(handler):
            handler.handle(record)

    [line] = capsys.readouterr().err.splitlines()
    logged = json.loads(line)
    assert (logged["level"], logged["message"][:2], logged["exception"][:16]) == ("error", "é\n", "ValueError: said")
    assert not re.search(f"Zq7|fake|{key}", line + (tmp_path / "log").read_text())


def test_a_real_server_on_postgres_from_doctor_to_sigterm(machine, empty_store, monkeypatch, request):
    request.addfinalizer((valkey := Valkey(machine.folder)).stop)
    settings = {
        "AFTERWORD_DATABASE_URL": empty_store.replace("@", f":{IN_A_URL}@"),
        "AFTERWORD_CACHE_URL": valkey.url,
        "AFTERWORD_JSON_LOGS": "true",
        "AFTERWORD_DRAIN_SECONDS": "2",
    }
    command = [sys.executable, "-m", "afterword", "serve"]
    process = subprocess.Popen(command, env=machine.env | settings, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    request.addfinalizer(process.kill)
    url = process.stdout.readline().split()[-1].decode()
    rest, address = Rest(url, machine.home.token.read_text()), ("127.0.0.1", urlsplit(url).port)
    memory = rest.post("/v1/memories", project="zoo", text="The walrus sleeps")
    for _ in range(3):
        running_server.call("POST", "/local/read", {"id": memory["id"]}, data_dir=machine.home)

    held, mismatch = running_server.check_store(machine.home)
    assert empty_store.partition("@")[2] in held.message
    assert (mismatch.severity, "would use the local store" in mismatch.message) == (Severity.WARNING, True)
    monkeypatch.setenv("AFTERWORD_DATABASE_URL", empty_store)
    assert list(running_server.check_store(machine.home)) == [held]

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(address) != 0

    body = json.dumps({"project": "zoo", "text": "Sent while it stops"}).encode()
    head = f"POST /v1/memories HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {rest.token}\r\n"
    with socket.create_connection(address) as slow:
        slow.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[:5])
        process.terminate()
        eventually(lambda: rest.send("GET", "/health?probe=ready")[0] == 503)
        assert rest.send("GET", "/health?probe=live")[0] == 200
        eventually(is_closed)
        slow.sendall(body[5:])
        with slow.makefile("rb") as reply:
            assert reply.readline().startswith(b"HTTP/1.1 200")
    logged = process.communicate(timeout=60)[1].decode()

    assert process.returncode == 0
    assert "Afterword is stopping" in [json.loads(line)["message"] for line in logged.splitlines()]
    assert "Zq7" not in logged + held.message + mismatch.message
    with closing(open_postgres(empty_store, DataDir(machine.folder), str, mirrored=False)) as store:
        assert store.counts().memories == 2
        assert store.activity([memory["id"]])[memory["id"]].reads == 3
