"""Downloads the default model. Only `setup` and `doctor --fix` do this: the server never downloads anything."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from afterword.model.errors import Unavailable
from afterword.support import http_client
from afterword.support.files import write_atomically

DEFAULT_MODEL = "all-MiniLM-L6-v2"
_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
# Seconds.
_RETRY_PAUSES = (0.5, 2)
# Path, size and SHA-256. The model comes last, so a folder that has it is complete.
_FILES = (
    ("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    ("onnx/model_quantized.onnx", 22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
)
DEFAULT_CHECKSUM = _FILES[-1][2][:8]
TOTAL_BYTES = sum(size for _, size, _ in _FILES)


class _Unreachable(Unavailable):
    """The hub did not answer at all, so another path on it would fare no better."""


def is_downloaded(folder: Path) -> bool:
    """Return whether the folder has all of the model's files, each of the right size."""
    return all((folder / name).is_file() and (folder / name).stat().st_size == size for name, size, _ in _FILES)


def download(folder: Path, progress: Callable[[int], object]) -> None:
    """Fetch the model's files, and check each. `progress` gets the bytes gained, or lost to a failed attempt."""
    for name, size, checksum in _FILES:
        write_atomically(folder / name, _fetch_with_retries(name, size, checksum, progress))


def _fetch_with_retries(name: str, size: int, checksum: str, progress: Callable[[int], object]) -> bytes:
    for pause in _RETRY_PAUSES:
        with suppress(Unavailable):
            return _fetch_any_revision(name, size, checksum, progress)
        time.sleep(pause)
    return _fetch_any_revision(name, size, checksum, progress)


def _fetch_any_revision(name: str, size: int, checksum: str, progress: Callable[[int], object]) -> bytes:
    """Return the file at the pinned revision, or else on the main branch, which is all that some mirrors have."""
    base = f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co').rstrip('/')}/{_REPOSITORY}/resolve"
    try:
        return _fetch(f"{base}/{_REVISION}/{name}", size, checksum, progress)
    except _Unreachable:
        raise
    except Unavailable:
        return _fetch(f"{base}/main/{name}", size, checksum, progress)


def _fetch(url: str, size: int, checksum: str, progress: Callable[[int], object]) -> bytes:
    """Return the file at a URL. Raise Unavailable if it cannot be had, or its checksum is wrong."""
    data = bytearray()
    try:
        with http_client.get_public(url, timeout=20) as response:
            if response.status != 200:
                raise Unavailable(f"{url} could not be fetched: HTTP Error {response.status}.")
            for chunk in response.chunks():
                data += chunk
                progress(len(chunk))
                if len(data) > size:
                    break
    except http_client.RequestFailed as error:
        progress(-len(data))
        kind = Unavailable if error.was_sent else _Unreachable
        raise kind(f"{url} could not be fetched: {error}.") from error
    if hashlib.sha256(data).hexdigest() != checksum:
        progress(-len(data))
        raise Unavailable(f"{url} is not the file that was expected.")
    return bytes(data)
