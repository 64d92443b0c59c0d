"""Reads Gemini CLI's chat files with what only their place tells: the project's folder, and the parent session."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from afterword.agents.gemini_transcript import recognises
from afterword.agents.payload import Payload
from afterword.agents.rules_files import cached_settings
from afterword.agents.transcript_files import file_records

CHAT_PATTERNS = ("*/chats/**/*.jsonl", "*/chats/**/*.json")
_PATH = re.compile(r"""(?<![\w./])/[^\s'"\\]{1,1000}""")
_MAX_RECORDS_TO_SEARCH = 200


def sandbox_places(config: Path) -> list[tuple[Path, str]]:
    """Return where Gemini CLI keeps its chats when it runs in macOS's sandbox."""
    return [(config.parent / ".cache/.gemini/tmp", pattern) for pattern in CHAT_PATTERNS]


def read_records(path: Path) -> Iterator[Payload]:
    """Yield a transcript's records, with the project's folder and the parent session added to the header."""
    for record in file_records(path):
        if recognises(record):
            parent = path.parent.name if path.parent.parent.name == "chats" else ""
            record = Payload({**record.value, "cwd": _find_project_folder(path, record), "parent": parent})
        yield record


def listed_folders(config: Path) -> list[str]:
    """Return the folders that Gemini CLI has been started in, or was asked to trust."""
    tables = (cached_settings(config / "projects.json")["projects"], cached_settings(config / "trustedFolders.json"))
    return [folder for table in tables for folder in table.field_names()]


def _find_project_folder(path: Path, header: Payload) -> str:
    """Return the folder in which the session ran, or an empty string."""
    for folder in islice(path.parents, 1, 3):
        with suppress(OSError, ValueError):
            return (folder / ".project_root").read_text("utf-8").strip()
    # Older versions keep only a hash of it. A newer one has listed it, or the session mentions a path inside it.
    listed = (folder for config in islice(path.parents, 3, 5) for folder in listed_folders(config))
    records = islice(file_records(path), _MAX_RECORDS_TO_SEARCH)
    mentioned = (each for record in records for each in set(_PATH.findall(str(record.value))))
    for candidate in chain(listed, mentioned):
        while candidate.strip("/"):
            if hashlib.sha256(candidate.encode(errors="replace")).hexdigest() == header.text("projectHash"):
                return str(candidate)
            candidate = os.path.dirname(candidate)
    return ""
