"""What is done differently on macOS, as far as Linux can show it: certificates and flushes to disk."""

import errno
import fcntl
import os
import ssl
from types import SimpleNamespace

import pytest
import truststore

from afterword.support import http_client
from afterword.support.files import sync, write_atomically

from tests.helpers.network import certificate

F_FULLFSYNC = 51


@pytest.fixture
def https_url(mock_server, tmp_path, monkeypatch):
    """A server with a self-signed certificate, for a client that takes itself to be on macOS."""
    monkeypatch.setattr(http_client, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(http_client, "_clients", {})
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(tmp_path, "127.0.0.1"))
    mock_server.server.socket = context.wrap_socket(mock_server.server.socket, server_side=True)
    return mock_server.url.replace("http:", "https:")


def test_the_system_is_asked_about_a_certificate(https_url, monkeypatch):
    asked, wrap_socket = [], truststore.SSLContext.wrap_socket

    def note_host(*arguments, **options):
        asked.append(options["server_hostname"])
        return wrap_socket(*arguments, **options)

    monkeypatch.setattr(truststore.SSLContext, "wrap_socket", note_host)

    with pytest.raises(http_client.UntrustedCertificate), http_client.get_public(https_url, timeout=30):
        pass
    assert asked == ["127.0.0.1"]


def test_ssl_cert_file_is_still_trusted(https_url, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))

    with http_client.get_public(https_url, timeout=30) as response:
        assert response.read(10) == b"{}"


@pytest.fixture
def flushes(monkeypatch):
    """The kind of each flush and its file's inode, on a system that has F_FULLFSYNC."""
    noted = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, command: noted.append((command, os.fstat(file).st_ino)))
    monkeypatch.setattr(os, "fsync", lambda file: noted.append(("fsync", os.fstat(file).st_ino)))
    return noted


def test_a_file_and_its_folder_are_flushed_past_the_drives_cache(flushes, tmp_path):
    write_atomically(path := tmp_path / "file", b"words")

    assert flushes == [(F_FULLFSYNC, path.stat().st_ino), (F_FULLFSYNC, tmp_path.stat().st_ino)]


def test_only_the_last_of_many_waits_for_the_drive(flushes, tmp_path):
    sync(tmp_path, is_last=False)
    sync(tmp_path)

    assert [kind for kind, _ in flushes] == ["fsync", F_FULLFSYNC]


def test_a_file_system_that_refuses_a_full_flush_gets_a_plain_one(flushes, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(fcntl, "fcntl", refuse)
    sync(tmp_path)

    assert flushes == [("fsync", tmp_path.stat().st_ino)]
