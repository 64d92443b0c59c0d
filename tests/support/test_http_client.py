"""The server's HTTP client: reused connections, redirects, proxies and limits."""

import gzip
import subprocess
import sys

import pytest

from afterword.model.errors import ErrorCode, NotFound, Unavailable
from afterword.providers.endpoint import OPENAI, Endpoint
from afterword.providers.errors import ProviderFailed
from afterword.server.connections import Connection
from afterword.sharing import remotes
from afterword.sharing.remotes import Remote
from afterword.support import http_client

from tests.helpers.machine import free_port


def get(url, max_bytes=1000):
    with http_client.request("GET", url, b"", {}, timeout=10) as response:
        return response.read(max_bytes)


def provider_failure(url, key="key"):
    with pytest.raises(ProviderFailed) as caught:
        Endpoint(OPENAI, url, key, model="m", setting="llm").post("/chat", {}, dict, timeout=10, wanted="answer")
    return caught.value


def test_a_second_sync_reuses_the_connection(server, monkeypatch):
    monkeypatch.setattr(http_client, "_clients", {})
    monkeypatch.setattr(http_client, "_KEEP_ALIVE_SECONDS", 60)
    hers = server.machine(server.user("alice"))
    sharing = hers.store.sharing(hers.remember("The otter is new.").project)
    used, on_headers_complete = [], Connection.on_headers_complete
    monkeypatch.setattr(Connection, "on_headers_complete", lambda self: used.append(self) or on_headers_complete(self))
    server.stop()  # The open connection is lost, and must be replaced without an error.
    server.start()

    hers.services.relay.exchange(sharing)
    hers.services.relay.exchange(sharing)

    assert len(used) >= 2 and len(set(used)) == 1


def test_an_upstream_servers_refusal_keeps_its_code(server):
    upstream = Remote(server.url, server.user("alice").token)

    with pytest.raises(NotFound) as caught:
        upstream.call("POST", "/v1/search", {"project": "nowhere", "query": "otter"}, dict)

    assert caught.value.code is ErrorCode.NO_SUCH_PROJECT


def test_the_server_starts_without_the_library():
    code = "import sys, afterword.server.run, afterword.server.listeners; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert "afterword.support.http_client" in modules and "httpx2" not in modules


@pytest.mark.parametrize("status", [302, 307])
def test_no_token_or_key_follows_a_redirect(mock_server, status):
    mock_server.answer = lambda *_: (status, b"")

    with pytest.raises(Unavailable, match=f"answered {status}"):
        Remote(mock_server.url, "token").call("GET", "/v1/me", None, dict)
    assert f"answered {status}" in str(provider_failure(mock_server.url))
    assert [path for path, _, _ in mock_server.requests] == ["/v1/me", "/chat"]


def test_a_download_follows_redirects_but_not_for_ever(mock_server):
    mock_server.answer = lambda path, _: (200, b"model") if path == "/elsewhere" else (302, b"")
    with http_client.get_public(mock_server.url, timeout=10) as response:
        assert response.read(100) == b"model"

    mock_server.answer = lambda *_: (302, b"")
    with (
        pytest.raises(http_client.RequestFailed, match="too many redirects"),
        http_client.get_public(mock_server.url, timeout=10),
    ):
        pass


def test_a_proxy_is_used_except_for_loopback_and_no_proxy(mock_server, monkeypatch):
    # It leads to the mock, and is not a spelling that Afterword takes for this machine.
    elsewhere = f"http://127.1:{mock_server.port}"
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{mock_server.port}")
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{mock_server.port}")
    monkeypatch.setenv("no_proxy", "")

    get(f"{elsewhere}/proxied")
    get(f"{mock_server.url}/loopback")
    monkeypatch.setenv("no_proxy", "127.1")
    get(f"{elsewhere}/exempt")

    assert [path for path, _, _ in mock_server.requests] == [f"{elsewhere}/proxied", "/loopback", "/exempt"]


def test_no_cookie_is_sent_back_and_no_reply_is_decompressed(mock_server):
    packed = gzip.compress(bytes(100_000))
    mock_server.answer = lambda *_: (200, packed)
    mock_server.headers = {"Set-Cookie": "user=alice", "Content-Encoding": "gzip"}

    assert get(mock_server.url) == get(mock_server.url) == packed
    assert mock_server.requests[1][1]["Cookie"] is None


def test_a_reply_over_the_limit_is_refused(mock_server, monkeypatch):
    monkeypatch.setattr(remotes, "MAX_REPLY", 10)
    mock_server.answer = lambda *_: (200, {"name": "more than ten bytes"})

    with pytest.raises(Unavailable, match="cut short"):
        Remote(mock_server.url, "token").call("GET", "/v1/me", None, dict)


def test_only_a_request_that_was_sent_may_be_charged(mock_server):
    mock_server.headers = {"Content-Length": "1000"}

    assert provider_failure(mock_server.url).may_be_charged
    assert not provider_failure(f"http://127.0.0.1:{free_port()}").may_be_charged


@pytest.mark.parametrize("key", ["hunter2\nX: y", "hunter2…"])
def test_a_key_that_cannot_be_sent_is_not_repeated(mock_server, key):
    message = str(provider_failure(mock_server.url, key))

    assert "cannot be sent" in message and "hunter2" not in message and mock_server.requests == []
