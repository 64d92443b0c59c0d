"""Fetching the default model. Only `setup` and `doctor --fix` do this: the server never downloads anything."""

import hashlib
import os
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

from afterword.files import write_atomically
from afterword.model.errors import Unavailable

DEFAULT_MODEL = "all-MiniLM-L6-v2"
_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Path, size and SHA-256. The model comes last, so a folder that has it is complete.
_FILES = (
    ("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    ("onnx/model_quantized.onnx", 22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
)
DEFAULT_CHECKSUM = _FILES[-1][2][:8]
TOTAL_BYTES = sum(size for _, size, _ in _FILES)


def is_downloaded(folder: Path) -> bool:
    return all((folder / name).is_file() and (folder / name).stat().st_size == size for name, size, _ in _FILES)


def download(folder: Path, progress: Callable[[int], object]) -> None:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    for name, size, checksum in _FILES:
        url = f"{hub}/{_REPOSITORY}/resolve/main/{name}"
        data = bytearray()
        try:
            with urllib.request.urlopen(url, timeout=20) as response:
                while len(data) <= size and (chunk := response.read(256 * 1024)):
                    data += chunk
                    progress(len(chunk))
        except (OSError, HTTPException, ValueError) as error:
            raise Unavailable(f"{url} could not be fetched: {error}.") from error
        if hashlib.sha256(data).hexdigest() != checksum:
            raise Unavailable(f"{url} is not the file that was expected.")
        write_atomically(folder / name, bytes(data))
