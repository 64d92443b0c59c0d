"""Fetching the default model, from a mock of the hub."""

import pytest

from afterword.embeddings.download import TOTAL_BYTES, download, is_downloaded
from afterword.model.errors import Unavailable


@pytest.fixture
def hub(mock_server, model, monkeypatch):
    """Serves the real files, except where `trouble`, given the revision and the file's bytes, returns an answer."""
    monkeypatch.setenv("HF_ENDPOINT", mock_server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("afterword.embeddings.download._RETRY_PAUSES", (0, 0))

    def serve(trouble):
        def answer(path, _):
            revision, name = path.split("/", 5)[4:]
            data = (model / name).read_bytes()
            return trouble(revision, data) or (200, data)

        mock_server.answer = answer

    return serve


@pytest.mark.parametrize("case", ["main has moved on", "a mirror of main", "an outage", "a broken transfer"])
def test_the_model_arrives(hub, mock_server, tmp_path, case):
    troubles = {
        "main has moved on": lambda revision, _: revision == "main" and (200, b"another model"),
        "a mirror of main": lambda revision, _: revision != "main" and (404, b""),
        "an outage": lambda *_: len(mock_server.requests) <= 4 and (503, b""),
        "a broken transfer": lambda _, data: len(mock_server.requests) <= 2 and (200, data[:1000]),
    }
    hub(troubles[case])
    progress = []

    download(tmp_path, progress.append)

    assert is_downloaded(tmp_path) and sum(progress) == TOTAL_BYTES


def test_a_file_with_another_hash_is_never_kept(hub, tmp_path):
    hub(lambda _, data: (200, data[::-1]))

    with pytest.raises(Unavailable, match="not the file that was expected"):
        download(tmp_path, int)
    assert list(tmp_path.iterdir()) == []
